// What the rewrites share. Each starts on a finished plan, edits the graphs that are timed, and returns its number of
// changes.
#pragma once

#include "plan/builder.h"
#include "rewrite.h"

typedef struct {
    PlanBuilder builder;
    Recipe recipe;
    const RewriteBasis *basis;
    double *node_us; // this and the next go by a node's origin
    bool *is_held;
    uint32_t module;         // of the kernels that rewrites add, or NONE until one does
    bool *is_moved;          // by value, or NULL
    uint32_t short_branches; // that folding has kept on a chain
    RewriteCounts counts;
} Rewriter;

// Applies a recipe to a copy of the plan. Clearing frees that too.
Rewriter rewriter_apply(const Plan *plan, Recipe recipe, const RewriteBasis *basis);
void rewriter_clear(Rewriter *rewriter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rewriter, rewriter_clear)

// When a node would run within its graph, were each to start as soon as its edges allow.
typedef struct {
    double us;
    double start_us;
    double end_us;
    double remaining_us;  // from its start to the end of all that waits for it
    uint32_t last_source; // the node that it waits for longest, or NONE
} NodeTimes;

// By node; `node_us` goes by origin. The caller frees it.
NodeTimes *schedule_nodes(const Plan *plan, const double *node_us);
// NONE for a graph without nodes.
uint32_t last_to_end(const Graph *graph, const NodeTimes *times);

// About what a node costs before it has done any work.
#define NODE_US 1.0

// Whether the graph is part of what a run launches, and so not of the setup or of a graph that is never built.
static inline bool graph_is_timed(const Plan *plan, uint32_t graph) {
    const Graph *root = plan_graph(plan, plan_graph(plan, graph)->root);
    return root->role == GRAPH_NAMED && graph_is_instantiated(root);
}

// For each node, whether it may need to run at the same time as another. The caller frees it.
bool *find_held(const Plan *plan);
// Turns the node into a kernel of kernels/tune.cu, with one thread and no arguments.
KernelNode *make_kernel(Rewriter *rewriter, Node *node, const char *function);
// Marks the edges that others imply as removed, in the graphs that are chosen, and returns their number.
uint32_t remove_implied_edges(const PlanBuilder *builder, const bool *is_chosen);

uint32_t dissolve_children(Rewriter *rewriter);
uint32_t dissolve_empties(Rewriter *rewriter);
uint32_t drop_implied_edges(Rewriter *rewriter);
uint32_t replace_memsets(Rewriter *rewriter);
uint32_t fold_into_chains(Rewriter *rewriter);
uint32_t join_ends(Rewriter *rewriter);
uint32_t move_scratch(Rewriter *rewriter);
uint32_t drop_unneeded_edges(Rewriter *rewriter);
uint32_t create_urgent_first(Rewriter *rewriter);
uint32_t prioritise_critical_path(Rewriter *rewriter);
