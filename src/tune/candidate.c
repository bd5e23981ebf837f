// One candidate, from its recipe to its verdict. It is run from its text, so what is timed is what the user gets.
#include "tuner.h"

#include <math.h>

// A smaller speedup may be the luck of where an executable graph and its data happen to lie.
static const double LEAST_GAIN = 1.02;
// What each further rewrite must gain, so that none is kept by chance.
static const double REWRITE_PRICE = 1.01;
// What --relax starts from is a chain, whose time is much steadier than that of many independent nodes. So smaller
// gains count, and a candidate with less than this share of the leader's speedup need not be timed against it.
static const double RELAXED_REWRITE_PRICE = 1.003;
static const double HOPELESS_SHARE = 0.95;

Candidate candidate_new(const Tuner *tuner, Recipe recipe) {
    Candidate candidate = {0};
    plan_free(rewrite_plan(tuner->workload->first->plan, recipe, &tuner->basis, &candidate.counts));
    for (Rewrite rewrite = 0; rewrite < REWRITE_COUNT; rewrite++)
        candidate.recipe.use[rewrite] = candidate.counts.count[rewrite] ? recipe.use[rewrite] : 0;
    // Two choices that move the same values are one candidate.
    if (candidate.recipe.use[REWRITE_SCRATCH] > SCRATCH_ALL) {
        recipe.use[REWRITE_SCRATCH]--;
        const Candidate wider = candidate_new(tuner, recipe);
        if (wider.counts.added_bytes == candidate.counts.added_bytes)
            return wider;
    }
    // Moving values is of no use unless edges are dropped.
    if (!candidate.recipe.use[REWRITE_RELAX])
        candidate.recipe.use[REWRITE_SCRATCH] = SCRATCH_NONE;
    return candidate;
}

typedef struct {
    Recipe recipe;
    const RewriteBasis *basis;
    uint32_t order;
} RewriteArguments;

static Plan *rewrite_with(const Plan *plan, const void *context) {
    const RewriteArguments *arguments = context;
    Plan *rewritten = rewrite_plan(plan, arguments->recipe, arguments->basis, &(RewriteCounts){0});
    if (arguments->order)
        rewrite_into_random_order(rewritten, arguments->order);
    return rewritten;
}

GBytes *candidate_text(const Tuner *tuner, Recipe recipe, uint32_t order, Diagnostics *diags) {
    g_autofree char *folder = g_path_get_dirname(tuner->options->output);
    return workload_to_yaml(tuner->workload, folder, rewrite_with, &(RewriteArguments){recipe, &tuner->basis, order},
                            diags);
}

TuneTrial *candidate_record(const Tuner *tuner, const Candidate *candidate) {
    Arena *arena = tuner->workload->result->arena;
    AppliedRewrite *applied = ARENA_NEW(arena, AppliedRewrite, REWRITE_COUNT);
    TuneTrial *trial = ARENA_NEW(arena, TuneTrial, 1);
    *trial = (TuneTrial){.rewrites = applied,
                         .instantiate_us = NAN,
                         .added_bytes = candidate->recipe.use[REWRITE_SCRATCH] ? candidate->counts.added_bytes : 0};
    g_autoptr(GString) label = g_string_new(NULL);
    for (Rewrite rewrite = 0; rewrite < REWRITE_COUNT; rewrite++) {
        if (!candidate->recipe.use[rewrite])
            continue;
        const uint32_t chains = rewrite == REWRITE_CHAINS ? candidate->recipe.use[rewrite] : 0;
        char *text = rewrite_describe(rewrite, candidate->recipe, candidate->counts);
        arena_adopt(arena, text);
        applied[trial->rewrite_count++] =
            (AppliedRewrite){rewrite_name(rewrite), chains, candidate->counts.count[rewrite], text};
        g_string_append(label, label->len ? " + " : "");
        if (chains)
            g_string_append_printf(label, "%u chain%s", chains, plural(chains));
        else if (rewrite == REWRITE_SCRATCH)
            g_string_append_printf(label, "%s of scratch", format_bytes(trial->added_bytes).text);
        else if (rewrite == REWRITE_JOINS)
            g_string_append_printf(label, "joins over %u µs", candidate->recipe.use[rewrite]);
        else
            g_string_append(label, rewrite_name(rewrite));
    }
    trial->label = arena_strdup(arena, label->str);
    return trial;
}

bool load_original(const Tuner *tuner) {
    if (trial_is_loaded(tuner->trials, TRIAL_REFERENCE))
        return true;
    const TrialOutcome outcome = trial_run(tuner->trials, TRIAL_REFERENCE, tuner->original);
    tuner->tuning->steady_buffers = outcome.steady_buffers;
    tuner->tuning->varying_buffers = outcome.varying_buffers;
    if (outcome.end != TRIAL_PASSED)
        diag_error(tuner->workload->diags,
                   outcome.end == TRIAL_WRONG       ? DIAG_EXPECT
                   : outcome.end == TRIAL_TIMED_OUT ? DIAG_TIMEOUT
                                                    : DIAG_CUDA,
                   NOWHERE, "the original fails in a later run: %s", outcome.reason);
    return outcome.end == TRIAL_PASSED;
}

static TuneVerdict judge(const Stats *speedup) {
    if (speedup->ci95[0] > LEAST_GAIN)
        return TUNE_FASTER;
    return speedup->ci95[1] < 1 / LEAST_GAIN ? TUNE_SLOWER : TUNE_SAME;
}

// Returns the outcome of the first part that fails, or else of the last.
static TrialOutcome compete(Tuner *tuner, uint32_t slot, GBytes *text, TimingLimits limits, TuneTrial *trial) {
    TrialOutcome outcome = trial_run(tuner->trials, slot, text);
    trial->instantiate_us = outcome.instantiate_us;
    if (outcome.end == TRIAL_PASSED)
        outcome = trial_time(tuner->trials, slot, TRIAL_REFERENCE, limits);
    if (outcome.end != TRIAL_PASSED)
        return outcome;
    trial->timing = outcome.timing;
    trial->verdict = judge(&trial->timing.speedup);
    if (trial == tuner->tuning->confirmation)
        return trial_update(tuner->trials, slot);
    if (!tuner->leader || trial->verdict != TUNE_FASTER ||
        (tuner->basis.values && trial->timing.speedup.ci95[1] < HOPELESS_SHARE * tuner->leader->timing.speedup.ci95[0]))
        return outcome;
    // The original's time is often far less steady than a candidate's, so two that both beat it are timed against each
    // other.
    if (!trial_is_loaded(tuner->trials, tuner->leader_slot))
        outcome = trial_run(tuner->trials, tuner->leader_slot, tuner->leader_text);
    if (outcome.end == TRIAL_PASSED)
        outcome = trial_time(tuner->trials, slot, tuner->leader_slot, limits);
    trial->over_leader = outcome.timing.speedup;
    return outcome;
}

static bool takes_lead(const Tuner *tuner, const TuneTrial *trial) {
    const TuneTrial *leader = tuner->leader;
    const double price = tuner->basis.values ? RELAXED_REWRITE_PRICE : REWRITE_PRICE;
    return trial->verdict == TUNE_FASTER &&
           (!leader || (trial->over_leader.count &&
                        trial->over_leader.median > pow(price, (double)trial->rewrite_count - leader->rewrite_count)));
}

bool candidate_try(Tuner *tuner, const Candidate *candidate, TimingLimits limits, TuneTrial *trial) {
    static const TuneVerdict VERDICTS[] = {[TRIAL_WRONG] = TUNE_WRONG,
                                           [TRIAL_REFUSED] = TUNE_REFUSED,
                                           [TRIAL_FAULTED] = TUNE_REFUSED,
                                           [TRIAL_TIMED_OUT] = TUNE_UNFINISHED};
    if (!load_original(tuner))
        return false;
    const uint32_t slot = candidate_slot(tuner);
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    g_autoptr(GBytes) text = candidate_text(tuner, candidate->recipe, 0, diags);
    const TrialOutcome outcome = text ? compete(tuner, slot, text, limits, trial) : (TrialOutcome){TRIAL_REFUSED};
    if (outcome.end != TRIAL_PASSED) {
        trial->verdict = VERDICTS[outcome.end];
        trial->reason =
            arena_strdup(tuner->workload->result->arena, text ? outcome.reason : diag_first_error(diags)->message);
    } else if (takes_lead(tuner, trial)) {
        g_bytes_unref(tuner->leader_text);
        tuner->leader = trial;
        tuner->leader_text = g_steal_pointer(&text);
        tuner->leader_slot = slot;
    }
    return true;
}
