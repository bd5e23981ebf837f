// An observation as a report has it: by the paths of nodes, over all launches.
#pragma once

#include "model/observation.h"
#include "result/profile.h"

typedef struct {
    const char *path;
    const Node *node;
    uint32_t count; // of its executions
    uint64_t read_bytes;
    uint64_t written_bytes;
    uint64_t moved_bytes; // what each execution reads and writes, added up
    double total_us;      // from a profile; else 0
    GPtrArray *reads;     // views, as text
    GPtrArray *writes;
    OpaqueReason opacity;
    bool is_exact; // it read all of `reads`; otherwise it may have read less
} SeenNode;

// Bytes that one node was the last to write before another read them.
typedef struct {
    uint32_t from; // in ObservedSummary.nodes
    uint32_t to;
    uint64_t bytes;
} DataFlow;

typedef struct {
    GArray *nodes;       // SeenNode: those that touch memory, in the order of the plans
    GArray *flows;       // DataFlow
    uint64_t read_bytes; // by any node, each byte counted once
    uint64_t written_bytes;
    uint32_t race_count;
    double time_us;
    Arena *arena;
    uint32_t opaque_count;
} ObservedSummary;

// It refers to the run's plans.
ObservedSummary *observed_summary_new(const ObservedRun *run);
void observed_add_times(const ObservedSummary *summary, const Profile *profile);
void observed_summary_free(ObservedSummary *summary);

static inline SeenNode *seen_node(const ObservedSummary *summary, uint32_t index) {
    return &g_array_index(summary->nodes, SeenNode, index);
}
