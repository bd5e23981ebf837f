// Checks and times one executable graph, and then the stream baseline and the profile.
#include "pipeline/pipeline.h"

#include "base/clock.h"
#include "base/phase.h"
#include "base/terminal.h"

bool outcome_check(Runner *runner, const char *after, Outcome *outcome, double *run_us) {
    PHASE("checked run");
    RunTimes times;
    progress_clear();
    runner->device->prints_enabled = !runner->streams;
    const bool has_run = runner_run(runner, RUN_PLAIN, 1, &times);
    runner->device->prints_enabled = false;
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

// What is measured apart from the headline: the stream baseline and the profile.
void check_passes(Workload *workload, const RunOptions *options) {
    Result *result = workload->result;
    if (options->has_baseline)
        streams_find_obstacle(workload->first, result->arena, &result->baseline, workload->diags);
}

static bool time_on_streams(Runner *runner, const RunOptions *options, uint32_t most_lanes, Arena *arena,
                            Baseline *baseline) {
    static const char WHEN[] = " after plain stream calls";
    g_autoptr(StreamWork) work = stream_work_new(runner->buffers, runner->stage, most_lanes, &baseline->calls);
    runner->streams = work;
    const bool ok = work && runner_reset(runner, false) &&
                    outcome_check(runner, WHEN, &baseline->outcome, &(double){0}) &&
                    outcome_time(runner, options, WHEN, arena, &baseline->outcome) && runner_reset(runner, false);
    runner->streams = NULL;
    return ok;
}

// Short nodes gain less from running side by side than the events cost, so one stream is tried too.
static bool run_baseline(Runner *runner, const RunOptions *options, Result *result) {
    PHASE("streams");
    Baseline *best = &result->baseline;
    const uint64_t errors = diag_error_count(result->diags);
    if (!time_on_streams(runner, options, MOST_LANES, result->arena, best))
        return false;
    if (best->calls.streams == 1 || !options->sampling.samples || streams_may_wait(runner->stage->plan) ||
        diag_error_count(result->diags) > errors)
        return true;
    Baseline other = {.outcome = outcome_new()};
    const bool ok = time_on_streams(runner, options, 1, result->arena, &other);
    if (ok && (other.outcome.timing.wall.median < best->outcome.timing.wall.median ||
               diag_error_count(result->diags) > errors)) {
        outcome_clear(&best->outcome);
        *best = other;
    } else {
        outcome_clear(&other.outcome);
    }
    return ok;
}

static bool return_to_first(const Workload *workload, Runner *runner) {
    if (runner->stage == workload->first)
        return true;
    Buffers *buffers = buffers_new(runner->device, workload->first->plan, runner->buffers);
    return buffers && runner_load(runner, workload->first, buffers);
}

bool run_passes(Workload *workload, Runner *runner, const RunOptions *options) {
    Result *result = workload->result;
    if (options->has_baseline && !result->baseline.obstacle &&
        !(return_to_first(workload, runner) && run_baseline(runner, options, result)))
        return false;
    if (!options->has_profile)
        return true;
    result->profile = return_to_first(workload, runner) ? profiler_run(runner, options->sampling.is_cold) : NULL;
    return result->profile && (!options->trace || trace_add(options->trace, result));
}
