// Follows the program's executable graphs, and records one launch of each.
#pragma once

#include "folder.h"
#include "probes.h"
#include "shadow.h"

typedef struct {
    Shadow shadow;
    uint64_t flags;
    const char *name; // or NULL
    uint64_t launch;
    CUstream stream;
    // OUTCOME_CUT_OFF for a launch that is about to be made. For a graph that is not launched, why not.
    RecordOutcome outcome;
    CUresult error;
    CUgraphExecUpdateResult refusal;
} RecordedLaunch;

// It can record one launch after the other, each in the place of the one before.
typedef struct Recorder Recorder;

Recorder *recorder_new(GraphFolder folder, bool will_repeat);
void recorder_free(Recorder *recorder);
// Takes over the shadow, and writes the record as far as it is known before the launch, or the reason that there is
// none.
void recorder_begin(Recorder *recorder, RecordedLaunch launch);
// Call just after the launch. Waits for the graph, and completes the record, unless only a failure is to be kept and
// there is none. Returns whether the launch has ended well and could be recorded.
bool recorder_end(Recorder *recorder, CUresult result);

// partitions.c. Gives each node its `partition`, and appends the list of them to the shadow's blob.
Slice partitions_find(Shadow *shadow, const Blob *nodes, CUdevice device, Probes *probes);

// watch.c. What the program's calls mean for its graphs. Any thread may call these.
void watch_instantiate(CUgraphExec handle, CUgraph graph, uint64_t flags);
void watch_refused_instantiation(CUgraph graph, uint64_t flags, CUresult error);
void watch_destroy(CUgraphExec handle);
void watch_update(CUgraphExec handle, CUgraph graph);
void watch_refused_update(CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResult refusal, CUresult error);
void watch_set_params(CUgraphExec handle, CUgraphNode node, const CUgraphNodeParams *params);
void watch_set_enabled(CUgraphExec handle, CUgraphNode node, bool is_enabled);
void watch_add_node(CUgraphNode node, const CUgraphNodeParams *params);
void watch_conditional_handle(CUgraphConditionalHandle handle, uint32_t value);
// On the thread that launches, just before and just after it does.
void watch_launch_begin(CUgraphExec handle, CUstream stream);
void watch_launch_end(CUresult result);
