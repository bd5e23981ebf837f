#include "sketch.h"

// About what a node costs before it has done any work.
static const double NODE_US = 1;

Dag dag_new(void) {
    return (Dag){g_array_new(false, false, sizeof(Vertex)), g_array_new(false, false, sizeof(Edge))};
}

void dag_clear(Dag *dag) {
    g_array_unref(dag->vertices);
    g_array_unref(dag->edges);
}

void dag_replace(Dag *dag, Dag by) {
    dag_clear(dag);
    *dag = by;
}

void dag_add_edge(Dag *dag, uint32_t from, Port port) {
    Vertex *source = dag_vertex(dag, from);
    if (source->last_use <= dag->closed_edges) {
        g_array_append_val(dag->edges, ((Edge){from, port}));
        source->last_use = dag->edges->len;
    } else if (g_array_index(dag->edges, Edge, source->last_use - 1).port != port) {
        g_array_index(dag->edges, Edge, source->last_use - 1).port = PORT_DEFAULT;
    }
}

uint32_t dag_add(Dag *dag, Vertex vertex) {
    vertex.node.first_edge = dag->closed_edges;
    vertex.node.edge_count = dag->edges->len - dag->closed_edges;
    vertex.last_use = 0;
    dag->closed_edges = dag->edges->len;
    g_array_append_val(dag->vertices, vertex);
    return dag->vertices->len - 1;
}

void dag_copy_edges(Dag *dag, const Dag *old, uint32_t vertex, const uint32_t *places) {
    const Vertex *own = dag_vertex(old, vertex);
    for (uint32_t k = 0; k < own->node.edge_count; k++)
        dag_add_edge(dag, places[dag_edge(old, own, k).from], dag_edge(old, own, k).port);
}

uint32_t *dag_count_waiters(const Dag *dag) {
    uint32_t *waiters = g_new0(uint32_t, dag->vertices->len + 1);
    for (uint32_t i = 0; i < dag->edges->len; i++) {
        const Edge edge = g_array_index(dag->edges, Edge, i);
        waiters[edge.from] += edge.port == PORT_DEFAULT;
    }
    return waiters;
}

static double node_time(const Plan *plan, const Node *node, GHashTable *node_us, const double *graph_us) {
    g_autofree char *path = node_us ? node_path(plan, node) : NULL;
    const double *measured = path ? g_hash_table_lookup(node_us, path) : NULL;
    double nested = 0;
    for (uint32_t k = 0; k < node->nested_count; k++)
        nested += graph_us[node->first_nested + k];
    return NODE_US + (measured ? *measured : nested);
}

Sketch sketch_open(Plan *plan, Recipe recipe, const Evidence *evidence) {
    const Sketch sketch = {plan, recipe, g_new0(Dag, plan->graphs->len), NONE};
    g_autofree bool *is_held = find_held(plan);
    g_autofree double *graph_us = g_new0(double, plan->graphs->len);
    for (uint32_t index = plan->graphs->len; index-- > 0;) {
        const Graph *graph = plan_graph(plan, index);
        Dag dag = dag_new();
        for (uint32_t i = graph->first_node; i < graph->first_node + graph->node_count; i++) {
            const Node *node = plan_node(plan, i);
            for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++)
                dag_add_edge(&dag, plan_edge(plan, at)->from - graph->first_node, plan_edge(plan, at)->port);
            const double us = node_time(plan, node, evidence->node_us, graph_us);
            dag_add(&dag, (Vertex){*node, us, is_held[i]});
            graph_us[index] += us;
        }
        sketch.dags[index] = dag;
    }
    return sketch;
}

static void point_back(const Plan *plan, uint32_t index) {
    const Node *node = plan_node(plan, index);
    for (uint32_t k = 0; k < node->nested_count; k++)
        plan_graph(plan, node->first_nested + k)->parent = index;
    if (node->type == NODE_ALLOC)
        plan_buffer(plan, node->buffer)->node = index;
    if (node->type == NODE_CONDITIONAL)
        g_array_index(plan->conditionals, uint32_t, node->conditional->handle) = index;
}

static void append_graph(const Plan *plan, uint32_t index, const Dag *dag) {
    Graph *graph = plan_graph(plan, index);
    graph->first_node = plan->nodes->len;
    graph->node_count = dag->vertices->len;
    for (uint32_t i = 0; i < dag->vertices->len; i++) {
        const Vertex *vertex = dag_vertex(dag, i);
        Node node = vertex->node;
        node.graph = index;
        node.first_edge = plan->edges->len;
        for (uint32_t k = 0; k < node.edge_count; k++) {
            const Edge edge = dag_edge(dag, vertex, k);
            g_array_append_val(plan->edges, ((Edge){graph->first_node + edge.from, edge.port}));
        }
        g_array_append_val(plan->nodes, node);
        point_back(plan, plan->nodes->len - 1);
    }
}

void sketch_close(Sketch *sketch) {
    const Plan *plan = sketch->plan;
    g_array_set_size(plan->nodes, 0);
    g_array_set_size(plan->edges, 0);
    // A child that was dissolved stays as a graph with no nodes, which nothing holds.
    for (uint32_t i = 0; i < plan->graphs->len; i++)
        plan_graph(plan, i)->parent = NONE;
    for (uint32_t i = 0; i < plan->graphs->len; i++) {
        append_graph(plan, i, &sketch->dags[i]);
        dag_clear(&sketch->dags[i]);
    }
    g_clear_pointer(&sketch->dags, g_free);
}
