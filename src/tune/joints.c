// Rewrites that remove or add the places where edges meet: empty nodes, child graphs, and a graph's two ends.
#include "sketch.h"

#include <inttypes.h>

// An empty node between a and b others is worth a times b edges, up to this many.
enum { MOST_CROSSING_EDGES = 16 };

static const Vertex EMPTY = {{.name = "joint", .type = NODE_EMPTY}};

// What each vertex of the old graph has become: one vertex, or all those that it waited for.
typedef struct {
    GArray *sources; // uint32_t
    uint32_t *first; // by old vertex, and one more
} Heirs;

static void inherit_edges(Dag *dag, const Dag *old, const Vertex *vertex, const Heirs *heirs) {
    for (uint32_t k = 0; k < vertex->node.edge_count; k++) {
        const Edge edge = dag_edge(old, vertex, k);
        for (uint32_t at = heirs->first[edge.from]; at < heirs->first[edge.from + 1]; at++)
            dag_add_edge(dag, g_array_index(heirs->sources, uint32_t, at), edge.port);
    }
}

static void bequeath_edges(Dag *dag, const Heirs *heirs) {
    for (uint32_t at = dag->closed_edges; at < dag->edges->len; at++) {
        const uint32_t from = g_array_index(dag->edges, Edge, at).from;
        g_array_append_val(heirs->sources, from);
        dag_vertex(dag, from)->last_use = 0;
    }
    g_array_set_size(dag->edges, dag->closed_edges);
}

// Those of the file have a source, and those that stand for the two ends of a child have none.
static uint32_t remove_empties(Sketch *sketch, Dag *old, bool those_of_file) {
    Dag dag = dag_new();
    g_autofree uint32_t *waiters = dag_count_waiters(old);
    g_autofree uint32_t *first = g_new0(uint32_t, old->vertices->len + 1);
    g_autoptr(GArray) sources = g_array_new(false, false, sizeof(uint32_t));
    const Heirs heirs = {sources, first};
    uint32_t count = 0;
    for (uint32_t i = 0; i < old->vertices->len; i++) {
        const Vertex *vertex = dag_vertex(old, i);
        const bool goes = vertex->node.type == NODE_EMPTY && (those_of_file || !vertex->node.source);
        inherit_edges(&dag, old, vertex, &heirs);
        const uint64_t awaited = dag.edges->len - dag.closed_edges;
        if (goes && (awaited <= 1 || waiters[i] <= 1 || awaited * waiters[i] <= MOST_CROSSING_EDGES)) {
            bequeath_edges(&dag, &heirs);
        } else {
            const uint32_t place = dag_add(&dag, goes ? joint_vertex(sketch, vertex->node) : *vertex);
            g_array_append_val(sources, place);
        }
        first[i + 1] = sources->len;
        count += goes;
    }
    dag_replace(old, dag);
    return count;
}

uint32_t dissolve_empties(Sketch *sketch, Dag *dag) {
    return remove_empties(sketch, dag, true);
}

// Adds all of `inner`, with its roots after `entry` unless that is NONE. With `has_exit` it leaves edges from its
// sinks for the vertex that is added next.
static void embed(Dag *dag, const Dag *inner, uint32_t entry, bool has_exit) {
    g_autofree uint32_t *places = g_new(uint32_t, inner->vertices->len + 1);
    for (uint32_t i = 0; i < inner->vertices->len; i++) {
        dag_copy_edges(dag, inner, i, places);
        if (entry != NONE && !dag_vertex(inner, i)->node.edge_count)
            dag_add_edge(dag, entry, PORT_DEFAULT);
        places[i] = dag_add(dag, *dag_vertex(inner, i));
    }
    g_autofree uint32_t *waiters = dag_count_waiters(inner);
    for (uint32_t i = 0; i < inner->vertices->len && has_exit; i++)
        if (!waiters[i])
            dag_add_edge(dag, places[i], PORT_DEFAULT);
}

// step(3) and its node a give step_3_a.
static void adopt(Arena *arena, const Node *holder, Node *node) {
    g_autoptr(GString) name = g_string_new(holder->name);
    for (uint32_t level = 0; level < holder->rank; level++)
        g_string_append_printf(name, "_%" PRId64, holder->index[level]);
    g_string_append_printf(name, "_%s", node->name);
    node->name = arena_strdup(arena, g_strdelimit(name->str, "-", 'm'));
    node->allowed |= holder->allowed;
}

// Gives the vertex that stands for the child's end. The edges into the child have been added.
static uint32_t add_child(Sketch *sketch, Dag *dag, const Node *holder) {
    Dag *inner = &sketch->dags[holder->first_nested];
    const uint32_t entry = dag_add(dag, EMPTY);
    if (!inner->vertices->len)
        return entry;
    embed(dag, inner, entry, true);
    const uint32_t exit = dag_add(dag, EMPTY);
    for (uint32_t i = entry; i <= exit; i++)
        adopt(sketch->plan->arena, holder, &dag_vertex(dag, i)->node);
    dag_replace(inner, dag_new());
    return exit;
}

uint32_t dissolve_children(Sketch *sketch, Dag *dag) {
    Dag flat = dag_new();
    g_autofree uint32_t *places = g_new(uint32_t, dag->vertices->len + 1);
    uint32_t count = 0;
    for (uint32_t i = 0; i < dag->vertices->len; i++) {
        const Vertex *vertex = dag_vertex(dag, i);
        dag_copy_edges(&flat, dag, i, places);
        places[i] = vertex->node.type == NODE_GRAPH ? add_child(sketch, &flat, &vertex->node) : dag_add(&flat, *vertex);
        count += vertex->node.type == NODE_GRAPH;
    }
    dag_replace(dag, flat);
    remove_empties(sketch, dag, false);
    return count;
}

uint32_t join_ends(Sketch *sketch, Dag *dag) {
    g_autofree uint32_t *waiters = dag_count_waiters(dag);
    uint32_t roots = 0;
    uint32_t sinks = 0;
    for (uint32_t i = 0; i < dag->vertices->len; i++) {
        roots += !dag_vertex(dag, i)->node.edge_count;
        sinks += !waiters[i];
    }
    Dag joined = dag_new();
    embed(&joined, dag, roots > 1 ? dag_add(&joined, joint_vertex(sketch, (Node){"root"})) : NONE, sinks > 1);
    if (sinks > 1)
        dag_add(&joined, joint_vertex(sketch, (Node){"sink"}));
    dag_replace(dag, joined);
    return (roots > 1) + (sinks > 1);
}
