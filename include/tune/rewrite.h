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

// What is known of a plan from outside it. Each may be NULL.
typedef struct {
    GHashTable *node_us; // by a node's path, a double. Without it all nodes count the same
} Evidence;

// What each rewrite did: how many nodes it replaced or added, or edges it dropped or added.
typedef struct {
    uint32_t count[REWRITE_COUNT];
} Changes;

// The plan is bound, free of errors and without condition kernels. The kernels that are added are not compiled, so
// afterwards it is fit only to be written. `setup` and graphs that are never built stay as they are.
Changes rewrite_plan(Plan *plan, Recipe recipe, const Evidence *evidence);
// The nodes to which no rewrite adds an ordering.
uint32_t rewrite_count_held(const Plan *plan);

// One word: "chains".
const char *rewrite_name(Rewrite rewrite);
// What a rewrite did, in words from which it could be done by hand. The caller frees it.
char *rewrite_describe(Rewrite rewrite, Recipe recipe, Changes changes);

// What makes the plan's shape one that is known to be slow, or NULL.
const char *find_slow_shape(const Plan *plan, Arena *arena);
