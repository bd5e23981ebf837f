#include "pipeline/outcome.h"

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
    if (!has_run || !initial_state_inspect(runner->initial, after, &(bool){0}))
        return false;
    *run_us = times.wall_us;
    const double start = monotonic_us();
    const bool is_checked = runner_check(runner, after, outcome->checks);
    outcome->check_us = monotonic_us() - start;
    return is_checked;
}

// A sample may write what the checked run left alone, and those after it then started from other data. They are all
// taken again, on a new executable graph, since the gate may have slowed this one.
static bool sample_from_initial_data(Runner *runner, const SampleOptions *sampling, const char *when, Arena *arena,
                                     Timing *timing) {
    for (;;) {
        bool has_found_more = false;
        if (!sample_runs(runner, sampling, arena, timing) ||
            (sampling->samples && !initial_state_inspect(runner->initial, when, &has_found_more)))
            return false;
        if (!has_found_more)
            return true;
        g_ptr_array_set_size(timing->warnings, 0);
        if (!runner->streams && !(runner_reset(runner, false) && runner_instantiate(runner)))
            return false;
    }
}

bool outcome_time(Runner *runner, const RunOptions *options, const char *after, Arena *arena, Outcome *outcome) {
    const SampleOptions *sampling = &options->sampling;
    g_autofree char *when = g_strconcat(after, *after ? " and its last sample" : " after the last sample", NULL);
    outcome->is_timed = sample_from_initial_data(runner, sampling, when, arena, &outcome->timing);
    outcome->is_overrun = initial_state_is_overrun(runner->initial);
    return outcome->is_timed &&
           (!sampling->samples || sampling->batch > 1 || runner_check(runner, when, outcome->checks));
}
