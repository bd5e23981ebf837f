// `reduce`: shrinks a graph for as long as it fails in the same way, or cuts one node out of it as a benchmark.
#pragma once

#include "pipeline/pipeline.h"

typedef struct {
    const char *folder;
    bool replaces;
    const char *test; // a shell command that succeeds for a file that still fails; or NULL
    const char *node; // to cut out; or NULL
    bool finds_nan;   // the first node that writes one is cut out
    DType untyped;    // what u8 buffers hold, for that; or DTYPE_COUNT
    double budget_us; // 0 for none
    int device;
} ReduceOptions;

void reduce_file(const LoadOptions *load, const ReduceOptions *options, Printer *printer);
