// Turns recorded regions into the file's buffers, and addresses into views of them.
#include "draft.h"

#include <inttypes.h>

// A run of this many chunks that stay zero becomes a buffer of its own, which takes no file.
enum { LEAST_IDLE_CHUNKS = 64 };

static bool box_is_contiguous(const RecordBox *box) {
    return record_box_reach(box) == box->width * box->height * box->depth;
}

static Area *add_area(Draft *draft, Area area) {
    area.anchors = g_array_new(false, false, sizeof(uint64_t));
    Area *added = arena_copy(draft->arena, &area, sizeof area);
    g_ptr_array_add(draft->areas, added);
    return added;
}

// What copies and memsets touch, each of which has to be one view.
static GArray *list_boxes(const Draft *draft) {
    GArray *boxes = g_array_new(false, false, sizeof(RecordBox));
    for (uint32_t i = 0; i < draft->steps->len; i++) {
        const RecordNode *node = ((const Step *)draft->steps->pdata[i])->node;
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
static uint8_t *busy_chunks(const Draft *draft, const RecordRegion *region, const GArray *boxes) {
    uint8_t *busy = g_memdup2(RECORDED(draft->recording, region->chunks, uint8_t), region->chunks.size);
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

static void add_chunks(Draft *draft, const RecordRegion *region, const char *name, uint64_t first, uint64_t end) {
    const uint64_t offset = first * CHUNK_BYTES;
    if (first == end)
        return;
    add_area(draft,
             (Area){.name = first ? arena_printf(draft->arena, "%s_at_%" PRIu64 "Mi", name, offset >> 20) : name,
                    .kind = region->kind,
                    .region = region,
                    .address = region->address + offset,
                    .size = MIN(end * CHUNK_BYTES, region->size) - offset,
                    .is_used = region->kind != REGION_VARIABLE || (!region->is_as_loaded && !region->holds_code)});
}

// Buffers with addresses lie side by side as the region did, so a kernel notices no cut.
static void add_region(Draft *draft, const RecordRegion *region, const char *name, const GArray *boxes) {
    g_autofree uint8_t *busy = busy_chunks(draft, region, boxes);
    uint64_t first = 0;
    for (uint64_t chunk = 0; region->kind == REGION_DEVICE && chunk < region->chunks.size; chunk++) {
        const uint64_t idle = chunk;
        while (chunk < region->chunks.size && !busy[chunk])
            chunk++;
        if (chunk - idle < LEAST_IDLE_CHUNKS)
            continue;
        add_chunks(draft, region, name, first, idle);
        add_chunks(draft, region, name, idle, chunk);
        first = chunk;
    }
    add_chunks(draft, region, name, first, region->chunks.size);
}

// A rectangle needs a buffer with rows, which suits only if every other copy and memset in it is a view too.
static void choose_shape(Draft *draft, Area *area, const GArray *boxes) {
    for (uint32_t i = 0; i < boxes->len && !area->row_bytes; i++) {
        const RecordBox *box = &g_array_index(boxes, RecordBox, i);
        if (box->address - area->address < area->size && !box_is_contiguous(box) && area->size % box->row_pitch == 0)
            area->row_bytes = box->row_pitch;
    }
    for (uint32_t i = 0; i < boxes->len && area->row_bytes; i++) {
        const RecordBox *box = &g_array_index(boxes, RecordBox, i);
        if (box->address - area->address < area->size && !area_box(draft, area, box))
            area->row_bytes = 0;
    }
}

static const char *region_name(Draft *draft, const RecordRegion *region, uint32_t number) {
    static const char *const KINDS[] = {[REGION_DEVICE] = "device",
                                        [REGION_PINNED] = "pinned",
                                        [REGION_PAGEABLE] = "pageable",
                                        [REGION_MANAGED] = "managed"};
    if (region->kind != REGION_VARIABLE)
        return arena_printf(draft->arena, "%s_%u", KINDS[region->kind], number);
    const char *symbol = RECORDED(draft->recording, region->symbol, char);
    return arena_printf(draft->arena, "variable_%u_%s", number, short_name(draft->arena, symbol));
}

void areas_build(Draft *draft) {
    g_autoptr(GArray) boxes = list_boxes(draft);
    uint32_t counts[REGION_GRAPH] = {0};
    for (uint32_t i = 0; i < draft->recording->region_count; i++) {
        const RecordRegion *region = &draft->recording->regions[i];
        if (region->kind == REGION_GRAPH)
            continue;
        const char *name = region_name(draft, region, counts[region->kind]++);
        add_region(draft, region, name, boxes);
        if (region->is_foreign)
            draft_warn(draft, name, "this was on another GPU; a replay has all memory and all nodes on one");
        if (region->holds_code)
            draft_remark(draft, RECORDED(draft->recording, region->symbol, char),
                         "a variable that holds the addresses of functions starts as it was loaded");
    }
    for (uint32_t i = 0; i < draft->areas->len; i++)
        choose_shape(draft, draft->areas->pdata[i], boxes);
}

Area *areas_add_allocation(Draft *draft, const Step *step) {
    Area area = {.name = step->name,
                 .kind = REGION_GRAPH,
                 .address = step->node->allocation.address,
                 .size = step->node->allocation.size};
    for (uint32_t i = 0; i < draft->recording->region_count; i++) {
        const RecordRegion *region = &draft->recording->regions[i];
        if (region->kind == REGION_GRAPH && region->address == area.address && region->size == area.size)
            area.region = region;
    }
    return add_area(draft, area);
}

// A variable may lie inside a region that a pointer to another module's variable brought in.
Area *areas_find(const Draft *draft, uint64_t address) {
    Area *found = NULL;
    for (uint32_t i = 0; i < draft->areas->len; i++) {
        Area *area = draft->areas->pdata[i];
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

const char *area_element(Draft *draft, const Area *area, uint64_t offset) {
    const uint64_t row = area->row_bytes;
    if (row)
        return arena_printf(draft->arena, "%s(%" PRIu64 ")(%" PRIu64 ")", area->name, offset / row, offset % row);
    return arena_printf(draft->arena, "%s(%" PRIu64 ")", area->name, offset);
}

static const char *range_text(Draft *draft, uint64_t first, uint64_t count) {
    return arena_printf(draft->arena, "(%" PRIu64 "..%" PRIu64 ")", first, first + count);
}

static const char *rectangle(Draft *draft, const Area *area, uint64_t offset, uint64_t width, uint64_t height) {
    const uint64_t row = area->row_bytes;
    if (offset % row + width > row)
        return NULL;
    return arena_printf(draft->arena, "%s%s%s", area->name, range_text(draft, offset / row, height),
                        width == row ? "" : range_text(draft, offset % row, width));
}

const char *area_range(Draft *draft, const Area *area, uint64_t offset, uint64_t size) {
    const uint64_t row = area->row_bytes;
    if (size == area->size)
        return area->name;
    if (!row)
        return arena_printf(draft->arena, "%s%s", area->name, range_text(draft, offset, size));
    return size % row ? rectangle(draft, area, offset, size, 1) : rectangle(draft, area, offset, row, size / row);
}

const char *area_box(Draft *draft, const Area *area, const RecordBox *box) {
    const uint64_t offset = box->address - area->address;
    if (box_is_contiguous(box))
        return area_range(draft, area, offset, record_box_reach(box));
    if (area->row_bytes != box->row_pitch || (box->depth > 1 && box->plane_pitch != box->height * box->row_pitch))
        return NULL;
    return rectangle(draft, area, offset, box->width, box->height * box->depth);
}
