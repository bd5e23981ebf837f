// When each node ran, in one run.
#pragma once

#include "model/plan.h"

// One node's running once, as a profiler saw it.
typedef struct {
    const Plan *plan;
    const Node *node;
    uint64_t start_ns;
    uint64_t end_ns;
} NodeExecution;

typedef struct {
    const char *path;
    const Node *node;
    const char *function; // or NULL
    uint32_t count;
    double total_us;
    bool is_critical;
} NodeTime;

// Counted from the start of the first.
typedef struct {
    uint32_t node; // in Profile.nodes
    double start_us;
    double end_us;
} Activity;

typedef struct {
    GArray *nodes;      // NodeTime: those that were seen to run, in the order of their first starts
    GArray *activities; // Activity, in the order of their starts
    double span_us;
    // The paths of the nodes along the chain of edges whose times add up to most. A child or a conditional is there as
    // its own such chain, with the times of all iterations, and the tool's own kernels count but are not named.
    GPtrArray *critical_path;
    double critical_us;
    uint32_t unnamed; // activities that could not be traced to a node
    Arena *arena;
} Profile;

// Sorts `executions`, a GArray of NodeExecution. Nodes of other plans than `plan` count as those that have their paths.
Profile *profile_new(const Plan *plan, GArray *executions);
void profile_free(Profile *profile);

static inline NodeTime *profile_node(const Profile *profile, uint32_t index) {
    return &g_array_index(profile->nodes, NodeTime, index);
}

static inline const Activity *profile_activity(const Profile *profile, uint32_t index) {
    return &g_array_index(profile->activities, Activity, index);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)
