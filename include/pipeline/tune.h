// The search for the fastest graph that does a file's work.
#pragma once

#include "pipeline/run.h"

typedef struct {
    RunOptions run; // but for its number of samples
    const char *output;
    double budget_us; // 0 for none
} TuneOptions;

// All of it, up to its report.
void pipeline_tune(const LoadOptions *load, const TuneOptions *options, Printer *printer);
