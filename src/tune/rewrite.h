// Other shapes for the same work. Each but REWRITE_RELAX keeps every ordering of the plan, and none adds one to a node
// that may need to run at the same time as another.
#pragma once

#include "model/observation.h"

// In the order in which they are applied.
typedef enum {
    REWRITE_CHILDREN,   // a child graph's nodes move into the graph around it
    REWRITE_EMPTIES,    // edges replace an empty node, or a kernel where that would take too many
    REWRITE_SCRATCH,    // values in reused memory get a place of their own
    REWRITE_RELAX,      // edges that no data needs are dropped
    REWRITE_EDGES,      // edges that others imply are dropped
    REWRITE_MEMSETS,    // small memsets become kernels
    REWRITE_CHAINS,     // independent work is folded into so many chains
    REWRITE_JOINS,      // with chains: a branch too short to be worth a fork and a join stays on its chain
    REWRITE_ORDER,      // the nodes with the most work after them are created first
    REWRITE_PRIORITIES, // kernels on the critical path get a higher priority
    REWRITE_ENDS,       // one kernel comes before all roots, and one after all sinks
    REWRITE_COUNT
} Rewrite;

// Which values move: all that share memory with another, only those whose sharing would delay a node, or only the small
// ones among the latter.
typedef enum { SCRATCH_NONE, SCRATCH_ALL, SCRATCH_NEEDED, SCRATCH_SMALL } ScratchChoice;

// For each rewrite 0 if it is not used, and else 1, a ScratchChoice, the number of chains, or for REWRITE_JOINS the
// microseconds up to which a branch is short.
typedef struct {
    uint32_t use[REWRITE_COUNT];
} Recipe;

bool recipe_is_empty(Recipe recipe);

// What each rewrite did: how many nodes it replaced or added, or edges it dropped or added.
typedef struct {
    uint32_t count[REWRITE_COUNT];
    uint64_t added_bytes;
} RewriteCounts;

// What an observation says about a plan's data. It refers to the run's plans, which must all have the same nodes.
// `races`, of Race, are those that were found in it.
typedef struct Values Values;
Values *values_new(const ObservedRun *run, const GArray *races);
void values_free(Values *values);

// What is known of a plan besides itself.
typedef struct {
    GHashTable *node_us; // a double by each node's path; if it is NULL, all nodes count the same
    Values *values;      // or NULL, and then the rewrites that only --relax uses do nothing
    uint64_t most_added_bytes;
} RewriteBasis;

// Gives a rewritten copy of a plan that is bound and free of errors. `setup` and graphs that are never built stay as
// they are.
Plan *rewrite_plan(const Plan *plan, Recipe recipe, const RewriteBasis *basis, RewriteCounts *counts);
// Puts the plan's own nodes on one chain, as far as held nodes allow, in a random order that its edges allow.
void rewrite_into_random_order(Plan *plan, uint32_t seed);
// Whether only --relax uses it.
bool rewrite_needs_values(Rewrite rewrite);

// A group is work that has left the critical path, together with the work that it now runs beside. Repeated layers
// count as one.
typedef struct {
    const char *name; // a label, or else a node's name
    double saving_us;
    bool needs_memory; // it writes a value that has moved
} GainMember;

typedef struct {
    const char *name;
    uint32_t repeats;
    double saving_us;
    GArray *members; // GainMember
} GainGroup;

static inline GainGroup *gain_group(const GArray *groups, uint32_t index) {
    return &g_array_index(groups, GainGroup, index);
}

// The groups, with the largest saving first. Their names are in the arena.
GArray *relaxed_gains(const Plan *plan, Recipe recipe, const RewriteBasis *basis, Arena *arena);
// The plan's critical path over the shortest that relaxing can give it.
double relaxed_bound(const Plan *plan, const RewriteBasis *basis);
// How many nodes are held, so that no rewrite adds an ordering to them.
uint32_t rewrite_count_held(const Plan *plan);

// One word: "chains".
const char *rewrite_name(Rewrite rewrite);
// What a rewrite did, in words from which it could be done by hand. The caller frees it.
char *rewrite_describe(Rewrite rewrite, Recipe recipe, RewriteCounts changes);
