#include "pairing.h"

#include <string.h>

static uint32_t *unpaired(uint32_t count) {
    return memset(g_new(uint32_t, count + 1), 0xff, count * sizeof(uint32_t));
}

Pairing pairing_start(const Plan *old, const Plan *new) {
    return (Pairing){old, new, unpaired(new->nodes->len), unpaired(old->nodes->len),
                     g_array_sized_new(false, false, sizeof(uint32_t), new->nodes->len)};
}

void pairing_clear(Pairing *pairing) {
    g_free(pairing->partners);
    g_free(pairing->successors);
    g_array_unref(pairing->order);
}

// The nodes that nothing waits for, in the order of their creation.
static GArray *find_sinks(const Plan *plan, const Graph *graph) {
    g_autofree bool *is_awaited = g_new0(bool, graph->node_count + 1);
    GArray *sinks = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const Node *node = plan_node(plan, graph->first_node + i);
        for (uint32_t k = 0; k < node->edge_count; k++)
            is_awaited[plan_edge(plan, node->first_edge + k)->from - graph->first_node] = true;
    }
    for (uint32_t i = graph->first_node; i < graph->first_node + graph->node_count; i++)
        if (!is_awaited[i - graph->first_node])
            g_array_append_val(sinks, i);
    return sinks;
}

// False if either has another partner.
static bool pair_nodes(Pairing *pairing, uint32_t old, uint32_t new) {
    if (pairing->partners[new] != NONE || pairing->successors[old] != NONE)
        return pairing->partners[new] == old;
    pairing->partners[new] = old;
    pairing->successors[old] = new;
    g_array_append_val(pairing->order, new);
    return true;
}

static bool pair_dependencies(Pairing *pairing, uint32_t index, Break *at) {
    const Node *new = plan_node(pairing->new, index);
    const Node *old = plan_node(pairing->old, pairing->partners[index]);
    *at = (Break){index, NONE};
    if (old->edge_count != new->edge_count)
        return false;
    for (uint32_t k = 0; k < new->edge_count; k++) {
        const Edge was = *plan_edge(pairing->old, old->first_edge + k);
        const Edge is = *plan_edge(pairing->new, new->first_edge + k);
        at->from_node = is.from;
        if (was.port != is.port || !pair_nodes(pairing, was.from, is.from))
            return false;
    }
    return true;
}

bool pair_graphs(Pairing *pairing, GraphPair graphs, Break *at) {
    const Graph *old = plan_graph(pairing->old, graphs.old);
    const Graph *new = plan_graph(pairing->new, graphs.new);
    *at = (Break){NONE, NONE};
    if (old->node_count != new->node_count)
        return false;
    g_autoptr(GArray) old_sinks = find_sinks(pairing->old, old);
    g_autoptr(GArray) new_sinks = find_sinks(pairing->new, new);
    if (new_sinks->len > old_sinks->len)
        at->node = g_array_index(new_sinks, uint32_t, old_sinks->len);
    if (new_sinks->len != old_sinks->len)
        return false;
    uint32_t next = pairing->order->len;
    for (uint32_t i = 0; i < new_sinks->len; i++)
        pair_nodes(pairing, g_array_index(old_sinks, uint32_t, i), g_array_index(new_sinks, uint32_t, i));
    for (; next < pairing->order->len; next++)
        if (!pair_dependencies(pairing, g_array_index(pairing->order, uint32_t, next), at))
            return false;
    return true;
}

bool same_name(const Node *a, const Node *b) {
    return a->rank == b->rank && strcmp(a->name, b->name) == 0 &&
           (!a->rank || memcmp(a->index, b->index, a->rank * sizeof *a->index) == 0);
}

uint32_t find_namesake(const Plan *plan, uint32_t graph, const Node *node) {
    const Graph *within = plan_graph(plan, graph);
    for (uint32_t i = within->first_node; i < within->first_node + within->node_count; i++)
        if (same_name(plan_node(plan, i), node))
            return i;
    return NONE;
}
