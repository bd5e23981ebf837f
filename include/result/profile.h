// When each node ran, in one run.
#pragma once

#include "model/plan.h"

// One execution of a node, as the profiler saw it.
typedef struct {
    const Plan *plan;
    const Node *node;
    uint64_t start_ns;
    uint64_t end_ns;
} NodeExecution;

// What a kernel takes of the GPU. All are 0 where that is not known.
typedef struct {
    uint32_t registers;    // of a thread
    uint32_t shared_bytes; // of a block, static and dynamic
    double occupancy;      // the share of an SM's warps that its blocks can fill
    bool is_small;         // it has fewer blocks than there are SMs
} KernelUse;

typedef struct {
    const char *path;
    const Plan *plan;
    const Node *node;
    const char *function; // or NULL
    uint32_t count;
    double total_us;
    bool is_critical;
    KernelUse use;
} NodeTime;

// The nodes that run one function, or else all of one type.
typedef struct {
    const char *name; // in C++, or the type's word
    bool is_kernel;   // or a library call
    uint32_t count;
    double total_us;
    KernelUse use; // the most registers and shared memory of any, and the occupancy weighted by time
} FunctionTime;

// The nodes whose labels start alike, once repeated layers are folded.
typedef struct {
    const char *label; // "" for the nodes that have none
    uint32_t level;    // from 0
    uint32_t repeats;
    uint32_t count;
    double total_us;
} LabelTime;

// One execution of a node in a Profile. Its times count from the start of the first.
typedef struct {
    uint32_t node; // in Profile.nodes
    double start_us;
    double end_us;
} Activity;

typedef struct {
    GArray *nodes;      // NodeTime: those that were seen to run, in the order of their first starts
    GArray *activities; // Activity, in the order of their starts
    double span_us;
    // The paths of the nodes along the chain of edges whose times add up to most. A child graph or a conditional is
    // replaced by the longest chain in it, with the times of all iterations. The tool's own kernels count, but are not
    // named.
    GPtrArray *critical_path;
    double critical_us;
    uint32_t unnamed; // activities that could not be traced to a node
    Arena *arena;

    // Once it is summed up.
    GArray *functions; // FunctionTime, the longest first
    GArray *labels;    // LabelTime, each before those below it, and of these the longest first; none without labels
    double nodes_us;   // all their times added up
    double gaps_us;    // the part of the span in which no node ran
    double small_us;   // the times of the kernels that are small
} Profile;

// Sorts `executions`, a GArray of NodeExecution. Nodes of other plans than `plan` count as those that have their paths.
Profile *profile_new(const Plan *plan, GArray *executions);
// Fills in `functions` and the fields after it. The nodes must have their `use` by then.
void profile_sum_up(Profile *profile);
void profile_free(Profile *profile);

static inline NodeTime *profile_node(const Profile *profile, uint32_t index) {
    return &g_array_index(profile->nodes, NodeTime, index);
}

static inline const Activity *profile_activity(const Profile *profile, uint32_t index) {
    return &g_array_index(profile->activities, Activity, index);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)
