// Records one launch of one graph.
#pragma once

#include "shadow.h"

typedef struct {
    uint32_t graph;
    uint64_t flags;
    Shadow shadow;
    CUstream stream;
    Blob textures;    // of uint64_t: the texture and surface objects that exist
    Blob allocations; // of uint64_t: addresses to save though nothing points to them
} Launch;

typedef struct Recorder Recorder;

// Call just before the launch. Takes over the blobs.
Recorder *recorder_begin(Launch launch);
// Call just after it. Waits for the graph, writes the record or the reason that there is none, and frees the recorder.
void recorder_end(Recorder *recorder, bool is_launched);
