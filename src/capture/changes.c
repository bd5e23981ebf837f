// Reads the recorded data: for addresses that a replay cannot keep, and for what the launch changed.
#include "conversion.h"

#include "base/terminal.h"

#include <string.h>

// Unchanged bytes between two changes are checked with them, up to LONGEST_GAP.
enum { LONGEST_GAP = CHUNK_BYTES / 2 };
// Each stored pointer takes a kernel node.
enum { MOST_POINTERS = 10000 };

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
        if (area->keeps_address || area->kind == REGION_PAGEABLE || area->kind == REGION_ARRAY)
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

static void add_pointer(Conversion *conversion, Area *area, uint64_t offset, Argument value) {
    if (area->kind == REGION_PAGEABLE || conversion->pointers->len == MOST_POINTERS) {
        note_loss(conversion, area->name, "this holds addresses or handles that will be different in a replay");
    } else if (value.kind == ARGUMENT_DEVICE_NODE &&
               plan_device_node(conversion->builder.plan, value.handle)->graph != MAIN_GRAPH) {
        note_loss(conversion, area->name, "this holds the handle of a node in the body of a conditional");
    } else {
        g_array_append_val(conversion->pointers, ((StoredPointer){area, offset, value}));
        area->is_used = true;
    }
}

static void add_address(Conversion *conversion, Area *area, uint64_t offset, Area *target, uint64_t address) {
    target->is_used = true;
    if (target->kind == REGION_GRAPH)
        note_warning(conversion, area->name,
                     "this seems to hold the address of an alloc node, which may differ in a replay");
    else
        add_pointer(conversion, area, offset,
                    (Argument){.kind = ARGUMENT_VIEW, .view = area_element(target, address - target->address)});
}

// Whether the word is the handle of a texture, a surface or a device-updatable node. The first two are small numbers,
// so in a large region an equal word is taken for plain data.
static bool holds_object(Conversion *conversion, const Area *area, uint64_t word, Argument *value) {
    const bool may_hold = could_be_address(word) ? conversion->builder.plan->device_nodes->len > 0
                                                 : word && area->region->size <= MOST_BYTES_WITH_TEXTURES;
    return may_hold && find_object(conversion, area->name, word, value);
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
            Argument value;
            if (target)
                add_address(conversion, area, at, target, word_at(bytes + at));
            else if (holds_object(conversion, area, word_at(bytes + at), &value))
                add_pointer(conversion, area, at, value);
        }
    }
}

static uint32_t add_setup(Plan *plan) {
    if (plan->setup == NONE) {
        plan->setup = plan->graphs->len;
        g_array_append_val(plan->graphs, ((Graph){GRAPH_SETUP, "setup", .parent = NONE, .root = plan->setup}));
        g_array_append_val(plan->setup_order, plan->setup);
    }
    return plan->setup;
}

static void put_before_all(Conversion *conversion, uint32_t first) {
    for (uint32_t i = 0; i < conversion->nodes->len; i++) {
        const CapturedNode *node = &g_array_index(conversion->nodes, CapturedNode, i);
        if (converted_node(conversion, node)->graph == MAIN_GRAPH && !node->record->edges.size)
            builder_add_edge(&conversion->builder, first, node->index, EDGE_FULL);
    }
}

// Adds a kernel node for each stored pointer, which writes the replay's own address or handle over the program's. They
// go into `setup`, except for the handles of nodes: only the main graph can name its own nodes.
static void add_stores(Conversion *conversion) {
    static const char SOURCE[] = "__global__ void store_address(void *place, void *address) {\n"
                                 "  *(void **)place = address;\n"
                                 "}\n"
                                 "__global__ void store_handle(void *place, unsigned long long handle) {\n"
                                 "  *(unsigned long long *)place = handle;\n"
                                 "}\n";
    PlanBuilder *builder = &conversion->builder;
    Plan *plan = builder->plan;
    const uint32_t module =
        builder_add_module(builder, (ModuleSpec){"addresses", MODULE_CUDA, .source = SOURCE, .directory = "."});
    for (int64_t i = 0; i < conversion->pointers->len; i++) {
        const StoredPointer *pointer = &g_array_index(conversion->pointers, StoredPointer, i);
        const bool is_in_main = pointer->value.kind == ARGUMENT_DEVICE_NODE;
        const Argument arguments[] = {{.kind = ARGUMENT_VIEW, .view = area_element(pointer->area, pointer->offset)},
                                      pointer->value};
        const KernelNode kernel = {
            builder_add_symbol(builder, SYMBOL_KERNEL,
                               has_descriptor(&pointer->value) ? "store_handle" : "store_address", module),
            {1, 1, 1},
            {1, 1, 1},
            .arguments = {arena_copy(plan->arena, arguments, sizeof arguments), G_N_ELEMENTS(arguments)}};
        const uint32_t node = builder_add_node(
            builder, (Node){"address", .index = ARENA_COPY(plan->arena, &i), .kernel = ARENA_COPY(plan->arena, &kernel),
                            .graph = is_in_main ? MAIN_GRAPH : add_setup(plan), .allowed = 1U << DIAG_RACE,
                            .origin = NONE, .type = NODE_KERNEL, .rank = 1});
        if (is_in_main)
            put_before_all(conversion, node);
        note_remark(conversion, NULL,
                    is_in_main ? "the nodes named address are not the program's: they store the handles of other nodes"
                               : "'setup' stores the addresses of buffers that a replay puts elsewhere");
    }
}

void pointers_find(Conversion *conversion) {
    const MovableAreas movable = movable_new(conversion);
    const bool may_have_any = movable.areas->len || conversion->recording->record->textures.size ||
                              conversion->builder.plan->device_nodes->len;
    for (uint32_t i = 0; may_have_any && i < conversion->areas->len; i++) {
        Area *area = conversion->areas->pdata[i];
        if (area->region && !area->region->holds_code && area->kind != REGION_ARRAY)
            find_pointers_in(conversion, &movable, area);
    }
    if (conversion->pointers->len)
        add_stores(conversion);
    g_ptr_array_unref(movable.areas);
}

static void append_change(const Conversion *conversion, ChangedRange change) {
    change.checks = g_array_new(false, false, sizeof(ReplayCheck));
    g_array_append_val(conversion->changes, change);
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
        append_change(scan->conversion, (ChangedRange){scan->area, offset, end - offset, is_near});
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
        if (length == WORD && scan->area->kind != REGION_ARRAY &&
            (movable_find(scan->movable, word_at(after + at)) ||
             holds_object(scan->conversion, scan->area, word_at(after + at), &(Argument){0}))) {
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

static bool holds_pointer(const Conversion *conversion, const Area *area) {
    for (uint32_t i = 0; i < conversion->pointers->len; i++)
        if (g_array_index(conversion->pointers, StoredPointer, i).area == area)
            return true;
    return false;
}

void changes_assume_rewritten(Conversion *conversion) {
    for (uint32_t i = 0; i < conversion->areas->len; i++) {
        const Area *area = conversion->areas->pdata[i];
        // A chunk can have changed here only by getting addresses, which will be different in a replay.
        if (area->has_file && !holds_pointer(conversion, area) &&
            !(recording_flags(conversion->recording, area->region, area_region_offset(area), area->size) &
              CHUNK_CHANGED))
            append_change(conversion, (ChangedRange){area, 0, area->size});
    }
}
