// The whole road for one file: check it, then build, launch, check, time and update it.
#pragma once

#include "measure/sample.h"
#include "pipeline/check.h"
#include "report/trace.h"

typedef struct {
    int device;
    SampleOptions sampling;
    bool has_baseline; // --streams
    bool has_profile;
    Trace *trace; // takes each profile, or is NULL
} RunOptions;

// Takes a resolved workload through its other two stages for that GPU, and makes the context. NULL after a report;
// on a machine without a GPU the file is checked all the same.
// `output` is a file that the command will write besides those of `save`, or NULL.
Device *pipeline_open_device(Workload *workload, const RunOptions *options, const char *output, Printer *printer);

// All of it, for a workload that is resolved, up to its report. `is_last` if the process needs no context after it.
void pipeline_run(Workload *workload, const RunOptions *options, bool is_last, Printer *printer);
