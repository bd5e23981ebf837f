// Other shapes for the same work. Each keeps every ordering of the plan, and adds none to a node that may need to run
// at the same time as another.
#pragma once

#include "model/plan.h"

// In the order in which they are applied.
typedef enum {
    REWRITE_CHILDREN, // a child graph's nodes move into the graph around it
    REWRITE_EMPTIES,  // edges replace an empty node, or a kernel where that would take too many
    REWRITE_EDGES,    // edges that others imply are dropped
    REWRITE_MEMSETS,  // small memsets become kernels
    REWRITE_CHAINS,   // independent work is folded into so many chains
    REWRITE_ENDS,     // one kernel comes before all roots, and one after all sinks
    REWRITE_COUNT
} Rewrite;

// For each rewrite 0 or 1, but for REWRITE_CHAINS 0 or their number.
typedef struct {
    uint32_t use[REWRITE_COUNT];
} Recipe;

bool recipe_is_empty(Recipe recipe);

// What each rewrite did: how many nodes it replaced or added, or edges it dropped or added.
typedef struct {
    uint32_t count[REWRITE_COUNT];
} RewriteCounts;

// Gives a rewritten copy of a plan that is bound and free of errors. `setup` and graphs that are never built stay as
// they are. `node_us` has a double by each node's path; if it is NULL, all nodes count the same.
Plan *rewrite_plan(const Plan *plan, Recipe recipe, GHashTable *node_us, RewriteCounts *counts);
// The nodes to which no rewrite adds an ordering.
uint32_t rewrite_count_held(const Plan *plan);

// One word: "chains".
const char *rewrite_name(Rewrite rewrite);
// What a rewrite did, in words from which it could be done by hand. The caller frees it.
char *rewrite_describe(Rewrite rewrite, Recipe recipe, RewriteCounts changes);
