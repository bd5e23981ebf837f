#include "model/result.h"

#include "base/clock.h"

#include <math.h>

const char *const SETUP_PHASE_NAMES[SETUP_PHASE_COUNT] = {"load",  "compile",     "context", "buffers",
                                                          "build", "instantiate", "upload",  "first_run"};

GraphSummary graph_summarize(const Plan *plan) {
    GraphSummary summary = {plan->nodes->len, plan->edges->len};
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        if (node->type < NODE_TYPE_COUNT)
            summary.types[node->type]++;
        summary.setup_nodes += plan_graph(plan, node->graph)->root == plan->setup;
    }
    return summary;
}

ShortText format_cuda_version(int version) {
    ShortText result;
    g_snprintf(result.text, sizeof result.text, "%d.%d", version / 1000, version % 1000 / 10);
    return result;
}

Outcome outcome_new(void) {
    return (Outcome){g_array_new(false, false, sizeof(CheckResult)), NAN, .timing.warnings = g_ptr_array_new()};
}

void outcome_clear(Outcome *outcome) {
    g_array_unref(outcome->checks);
    g_ptr_array_unref(outcome->timing.warnings);
}

static void update_clear(gpointer update) {
    outcome_clear(&((UpdateOutcome *)update)->outcome);
}

Result *result_new(const char *file, Diagnostics *diags) {
    Result *result = g_new(Result, 1);
    *result = (Result){arena_new(),
                       file,
                       diags,
                       .outcome = outcome_new(),
                       .baseline.outcome = outcome_new(),
                       .saved = g_ptr_array_new(),
                       .updates = g_ptr_array_new_with_free_func(update_clear)};
    for (SetupPhase phase = 0; phase < SETUP_PHASE_COUNT; phase++)
        result->setup_us[phase] = NAN;
    return result;
}

void result_free(Result *result) {
    if (!result)
        return;
    outcome_clear(&result->outcome);
    outcome_clear(&result->baseline.outcome);
    profile_free(result->profile);
    g_ptr_array_unref(result->saved);
    g_ptr_array_unref(result->updates);
    arena_free(result->arena);
    g_free(result);
}

UpdateOutcome *result_add_update(Result *result) {
    UpdateOutcome *update = ARENA_NEW(result->arena, UpdateOutcome, 1);
    *update = (UpdateOutcome){.predicted = UPDATE_UNKNOWN,
                              .result = UPDATE_UNKNOWN,
                              .build_us = NAN,
                              .update_us = NAN,
                              .instantiate_us = NAN,
                              .outcome = outcome_new()};
    g_ptr_array_add(result->updates, update);
    return update;
}

void result_add_setup(Result *result, SetupPhase phase, double start) {
    const double before = isnan(result->setup_us[phase]) ? 0 : result->setup_us[phase];
    result->setup_us[phase] = before + monotonic_us() - start;
}

double result_speedup(const Result *result) {
    const Timing *streams = &result->baseline.outcome.timing;
    return streams->samples ? streams->wall.median / result->outcome.timing.wall.median : NAN;
}

double result_break_even_runs(const Result *result) {
    if (!(result_speedup(result) > 1))
        return NAN;
    const double *setup_us = result->setup_us;
    const double saved_us = result->baseline.outcome.timing.wall.median - result->outcome.timing.wall.median;
    return ceil((setup_us[SETUP_BUILD] + setup_us[SETUP_INSTANTIATE] + setup_us[SETUP_UPLOAD]) / saved_us);
}
