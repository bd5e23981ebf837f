// Makes and frees results, and derives figures from them.
#include "result/result.h"

#include "base/clock.h"

#include <math.h>
#include <string.h>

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

double throughput_percent_of_peak(const Throughput *throughput) {
    const double bytes = throughput->per_second[WORK_BYTES];
    return bytes > 0 && throughput->peak_bytes_per_second > 0 ? 100 * bytes / throughput->peak_bytes_per_second : NAN;
}

static void passes_clear(Passes *passes) {
    outcome_clear(&passes->baseline.outcome);
    profile_free(passes->profile);
}

static void update_clear(gpointer update) {
    outcome_clear(&((UpdateOutcome *)update)->outcome);
    passes_clear(&((UpdateOutcome *)update)->passes);
}

Result *result_new(const char *file, Diagnostics *diags) {
    Result *result = g_new(Result, 1);
    *result = (Result){arena_new(),
                       file,
                       diags,
                       .outcome = outcome_new(),
                       .passes.baseline.outcome = outcome_new(),
                       .shown = g_array_new(false, false, sizeof(ShownView)),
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
    passes_clear(&result->passes);
    observed_summary_free(result->observed);
    g_ptr_array_unref(result->saved);
    g_array_unref(result->shown);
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
                              .outcome = outcome_new(),
                              .passes.baseline.outcome = outcome_new()};
    g_ptr_array_add(result->updates, update);
    return update;
}

void result_add_setup(Result *result, SetupPhase phase, double start) {
    const double before = isnan(result->setup_us[phase]) ? 0 : result->setup_us[phase];
    result->setup_us[phase] = before + monotonic_us() - start;
}

const char *param_text(const Param *param, ShortText *room) {
    *room = number_format(param->number);
    return param->text ? param->text : room->text;
}

char *result_param_text(const Result *result, const char *name) {
    ShortText room;
    for (uint32_t i = 0; result->plan && i < result->plan->params->len; i++)
        if (strcmp(plan_param(result->plan, i)->name, name) == 0)
            return g_strdup(param_text(plan_param(result->plan, i), &room));
    return g_strdup("");
}

char *result_point_text(const Result *result, const char *const *swept) {
    GString *text = g_string_new(NULL);
    for (; *swept; swept++) {
        g_autofree char *value = result_param_text(result, *swept);
        g_string_append_printf(text, "%s%s=%s", text->len ? " " : "", *swept, value);
    }
    return g_string_free(text, false);
}

bool outcome_holds(const Outcome *outcome) {
    bool holds = true;
    for (uint32_t i = 0; i < outcome->checks->len; i++)
        holds &= g_array_index(outcome->checks, CheckResult, i).ok;
    return holds;
}

const char *action_name(UpdateAction action) {
    static const char *const NAMES[] = {
        [ACTION_UPDATED] = "updated", [ACTION_REINSTANTIATED] = "reinstantiated", [ACTION_KEPT] = "kept"};
    return NAMES[action];
}

double result_speedup(const Result *result, const UpdateOutcome *update) {
    const Timing *streams = &result_passes(result, update)->baseline.outcome.timing;
    return streams->samples ? streams->wall.median / result_outcome(result, update)->timing.wall.median : NAN;
}

double result_break_even_runs(const Result *result, const UpdateOutcome *update) {
    const double speedup = result_speedup(result, update);
    const double *first = result->setup_us;
    const double setup_us = update ? update->build_us + update->instantiate_us
                                   : first[SETUP_BUILD] + first[SETUP_INSTANTIATE] + first[SETUP_UPLOAD];
    return speedup > 1 ? ceil(setup_us / ((speedup - 1) * result_outcome(result, update)->timing.wall.median)) : NAN;
}
