// Drops the edges that others imply. Only an edge that waits for a node's end implies another, or is dropped.
#include "rewriter.h"

#include "base/reachability.h"

// These bound the work: how many of a node's other edges one edge is held against, and the steps of all searches. An
// edge that they leave undecided stays.
enum { MOST_RIVALS = 256, SEARCH_STEPS = 50 * 1000 * 1000 };

typedef struct {
    Paths *paths;
    uint64_t budget;
    uint32_t *implied_at; // by vertex: one more than the last vertex that does not need its edge from it
} Reduction;

static Paths *index_paths(const Plan *plan) {
    Paths *paths = paths_new();
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++)
            if (plan_edge(plan, at)->kind == EDGE_FULL)
                paths_add_edge(paths, plan_edge(plan, at)->from);
        paths_add_vertex(paths);
    }
    return paths;
}

DEFINE_ORDER(compare_falling, uint32_t, -(int64_t)*item)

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

uint32_t remove_implied_edges(const PlanBuilder *builder, const bool *is_chosen) {
    const Plan *plan = builder->plan;
    g_autoptr(Paths) paths = index_paths(plan);
    g_autofree uint32_t *implied_at = g_new0(uint32_t, plan->nodes->len + 1);
    g_autoptr(GArray) sources = g_array_new(false, false, sizeof(uint32_t));
    Reduction reduction = {paths, SEARCH_STEPS, implied_at};
    uint32_t count = 0;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        if (node->edge_count > 1 && is_chosen[node->graph])
            mark_implied(&reduction, i, sources);
        for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++) {
            if (implied_at[plan_edge(plan, at)->from] == i + 1) {
                builder_remove_edge(builder, at);
                count++;
            }
        }
    }
    return count;
}

uint32_t drop_implied_edges(Rewriter *rewriter) {
    const Plan *plan = rewriter->builder.plan;
    g_autofree bool *is_timed = g_new0(bool, plan->graphs->len);
    for (uint32_t i = 0; i < plan->graphs->len; i++)
        is_timed[i] = graph_is_timed(plan, i);
    return remove_implied_edges(&rewriter->builder, is_timed);
}
