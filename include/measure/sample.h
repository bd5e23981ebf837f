// Times runs until their median is known well enough, and profiles the nodes of one run.
#pragma once

#include "measure/runner.h"

#define SAMPLES_UNTIL_STABLE UINT32_MAX

typedef struct {
    uint32_t samples; // or SAMPLES_UNTIL_STABLE
    uint32_t batch;
    bool is_cold;
} SampleOptions;

// Fills `timing`, whose texts and samples go into `arena`. The buffers are left as the last run left them.
bool sample_runs(Runner *runner, const SampleOptions *options, Arena *arena, Timing *timing);

// Makes a few runs of a graph that takes turns with another, and gives the median of each of their times.
bool sample_turn(Runner *runner, const SampleOptions *options, RunMode mode, RunTimes *medians);

// GPU-... or MIG-..., as CUDA_VISIBLE_DEVICES takes it. The caller frees it.
char *device_visible_name(const CUuuid *uuid);

// Warns where the runs of a batch, with no reset between them, would not all do the same work.
void warn_of_batch(const Plan *plan, Diagnostics *diags);

// The profiler, which times each node through CUPTI.

// Opens CUPTI's library, which does nothing to CUDA yet. False after a report.
bool profiler_load(Diagnostics *diags);
// Instantiates the runner's stage afresh, runs it a few times, and gives the run of median length. CUPTI is attached
// only meanwhile, and the runner is left without an executable graph. NULL after a report.
Profile *profiler_run(Runner *runner, bool is_cold);
