// Shares a run of elements among the machine's cores.
#pragma once

#include <stdint.h>

enum { MOST_PARTS = 64 };

typedef struct {
    uint32_t number; // parts are numbered in the order of their elements
    uint64_t first;
    uint64_t end;
} Part;

typedef void PartWork(Part part, void *context);

// Returns the number of parts, once all are done. A small count is one part, on the caller's thread.
uint32_t parallel_run(uint64_t count, PartWork *work, void *context);
