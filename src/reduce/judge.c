// Finds out how the original fails, and whether a candidate fails in the same way.
#include "reducer.h"

#include "base/clock.h"
#include "base/output.h"
#include "base/terminal.h"

#include <string.h>

// A candidate may hang where the original did not, so --test gets this long, in units of its first time.
static const double TEST_SLOWDOWN = 10;
static const double LEAST_TEST_US = 10e6;

// The next child opens the driver while this one works.
TrialRunner *fresh_trials(Reducer *reducer) {
    const TrialOptions options = trial_options(reducer->workload, reducer->options->device);
    TrialRunner *trials = reducer->trials ? reducer->trials : trial_runner_new(options);
    reducer->trials = trial_runner_new(options);
    return trials;
}

Workload *load_candidate(const Reducer *reducer, LoadOptions *load, GBytes *text, const char *path) {
    *load = (LoadOptions){path, .arch = reducer->workload->options->arch,
                          .timeout_us = reducer->workload->options->timeout_us};
    Workload *workload = workload_new(load);
    workload_load(workload, text, reducer->gpu);
    return workload;
}

// What must stay of a message. Names change as a graph shrinks; the values of a failed check may not.
static char *signature_of(DiagCode code, const char *message) {
    const char *wrong = code == DIAG_EXPECT ? strstr(message, " is wrong in ") : NULL;
    g_autoptr(GRegex) varying = g_regex_new("( after)? '[^']*'|^.*(?=CUDA_ERROR_)", G_REGEX_RAW, 0, NULL);
    g_autofree char *rest = g_regex_replace_literal(varying, wrong ? wrong : message, -1, 0, "", 0, NULL);
    return g_strconcat(diag_code_name(code), ": ", rest, NULL);
}

static TrialOutcome run_text(Reducer *reducer, GBytes *text, const char *path, bool has_updates) {
    g_autoptr(TrialRunner) trials = fresh_trials(reducer);
    trial_set_path(trials, path);
    const TrialOutcome outcome = trial_run(trials, TRIAL_REFERENCE, text);
    return outcome.end == TRIAL_PASSED && has_updates ? trial_update(trials, TRIAL_REFERENCE) : outcome;
}

static bool has_same_error(const Reducer *reducer, DiagCode code, const char *message) {
    g_autofree char *signature = signature_of(code, message);
    return strcmp(signature, reducer->signature) == 0;
}

// NULL if the graph could not be observed.
static GArray *observe_races(const Reducer *reducer, const Workload *workload, Diagnostics *diags) {
    g_autoptr(ObservedWorkload) observed = trial_observe(workload, reducer->options->device, NULL, 0, diags);
    GArray *races = observed ? g_array_new(false, false, sizeof(Race)) : NULL;
    if (observed)
        analyse_observed(observed->run, races, diags);
    return races;
}

static bool has_same_race(const Reducer *reducer, const Cut *cut, const Workload *workload) {
    g_autoptr(Diagnostics) discarded = diagnostics_new(false);
    const Plan *loaded = stage_plan(workload->first, 0);
    g_autoptr(GArray) races =
        reducer->criterion == CRITERION_RACE ? g_array_ref(loaded->races) : observe_races(reducer, workload, discarded);
    g_autoptr(Plan) kept = cut_plan(reducer, cut);
    g_autofree uint32_t *matches = plan_match_nodes(loaded, kept);
    const uint32_t *slots = node_slots(reducer, cut_base(cut));
    for (uint32_t i = 0; races && i < races->len; i++) {
        const Race race = g_array_index(races, Race, i);
        if (MAX(race.first, race.second) >= loaded->nodes->len || matches[race.first] == NONE ||
            matches[race.second] == NONE)
            continue;
        const uint32_t first = slots[plan_node(kept, matches[race.first])->origin];
        const uint32_t second = slots[plan_node(kept, matches[race.second])->origin];
        if (MIN(first, second) == reducer->pinned[0] && MAX(first, second) == reducer->pinned[1])
            return true;
    }
    return false;
}

bool text_fails(Reducer *reducer, const Cut *cut, GBytes *text, const char *path) {
    const Criterion criterion = reducer->criterion;
    if (criterion == CRITERION_TEST)
        return test_command_status(reducer->options->test, path, reducer->test_limit_us) == 0;
    if (criterion == CRITERION_RUN || criterion == CRITERION_UPDATE) {
        const TrialOutcome outcome = reducer->outcome = run_text(reducer, text, path, cut->update_count);
        return criterion == CRITERION_RUN
                   ? outcome.end != TRIAL_PASSED && has_same_error(reducer, outcome.code, outcome.reason)
                   : outcome.refused_update != NONE &&
                         strcmp(update_result_name(outcome.refusal), reducer->signature) == 0;
    }
    LoadOptions load;
    g_autoptr(Workload) workload = load_candidate(reducer, &load, text, path);
    const Diagnostic *error = diag_first_error(workload->diags);
    if (criterion == CRITERION_ERROR)
        return error && has_same_error(reducer, error->code, error->message);
    return !error && has_same_race(reducer, cut, workload);
}

// Writes it to the reducer's folder, and sets `path` to that file.
static GBytes *write_candidate(const Reducer *reducer, const Cut *cut, char **path) {
    g_autoptr(GBytes) text = cut_text(reducer, cut, NULL, temporary_path(reducer->folder), NULL);
    *path = temporary_file_path(reducer->folder, "graph.yaml");
    return text && output_write(*path, g_bytes_get_data(text, NULL), g_bytes_get_size(text), NOWHERE, reducer->diags)
               ? g_steal_pointer(&text)
               : NULL;
}

bool search_goes_on(Reducer *reducer) {
    if (is_interrupted())
        reducer->end = ENDED_BY_SIGNAL;
    else if (reducer->options->budget_us && monotonic_us() - reducer->start_us > reducer->options->budget_us)
        reducer->end = ENDED_BY_BUDGET;
    return !reducer->end && !diag_error_count(reducer->diags);
}

static void show_progress(const Reducer *reducer) {
    const GraphSize *size = &reducer->after;
    const double budget_us = reducer->options->budget_us;
    g_autofree char *label = g_strdup_printf(
        "reducing: %s node%s and %s of data after %u trial%s", format_count(size->nodes).text, plural(size->nodes),
        format_bytes(size->data_bytes).text, reducer->trial_count, plural(reducer->trial_count));
    progress_show(label, budget_us ? MIN((monotonic_us() - reducer->start_us) / budget_us, 1) : 0);
}

bool try_cut(Reducer *reducer, Cut *candidate) {
    g_autofree char *path = NULL;
    g_autoptr(GBytes) text = search_goes_on(reducer) ? write_candidate(reducer, candidate, &path) : NULL;
    reducer->trial_count += text != NULL;
    // ^C ends a trial's child too, which is no failure of the graph's.
    const bool fails = text && text_fails(reducer, candidate, text, path) && !is_interrupted();
    cut_clear(fails ? &reducer->best : candidate);
    if (fails) {
        reducer->best = *candidate;
        *candidate = (Cut){0};
        reducer->after = cut_size(reducer, &reducer->best);
    }
    show_progress(reducer);
    return fails;
}

static void set_criterion(Reducer *reducer, Criterion criterion, DiagCode code, const char *message) {
    g_autofree char *signature = signature_of(code, message);
    reducer->criterion = criterion;
    reducer->signature = arena_strdup(reducer->arena, signature);
}

// Returns true. The file's checks stay only if one of them is the failure.
static bool set_failure(Reducer *reducer, Criterion criterion, DiagCode code, const char *message) {
    set_criterion(reducer, criterion, code, message);
    reducer->description = arena_strdup(reducer->arena, message);
    reducer->best.expectations = code == DIAG_EXPECT ? EXPECT_ALL : EXPECT_NONE;
    return true;
}

static bool set_race(Reducer *reducer, Criterion criterion, const Plan *plan, const GArray *races) {
    const Race *race = races && races->len ? &g_array_index(races, Race, 0) : NULL;
    if (!race || MAX(race->first, race->second) >= plan->nodes->len)
        return false;
    const uint32_t *slots = node_slots(reducer, plan);
    g_autofree char *first = node_path(plan, plan_node(plan, race->first));
    g_autofree char *second = node_path(plan, plan_node(plan, race->second));
    reducer->pinned[0] = MIN(slots[race->first], slots[race->second]);
    reducer->pinned[1] = MAX(slots[race->first], slots[race->second]);
    reducer->best.update_count = 0;
    return set_failure(reducer, criterion, DIAG_RACE,
                       arena_printf(reducer->arena, "'%s' and '%s' race", first, second));
}

static bool find_race(Reducer *reducer) {
    const Workload *workload = reducer->workload;
    for (uint32_t s = 0; s < workload->stages->len; s++) {
        const Stage *stage = workload->stages->pdata[s];
        for (uint32_t i = 0; i < stage_plan_count(stage); i++) {
            if (set_race(reducer, CRITERION_RACE, stage_plan(stage, i), stage_plan(stage, i)->races)) {
                reducer->best.stage = stage;
                reducer->best.launch = i;
                return true;
            }
        }
    }
    const Plan *plan = stage_plan(workload->first, 0);
    g_autoptr(Diagnostics) discarded = diagnostics_new(false);
    g_autoptr(GArray) races = reducer->gpu && !plan_is_chain(plan) ? observe_races(reducer, workload, discarded) : NULL;
    return set_race(reducer, CRITERION_OBSERVED_RACE, plan, races);
}

// The file's checks stay for now, since one that reads freed memory is itself the error.
static bool find_error(Reducer *reducer, const Diagnostic *error, GBytes *text, const char *path) {
    set_criterion(reducer, CRITERION_ERROR, error->code, error->message);
    reducer->description = error->message;
    return text_fails(reducer, &reducer->best, text, path);
}

static bool find_test_failure(Reducer *reducer, const char *path) {
    const double start = monotonic_us();
    const int status = test_command_status(reducer->options->test, path, reducer->options->budget_us);
    reducer->test_limit_us = MAX(TEST_SLOWDOWN * (monotonic_us() - start), LEAST_TEST_US);
    reducer->criterion = CRITERION_TEST;
    reducer->description = arena_printf(reducer->arena, "'%s' succeeds", reducer->options->test);
    if (status)
        diag_help(diag_error(reducer->diags, DIAG_BAD_VALUE, NOWHERE, "--test %s for the whole graph",
                             status < 0 ? "does not end" : arena_printf(reducer->arena, "exits with %d", status)),
                  "it must exit with 0 for a file that shows the failure; the file's path is its last argument, or $1");
    return !status;
}

// A check that fails with other values each time would still fail with nothing left of its cause.
static bool is_steady(Reducer *reducer, const TrialOutcome *outcome, GBytes *text, const char *path) {
    return outcome->code != DIAG_EXPECT || text_fails(reducer, &reducer->best, text, path);
}

// A cut that cannot be written counts as one that passes.
static TrialOutcome run_cut(Reducer *reducer, const Cut *cut) {
    g_autofree char *path = NULL;
    g_autoptr(GBytes) text = write_candidate(reducer, cut, &path);
    reducer->trial_count++;
    return text ? run_text(reducer, text, path, false) : (TrialOutcome){TRIAL_PASSED};
}

bool find_failed_check(Reducer *reducer) {
    const TrialOutcome outcome = run_cut(reducer, &reducer->best);
    if (outcome.end == TRIAL_PASSED || outcome.code != DIAG_EXPECT)
        return false;
    set_criterion(reducer, CRITERION_RUN, outcome.code, outcome.reason);
    return true;
}

bool find_failure(Reducer *reducer) {
    const Diagnostic *error = diag_first_error(reducer->workload->diags);
    g_autofree char *path = NULL;
    g_autoptr(GBytes) text = write_candidate(reducer, &reducer->best, &path);
    if (!text || reducer->options->test)
        return text && find_test_failure(reducer, path);
    if (error)
        return find_error(reducer, error, text, path);
    const TrialOutcome outcome = reducer->outcome = reducer->gpu
                                                        ? run_text(reducer, text, path, reducer->best.update_count)
                                                        : (TrialOutcome){TRIAL_PASSED, .refused_update = NONE};
    if (is_interrupted() || outcome.status == STATUS_UNAVAILABLE) {
        diag_error(reducer->diags, outcome.code, NOWHERE, "%s",
                   is_interrupted() ? "interrupted before the graph had failed" : outcome.reason);
        return false;
    }
    const bool has_failed =
        outcome.end != TRIAL_PASSED && !(outcome.code == DIAG_UPDATE && outcome.refused_update != NONE);
    if (has_failed && set_failure(reducer, CRITERION_RUN, outcome.code, outcome.reason) &&
        is_steady(reducer, &outcome, text, path))
        return true;
    if (!has_failed && outcome.refused_update != NONE) {
        const char *result = update_result_name(outcome.refusal);
        set_failure(reducer, CRITERION_UPDATE, DIAG_UPDATE,
                    arena_printf(reducer->arena, "the driver refuses an update with %s", result));
        reducer->signature = result;
        return true;
    }
    if (find_race(reducer))
        return true;
    if (!reducer->gpu)
        device_find(reducer->options->device, reducer->diags);
    else
        diag_help(diag_error(reducer->diags, DIAG_BAD_VALUE, NOWHERE, "%s",
                             has_failed
                                 ? "the graph fails its check with other values in each run, and no race was found"
                                 : "the graph runs and passes its checks, and no race was found"),
                  "--test says what counts as the failure, and --node cuts one node out of any graph");
    return false;
}

// Cuts the failing check down to its first wrong element, so that the nodes which write the others can go. That element
// must keep its wrong value.
static void try_one_element(Reducer *reducer) {
    g_auto(Cut) candidate = cut_copy(reducer, &reducer->best);
    candidate.expectations = EXPECT_ELEMENT;
    const TrialOutcome outcome = run_cut(reducer, &candidate);
    if (!outcome.has_symptom || outcome.symptom.kind != SYMPTOM_WRONG ||
        outcome.symptom.value.large != reducer->symptom.value.large)
        return;
    set_criterion(reducer, CRITERION_RUN, outcome.code, outcome.reason);
    reducer->best.expectations = EXPECT_ELEMENT;
}

void find_culprit(Reducer *reducer) {
    Cut *best = &reducer->best;
    const Symptom symptom = reducer->outcome.symptom;
    if (reducer->criterion != CRITERION_RUN || best->update_count || !reducer->outcome.has_symptom ||
        !search_goes_on(reducer))
        return;
    reducer->symptom = symptom;
    if (symptom.kind == SYMPTOM_WRONG) {
        reducer->symptom.buffer = buffer_slot(reducer, plan_buffer(best->stage->plan, symptom.buffer));
        best->expectations = EXPECT_FAILING;
    }
    g_autoptr(GBytes) flat = stage_alone_to_yaml(best->stage, reducer->diags);
    g_autoptr(TrialRunner) trials = fresh_trials(reducer);
    if (!flat)
        return;
    const Finding finding = trial_trace(trials, flat, &symptom).finding;
    if (finding.kind != FINDING_NODE && finding.kind != FINDING_LOOP &&
        !(finding.kind == FINDING_STUCK && symptom.kind == SYMPTOM_HANG))
        return;
    const Plan *plan = stage_plan(best->stage, finding.moment.id.plan);
    g_autofree char *moment = moment_text(plan, &finding.moment);
    if (symptom.kind == SYMPTOM_WRONG)
        try_one_element(reducer);
    reducer->culprit = finding.moment;
    reducer->pinned[0] = node_slots(reducer, plan)[finding.moment.id.node];
    reducer->description = arena_printf(reducer->arena, "%s, at %s", reducer->description, moment);
}
