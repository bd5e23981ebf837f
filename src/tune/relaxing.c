// The two observations of --relax: of the original before the search, and of the winner after it.
#include "tuner.h"

#include "base/terminal.h"

#include <string.h>

// Relaxing a graph takes time and memory that grow with the square of its number of nodes.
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
    return trial_observe(workload, tuner->options->run.device, NULL, tuner->run_us, diags);
}

// The key in Tuner.flaws of a race between `a` and `b`, or of an opaque node if the two are the same. `origins` gives
// each node's index in the original.
static gpointer flaw_key(const uint32_t *origins, uint32_t a, uint32_t b) {
    return GSIZE_TO_POINTER((uint64_t)MIN(origins[a], origins[b]) << 32 | MAX(origins[a], origins[b]));
}

static bool is_ever_opaque(const ObservedRun *run, uint32_t node) {
    bool is_opaque = false;
    for (uint32_t p = 0; p < run->plan_count; p++)
        is_opaque |= run->opaque[p][node] != OPAQUE_NOT;
    return is_opaque;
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
    const Plan *plan = observed->run->plans[0];
    g_autofree uint32_t *origins = plan_match_nodes(plan, plan);
    tuner->flaws = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < races->len; i++)
        g_hash_table_add(tuner->flaws,
                         flaw_key(origins, g_array_index(races, Race, i).first, g_array_index(races, Race, i).second));
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        if (!is_ever_opaque(observed->run, i))
            continue;
        g_hash_table_add(tuner->flaws, flaw_key(origins, i, i));
        relaxing->opaque_nodes++;
    }
    relaxing->observe_us = observed->time_us;
    tuner->basis.values = values_new(observed->run, races);
    relaxing->bound = relaxed_bound(tuner->workload->first->plan, &tuner->basis);
    return true;
}

// By node of the winner as it was read from its text: its index in the original, or NONE. The caller frees it.
static uint32_t *find_origins(const Tuner *tuner, Recipe recipe, const Plan *winner) {
    g_autoptr(Plan) written = rewrite_plan(tuner->workload->first->plan, recipe, &tuner->basis, &(RewriteCounts){0});
    uint32_t *origins = plan_match_nodes(winner, written);
    for (uint32_t i = 0; i < winner->nodes->len; i++)
        origins[i] = origins[i] == NONE ? NONE : plan_node(written, origins[i])->origin;
    return origins;
}

// Returns why the winner is rejected, or NULL if each of its races and opaque nodes is one of the original's.
static const char *observe_winner(const Tuner *tuner, Recipe recipe) {
    Arena *arena = tuner->workload->result->arena;
    const LoadOptions *original = tuner->workload->options;
    const LoadOptions load = {tuner->options->output, .arch = original->arch, .timeout_us = original->timeout_us};
    g_autoptr(Workload) workload = workload_new(&load);
    g_autoptr(ObservedWorkload) observed = workload_load(workload, tuner->leader_text, tuner->workload->gpu)
                                               ? observe(tuner, workload, workload->diags)
                                               : NULL;
    if (!observed)
        return arena_strdup(arena, diag_first_error(workload->diags)->message);
    g_autoptr(Diagnostics) found = diagnostics_new(false);
    g_autoptr(GArray) races = g_array_new(false, false, sizeof(Race));
    g_autofree uint32_t *origins = find_origins(tuner, recipe, observed->run->plans[0]);
    analyse_observed(observed->run, races, found);
    for (uint32_t i = 0; i < races->len; i++)
        if (!g_hash_table_contains(tuner->flaws, flaw_key(origins, g_array_index(races, Race, i).first,
                                                          g_array_index(races, Race, i).second)))
            return "it has a race that the original lacks";
    for (uint32_t i = 0; i < observed->run->plans[0]->nodes->len; i++)
        if (is_ever_opaque(observed->run, i) && !g_hash_table_contains(tuner->flaws, flaw_key(origins, i, i)))
            return "it has an opaque node that the original lacks";
    return NULL;
}

static const char *run_in_other_orders(const Tuner *tuner, Recipe recipe) {
    for (uint32_t order = 1; order <= RELAXED_ORDERS; order++) {
        progress_show("running other orders", (double)order / RELAXED_ORDERS);
        g_autoptr(Diagnostics) diags = diagnostics_new(false);
        g_autoptr(GBytes) text = candidate_text(tuner, recipe, order, diags);
        const TrialOutcome outcome =
            text ? trial_run(tuner->trials, candidate_slot(tuner), text) : (TrialOutcome){TRIAL_REFUSED};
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
        winner->reason = observe_winner(tuner, recipe);
    if (winner->reason)
        winner->verdict = TUNE_WRONG;
    else
        tuner->tuning->relaxing.groups =
            relaxed_gains(tuner->workload->first->plan, recipe, &tuner->basis, tuner->workload->result->arena);
}
