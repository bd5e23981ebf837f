// Checks and times one executable graph.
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

// The memory moves data on both edges of its clock.
static Throughput find_throughput(const Runner *runner, const Timing *timing) {
    const double hertz = 1e3 * device_attribute(runner->device, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
    const double bits = device_attribute(runner->device, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
    Throughput throughput = {.peak_bytes_per_second = 2 * hertz * bits / 8};
    for (WorkKind kind = 0; kind < WORK_KIND_COUNT && timing->gpu.count && timing->gpu.median > 0; kind++)
        throughput.per_second[kind] = runner->stage->plan->work[kind] / (timing->gpu.median * 1e-6);
    return throughput;
}

bool outcome_time(Runner *runner, const RunOptions *options, const char *after, Arena *arena, Outcome *outcome) {
    const SampleOptions *sampling = &options->sampling;
    g_autofree char *when = g_strconcat(after, *after ? " and its last sample" : " after the last sample", NULL);
    outcome->is_timed = sample_from_initial_data(runner, sampling, when, arena, &outcome->timing);
    outcome->is_overrun = initial_state_is_overrun(runner->initial);
    outcome->throughput = find_throughput(runner, &outcome->timing);
    return outcome->is_timed &&
           (!sampling->samples || sampling->batch > 1 || runner_check(runner, when, outcome->checks));
}
