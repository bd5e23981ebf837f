#include "outcome.h"

#include "base/clock.h"
#include "base/phase.h"
#include "base/terminal.h"

bool outcome_check(Runner *runner, const char *after, Outcome *outcome, double *run_us) {
    PHASE("checked run");
    RunTimes times;
    progress_clear();
    runner->device->is_speaking = !runner->streams;
    const bool has_run = runner_run(runner, RUN_PLAIN, 1, &times);
    runner->device->is_speaking = false;
    if (!has_run)
        return false;
    *run_us = times.wall_us;
    const double start = monotonic_us();
    const bool is_checked = runner_check(runner, after, outcome->checks);
    outcome->check_us = monotonic_us() - start;
    return is_checked;
}

bool outcome_time(Runner *runner, const RunOptions *options, const char *after, Arena *arena, Outcome *outcome) {
    const SampleOptions *sampling = &options->sampling;
    outcome->is_timed = sample_runs(runner, sampling, arena, &outcome->timing);
    g_autofree char *when = g_strconcat(after, *after ? " and its last sample" : " after the last sample", NULL);
    return outcome->is_timed &&
           (!sampling->samples || sampling->batch > 1 || runner_check(runner, when, outcome->checks));
}
