// What is done with each executable graph, the first and those that updates make.
#pragma once

#include "pipeline/run.h"

// One run from the initial data, with `print` nodes speaking, and its checks. `after` is "" or " after 'NAME'".
bool outcome_check(Runner *runner, const char *after, Outcome *outcome, double *run_us);
// The samples, and the checks again.
bool outcome_time(Runner *runner, const RunOptions *options, const char *after, Arena *arena, Outcome *outcome);

// Applies the workload's updates in turn, and measures what each leaves.
bool run_updates(Workload *workload, Runner *runner, const RunOptions *options);

// Before there is a context: says what stands in the way of --streams.
void check_passes(Workload *workload, const RunOptions *options);
// Those passes, on the first stage. They come last, so that no other timing feels them.
bool run_passes(Workload *workload, Runner *runner, const RunOptions *options);
