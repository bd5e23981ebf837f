// Drops the edges that others imply. Only an edge that waits for a node's end implies another, or is dropped.
#include "sketch.h"

#include "model/paths.h"

// These bound the work. An edge that they leave undecided stays.
enum { MOST_RIVALS = 256, SEARCH_STEPS = 50 * 1000 * 1000 };

typedef struct {
    Paths *paths;
    uint64_t budget;
    uint32_t *implied_at; // by vertex: one more than the last vertex that does not need its edge from it
} Reduction;

static Paths *index_paths(const Dag *dag) {
    Paths *paths = paths_new();
    for (uint32_t i = 0; i < dag->vertices->len; i++) {
        const Vertex *vertex = dag_vertex(dag, i);
        for (uint32_t k = 0; k < vertex->node.edge_count; k++)
            if (dag_edge(dag, vertex, k).port == PORT_DEFAULT)
                paths_add_edge(paths, dag_edge(dag, vertex, k).from);
        paths_add_vertex(paths);
    }
    return paths;
}

static int compare_falling(gconstpointer left, gconstpointer right) {
    const uint32_t a = *(const uint32_t *)left;
    const uint32_t b = *(const uint32_t *)right;
    return (a < b) - (a > b);
}

// A source is implied if it leads to a later one, and then it leads to one that is kept.
static void mark_implied(Reduction *reduction, uint32_t vertex, GArray *sources) {
    const Vertices all = paths_predecessors(reduction->paths, vertex);
    g_array_set_size(sources, 0);
    g_array_append_vals(sources, all.items, all.count);
    g_array_sort(sources, compare_falling);
    uint32_t *items = (uint32_t *)sources->data;
    for (uint32_t i = 0, kept = 0; i < all.count; i++) {
        bool is_implied = false;
        for (uint32_t k = kept; k-- > 0 && kept - k <= MOST_RIVALS && !is_implied;)
            is_implied = paths_find(reduction->paths, items[i], items[k], &reduction->budget).answer == PATH_FOUND;
        if (is_implied)
            reduction->implied_at[items[i]] = vertex + 1;
        else
            items[kept++] = items[i];
    }
}

uint32_t drop_implied_edges(G_GNUC_UNUSED Sketch *sketch, Dag *dag) {
    g_autoptr(Paths) paths = index_paths(dag);
    g_autofree uint32_t *implied_at = g_new0(uint32_t, dag->vertices->len + 1);
    g_autoptr(GArray) sources = g_array_new(false, false, sizeof(uint32_t));
    Reduction reduction = {paths, SEARCH_STEPS, implied_at};
    Dag reduced = dag_new();
    for (uint32_t i = 0; i < dag->vertices->len; i++) {
        const Vertex *vertex = dag_vertex(dag, i);
        if (vertex->node.edge_count > 1)
            mark_implied(&reduction, i, sources);
        for (uint32_t k = 0; k < vertex->node.edge_count; k++) {
            const Edge edge = dag_edge(dag, vertex, k);
            if (implied_at[edge.from] != i + 1)
                dag_add_edge(&reduced, edge.from, edge.port);
        }
        dag_add(&reduced, *vertex);
    }
    const uint32_t dropped = dag->edges->len - reduced.edges->len;
    dag_replace(dag, reduced);
    return dropped;
}
