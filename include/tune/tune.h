// The search for the fastest graph that does a file's work.
#pragma once

#include "pipeline/pipeline.h"

typedef struct {
    RunOptions run; // its device, batch and cold L2, and whether nodes may be profiled
    const char *output;
    double budget_us; // 0 for none
    bool relaxes;
    uint64_t most_added_bytes;
} TuneOptions;

// All of it, up to its report.
void tune_file(const LoadOptions *load, const TuneOptions *options, Printer *printer);
