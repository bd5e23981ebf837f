// What is measured apart from the headline: the stream baseline and the profile.
#include "pipeline/outcome.h"

#include "base/phase.h"
#include "measure/profiler.h"
#include "measure/schedule.h"
#include "plan/resolve.h"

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
