// Saves memory before a launch, and what differs after it.
#pragma once

#include "folder.h"
#include "memory.h"
#include "probes.h"

typedef struct {
    GraphFolder folder;
    bool will_repeat; // for later launches, which then save only what has changed since
    CUstream stream;  // the library's own
    Probes probes;
    Blob files; // what each region's file holds
    Memory *memory;
    Blob *record;      // takes each region's chunk flags
    char failure[256]; // why a call returned false
} MemorySnapshot;

// Sets `failure`, and returns false.
bool snapshot_fail(MemorySnapshot *snapshot, const char *what, const char *cause);
// Saves the regions from number `first` on. Before the launch, this also adds and saves all that their contents point
// to.
bool snapshot_take(MemorySnapshot *snapshot, size_t first, bool is_after);
// Adds the regions that were saved for earlier launches, since chunks that have not changed are not searched again.
void snapshot_reach_earlier(const MemorySnapshot *snapshot);
void snapshot_clear(MemorySnapshot *snapshot);
