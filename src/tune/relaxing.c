// The two observations of --relax: of the original before the search, and of the winner after it.
#include "tuner.h"

#include "base/terminal.h"

#include <string.h>

// The edges of a graph take a time and memory that grow with the square of its nodes.
enum { MOST_RELAXED_NODES = 20000 };

bool can_relax(const Workload *workload) {
    const Stage *stage = workload->first;
    if (workload->updates->len) {
        diag_help(diag_error(workload->diags, DIAG_NOT_ALLOWED,
                             g_array_index(workload->updates, PlannedUpdate, 0).step->place,
                             "--relax cannot observe what the nodes touch after an update"),
                  "take 'updates' out, or tune without --relax");
        return false;
    }
    if (stage->plan->nodes->len > MOST_RELAXED_NODES) {
        diag_error(workload->diags, DIAG_LIMIT, NOWHERE, "--relax takes at most %s nodes",
                   format_count(MOST_RELAXED_NODES).text);
        return false;
    }
    for (uint32_t p = 0; p < stage_plan_count(stage); p++) {
        const Plan *plan = stage_plan(stage, p);
        bool is_alike = plan->nodes->len == stage->plan->nodes->len;
        for (uint32_t i = 0; is_alike && i < plan->nodes->len; i++)
            is_alike = strcmp(plan_node(plan, i)->name, plan_node(stage->plan, i)->name) == 0;
        if (!is_alike) {
            diag_error(workload->diags, DIAG_NOT_ALLOWED, stage->plan->each_launch->place,
                       "--relax needs the same nodes in every launch, and launch %u has others", p);
            return false;
        }
    }
    return sanitizer_is_available(workload->diags);
}

static ObservedWorkload *observe(const Tuner *tuner, const Workload *workload, Diagnostics *diags) {
    return trial_observe(workload, (TrialOptions){.device = tuner->options->run.device}, tuner->run_us, diags);
}

static uint32_t count_opaque(const ObservedRun *run) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < run->plans[0]->nodes->len; i++) {
        bool is_opaque = false;
        for (uint32_t p = 0; p < run->plan_count; p++)
            is_opaque |= run->opaque[p][i] != OPAQUE_NOT;
        count += is_opaque;
    }
    return count;
}

// An overrun is no reason to stop, since it is among the bytes that were seen.
bool observe_original(Tuner *tuner) {
    g_autoptr(ObservedWorkload) observed = observe(tuner, tuner->workload, tuner->workload->diags);
    if (!observed)
        return false;
    g_autoptr(GArray) races = g_array_new(false, false, sizeof(Race));
    g_autoptr(Diagnostics) discarded = diagnostics_new(false);
    Relaxing *relaxing = &tuner->tuning->relaxing;
    relaxing->races = analyse_observed(observed->run, races, discarded);
    relaxing->opaque_nodes = count_opaque(observed->run);
    relaxing->observe_us = observed->time_us;
    tuner->basis.values = values_new(observed->run, races);
    relaxing->bound = relaxed_bound(tuner->workload->first->plan, &tuner->basis);
    return true;
}

// NULL if it has no more races and no more opaque nodes than the original.
static const char *observe_winner(const Tuner *tuner) {
    Arena *arena = tuner->workload->result->arena;
    const LoadOptions *original = tuner->workload->options;
    const LoadOptions load = {tuner->options->output, .arch = original->arch, .timeout_us = original->timeout_us};
    g_autoptr(Workload) workload = workload_new(&load);
    g_autoptr(ObservedWorkload) observed = workload_resolve(workload, tuner->leader_text) &&
                                                   workload_bind(workload, tuner->workload->gpu) &&
                                                   workload_prepare(workload)
                                               ? observe(tuner, workload, workload->diags)
                                               : NULL;
    if (!observed)
        return arena_strdup(arena, diag_first_error(workload->diags)->message);
    g_autoptr(Diagnostics) found = diagnostics_new(false);
    if (analyse_observed(observed->run, NULL, found) > tuner->tuning->relaxing.races)
        return "it has a race that the original lacks";
    if (count_opaque(observed->run) > tuner->tuning->relaxing.opaque_nodes)
        return "it has an opaque node that the original lacks";
    return NULL;
}

static const char *run_in_other_orders(const Tuner *tuner, Recipe recipe) {
    for (uint32_t order = 1; order <= RELAXED_ORDERS; order++) {
        progress_show("running other orders", (double)order / RELAXED_ORDERS);
        g_autoptr(Diagnostics) diags = diagnostics_new(false);
        g_autoptr(GBytes) text = candidate_text(tuner, recipe, order, diags);
        const TrialOutcome outcome =
            text ? trial_run(tuner->trials, tuner->leader_slot % 2 + 1, text) : (TrialOutcome){TRIAL_REFUSED};
        if (outcome.end != TRIAL_PASSED)
            return arena_printf(tuner->workload->result->arena, "with one node at a time, in another order: %s",
                                text ? outcome.reason : diag_first_error(diags)->message);
    }
    return NULL;
}

void verify_relaxed(const Tuner *tuner, Recipe recipe) {
    TuneTrial *winner = tuner->tuning->confirmation;
    winner->reason = run_in_other_orders(tuner, recipe);
    if (!winner->reason)
        winner->reason = observe_winner(tuner);
    if (winner->reason)
        winner->verdict = TUNE_WRONG;
    else
        tuner->tuning->relaxing.groups =
            relaxed_gains(tuner->workload->first->plan, recipe, &tuner->basis, tuner->workload->result->arena);
}
