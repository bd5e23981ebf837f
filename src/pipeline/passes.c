// What is measured apart from the timing, for the first graph and for each update: the stream baseline and the profile.
#include "pipeline/pipeline.h"

#include "base/phase.h"

// A graph that has been timed.
typedef struct {
    const Stage *stage;
    const UpdateOutcome *update; // NULL for the first
    Passes *passes;
} TimedGraph;

void check_passes(Workload *workload, const RunOptions *options) {
    Result *result = workload->result;
    if (options->has_baseline)
        streams_find_obstacle(workload->first, result->arena, &result->passes.baseline, workload->diags);
}

static bool time_on_streams(Runner *runner, const RunOptions *options, const char *when, uint32_t most_lanes,
                            Arena *arena, Baseline *baseline) {
    g_autoptr(StreamWork) work = stream_work_new(runner->buffers, runner->stage, most_lanes, &baseline->calls);
    runner->streams = work;
    const bool ok = work && runner_reset(runner, false) &&
                    outcome_check(runner, when, &baseline->outcome, &(double){0}) &&
                    outcome_time(runner, options, when, arena, &baseline->outcome) && runner_reset(runner, false);
    runner->streams = NULL;
    return ok;
}

// Short nodes gain less from running side by side than the events cost, so one stream is tried too.
static bool run_baseline(Runner *runner, const RunOptions *options, const TimedGraph *graph, const Result *result) {
    PHASE("streams");
    Baseline *best = &graph->passes->baseline;
    g_autofree char *when = graph->update ? g_strdup_printf(" after '%s' as plain stream calls", graph->update->name)
                                          : g_strdup(" after plain stream calls");
    const uint64_t errors = diag_error_count(result->diags);
    if (!time_on_streams(runner, options, when, MOST_LANES, result->arena, best))
        return false;
    if (best->calls.streams == 1 || !options->sampling.samples || streams_may_wait(runner->stage->plan) ||
        diag_error_count(result->diags) > errors)
        return true;
    Baseline other = {.outcome = outcome_new()};
    const bool ok = time_on_streams(runner, options, when, 1, result->arena, &other);
    if (ok && (other.outcome.timing.wall.median < best->outcome.timing.wall.median ||
               diag_error_count(result->diags) > errors)) {
        outcome_clear(&best->outcome);
        *best = other;
    } else {
        outcome_clear(&other.outcome);
    }
    return ok;
}

static bool turn_to(Runner *runner, const Stage *stage) {
    if (runner->stage == stage)
        return true;
    if (!runner_reset(runner, false))
        return false;
    runner_drop_exec(runner);
    Buffers *buffers = buffers_new(runner->device, stage->plan, runner->buffers);
    return buffers && runner_load(runner, stage, buffers);
}

// An update that was refused, and left the old graph, has nothing new to measure.
static GArray *list_graphs(const Workload *workload) {
    GArray *graphs = g_array_new(false, false, sizeof(TimedGraph));
    g_array_append_val(graphs, ((TimedGraph){workload->first, NULL, &workload->result->passes}));
    for (uint32_t i = 0; i < workload->updates->len; i++) {
        UpdateOutcome *update = workload->result->updates->pdata[i];
        const Stage *stage = workload_stage_after(workload, i);
        if (stage)
            g_array_append_val(graphs, ((TimedGraph){stage, update, &update->passes}));
    }
    return graphs;
}

// Nobody has asked for CUPTI, so if that is missing or busy, there is just no profile.
Profile *profile_if_possible(Runner *runner, bool is_cold) {
    Diagnostics *own = runner->device->diags;
    Symptoms *symptoms = g_steal_pointer(&runner->device->symptoms);
    g_autoptr(Diagnostics) discarded = runner->device->diags = diagnostics_new(false);
    Profile *profile = profiler_load(discarded) ? profiler_run(runner, is_cold) : NULL;
    runner->device->diags = own;
    runner->device->symptoms = symptoms;
    return profile;
}

bool run_passes(Workload *workload, Runner *runner, const RunOptions *options) {
    Result *result = workload->result;
    g_autoptr(GArray) graphs = list_graphs(workload);
    for (uint32_t i = 0; i < graphs->len && options->has_baseline; i++) {
        const TimedGraph *graph = &g_array_index(graphs, TimedGraph, i);
        if (graph->update)
            streams_find_obstacle(graph->stage, result->arena, &graph->passes->baseline, workload->diags);
        if (!graph->passes->baseline.obstacle &&
            !(turn_to(runner, graph->stage) && run_baseline(runner, options, graph, result)))
            return false;
    }
    for (uint32_t i = 0; i < graphs->len && options->has_profile; i++) {
        const TimedGraph *graph = &g_array_index(graphs, TimedGraph, i);
        graph->passes->profile = turn_to(runner, graph->stage) ? profiler_run(runner, options->sampling.is_cold) : NULL;
        if (!graph->passes->profile || (options->trace && !trace_add(options->trace, result, graph->update)))
            return false;
    }
    // An observation gives each node's bytes, and the profile the time that it takes for them.
    if (options->observe && !options->has_profile && profiler_load(NULL) && turn_to(runner, workload->first))
        result->passes.profile = profile_if_possible(runner, options->sampling.is_cold);
    return true;
}
