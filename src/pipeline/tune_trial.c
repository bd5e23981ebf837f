// One candidate, from its recipe to its verdict. It is run from its text, so what is timed is what the user gets.
#include "flat.h"
#include "outcome.h"
#include "tuner.h"

#include "base/watchdog.h"

#include <math.h>

// Less may be the luck of where an executable and its data happen to lie.
static const double LEAST_GAIN = 1.02;
// What each further rewrite must gain, so that none is kept by chance.
static const double REWRITE_PRICE = 1.01;

Candidate candidate_new(const Tuner *tuner, Recipe recipe) {
    Plan *plan = plan_again(tuner->workload, tuner->workload->first, PURPOSE_FILE, 0);
    const Changes changes = rewrite_plan(plan, recipe, &tuner->evidence);
    for (Rewrite rewrite = 0; rewrite < REWRITE_COUNT; rewrite++)
        recipe.use[rewrite] = changes.count[rewrite] ? recipe.use[rewrite] : 0;
    return (Candidate){recipe, changes, plan};
}

void candidate_clear(Candidate *candidate) {
    plan_free(candidate->plan);
}

typedef struct {
    Recipe recipe;
    const Evidence *evidence;
} Treatment;

static void treat(Plan *plan, const void *context) {
    const Treatment *treatment = context;
    rewrite_plan(plan, treatment->recipe, treatment->evidence);
}

GString *candidate_text(const Tuner *tuner, const Candidate *candidate, Diagnostics *diags) {
    g_autofree char *folder = g_path_get_dirname(tuner->options->output);
    g_autoptr(Expansion) expansion = expansion_new(folder);
    expansion_add_stage(expansion, candidate->plan, NULL, false);
    expand_later_plans(expansion, tuner->workload,
                       &(PlanEdit){treat, &(Treatment){candidate->recipe, &tuner->evidence}});
    return expansion_finish(expansion, diags);
}

Trial *trial_new(const Tuner *tuner, const Candidate *candidate) {
    Arena *arena = tuner->workload->result->arena;
    AppliedRewrite *applied = ARENA_NEW(arena, AppliedRewrite, REWRITE_COUNT);
    Trial *trial = ARENA_NEW(arena, Trial, 1);
    *trial = (Trial){.rewrites = applied, .instantiate_us = NAN};
    g_autoptr(GString) label = g_string_new(NULL);
    for (Rewrite rewrite = 0; rewrite < REWRITE_COUNT; rewrite++) {
        if (!candidate->recipe.use[rewrite])
            continue;
        const uint32_t chains = rewrite == REWRITE_CHAINS ? candidate->recipe.use[rewrite] : 0;
        char *text = rewrite_describe(rewrite, candidate->recipe, candidate->changes);
        arena_adopt(arena, text);
        applied[trial->rewrite_count++] =
            (AppliedRewrite){rewrite_name(rewrite), chains, candidate->changes.count[rewrite], text};
        g_string_append(label, label->len ? " + " : "");
        if (chains)
            g_string_append_printf(label, "%u chain%s", chains, plural(chains));
        else
            g_string_append(label, rewrite_name(rewrite));
    }
    trial->label = arena_strdup(arena, label->str);
    return trial;
}

bool run_again(Runner *runner) {
    return runner_reset(runner, false) && runner_run(runner, RUN_PLAIN, 1, &(RunTimes){0}) &&
           initial_state_inspect(runner->initial, "", &(bool){0});
}

// The launch follows at once, since an executable that is uploaded and never launched slows all others.
Runner *tuner_start(const Tuner *tuner, const Stage *stage) {
    g_autoptr(Runner) runner = runner_new(tuner->device);
    Buffers *buffers = buffers_new(tuner->device, stage->plan, tuner->original ? tuner->original->buffers : NULL);
    return buffers && runner_load(runner, stage, buffers) && runner_instantiate(runner) && run_again(runner)
               ? g_steal_pointer(&runner)
               : NULL;
}

static bool keeps_update_results(const Workload *original, const Workload *rival) {
    for (uint32_t i = 0; i < original->result->updates->len; i++) {
        const UpdateOutcome *before = original->result->updates->pdata[i];
        const UpdateOutcome *after = rival->result->updates->pdata[i];
        if (before->predicted != after->predicted)
            diag_error(rival->diags, DIAG_NOT_ALLOWED, NOWHERE, "the update '%s' would give %s, not %s", before->name,
                       update_result_name(after->predicted), update_result_name(before->predicted));
    }
    return !diag_error_count(rival->diags);
}

static bool read_back(const Tuner *tuner, const Candidate *candidate, Workload *rival) {
    GString *text = candidate_text(tuner, candidate, rival->diags);
    g_autoptr(GBytes) bytes = text ? g_string_free_to_bytes(text) : NULL;
    return bytes && workload_resolve(rival, bytes) && workload_bind(rival, tuner->workload->arch) &&
           workload_prepare(rival) && keeps_update_results(tuner->workload, rival) && workload_open_host_modules(rival);
}

static bool has_same_results(const Tuner *tuner, const Workload *rival, const Runner *runner) {
    const char *name = NULL;
    if (runner_check(runner, "", rival->result->outcome.checks) && !diag_error_count(rival->diags) &&
        snapshot_compare(tuner->snapshot, runner, &name) && name)
        diag_error(rival->diags, DIAG_EXPECT, NOWHERE, "it leaves other bytes in '%s' than the original does", name);
    return !diag_error_count(rival->diags);
}

static Verdict judge(const Stats *speedup) {
    if (speedup->ci95[0] > LEAST_GAIN)
        return VERDICT_FASTER;
    return speedup->ci95[1] < 1 / LEAST_GAIN ? VERDICT_SLOWER : VERDICT_SAME;
}

static bool duel_with(const Tuner *tuner, Runner *other, const Rival *rival, DuelLimits limits, Duel *duel) {
    return duel_runs(other, rival->runner, &tuner->options->run.sampling, limits, tuner->workload->result->arena, duel);
}

// The original's time is often far less steady than theirs, so it cannot rank two that both beat it.
static bool challenge_leader(const Tuner *tuner, const Rival *rival, DuelLimits limits) {
    Duel duel = {0};
    const bool ok = !tuner->leader.runner || judge(&rival->trial->duel.speedup) != VERDICT_FASTER ||
                    duel_with(tuner, tuner->leader.runner, rival, limits, &duel);
    rival->trial->over_leader = duel.speedup;
    return ok;
}

static bool takes_lead(const Trial *trial, const Trial *leader) {
    return trial->verdict == VERDICT_FASTER &&
           (!leader ||
            trial->over_leader.median > pow(REWRITE_PRICE, (double)trial->rewrite_count - leader->rewrite_count));
}

static bool compete(const Tuner *tuner, Rival *rival, DuelLimits limits) {
    Trial *trial = rival->trial;
    Runner *runner = rival->runner = tuner_start(tuner, rival->workload->first);
    if (!runner)
        return false;
    trial->instantiate_us = runner->exec->times.instantiate_us;
    return has_same_results(tuner, rival->workload, runner) &&
           duel_with(tuner, tuner->original, rival, limits, &trial->duel) && challenge_leader(tuner, rival, limits) &&
           run_again(runner) && has_same_results(tuner, rival->workload, runner) && runner_reset(runner, false) &&
           (trial != tuner->tuning->confirmation ||
            run_updates(rival->workload, runner, &(RunOptions){.sampling = {.samples = 0, .batch = 1}}));
}

void rival_clear(const Tuner *tuner, Rival *rival) {
    runner_free(rival->runner);
    if (rival->workload)
        g_ptr_array_add(tuner->compilers, g_steal_pointer(&rival->workload->compiler));
    workload_free(rival->workload);
    *rival = (Rival){0};
}

static const Diagnostic *first_error(const Diagnostics *diags) {
    for (uint32_t i = 0; i < diag_count(diags); i++)
        if (diag_at(diags, i)->is_error)
            return diag_at(diags, i);
    return NULL;
}

// After a fault every call fails.
static bool context_survives(Device *device) {
    watchdog_begin(ACTIVITY_RUN);
    const bool is_alive = CALL(device, cuStreamSynchronize, device_stream(device, 0));
    watchdog_end();
    return is_alive;
}

static bool record_failure(const Tuner *tuner, const Diagnostic *error, Trial *trial) {
    trial->verdict = error->status == STATUS_UNMET ? VERDICT_WRONG : VERDICT_REFUSED;
    trial->reason = arena_strdup(tuner->workload->result->arena, error->message);
    if (context_survives(tuner->device))
        return true;
    diag_error(tuner->workload->diags, DIAG_CUDA, NOWHERE, "the search cannot go on after '%s': %s", trial->label,
               error->message);
    return false;
}

bool trial_run(Tuner *tuner, const Candidate *candidate, DuelLimits limits, Trial *trial) {
    Rival rival = {workload_new(&tuner->rival_options), .trial = trial};
    tuner->device->diags = rival.workload->diags;
    if (read_back(tuner, candidate, rival.workload) && compete(tuner, &rival, limits))
        trial->verdict = judge(&trial->duel.speedup);
    tuner->device->diags = tuner->workload->diags;
    const Diagnostic *error = first_error(rival.workload->diags);
    const bool may_go_on = !error || record_failure(tuner, error, trial);
    if (takes_lead(trial, tuner->leader.trial)) {
        rival_clear(tuner, &tuner->leader);
        tuner->leader = rival;
    } else {
        rival_clear(tuner, &rival);
    }
    return may_go_on;
}
