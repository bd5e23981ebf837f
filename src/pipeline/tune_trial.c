// One candidate, from its recipe to its verdict. It is run from its text, so what is timed is what the user gets.
#include "flat.h"
#include "outcome.h"
#include "tuner.h"

#include "base/watchdog.h"

#include <math.h>

// Two executables of one graph differ by less than this factor, however long they are timed.
static const double LEAST_GAIN = 1.02;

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
    return runner_reset(runner, false) && runner_run(runner, RUN_PLAIN, 1, &(RunTimes){0});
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

static bool compete(const Tuner *tuner, Workload *rival, DuelLimits limits, Trial *trial) {
    const RunOptions *options = &tuner->options->run;
    g_autoptr(Runner) runner = tuner_start(tuner, rival->first);
    if (!runner)
        return false;
    trial->instantiate_us = runner->exec->times.instantiate_us;
    return has_same_results(tuner, rival, runner) &&
           duel_runs(tuner->original, runner, &options->sampling, limits, tuner->workload->result->arena,
                     &trial->duel) &&
           run_again(runner) && has_same_results(tuner, rival, runner) &&
           (trial != tuner->tuning->confirmation ||
            run_updates(rival, runner, &(RunOptions){.sampling = {.samples = 0, .batch = 1}}));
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

bool trial_run(Tuner *tuner, const Candidate *candidate, DuelLimits limits, Trial *trial) {
    const Workload *original = tuner->workload;
    const LoadOptions load = {.path = tuner->options->output, .is_strict = original->options->is_strict};
    g_autoptr(Workload) rival = workload_new(&load);
    tuner->device->diags = rival->diags;
    if (read_back(tuner, candidate, rival) && compete(tuner, rival, limits, trial))
        trial->verdict = judge(&trial->duel.speedup);
    tuner->device->diags = original->diags;
    g_ptr_array_add(tuner->compilers, g_steal_pointer(&rival->compiler));

    const Diagnostic *error = first_error(rival->diags);
    if (!error)
        return true;
    trial->verdict = error->status == STATUS_UNMET ? VERDICT_WRONG : VERDICT_REFUSED;
    trial->reason = arena_strdup(original->result->arena, error->message);
    if (context_survives(tuner->device))
        return true;
    diag_error(original->diags, DIAG_CUDA, NOWHERE, "the search cannot go on after '%s': %s", trial->label,
               error->message);
    return false;
}
