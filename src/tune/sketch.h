// A plan's graphs in a form that can be rebuilt one at a time.
#pragma once

#include "tune/rewrite.h"

typedef struct {
    Node node; // its edges are those of the Dag, and they count vertices from 0
    double us;
    bool is_held;      // nothing may be ordered with it that is not so already
    uint32_t last_use; // one more than the position of the last edge from it
} Vertex;

// One graph, in dependency order.
typedef struct {
    GArray *vertices;
    GArray *edges;
    uint32_t closed_edges; // those that belong to a vertex
} Dag;

Dag dag_new(void);
void dag_clear(Dag *dag);
// Takes over `by`.
void dag_replace(Dag *dag, Dag by);
// An edge into the vertex that is added next. Of two from one vertex the stronger stays.
void dag_add_edge(Dag *dag, uint32_t from, Port port);
uint32_t dag_add(Dag *dag, Vertex vertex);
// Adds the edges that a vertex has in another Dag, whose vertices are at `places` in this one.
void dag_copy_edges(Dag *dag, const Dag *old, uint32_t vertex, const uint32_t *places);
// For each vertex, how many others wait for its end. The caller frees it.
uint32_t *dag_count_waiters(const Dag *dag);

static inline Vertex *dag_vertex(const Dag *dag, uint32_t index) {
    return &g_array_index(dag->vertices, Vertex, index);
}

static inline Edge dag_edge(const Dag *dag, const Vertex *vertex, uint32_t k) {
    return g_array_index(dag->edges, Edge, vertex->node.first_edge + k);
}

typedef struct {
    Plan *plan;
    Recipe recipe;
    Dag *dags;       // by graph
    uint32_t module; // of the kernels that rewrites add, or NONE until one does
} Sketch;

Sketch sketch_open(Plan *plan, Recipe recipe, const Evidence *evidence);
// Makes its graphs those of the plan, and frees it.
void sketch_close(Sketch *sketch);

// For each node, whether it may need to run at the same time as another. The caller frees it.
bool *find_held(const Plan *plan);

// A kernel that does nothing, under the name that `node` has.
Vertex joint_vertex(Sketch *sketch, Node node);

// Each rewrites one graph, after those in it, and gives its number of changes.
uint32_t dissolve_children(Sketch *sketch, Dag *dag);
uint32_t dissolve_empties(Sketch *sketch, Dag *dag);
uint32_t drop_implied_edges(Sketch *sketch, Dag *dag);
uint32_t replace_memsets(Sketch *sketch, Dag *dag);
uint32_t fold_into_chains(Sketch *sketch, Dag *dag);
uint32_t join_ends(Sketch *sketch, Dag *dag);
