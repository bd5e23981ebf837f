// The limits of a graph file, as the manual states them.
#pragma once

#include <stdint.h>

enum {
    LIMIT_FILE_BYTES = 512 << 20,
    LIMIT_DEPTH = 64,
    LIMIT_NODES = 2000000,
    LIMIT_EDGES = 20000000,
    LIMIT_VALUES = 100000000,
    LIMIT_UPDATE_BYTES = 512 << 20, // of memory for the plans of updates, before one more is planned
};

// No index.
#define NONE UINT32_MAX
