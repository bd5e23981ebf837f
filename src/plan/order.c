// Sorts the instances of a graph into dependency order, with ties going to the lowest instance, and reports cycles.
#include "draft.h"

enum { LONGEST_CYCLE_SHOWN = 8, MOST_CYCLES_SHOWN = 20 };

typedef struct {
    uint32_t *items;
    uint32_t count;
} Heap;

static void heap_push(Heap *heap, uint32_t item) {
    uint32_t at = heap->count++;
    for (; at && heap->items[(at - 1) / 2] > item; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = item;
}

static uint32_t heap_pop(Heap *heap) {
    const uint32_t least = heap->items[0];
    const uint32_t item = heap->items[--heap->count];
    uint32_t at = 0;
    for (uint32_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        child += child + 1 < heap->count && heap->items[child + 1] < heap->items[child];
        if (heap->items[child] >= item)
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = item;
    return least;
}

static uint32_t edge_source(const GraphDraft *draft, uint32_t at) {
    return g_array_index(draft->edges, Edge, at).from;
}

// An instance that could not be sorted waits for another that could not. Returns the first of those.
static uint32_t blocker(const GraphDraft *draft, const uint32_t *waiting, uint32_t instance) {
    uint32_t at = draft->first_edge[instance];
    while (!waiting[edge_source(draft, at)])
        at++;
    return edge_source(draft, at);
}

static void report_cycle(const GraphDraft *draft, const uint32_t *waiting, uint32_t start) {
    g_autofree char *first = draft_instance_name(draft, start);
    g_autoptr(GString) cycle = g_string_new(NULL);
    uint32_t length = 0;
    for (uint32_t at = blocker(draft, waiting, start); at != start; at = blocker(draft, waiting, at)) {
        if (++length > LONGEST_CYCLE_SHOWN)
            continue;
        g_autofree char *name = draft_instance_name(draft, at);
        g_string_append_printf(cycle, "'%s', which waits for ", name);
    }
    if (length > LONGEST_CYCLE_SHOWN)
        g_string_append_printf(cycle, "%u more in turn, and the last for ", length - LONGEST_CYCLE_SHOWN);
    const Declaration *declaration = draft_declaration(draft, start);
    const uint32_t mark = diag_count(draft->reader->diags);
    Diagnostic *error = diag_error(draft->reader->diags, DIAG_CYCLE, declaration->after->place, "'%s' waits for %s'%s'",
                                   first, cycle->str, first);
    if (!length && declaration->family.rank)
        diag_help(error, "a name without indexes means all of its nodes; for a chain, write '%s(i - 1) if i > 0'",
                  declaration->family.source->key.text);
    draft_blame(draft, mark, declaration, NULL);
}

static void report_cycles(const GraphDraft *draft, const uint32_t *waiting) {
    g_autofree uint32_t *walks = g_new0(uint32_t, draft->nodes->len);
    const Declaration *last_reported = NULL;
    for (uint32_t start = 0, shown = 0; start < draft->nodes->len && shown < MOST_CYCLES_SHOWN; start++) {
        if (!waiting[start])
            continue;
        uint32_t at = start;
        for (; !walks[at]; at = blocker(draft, waiting, at))
            walks[at] = start + 1;
        if (walks[at] == start + 1 && draft_declaration(draft, at) != last_reported) {
            last_reported = draft_declaration(draft, at);
            report_cycle(draft, waiting, at);
            shown++;
        }
    }
    draft->reader->plan->is_partial = true;
}

uint32_t *draft_order(const GraphDraft *draft) {
    const uint32_t count = draft->nodes->len;
    g_autofree uint32_t *first_successor = g_new0(uint32_t, count + 1);
    g_autofree uint32_t *successors = g_new0(uint32_t, draft->edges->len + 1);
    for (uint32_t at = 0; at < draft->edges->len; at++)
        first_successor[edge_source(draft, at)]++;
    for (uint32_t instance = 0; instance < count; instance++)
        first_successor[instance + 1] += first_successor[instance];

    g_autofree uint32_t *waiting = g_new0(uint32_t, count + 1);
    g_autofree uint32_t *ready_items = g_new0(uint32_t, draft->live_count + 1);
    Heap ready = {ready_items};
    for (uint32_t instance = 0; instance < count; instance++) {
        for (uint32_t at = draft->first_edge[instance]; at < draft->first_edge[instance + 1]; at++, waiting[instance]++)
            successors[--first_successor[edge_source(draft, at)]] = instance;
        if (!waiting[instance] && *draft_node(draft, instance) != NONE)
            heap_push(&ready, instance);
    }

    uint32_t *order = g_new0(uint32_t, draft->live_count + 1);
    uint32_t ordered = 0;
    while (ready.count) {
        const uint32_t instance = order[ordered++] = heap_pop(&ready);
        for (uint32_t at = first_successor[instance]; at < first_successor[instance + 1]; at++)
            if (!--waiting[successors[at]])
                heap_push(&ready, successors[at]);
    }
    if (ordered < draft->live_count)
        report_cycles(draft, waiting);
    // The nodes of a cycle are resolved all the same, for their other errors.
    for (uint32_t instance = 0; ordered < draft->live_count; instance++)
        if (waiting[instance])
            order[ordered++] = instance;
    return order;
}
