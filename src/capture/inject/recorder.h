// Follows the program's executable graphs, and records one launch of each.
#pragma once

#include "shadow.h"

typedef struct {
    uint32_t graph;
    uint64_t flags;
    Shadow shadow;
    CUstream stream;
    Blob textures;    // of uint64_t: the texture and surface objects that exist
    Blob allocations; // of uint64_t: addresses to save though nothing points to them
} RecordedLaunch;

typedef struct Recorder Recorder;

// Call just before the launch. Takes over the blobs.
Recorder *recorder_begin(RecordedLaunch launch);
// Call just after it. Waits for the graph, writes the record or the reason that there is none, and frees the recorder.
void recorder_end(Recorder *recorder, bool is_launched);

// What the program's calls mean for its graphs. Any thread may call these.
void watch_instantiate(CUgraphExec handle, CUgraph graph, uint64_t flags);
void watch_destroy(CUgraphExec handle);
void watch_update(CUgraphExec handle, CUgraph graph);
void watch_set_params(CUgraphExec handle, CUgraphNode node, const CUgraphNodeParams *params);
void watch_set_enabled(CUgraphExec handle, CUgraphNode node, bool is_enabled);
void watch_add_node(CUgraphNode node, const CUgraphNodeParams *params);
void watch_conditional_handle(CUgraphConditionalHandle handle, uint32_t value);
void watch_texture(uint64_t handle, bool exists);
void watch_allocation(uint64_t address);

// On the thread that launches, just before and just after it does.
void watch_launch_begin(CUgraphExec handle, CUstream stream);
void watch_launch_end(bool is_launched);
