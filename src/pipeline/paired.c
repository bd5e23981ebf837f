// Times two graph files in turn, for `compare`.
//
// A time depends on the host's pace, which changes within milliseconds, and on the executable graph and the context,
// each of which keeps its own pace for life. So the two graphs take short turns, both are instantiated anew again and
// again, and all of that is repeated in several contexts. Each context gives one figure for each side.
#include "pipeline/pipeline.h"

#include "base/clock.h"
#include "base/terminal.h"
#include "gpu/build.h"
#include "plan/resolve.h"

#include <math.h>

enum { LEAST_CONTEXTS = 4, MOST_CONTEXTS = 200, CONTEXTS_IN_BUDGET = 12, TURNS_OF_AN_EXEC = 2 };

// One graph of both files: the first, or what an update of one name leaves.
typedef struct {
    Difference row;
    uint32_t steps[SIDES]; // 0 for the first graph, else 1 + the update's index; NONE if that side lacks it
    double logarithms[SIDES][MOST_CONTEXTS]; // of its time in each context
    json_t *profiles[SIDES];
    bool is_settled;
} Match;

typedef struct {
    const PairedOptions *options;
    Differences *comparison;
    Diagnostics *diags;
    Printer *printer;
    GBytes *texts[SIDES];
    GArray *matches;
    bool need_own_contexts; // their limits or partitions differ, or their buffers want the same addresses
    uint32_t round;         // how many contexts have given a figure for each side
    double start_us;

    // Of the context that is open. A side that is not in it has no workload.
    Device *device;
    Workload *workloads[SIDES];
} PairedRun;

static Match *match_at(const PairedRun *pairing, uint32_t index) {
    return &g_array_index(pairing->matches, Match, index);
}

static void match_clear(gpointer data) {
    const Match *match = data;
    json_decref(match->profiles[OLD]);
    json_decref(match->profiles[NEW]);
}

static bool is_on_both_sides(const Match *match) {
    return match->steps[OLD] != NONE && match->steps[NEW] != NONE;
}

// The driver's failures go to the side that is being worked on.
static Workload *attend(const PairedRun *pairing, int side) {
    Workload *workload = pairing->workloads[side];
    pairing->device->diags = workload->diags;
    pipeline_watch(workload, pairing->printer);
    return workload;
}

// Prints a side's own diagnostics, and repeats its first error for the comparison's report. As with reports, an old
// graph that fails its checks is only warned of.
static bool is_fit(const PairedRun *pairing, int side, bool has_worked) {
    const Workload *workload = pairing->workloads[side];
    const Diagnostic *error = diag_first_error(workload->diags);
    const bool goes_on = has_worked && (!error || (side == OLD && diag_status(workload->diags) == STATUS_UNMET));
    if (!pairing->round || !goes_on)
        diag_print(workload->diags, stderr);
    if (error && goes_on)
        diag_warning(pairing->diags, DIAG_COMPARE, NOWHERE, "the old graph fails, so its times may mean little: %s",
                     error->message);
    else if (error)
        diag_error(pairing->diags, error->code, NOWHERE, "the %s graph cannot be compared: %s",
                   side == OLD ? "old" : "new", error->message);
    return goes_on;
}

static bool load_side(PairedRun *pairing, int side) {
    Workload *workload = pairing->workloads[side] = workload_new(&pairing->options->sides[side]);
    const bool ok = workload_load(attend(pairing, side), pairing->texts[side], &pairing->device->info) &&
                    pipeline_can_run(workload, pairing->device);
    if (!pairing->texts[side] && workload->text)
        pairing->texts[side] = g_bytes_ref(workload->text);
    return is_fit(pairing, side, ok && workload_open_host_modules(workload));
}

static void close_context(PairedRun *pairing) {
    pipeline_watch(NULL, NULL);
    for (int side = OLD; side < SIDES; side++)
        if (pairing->workloads[side])
            compiler_close_host_modules(pairing->workloads[side]->compiler);
    g_clear_pointer(&pairing->device, device_free);
    for (int side = OLD; side < SIDES; side++)
        g_clear_pointer(&pairing->workloads[side], workload_free);
}

// A library's statics must not outlive their context, so the files are loaded anew for each.
static bool load_sides(PairedRun *pairing, int first, int last) {
    pairing->device = device_find(pairing->options->device, pairing->diags);
    bool ok = pairing->device;
    for (int side = first; side <= last && ok; side++)
        ok = load_side(pairing, side);
    return ok;
}

static void add_match(const PairedRun *pairing, int side, uint32_t step) {
    const Result *result = pairing->workloads[side]->result;
    const char *name = step ? ((const UpdateOutcome *)result->updates->pdata[step - 1])->name : NULL;
    for (uint32_t i = 0; i < pairing->matches->len; i++) {
        if (match_at(pairing, i)->steps[side] == NONE && g_strcmp0(match_at(pairing, i)->row.update, name) == 0) {
            match_at(pairing, i)->steps[side] = step;
            return;
        }
    }
    Match match = {
        {pairing->options->sides[NEW].path, .update = name ? arena_strdup(pairing->comparison->arena, name) : NULL},
        {NONE, NONE},
        .profiles = {json_array(), json_array()}};
    match.steps[side] = step;
    g_array_append_val(pairing->matches, match);
}

static const Stage *stage_at(const Workload *workload, uint32_t step) {
    return step ? g_array_index(workload->updates, PlannedUpdate, step - 1).to : workload->first;
}

// An update that is to be refused and to leave the old graph makes no new one.
static bool keeps_old_graph(const PlannedUpdate *update) {
    return update->step->keeps_on_failure && update_will_be_refused(update);
}

// Only `each_launch` has an update_us.
static bool list_matches(PairedRun *pairing) {
    for (int side = OLD; side < SIDES; side++) {
        const Workload *workload = pairing->workloads[side];
        for (uint32_t step = 0; step <= workload->updates->len; step++) {
            if ((!step || !keeps_old_graph(&g_array_index(workload->updates, PlannedUpdate, step - 1))) &&
                (pairing->comparison->options.metric != METRIC_UPDATE || stage_at(workload, step)->plan->each_launch))
                add_match(pairing, side, step);
        }
    }
    bool has_pair = false;
    for (uint32_t i = 0; i < pairing->matches->len; i++) {
        const Match *match = match_at(pairing, i);
        if (!is_on_both_sides(match))
            continue;
        const Plan *old = stage_at(pairing->workloads[OLD], match->steps[OLD])->plan;
        const Plan *new = stage_at(pairing->workloads[NEW], match->steps[NEW])->plan;
        pairing->need_own_contexts |= !plan_has_same_context(old, new) || buffers_want_same_addresses(old, new);
        has_pair = true;
    }
    if (!has_pair)
        diag_error(pairing->diags, DIAG_BAD_VALUE, NOWHERE, "--metric update needs 'each_launch' in both files");
    return has_pair;
}

static Runner *start_side(const PairedRun *pairing, const Match *match, int side) {
    const Workload *workload = attend(pairing, side);
    g_autoptr(Runner) runner = runner_start(pairing->device, stage_at(workload, match->steps[side]), NULL);
    g_autoptr(GArray) checks = g_array_new(false, false, sizeof(CheckResult));
    g_autofree char *when = match->row.update ? g_strdup_printf(" after '%s'", match->row.update) : g_strdup("");
    return is_fit(pairing, side, runner && (pairing->round || runner_check(runner, when, checks)))
               ? g_steal_pointer(&runner)
               : NULL;
}

static bool take_turn(const PairedRun *pairing, Runner *runner, int side, double *logarithm) {
    const Metric metric = pairing->comparison->options.metric;
    const RunMode mode = metric != METRIC_GPU ? RUN_PLAIN : runner_can_gate(runner) ? RUN_GATED : RUN_EVENTS;
    RunTimes times;
    attend(pairing, side);
    if (!sample_turn(runner, &pairing->options->sampling, mode, &times) ||
        (times.gate_gave_up && !sample_turn(runner, &pairing->options->sampling, RUN_EVENTS, &times)))
        return is_fit(pairing, side, false);
    const double by_metric[] = {[METRIC_WALL] = times.wall_us,
                                [METRIC_GPU] = times.gpu_us,
                                [METRIC_LAUNCH] = times.launch_us,
                                [METRIC_UPDATE] = times.update_us};
    *logarithm = log(fmax(by_metric[metric], 1e-3));
    return true;
}

// Makes new executable graphs, that of `leader` first, and has them take turns. Appends each turn's figure to `turns`.
static bool time_new_execs(const PairedRun *pairing, Runner *const runners[SIDES], int leader,
                           GArray *const turns[SIDES]) {
    for (int side = OLD; side < SIDES; side++)
        if (runners[side])
            runner_drop_exec(runners[side]);
    for (int i = 0, side = leader; i < SIDES; i++, side = !side)
        if (runners[side] && attend(pairing, side) &&
            !(runner_reset(runners[side], false) && runner_instantiate(runners[side]) &&
              runner_run(runners[side], RUN_PLAIN, 1, &(RunTimes){0}) && runner_reset(runners[side], false)))
            return is_fit(pairing, side, false);
    for (int turn = 0; turn < SIDES * TURNS_OF_AN_EXEC; turn++) {
        const int side = (leader + (turn + 1) / 2) % SIDES;
        double logarithm = 0;
        if (runners[side] && !take_turn(pairing, runners[side], side, &logarithm))
            return false;
        g_array_append_val(turns[side], logarithm);
    }
    return true;
}

// The mean of the middle half. An outlier does not move it, and unlike the median it does not jump between two modes.
static double middle_mean(GArray *values) {
    sort_reals((double *)values->data, values->len);
    const uint32_t cut = values->len / 4;
    double sum = 0;
    for (uint32_t i = cut; i < values->len - cut; i++)
        sum += g_array_index(values, double, i);
    return sum / (values->len - 2 * cut);
}

// Where both sides have run, the new one's figure is made from the differences between neighbouring turns.
static void record_turns(const PairedRun *pairing, Match *match, GArray *const turns[SIDES]) {
    const bool has_both = pairing->workloads[OLD] && pairing->workloads[NEW];
    for (uint32_t i = 0; has_both && i < turns[NEW]->len; i++)
        g_array_index(turns[NEW], double, i) -= g_array_index(turns[OLD], double, i);
    for (int side = OLD; side < SIDES; side++)
        if (pairing->workloads[side])
            match->logarithms[side][pairing->round] =
                middle_mean(turns[side]) + (has_both && side == NEW ? match->logarithms[OLD][pairing->round] : 0);
}

// Whichever side is allocated or instantiated first may gain by that, so they take turns at it.
static bool time_match(const PairedRun *pairing, Match *match, double share_us) {
    Runner *runners[SIDES] = {0};
    GArray *turns[SIDES] = {g_array_new(false, false, sizeof(double)), g_array_new(false, false, sizeof(double))};
    bool ok = true;
    for (int i = 0, side = (int)(pairing->round % SIDES); i < SIDES && ok; i++, side = !side) {
        runners[side] = pairing->workloads[side] ? start_side(pairing, match, side) : NULL;
        ok = !pairing->workloads[side] || (runners[side] && runner_reset(runners[side], false));
    }
    const double start = monotonic_us();
    do
        ok = ok && time_new_execs(pairing, runners, OLD, turns) && time_new_execs(pairing, runners, NEW, turns);
    while (ok && monotonic_us() - start < share_us);
    if (ok)
        record_turns(pairing, match, turns);
    for (int side = OLD; side < SIDES; side++) {
        runner_free(runners[side]);
        g_array_unref(turns[side]);
    }
    return ok;
}

static bool open_context(const PairedRun *pairing) {
    const int side = pairing->workloads[OLD] ? OLD : NEW;
    attend(pairing, side);
    return pipeline_open_context(pairing->device, pairing->workloads, SIDES) || is_fit(pairing, side, false);
}

// The time of a context goes to the graphs whose verdicts are open.
static bool time_matches(const PairedRun *pairing) {
    uint32_t open = 0;
    for (uint32_t i = 0; i < pairing->matches->len; i++)
        open += is_on_both_sides(match_at(pairing, i)) && !match_at(pairing, i)->is_settled;
    bool ok = open_context(pairing);
    for (uint32_t i = 0; i < pairing->matches->len && ok; i++)
        if (is_on_both_sides(match_at(pairing, i)) && !match_at(pairing, i)->is_settled)
            ok = time_match(pairing, match_at(pairing, i), pairing->options->budget_us / CONTEXTS_IN_BUDGET / open);
    return ok;
}

// Returns whether another context is called for.
static bool judge_matches(PairedRun *pairing) {
    bool are_settled = true;
    pairing->round++;
    for (uint32_t i = 0; i < pairing->matches->len; i++) {
        Match *match = match_at(pairing, i);
        if (!is_on_both_sides(match) || match->is_settled)
            continue;
        match->is_settled = difference_judge_paired(&match->row, match->logarithms[OLD], match->logarithms[NEW],
                                                    pairing->round, pairing->comparison->options.threshold);
        are_settled &= match->is_settled;
    }
    const double share = (monotonic_us() - pairing->start_us) / pairing->options->budget_us;
    progress_show("comparing", MIN(share, 1));
    return !are_settled && pairing->round < MOST_CONTEXTS && (pairing->round < LEAST_CONTEXTS || share < 1);
}

// CUPTI may slow what comes after it, so this is the last that is done.
static void profile_changes(const PairedRun *pairing) {
    for (uint32_t i = 0; i < pairing->matches->len && profiler_load(NULL); i++) {
        const Match *match = match_at(pairing, i);
        for (int side = OLD;
             side < SIDES && (match->row.verdict == VERDICT_SLOWER || match->row.verdict == VERDICT_FASTER); side++) {
            g_autoptr(Runner) runner = pairing->workloads[side] ? start_side(pairing, match, side) : NULL;
            g_autoptr(Profile) profile =
                runner ? profile_if_possible(runner, pairing->options->sampling.is_cold) : NULL;
            if (profile)
                json_array_append_new(match->profiles[side], profile_json(profile));
        }
    }
}

// Leaves the last context open.
static bool time_round(PairedRun *pairing) {
    if (!pairing->need_own_contexts)
        return (pairing->device || load_sides(pairing, OLD, NEW)) && time_matches(pairing);
    bool ok = true;
    for (int side = OLD; side < SIDES && ok; side++) {
        close_context(pairing);
        ok = load_sides(pairing, side, side) && time_matches(pairing);
    }
    return ok;
}

static bool time_all(PairedRun *pairing) {
    if (!load_sides(pairing, OLD, NEW) || !list_matches(pairing))
        return false;
    for (;; close_context(pairing)) {
        if (!time_round(pairing))
            return false;
        if (!judge_matches(pairing))
            break;
    }
    profile_changes(pairing);
    if (pairing->need_own_contexts) {
        close_context(pairing);
        if (load_sides(pairing, OLD, OLD) && open_context(pairing))
            profile_changes(pairing);
    }
    return !diag_error_count(pairing->diags);
}

Differences *compare_graphs(const CompareOptions *compare, const PairedOptions *options, ReportForm form,
                            Diagnostics *diags) {
    g_autoptr(GArray) matches = g_array_new(false, false, sizeof(Match));
    g_array_set_clear_func(matches, match_clear);
    PairedRun pairing = {options,
                         differences_new(compare),
                         diags,
                         printer_new((ReportOptions){form}, NULL),
                         .matches = matches,
                         .start_us = monotonic_us()};
    printer_divert_output(pairing.printer);
    const bool ok = time_all(&pairing);
    if (pairing.device)
        pairing.device->is_last = true;
    close_context(&pairing);
    printer_finish(pairing.printer);
    for (uint32_t i = 0; i < matches->len && ok; i++) {
        Match *match = match_at(&pairing, i);
        if (!is_on_both_sides(match))
            match->row.verdict = match->steps[OLD] == NONE ? VERDICT_ONLY_NEW : VERDICT_ONLY_OLD;
        match->row.params = json_object();
        match->row.kernels =
            compare_profiles(match->profiles[OLD], match->profiles[NEW], compare->threshold, pairing.comparison->arena);
        differences_add(pairing.comparison, &match->row);
    }
    for (int side = OLD; side < SIDES; side++)
        g_bytes_unref(pairing.texts[side]);
    return pairing.comparison;
}
