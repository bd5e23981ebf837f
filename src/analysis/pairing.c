// Pairs the nodes of two graphs by position, as the driver does in an update.
#include "pairing.h"

#include <string.h>

Pairing pairing_start(const Plan *instantiated, const Plan *old, const Plan *new) {
    return (Pairing){instantiated,
                     old,
                     new,
                     indexes_new(new->nodes->len),
                     indexes_new(old->nodes->len),
                     indexes_new(new->nodes->len),
                     g_array_sized_new(false, false, sizeof(uint32_t), new->nodes->len)};
}

void pairing_clear(Pairing *pairing) {
    g_free(pairing->partners);
    g_free(pairing->successors);
    g_free(pairing->through);
    g_array_unref(pairing->order);
}

// The nodes that nothing waits for, the last created first.
static GArray *find_sinks(const Plan *plan, const Graph *graph) {
    g_autofree bool *is_awaited = g_new0(bool, graph->node_count + 1);
    GArray *sinks = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t i = graph->node_count; i-- > 0;) {
        const uint32_t index = graph->first_node + i;
        const Node *node = plan_node(plan, index);
        if (!is_awaited[i])
            g_array_append_val(sinks, index);
        for (uint32_t k = 0; k < node->edge_count; k++)
            is_awaited[plan_edge(plan, node->first_edge + k)->from - graph->first_node] = true;
    }
    return sinks;
}

// False if either has another partner.
static bool pair_nodes(Pairing *pairing, uint32_t old, uint32_t new, uint32_t through, GArray *queue) {
    if (pairing->partners[new] != NONE || pairing->successors[old] != NONE)
        return pairing->partners[new] == old;
    pairing->partners[new] = old;
    pairing->successors[old] = new;
    pairing->through[new] = through;
    g_array_append_val(queue, new);
    return true;
}

// Compares a new node with its partner, and pairs the nodes that the two wait for. Graphs nest only as deep as YAML
// may, so the recursion into them is short.
static Break visit(Pairing *pairing, GraphPair graphs, uint32_t index, GArray *queue) {
    const Node *new = plan_node(pairing->new, index);
    const Node *old = plan_node(pairing->old, pairing->partners[index]);
    if (old->edge_count != new->edge_count)
        return (Break){UPDATE_TOPOLOGY_CHANGED, graphs, index, NONE};
    if (old->type != new->type)
        return (Break){UPDATE_NODE_TYPE_CHANGED, graphs, index, NONE};
    g_array_append_val(pairing->order, index);
    for (uint32_t k = 0; k < new->nested_count && old->nested_count == new->nested_count; k++) {
        const Break inner = pair_graphs(pairing, (GraphPair){old->first_nested + k, new->first_nested + k});
        if (inner.result != UPDATE_SUCCESS)
            return inner;
    }
    for (uint32_t k = 0; k < new->edge_count; k++) {
        const Edge was = *plan_edge(pairing->old, old->first_edge + k);
        const Edge is = *plan_edge(pairing->new, new->first_edge + k);
        if (was.kind != is.kind || !pair_nodes(pairing, was.from, is.from, index, queue))
            return (Break){UPDATE_TOPOLOGY_CHANGED, graphs, index, is.from};
    }
    return (Break){UPDATE_SUCCESS};
}

// Breadth first, from the sinks back along each node's edges in their order.
Break pair_graphs(Pairing *pairing, GraphPair graphs) {
    const Graph *old = plan_graph(pairing->old, graphs.old);
    const Graph *new = plan_graph(pairing->new, graphs.new);
    if (old->node_count != new->node_count)
        return (Break){UPDATE_TOPOLOGY_CHANGED, graphs, NONE, NONE};
    g_autoptr(GArray) old_sinks = find_sinks(pairing->old, old);
    g_autoptr(GArray) new_sinks = find_sinks(pairing->new, new);
    if (new_sinks->len != old_sinks->len)
        return (Break){UPDATE_TOPOLOGY_CHANGED, graphs,
                       new_sinks->len > old_sinks->len ? g_array_index(new_sinks, uint32_t, old_sinks->len) : NONE,
                       NONE};
    g_autoptr(GArray) queue = g_array_sized_new(false, false, sizeof(uint32_t), new->node_count);
    for (uint32_t i = 0; i < new_sinks->len; i++)
        pair_nodes(pairing, g_array_index(old_sinks, uint32_t, i), g_array_index(new_sinks, uint32_t, i), NONE, queue);
    Break at = {UPDATE_SUCCESS};
    for (uint32_t i = 0; i < queue->len && at.result == UPDATE_SUCCESS; i++)
        at = visit(pairing, graphs, g_array_index(queue, uint32_t, i), queue);
    return at;
}

uint32_t find_root(const Plan *plan, const char *name) {
    for (uint32_t i = 0; i < plan->build_order->len; i++) {
        const uint32_t graph = g_array_index(plan->build_order, uint32_t, i);
        if (strcmp(plan_graph(plan, graph)->name, name) == 0)
            return graph;
    }
    return NONE;
}

const Plan *find_original(const Pairing *pairing, const char *name) {
    return find_root(pairing->instantiated, name) == NONE ? pairing->old : pairing->instantiated;
}

bool same_name(const Node *a, const Node *b) {
    return a->rank == b->rank && strcmp(a->name, b->name) == 0 &&
           (!a->rank || memcmp(a->index, b->index, a->rank * sizeof *a->index) == 0);
}

static guint hash_name(gconstpointer key) {
    const Node *node = key;
    guint hash = g_str_hash(node->name);
    for (uint32_t i = 0; i < node->rank; i++)
        hash = hash * 1000003 + (guint)node->index[i];
    return hash;
}

static gboolean equal_names(gconstpointer a, gconstpointer b) {
    return same_name(a, b);
}

uint32_t *match_names(const Pairing *pairing, GraphPair graphs) {
    const Graph *old_graph = plan_graph(pairing->old, graphs.old);
    const Graph *new_graph = plan_graph(pairing->new, graphs.new);
    g_autoptr(GHashTable) names = g_hash_table_new(hash_name, equal_names);
    for (uint32_t i = 0; i < old_graph->node_count; i++)
        g_hash_table_add(names, plan_node(pairing->old, old_graph->first_node + i));
    uint32_t *namesakes = g_new(uint32_t, new_graph->node_count + 1);
    for (uint32_t i = 0; i < new_graph->node_count; i++) {
        const Node *old = g_hash_table_lookup(names, plan_node(pairing->new, new_graph->first_node + i));
        namesakes[i] = old ? (uint32_t)(old - plan_node(pairing->old, 0)) : NONE;
    }
    return namesakes;
}
