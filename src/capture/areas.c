// Turns recorded regions into the file's buffers, and addresses into views of them.
#include "conversion.h"

#include <inttypes.h>

// A run of this many chunks that stay zero becomes a buffer of its own, which takes no file.
enum { LEAST_IDLE_CHUNKS = 64 };

static bool box_is_contiguous(const RecordBox *box) {
    return record_box_reach(box) == box->width * box->height * box->depth;
}

static Area *add_area(Conversion *conversion, Area area) {
    static const MemoryKind MEMORY[] = {[REGION_PINNED] = MEMORY_PINNED,
                                        [REGION_PAGEABLE] = MEMORY_PAGEABLE,
                                        [REGION_MANAGED] = MEMORY_MANAGED,
                                        [REGION_GRAPH] = MEMORY_GRAPH};
    Buffer buffer = {area.name,
                     .dtype = DTYPE_U8,
                     .shape = {1, {area.size}},
                     .memory = MEMORY[area.kind],
                     .address = area.kind == REGION_DEVICE ? area.address : 0,
                     .symbol = NONE,
                     .node = NONE};
    if (area.kind == REGION_VARIABLE)
        buffer.symbol =
            builder_add_symbol(&conversion->builder, SYMBOL_VARIABLE,
                               RECORDED(conversion->recording, area.region->symbol, char), area.region->module);
    area.buffer = builder_add_buffer(&conversion->builder, buffer);
    area.anchors = g_array_new(false, false, sizeof(uint64_t));
    Area *added = ARENA_COPY(conversion->arena, &area);
    g_ptr_array_add(conversion->areas, added);
    return added;
}

// What copies and memsets touch, each of which has to be one view.
static GArray *list_boxes(const Conversion *conversion) {
    GArray *boxes = g_array_new(false, false, sizeof(RecordBox));
    for (uint32_t i = 0; i < conversion->nodes->len; i++) {
        const RecordNode *node = g_array_index(conversion->nodes, CapturedNode, i).record;
        if (node->is_unread)
            continue;
        if (node->type == CU_GRAPH_NODE_TYPE_MEMCPY) {
            g_array_append_val(boxes, node->copy.from);
            g_array_append_val(boxes, node->copy.to);
        } else if (node->type == CU_GRAPH_NODE_TYPE_MEMSET) {
            g_array_append_val(boxes, node->set.to);
        }
    }
    return boxes;
}

// A byte for each chunk, which is 0 if it stays zero and no view has to cover it.
static uint8_t *busy_chunks(const Conversion *conversion, const RecordRegion *region, const GArray *boxes) {
    uint8_t *busy = g_memdup2(RECORDED(conversion->recording, region->chunks, uint8_t), region->chunks.size);
    for (uint32_t i = 0; i < boxes->len; i++) {
        const RecordBox *box = &g_array_index(boxes, RecordBox, i);
        const uint64_t offset = box->address - region->address;
        if (offset >= region->size)
            continue;
        const uint64_t end = MIN(offset + record_box_reach(box), region->size);
        for (uint64_t chunk = offset / CHUNK_BYTES; chunk < chunk_count(end); chunk++)
            busy[chunk] = 1;
    }
    return busy;
}

static void add_chunks(Conversion *conversion, const RecordRegion *region, const char *name, uint64_t first,
                       uint64_t end) {
    const uint64_t offset = first * CHUNK_BYTES;
    if (first == end)
        return;
    add_area(conversion,
             (Area){.name = first ? arena_printf(conversion->arena, "%s_at_%" PRIu64 "Mi", name, offset >> 20) : name,
                    .kind = region->kind,
                    .region = region,
                    .address = region->address + offset,
                    .size = MIN(end * CHUNK_BYTES, region->size) - offset,
                    .is_used = region->kind != REGION_VARIABLE || (!region->is_as_loaded && !region->holds_code)});
}

// Buffers with addresses lie side by side as the region did, so a kernel notices no cut.
static void add_region(Conversion *conversion, const RecordRegion *region, const char *name, const GArray *boxes) {
    g_autofree uint8_t *busy = busy_chunks(conversion, region, boxes);
    uint64_t first = 0;
    for (uint64_t chunk = 0; region->kind == REGION_DEVICE && chunk < region->chunks.size; chunk++) {
        const uint64_t idle = chunk;
        while (chunk < region->chunks.size && !busy[chunk])
            chunk++;
        if (chunk - idle < LEAST_IDLE_CHUNKS)
            continue;
        add_chunks(conversion, region, name, first, idle);
        add_chunks(conversion, region, name, idle, chunk);
        first = chunk;
    }
    add_chunks(conversion, region, name, first, region->chunks.size);
}

// A rectangle needs a buffer with rows, which suits only if every other copy and memset in it is a view too.
static void choose_shape(Conversion *conversion, Area *area, const GArray *boxes) {
    for (uint32_t i = 0; i < boxes->len && !area->row_bytes; i++) {
        const RecordBox *box = &g_array_index(boxes, RecordBox, i);
        if (box->address - area->address < area->size && !box_is_contiguous(box) && area->size % box->row_pitch == 0)
            area->row_bytes = box->row_pitch;
    }
    for (uint32_t i = 0; i < boxes->len && area->row_bytes; i++) {
        const RecordBox *box = &g_array_index(boxes, RecordBox, i);
        if (box->address - area->address < area->size && !area_box(area, box).end)
            area->row_bytes = 0;
    }
    if (area->row_bytes)
        plan_buffer(conversion->builder.plan, area->buffer)->shape =
            (Shape){2, {area->size / area->row_bytes, area->row_bytes}};
}

static const char *region_name(Conversion *conversion, const RecordRegion *region, uint32_t number) {
    static const char *const KINDS[] = {[REGION_DEVICE] = "device",
                                        [REGION_PINNED] = "pinned",
                                        [REGION_PAGEABLE] = "pageable",
                                        [REGION_MANAGED] = "managed"};
    if (region->kind != REGION_VARIABLE)
        return arena_printf(conversion->arena, "%s_%u", KINDS[region->kind], number);
    const char *symbol = RECORDED(conversion->recording, region->symbol, char);
    return arena_printf(conversion->arena, "variable_%u_%s", number, short_name(conversion->arena, symbol));
}

void areas_build(Conversion *conversion) {
    g_autoptr(GArray) boxes = list_boxes(conversion);
    uint32_t counts[REGION_GRAPH] = {0};
    for (uint32_t i = 0; i < conversion->recording->region_count; i++) {
        const RecordRegion *region = &conversion->recording->regions[i];
        if (region->kind == REGION_GRAPH)
            continue;
        const char *name = region_name(conversion, region, counts[region->kind]++);
        add_region(conversion, region, name, boxes);
        if (region->is_foreign)
            note_warning(conversion, name, "this was on another GPU; a replay has all memory and all nodes on one");
        if (region->holds_code)
            note_remark(conversion, RECORDED(conversion->recording, region->symbol, char),
                        "a variable that holds the addresses of functions starts as it was loaded");
    }
    for (uint32_t i = 0; i < conversion->areas->len; i++)
        choose_shape(conversion, conversion->areas->pdata[i], boxes);
}

Area *areas_add_allocation(Conversion *conversion, const CapturedNode *node) {
    Area area = {.name = node->name,
                 .kind = REGION_GRAPH,
                 .address = node->record->allocation.address,
                 .size = node->record->allocation.size};
    for (uint32_t i = 0; i < conversion->recording->region_count; i++) {
        const RecordRegion *region = &conversion->recording->regions[i];
        if (region->kind == REGION_GRAPH && region->address == area.address && region->size == area.size)
            area.region = region;
    }
    Area *added = add_area(conversion, area);
    plan_buffer(conversion->builder.plan, added->buffer)->node = node->index;
    return added;
}

// A variable may lie inside a region that a pointer to another module's variable brought in.
Area *areas_find(const Conversion *conversion, uint64_t address) {
    Area *found = NULL;
    for (uint32_t i = 0; i < conversion->areas->len; i++) {
        Area *area = conversion->areas->pdata[i];
        if (address - area->address < area->size && !area->is_freed && (!found || area->kind == REGION_VARIABLE))
            found = area;
    }
    return found;
}

uint64_t area_use(Area *area, uint64_t address) {
    const uint64_t offset = address - area->address;
    area->is_used = true;
    g_array_append_val(area->anchors, offset);
    return offset;
}

View area_element(const Area *area, uint64_t offset) {
    return (View){area->buffer, area->row_bytes ? 3 : 1, offset, offset + 1};
}

static View rectangle(const Area *area, uint64_t offset, uint64_t width, uint64_t height) {
    const uint64_t row = area->row_bytes;
    return offset % row + width > row ? (View){0}
                                      : (View){area->buffer, 0, offset, offset + (height - 1) * row + width};
}

View area_range(const Area *area, uint64_t offset, uint64_t size) {
    const uint64_t row = area->row_bytes;
    if (!row)
        return (View){area->buffer, 0, offset, offset + size};
    return size % row ? rectangle(area, offset, size, 1) : rectangle(area, offset, row, size / row);
}

View area_box(const Area *area, const RecordBox *box) {
    const uint64_t offset = box->address - area->address;
    if (box_is_contiguous(box))
        return area_range(area, offset, record_box_reach(box));
    if (area->row_bytes != box->row_pitch || (box->depth > 1 && box->plane_pitch != box->height * box->row_pitch))
        return (View){0};
    return rectangle(area, offset, box->width, box->height * box->depth);
}
