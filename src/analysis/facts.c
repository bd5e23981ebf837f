// Answers small questions about nodes, views and buffers that several checks ask.
#include "checks.h"

#include "data/data.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_INITIAL_BYTES = 16 << 20 };

static const Node *holder(const Plan *plan, const Node *node) {
    const uint32_t parent = node_holder(plan, node);
    return parent == NONE ? NULL : plan_node(plan, parent);
}

bool is_allowed(const Plan *plan, const Node *node, DiagCode code) {
    while (node && !node_allows(node, code))
        node = holder(plan, node);
    return node;
}

// The node itself or one that holds it, whichever is in the graph; or NULL.
static const Node *stand_in(const Plan *plan, const Node *node, uint32_t graph) {
    while (node && node->graph != graph)
        node = holder(plan, node);
    return node;
}

bool find_siblings(const Plan *plan, const Node **a, const Node **b) {
    for (const Node *right = *b; right; right = holder(plan, right)) {
        const Node *left = stand_in(plan, *a, right->graph);
        if (left) {
            *a = left;
            *b = right;
            return true;
        }
    }
    return false;
}

static bool has_launch_order_edge(const Plan *plan, const Node *from, const Node *to) {
    for (uint32_t i = 0; i < to->edge_count; i++) {
        const Edge *edge = plan_edge(plan, to->first_edge + i);
        if (edge->kind == EDGE_LAUNCH_ORDER && plan_node(plan, edge->from) == from)
            return true;
    }
    return false;
}

// The item of `after` that names `from`. It is written once for all the nodes of a `for`.
static char *after_item(const Node *from, const Node *to) {
    GString *item = g_string_new(from->name);
    if (from->source == to->source && from->rank == 1 && from->index[0] < to->index[0]) {
        const char *index = tree_item(tree_get(&to->source->value, "for"), 0)->pairs[0].key.text;
        g_string_append_printf(item, "(%s - %" PRIu64 ") if %s > %" PRId64, index,
                               (uint64_t)to->index[0] - (uint64_t)from->index[0], index, to->index[0] - 1);
    } else if (to->rank) {
        for (uint32_t i = 0; i < from->rank; i++)
            g_string_append_printf(item, "(%" PRId64 ")", from->index[i]);
    }
    return g_string_free(item, false);
}

char *ordering_advice(const Plan *plan, const Node *first, const Node *second, const Node *subject) {
    const Node *from = first;
    const Node *to = second;
    if (!find_siblings(plan, &from, &to))
        return g_strdup_printf("launch '%s' after '%s' on one stream, or make it wait for an event that '%s' records",
                               root_graph(plan, second)->name, root_graph(plan, first)->name,
                               root_graph(plan, first)->name);
    g_autofree char *item = after_item(from, to);
    if (has_launch_order_edge(plan, from, to))
        return g_strdup_printf("a launch_order edge waits only for a kernel's start; write a plain 'after: %s'", item);
    const bool is_for_one = to->rank && from->rank && !strchr(item, ' ');
    if (to == subject && !is_for_one)
        return g_strdup_printf("add 'after: %s'", item);
    g_autofree char *path = node_path(plan, to);
    return g_strdup_printf("add 'after: %s' to '%s'", item, path);
}

View view_intersection(const Plan *plan, View a, View b) {
    const View nothing = {a.buffer};
    if (a.buffer != b.buffer || a.end <= b.first || b.end <= a.first)
        return nothing;
    const Shape *shape = &plan_buffer(plan, a.buffer)->shape;
    const Box left = view_box(a, shape);
    const Box right = view_box(b, shape);
    View common = {a.buffer, a.fixed | b.fixed, 0, 1};
    for (uint32_t d = 0; d < shape->rank; d++) {
        const uint64_t low = MAX(left.low[d], right.low[d]);
        const uint64_t high = MIN(left.low[d] + left.extent[d], right.low[d] + right.extent[d]);
        if (high <= low)
            return nothing;
        common.first += low * left.stride[d];
        common.end += (high - 1) * left.stride[d];
    }
    return common;
}

bool views_overlap(const Plan *plan, View a, View b) {
    return view_intersection(plan, a, b).end != 0;
}

const uint8_t *initial_bytes(InitialData *data, uint32_t buffer) {
    if (!data->bytes)
        data->bytes = g_new0(uint8_t *, data->plan->buffers->len);
    const Buffer *own = plan_buffer(data->plan, plan_unaliased(data->plan, buffer));
    if (data->bytes[buffer] || own->init.kind == CONTENTS_NONE || own->memory == MEMORY_GRAPH ||
        buffer_bytes(own) > MOST_INITIAL_BYTES - data->spent)
        return data->bytes[buffer];
    data->spent += buffer_bytes(own);
    g_autofree uint8_t *bytes = g_malloc(buffer_bytes(own));
    if (data_fill(own, bytes, NULL))
        data->bytes[buffer] = g_steal_pointer(&bytes);
    return data->bytes[buffer];
}

void initial_data_clear(InitialData *data) {
    for (uint32_t i = 0; data->bytes && i < data->plan->buffers->len; i++)
        g_free(data->bytes[i]);
    g_free((void *)data->bytes);
}
