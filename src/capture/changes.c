// Reads the recorded data: for addresses that a replay cannot keep, and for what the launch changed.
#include "conversion.h"

#include "base/terminal.h"

#include <string.h>

// Unchanged bytes between two changes are checked with them, up to LONGEST_GAP.
enum { WORD = sizeof(uint64_t), LONGEST_GAP = CHUNK_BYTES / 2, MOST_POINTERS = 10000 };

// The areas whose addresses differ in a replay.
typedef struct {
    GPtrArray *areas; // by address
    uint64_t low;
    uint64_t high;
} MovableAreas;

DEFINE_ORDER(compare_areas, Area *, (*item)->address)

static MovableAreas movable_new(const Conversion *conversion) {
    MovableAreas movable = {g_ptr_array_new(), UINT64_MAX, 0};
    for (uint32_t i = 0; i < conversion->areas->len; i++) {
        Area *area = conversion->areas->pdata[i];
        if (area->kind == REGION_DEVICE || area->kind == REGION_PAGEABLE)
            continue;
        g_ptr_array_add(movable.areas, area);
        movable.low = MIN(movable.low, area->address);
        movable.high = MAX(movable.high, area->address + area->size);
    }
    g_ptr_array_sort(movable.areas, compare_areas);
    return movable;
}

static Area *movable_find(const MovableAreas *movable, uint64_t address) {
    if (address < movable->low || address >= movable->high)
        return NULL;
    Area *const *areas = (Area *const *)movable->areas->pdata;
    uint32_t low = 0;
    for (uint32_t high = movable->areas->len; high - low > 1;) {
        const uint32_t middle = low + (high - low) / 2;
        *(address < areas[middle]->address ? &high : &low) = middle;
    }
    return address - areas[low]->address < areas[low]->size ? areas[low] : NULL;
}

static void add_pointer(Conversion *conversion, Area *area, uint64_t offset, Area *target, uint64_t address) {
    if (target->kind == REGION_GRAPH) {
        note_warning(conversion, area->name,
                     "this seems to hold the address of an alloc node, which may differ in a replay");
    } else if (area->kind == REGION_PAGEABLE || conversion->pointers->len == MOST_POINTERS) {
        note_warning(conversion, area->name, "this holds addresses of buffers that a replay puts elsewhere");
    } else {
        const StoredPointer pointer = {area, offset, target, address - target->address};
        g_array_append_val(conversion->pointers, pointer);
        area->is_used = target->is_used = true;
    }
}

static void find_pointers_in(Conversion *conversion, const MovableAreas *movable, Area *area) {
    const uint64_t start = area_region_offset(area);
    const uint8_t *bytes = recording_before(conversion->recording, area->region) + start;
    for (uint64_t chunk = 0; chunk < area->size; chunk += CHUNK_BYTES) {
        if (!(recording_flags(conversion->recording, area->region, start + chunk, 1) & CHUNK_NONZERO))
            continue;
        progress_show(area->name, (double)chunk / (double)area->size);
        for (uint64_t at = chunk + -area->address % WORD; at < chunk + CHUNK_BYTES && at + WORD <= area->size;
             at += WORD) {
            Area *target = movable_find(movable, word_at(bytes + at));
            if (target)
                add_pointer(conversion, area, at, target, word_at(bytes + at));
        }
    }
}

static void add_setup(Conversion *conversion) {
    static const char SOURCE[] = "__global__ void store_address(void *place, void *address) {\n"
                                 "  *(void **)place = address;\n"
                                 "}\n";
    PlanBuilder *builder = &conversion->builder;
    Plan *plan = builder->plan;
    const uint32_t module =
        builder_add_module(builder, (ModuleSpec){"addresses", MODULE_CUDA, .source = SOURCE, .directory = "."});
    plan->setup = plan->graphs->len;
    g_array_append_val(plan->graphs, ((Graph){GRAPH_SETUP, "setup", .parent = NONE, .root = plan->setup}));
    g_array_append_val(plan->setup_order, plan->setup);
    for (int64_t i = 0; i < conversion->pointers->len; i++) {
        const StoredPointer *pointer = &g_array_index(conversion->pointers, StoredPointer, i);
        const Argument arguments[] = {
            {.kind = ARGUMENT_VIEW, .view = area_element(pointer->area, pointer->offset)},
            {.kind = ARGUMENT_VIEW, .view = area_element(pointer->target, pointer->target_offset)}};
        const KernelNode kernel = {
            builder_add_symbol(builder, SYMBOL_KERNEL, "store_address", module),
            {1, 1, 1},
            {1, 1, 1},
            .arguments = {arena_copy(plan->arena, arguments, sizeof arguments), G_N_ELEMENTS(arguments)}};
        builder_add_node(builder, (Node){"address", ARENA_COPY(plan->arena, &i),
                                         .kernel = ARENA_COPY(plan->arena, &kernel), .graph = plan->setup,
                                         .allowed = 1U << DIAG_RACE, .origin = NONE, .type = NODE_KERNEL, .rank = 1});
    }
}

void pointers_find(Conversion *conversion) {
    const MovableAreas movable = movable_new(conversion);
    for (uint32_t i = 0; movable.areas->len && i < conversion->areas->len; i++) {
        Area *area = conversion->areas->pdata[i];
        if (area->region && !area->region->holds_code)
            find_pointers_in(conversion, &movable, area);
    }
    if (conversion->pointers->len)
        add_setup(conversion);
    g_ptr_array_unref(movable.areas);
}

// Goes through one area, a word at a time.
typedef struct {
    Conversion *conversion;
    const MovableAreas *movable;
    Area *area;
    uint32_t next_anchor;
    uint64_t end;  // of the last change
    bool may_join; // there is a last change, and no address since
} ChangeScan;

DEFINE_ORDER(compare_offsets, uint64_t, *item)

static bool passes_anchor(ChangeScan *scan, uint64_t end) {
    const GArray *anchors = scan->area->anchors;
    const uint32_t first = scan->next_anchor;
    while (scan->next_anchor < anchors->len && g_array_index(anchors, uint64_t, scan->next_anchor) < end)
        scan->next_anchor++;
    return scan->next_anchor > first;
}

static void add_change(ChangeScan *scan, uint64_t offset, uint64_t end) {
    GArray *changes = scan->conversion->changes;
    const uint64_t row = scan->area->row_bytes;
    if (row) {
        offset = MAX(offset / row * row, scan->end);
        end = (end + row - 1) / row * row;
    }
    if (offset >= end)
        return;
    const bool is_near = scan->may_join && offset - scan->end <= LONGEST_GAP;
    if (!passes_anchor(scan, end) && is_near) {
        ChangedRange *last = &g_array_index(changes, ChangedRange, changes->len - 1);
        last->size = end - last->offset;
    } else {
        const ChangedRange change = {scan->area, offset, end - offset, is_near};
        g_array_append_val(changes, change);
    }
    scan->end = end;
    scan->may_join = scan->area->is_used = true;
}

static void scan_chunk(ChangeScan *scan, uint64_t offset, uint64_t size) {
    const Recording *recording = scan->conversion->recording;
    const uint64_t start = area_region_offset(scan->area) + offset;
    const uint8_t *before = recording_before(recording, scan->area->region) + start;
    g_autofree uint8_t *after = recording_after(recording, scan->area->region, start, size);
    for (uint64_t at = 0; at < size; at += WORD) {
        const uint64_t length = MIN(WORD, size - at);
        const bool has_changed =
            length == WORD ? word_at(before + at) != word_at(after + at) : memcmp(before + at, after + at, length) != 0;
        if (length == WORD && movable_find(scan->movable, word_at(after + at))) {
            scan->may_join = false;
            scan->conversion->address_bytes += has_changed ? WORD : 0;
        } else if (has_changed) {
            add_change(scan, offset + at, offset + at + length);
        }
    }
}

void changes_find(Conversion *conversion) {
    const MovableAreas movable = movable_new(conversion);
    for (uint32_t i = 0; i < conversion->areas->len; i++) {
        Area *area = conversion->areas->pdata[i];
        ChangeScan scan = {conversion, &movable, area};
        g_array_sort(area->anchors, compare_offsets);
        for (uint64_t offset = 0; area->region && offset < area->size; offset += CHUNK_BYTES) {
            if (!(recording_flags(conversion->recording, area->region, area_region_offset(area) + offset, 1) &
                  CHUNK_CHANGED))
                continue;
            progress_show(area->name, (double)offset / (double)area->size);
            scan_chunk(&scan, offset, MIN(CHUNK_BYTES, area->size - offset));
        }
    }
    g_ptr_array_unref(movable.areas);
}

const char *change_text(const Conversion *conversion, const ChangedRange *change) {
    char *text = view_text(conversion->builder.plan, area_range(change->area, change->offset, change->size), NULL);
    arena_adopt(conversion->arena, text);
    return text;
}

static bool holds_pointer(const Conversion *conversion, const Area *area) {
    for (uint32_t i = 0; i < conversion->pointers->len; i++)
        if (g_array_index(conversion->pointers, StoredPointer, i).area == area)
            return true;
    return false;
}

void changes_assume_rewritten(Conversion *conversion) {
    for (uint32_t i = 0; i < conversion->areas->len; i++) {
        const Area *area = conversion->areas->pdata[i];
        // What did change there are addresses, which a replay has others for.
        if (area->has_file && !holds_pointer(conversion, area) &&
            !(recording_flags(conversion->recording, area->region, area_region_offset(area), area->size) &
              CHUNK_CHANGED))
            g_array_append_val(conversion->changes, ((ChangedRange){area, 0, area->size}));
    }
}
