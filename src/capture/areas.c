// Turns recorded regions into the file's buffers, and addresses into views of them.
#include "conversion.h"

#include <inttypes.h>

// A run of this many chunks that stay zero becomes a buffer of its own, which takes no file.
enum { LEAST_IDLE_CHUNKS = 64 };

static bool box_is_contiguous(const RecordBox *box) {
    return record_box_reach(box) == box->width * box->height * box->depth;
}

DType format_dtype(CUarray_format format) {
    DType dtype = 0;
    while (dtype < DTYPE_COUNT && (!format || array_format(dtype) != format))
        dtype++;
    return dtype;
}

static void shape_array(Buffer *buffer, const CUDA_ARRAY3D_DESCRIPTOR *array) {
    const uint64_t extents[] = {array->Depth, array->Height, array->Width,
                                array->NumChannels > 1 ? array->NumChannels : 0};
    buffer->dtype = format_dtype(array->Format);
    buffer->channels = array->NumChannels;
    buffer->layout = (array->Flags & CUDA_ARRAY3D_LAYERED ? ARRAY_LAYERED : 0) |
                     (array->Flags & CUDA_ARRAY3D_CUBEMAP ? ARRAY_CUBEMAP : 0);
    buffer->shape.rank = 0;
    for (size_t d = 0; d < G_N_ELEMENTS(extents); d++)
        if (extents[d])
            buffer->shape.extent[buffer->shape.rank++] = extents[d];
}

static Area *keep_area(Conversion *conversion, Area area, Buffer buffer) {
    area.buffer = builder_add_buffer(&conversion->builder, buffer);
    area.anchors = g_array_new(false, false, sizeof(uint64_t));
    area.whole = area.kind == REGION_ARRAY ? view_whole(area.buffer, &buffer.shape) : (View){0};
    Area *added = ARENA_COPY(conversion->arena, &area);
    g_ptr_array_add(conversion->areas, added);
    return added;
}

// Device memory keeps its address. So does memory to which no pointer was found, since a kernel can reach that only by
// computing its address. Managed memory cannot be placed at an address, and then becomes device memory.
static Area *add_area(Conversion *conversion, Area area) {
    static const MemoryKind MEMORY[] = {[REGION_PINNED] = MEMORY_PINNED,
                                        [REGION_PAGEABLE] = MEMORY_PAGEABLE,
                                        [REGION_MANAGED] = MEMORY_MANAGED,
                                        [REGION_ARRAY] = MEMORY_ARRAY,
                                        [REGION_GRAPH] = MEMORY_GRAPH};
    area.keeps_address =
        area.kind == REGION_DEVICE || (area.kind != REGION_ARRAY && area.region && area.region->is_unreached);
    area.is_gone = area.region && area.region->is_gone;
    Buffer buffer = {area.name,
                     .dtype = DTYPE_U8,
                     .shape = {1, {area.size}},
                     .memory = area.keeps_address && area.kind == REGION_MANAGED ? MEMORY_DEVICE : MEMORY[area.kind],
                     .address = area.keeps_address ? area.address : 0,
                     .symbol = NONE,
                     .node = NONE};
    if (area.keeps_address && area.kind == REGION_MANAGED)
        note_loss(conversion, area.name, "this managed memory is device memory in the file, so as to keep its address");
    if (area.kind == REGION_VARIABLE)
        buffer.symbol =
            builder_add_symbol(&conversion->builder, SYMBOL_VARIABLE,
                               RECORDED(conversion->recording, area.region->symbol, char), area.region->module);
    if (area.kind == REGION_ARRAY) {
        shape_array(&buffer, &area.region->array);
        area.row_bytes = area.size;
    }
    area.region = conversion->base ? NULL : area.region;
    return keep_area(conversion, area, buffer);
}

// All the bytes from a texture's first to the end of its last row. It is over linear or pitched memory.
static RecordBox texture_box(const CUDA_RESOURCE_DESC *resource) {
    if (resource->resType == CU_RESOURCE_TYPE_LINEAR)
        return (RecordBox){resource->res.linear.devPtr, resource->res.linear.sizeInBytes, 1, 1};
    return (RecordBox){resource->res.pitch2D.devPtr, resource->res.pitch2D.height * resource->res.pitch2D.pitchInBytes,
                       1, 1};
}

// What copies, memsets and textures touch, each of which has to be one view.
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
    RECORDED_EACH(conversion->recording, textures, RecordTexture, texture) {
        const CUresourcetype type = texture->resource.resType;
        if (texture->is_reached && (type == CU_RESOURCE_TYPE_LINEAR || type == CU_RESOURCE_TYPE_PITCH2D))
            g_array_append_vals(boxes, (RecordBox[]){texture_box(&texture->resource)}, 1);
    }
    return boxes;
}

// These join a chunk's recorded flags.
enum { CHUNK_BUSY = 1 << 6, CHUNK_STARTS_AREA = 1 << 7 };

// An alias and its original are each a whole buffer.
static void mark_mapping(const RecordRegion *region, uint8_t *busy, uint64_t address, uint64_t size) {
    const uint64_t first = (address - region->address) / CHUNK_BYTES;
    const uint64_t end = first + size / CHUNK_BYTES;
    if (region->kind != REGION_DEVICE || address - region->address >= region->size)
        return;
    for (uint64_t chunk = first; chunk <= end && chunk < region->chunks.size; chunk++)
        busy[chunk] |= (chunk < end ? CHUNK_BUSY : 0) | (chunk == first || chunk == end ? CHUNK_STARTS_AREA : 0);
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
            busy[chunk] |= CHUNK_BUSY;
    }
    RECORDED_EACH(conversion->recording, aliases, RecordAlias, alias) {
        mark_mapping(region, busy, alias->address, alias->size);
        mark_mapping(region, busy, alias->original, alias->size);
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

// Cuts device memory into areas around long runs of zeros and at aliases. These keep their addresses and so lie side by
// side, and a kernel notices no cut.
static void add_region(Conversion *conversion, const RecordRegion *region, const char *name, const GArray *boxes) {
    g_autofree uint8_t *busy = busy_chunks(conversion, region, boxes);
    uint64_t first = 0;
    for (uint64_t chunk = 0; region->kind == REGION_DEVICE && chunk < region->chunks.size; chunk++) {
        const uint64_t idle = chunk;
        while (chunk < region->chunks.size && !busy[chunk])
            chunk++;
        if (chunk - idle >= LEAST_IDLE_CHUNKS) {
            add_chunks(conversion, region, name, first, idle);
            first = idle;
        }
        if (chunk - idle >= LEAST_IDLE_CHUNKS || (chunk < region->chunks.size && busy[chunk] & CHUNK_STARTS_AREA)) {
            add_chunks(conversion, region, name, first, chunk);
            first = chunk;
        }
    }
    add_chunks(conversion, region, name, first, region->chunks.size);
}

// A pitched copy or memset needs a buffer with rows of its pitch. The area gets them only if every box in it then has a
// view.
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

// Returns whether the area is an alias or has one.
static bool join_alias(const Conversion *conversion, Area *area) {
    bool is_mapped_twice = false;
    RECORDED_EACH(conversion->recording, aliases, RecordAlias, alias) {
        const Area *original = areas_find(conversion, alias->original);
        is_mapped_twice |= area == original || area->address == alias->address;
        if (area->address != alias->address || !original || original->size != area->size)
            continue;
        plan_buffer(conversion->builder.plan, area->buffer)->alias = original->name;
        area->region = NULL;
    }
    return is_mapped_twice;
}

// An update keeps a buffer only if it declares the same one.
static void copy_base_areas(Conversion *conversion) {
    const Conversion *base = conversion->base;
    for (uint32_t i = 0; base && i < base->areas->len; i++) {
        Area area = *(const Area *)base->areas->pdata[i];
        area.region = NULL;
        if (area.kind != REGION_GRAPH && area.kind != REGION_VARIABLE)
            keep_area(conversion, area, *plan_buffer(base->builder.plan, area.buffer));
    }
}

static void note_region(Conversion *conversion, const RecordRegion *region, const char *name) {
    if (region->is_foreign)
        note_loss(conversion, name, "this was on another GPU; a replay has all memory and all nodes on one");
    if (region->is_tuned)
        note_loss(conversion, name,
                  "that this memory has advice or is write-combined is not kept, which may change the time");
    if (region->holds_code)
        note_remark(conversion, RECORDED(conversion->recording, region->symbol, char),
                    "a variable that holds the addresses of functions starts as it was loaded");
}

static const char *region_name(Conversion *conversion, const RecordRegion *region, uint32_t number) {
    static const char *const KINDS[] = {[REGION_DEVICE] = "device",
                                        [REGION_PINNED] = "pinned",
                                        [REGION_PAGEABLE] = "pageable",
                                        [REGION_MANAGED] = "managed",
                                        [REGION_ARRAY] = "array"};
    if (region->kind != REGION_VARIABLE)
        return arena_printf(conversion->arena, "%s%s_%u", name_prefix(conversion), KINDS[region->kind], number);
    const char *symbol = RECORDED(conversion->recording, region->symbol, char);
    return arena_printf(conversion->arena, "variable_%u_%s", number, function_short_name(conversion->arena, symbol));
}

void areas_build(Conversion *conversion) {
    g_autoptr(GArray) boxes = list_boxes(conversion);
    uint32_t counts[REGION_GRAPH] = {0};
    copy_base_areas(conversion);
    const uint32_t first = conversion->areas->len;
    RECORDED_EACH(conversion->recording, regions, RecordRegion, region) {
        const bool is_known = conversion->base && region->kind != REGION_VARIABLE &&
                              (region->kind == REGION_ARRAY ? areas_find_array(conversion, (CUarray)region->address)
                                                            : areas_find(conversion, region->address));
        if (region->kind == REGION_GRAPH || is_known)
            continue;
        const char *name = region_name(conversion, region, counts[region->kind]++);
        add_region(conversion, region, name, boxes);
        note_region(conversion, region, name);
    }
    for (uint32_t i = first; i < conversion->areas->len; i++) {
        Area *area = conversion->areas->pdata[i];
        if (area->kind != REGION_ARRAY && !join_alias(conversion, area))
            choose_shape(conversion, area, boxes);
    }
}

Area *areas_add_allocation(Conversion *conversion, const CapturedNode *node) {
    Area area = {.name = node->name,
                 .kind = REGION_GRAPH,
                 .address = node->record->allocation.address,
                 .size = node->record->allocation.size};
    RECORDED_EACH(conversion->recording, regions, RecordRegion, region) {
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
        if (address - area->address < area->size && !area->is_freed && area->kind != REGION_ARRAY &&
            (!found || area->kind == REGION_VARIABLE))
            found = area;
    }
    return found;
}

Area *areas_find_array(const Conversion *conversion, CUarray array) {
    for (uint32_t i = 0; i < conversion->areas->len; i++) {
        Area *area = conversion->areas->pdata[i];
        if (area->kind == REGION_ARRAY && area->address == (uintptr_t)array)
            return area;
    }
    return NULL;
}

bool was_freed(const Conversion *conversion, const CapturedNode *node, uint64_t address) {
    RECORDED_EACH(conversion->recording, frees, RecordFree, freed) {
        if (freed->epoch > node->record->epoch && address - freed->address < freed->size)
            return true;
    }
    return false;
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
    if (area->kind == REGION_ARRAY)
        return area->whole;
    if (!row)
        return (View){area->buffer, 0, offset, offset + size};
    return size % row ? rectangle(area, offset, size, 1) : rectangle(area, offset, row, size / row);
}

const char *area_text(const Conversion *conversion, const Area *area, uint64_t offset, uint64_t size) {
    char *text = view_text(conversion->builder.plan, area_range(area, offset, size), NULL);
    arena_adopt(conversion->arena, text);
    return text;
}

View areas_use_range(const Conversion *conversion, uint64_t address, uint64_t size) {
    Area *area = areas_find(conversion, address);
    if (!area || area->kind == REGION_PAGEABLE || size > area->size - (address - area->address))
        return (View){0};
    return area_range(area, area_use(area, address), size);
}

View areas_use_at_least(const Conversion *conversion, uint64_t address, uint64_t size) {
    const Area *area = areas_find(conversion, address);
    const uint64_t row = area ? area->row_bytes : 0;
    return areas_use_range(conversion, address, row && size > row ? (size + row - 1) / row * row : size);
}

View area_box(const Area *area, const RecordBox *box) {
    const uint64_t offset = box->address - area->address;
    if (box_is_contiguous(box))
        return area_range(area, offset, record_box_reach(box));
    if (area->row_bytes != box->row_pitch || (box->depth > 1 && box->plane_pitch != box->height * box->row_pitch))
        return (View){0};
    return rectangle(area, offset, box->width, box->height * box->depth);
}
