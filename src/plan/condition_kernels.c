// Puts the tool's own kernels among the nodes of the file.
#include "resolver.h"

typedef struct {
    Plan *plan;
    GArray *nodes;
    GArray *edges;
    uint32_t *renumbered; // by old node
    uint32_t graph;
    uint32_t opening; // the last of the kernels that go before all else in the graph, or NONE
} Rebuild;

static void add_edge(Rebuild *rebuild, uint32_t from, Port port) {
    const Edge edge = {from, port};
    g_array_append_val(rebuild->edges, edge);
}

// It takes the edges added since the node before it.
static uint32_t add_node(Rebuild *rebuild, Node node) {
    const Node *last = rebuild->nodes->len ? &g_array_index(rebuild->nodes, Node, rebuild->nodes->len - 1) : NULL;
    node.first_edge = last ? last->first_edge + last->edge_count : 0;
    if (rebuild->edges->len == node.first_edge && rebuild->opening != NONE)
        add_edge(rebuild, rebuild->opening, PORT_DEFAULT);
    node.edge_count = rebuild->edges->len - node.first_edge;
    g_array_append_val(rebuild->nodes, node);
    return rebuild->nodes->len - 1;
}

static uint32_t add_kernel(Rebuild *rebuild, const Node *conditional, KernelNode *kernel, const char *role) {
    // No name of the user's has a dot.
    return add_node(rebuild, (Node){.name = arena_printf(rebuild->plan->arena, "%s.%s", conditional->name, role),
                                    .index = conditional->index,
                                    .rank = conditional->rank,
                                    .source = conditional->source,
                                    .kernel = kernel,
                                    .graph = rebuild->graph,
                                    .type = NODE_KERNEL,
                                    .is_internal = true});
}

static void add_closing(Rebuild *rebuild, uint32_t first, const Node *loop) {
    g_autofree bool *is_awaited = g_new0(bool, rebuild->nodes->len - first + 1);
    for (uint32_t i = first; i < rebuild->nodes->len; i++) {
        const Node *node = &g_array_index(rebuild->nodes, Node, i);
        for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++) {
            const Edge edge = g_array_index(rebuild->edges, Edge, at);
            // A kernel may still be running when one that has another port's edge from it has ended.
            is_awaited[edge.from - first] |= edge.port == PORT_DEFAULT;
        }
    }
    for (uint32_t i = first; i < rebuild->nodes->len; i++)
        if (!is_awaited[i - first])
            add_edge(rebuild, i, PORT_DEFAULT);
    add_kernel(rebuild, loop, loop->conditional->body_end, "test");
}

static void rebuild_graph(Rebuild *rebuild) {
    const Plan *plan = rebuild->plan;
    Graph *graph = plan_graph(plan, rebuild->graph);
    const Node *owner = graph->role == GRAPH_BODY ? plan_node(plan, graph->parent) : NULL;
    const uint32_t first = rebuild->nodes->len;
    const uint32_t end = graph->first_node + graph->node_count;
    rebuild->opening = NONE;
    if (owner && owner->conditional->body_start)
        rebuild->opening = add_kernel(rebuild, owner, owner->conditional->body_start, "clear");
    for (uint32_t i = graph->first_node; i < end; i++) {
        const Node *node = plan_node(plan, i);
        if (node->type == NODE_CONDITIONAL && node->conditional->arm)
            rebuild->opening = add_kernel(rebuild, node, node->conditional->arm, "arm");
    }
    for (uint32_t i = graph->first_node; i < end; i++) {
        const Node *node = plan_node(plan, i);
        for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++)
            add_edge(rebuild, rebuild->renumbered[plan_edge(plan, at)->from], plan_edge(plan, at)->port);
        if (node->type == NODE_CONDITIONAL && node->conditional->before)
            add_edge(rebuild, add_kernel(rebuild, node, node->conditional->before, "condition"), PORT_DEFAULT);
        rebuild->renumbered[i] = add_node(rebuild, *node);
    }
    if (owner && owner->conditional->body_end)
        add_closing(rebuild, first, owner);
    graph->first_node = first;
    graph->node_count = rebuild->nodes->len - first;
}

void plan_add_condition_kernels(Plan *plan) {
    if (plan->modules->len == plan->builtin_module + 1)
        return;
    g_autofree uint32_t *renumbered = g_new0(uint32_t, plan->nodes->len);
    Rebuild rebuild = {plan, g_array_new(false, true, sizeof(Node)), g_array_new(false, true, sizeof(Edge)),
                       renumbered};
    for (; rebuild.graph < plan->graphs->len; rebuild.graph++)
        rebuild_graph(&rebuild);

    for (uint32_t i = 0; i < plan->graphs->len; i++)
        if (plan_graph(plan, i)->parent != NONE)
            plan_graph(plan, i)->parent = renumbered[plan_graph(plan, i)->parent];
    for (uint32_t i = 0; i < plan->buffers->len; i++)
        if (plan_buffer(plan, i)->node != NONE)
            plan_buffer(plan, i)->node = renumbered[plan_buffer(plan, i)->node];
    for (uint32_t i = 0; i < plan->conditionals->len; i++)
        g_array_index(plan->conditionals, uint32_t, i) = renumbered[g_array_index(plan->conditionals, uint32_t, i)];
    g_array_unref(plan->nodes);
    g_array_unref(plan->edges);
    plan->nodes = rebuild.nodes;
    plan->edges = rebuild.edges;
}
