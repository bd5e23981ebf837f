// Saves memory before a launch, and what differs after it.
#pragma once

#include "memory.h"

typedef struct {
    uint32_t graph;
    CUstream stream; // the library's own
    Memory *memory;
    Blob *record;      // takes each region's chunk flags
    char failure[256]; // why a call returned false
} Snapshot;

// Before the launch, this also adds and saves all that the regions' contents point to.
bool snapshot_take(Snapshot *snapshot, bool is_after);
