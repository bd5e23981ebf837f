// Checks the original, runs the search, confirms its winner and writes the output.
#include "pipeline/outputs.h"
#include "tuner.h"

#include "base/clock.h"
#include "base/output.h"
#include "base/terminal.h"

#include <math.h>

// Nodes are weighed alike unless one takes this much longer than the short ones. Their times vary with what runs beside
// them.
static const double UNEVEN_FACTOR = 2;
static const double UNEVEN_US = 10;

// From this many nodes on, a graph that is one chain is worth a word about --relax.
enum { LONG_CHAIN = 8 };

// Each node's time in one launch, by its path. NULL if the times are much alike, unless `is_needed`.
static GHashTable *read_node_times(const Profile *profile, uint64_t launches, bool is_needed) {
    g_autoptr(GHashTable) times = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree double *all = g_new(double, profile->nodes->len + 1);
    for (uint32_t i = 0; i < profile->nodes->len; i++) {
        all[i] = profile_node(profile, i)->total_us / (double)launches;
        all[i] = is_needed ? all[i] : round(all[i]);
        g_hash_table_insert(times, g_strdup(profile_node(profile, i)->path), g_memdup2(&all[i], sizeof *all));
    }
    const Stats stats = stats_of(profile->arena, all, profile->nodes->len);
    return is_needed || stats.max > UNEVEN_FACTOR * stats.p5 + UNEVEN_US ? g_steal_pointer(&times) : NULL;
}

// A profile instantiates the original once more, and only chains and --relax need it.
static bool is_worth_profiling(const Tuner *tuner) {
    const TuneOptions *options = tuner->options;
    if (options->relaxes)
        return options->run.has_profile;
    if (!options->run.has_profile || (options->budget_us && monotonic_us() - tuner->start_us > options->budget_us / 4))
        return false;
    return candidate_new(tuner, (Recipe){{[REWRITE_CHILDREN] = 1, [REWRITE_CHAINS] = 2}}).recipe.use[REWRITE_CHAINS];
}

// The search goes on without a profile that fails.
static void weigh_nodes(Tuner *tuner, Runner *runner) {
    g_autoptr(Diagnostics) discarded = diagnostics_new(false);
    if (!is_worth_profiling(tuner) || !profiler_load(discarded))
        return;
    runner->device->diags = discarded;
    g_autoptr(Profile) profile = profiler_run(runner, tuner->options->run.sampling.is_cold);
    runner->device->diags = tuner->workload->diags;
    if (profile) {
        tuner->basis.node_us =
            read_node_times(profile, tuner->workload->first->plan->launches, tuner->options->relaxes);
        tuner->tuning->weights = tuner->basis.node_us ? WEIGHTS_MEASURED : WEIGHTS_EVEN;
    }
}

// The file itself runs first in this process, where its errors have their places and a profiler disturbs no trial.
static bool check_original(Tuner *tuner, Device *device) {
    const Workload *workload = tuner->workload;
    g_autoptr(Runner) runner = runner_start(device, workload->first, NULL);
    if (!runner || !runner_check(runner, "", workload->result->outcome.checks) || diag_error_count(workload->diags) ||
        !runner_reset(runner, false))
        return false;
    tuner->tuning->instantiate_us = runner->exec->times.instantiate_us;
    const double start = monotonic_us();
    if (tuner->options->relaxes && !(runner_run_again(runner) && runner_reset(runner, false)))
        return false;
    tuner->run_us = monotonic_us() - start;
    weigh_nodes(tuner, runner);
    return true;
}

// The best of many trials is partly luck. A new process also forgets whatever the other candidates did to the driver.
static bool confirm(Tuner *tuner, Recipe recipe) {
    progress_show("confirming", 0);
    trial_end_child(tuner->trials);
    const Candidate candidate = candidate_new(tuner, recipe);
    tuner->tuning->confirmation = candidate_record(tuner, &candidate);
    tuner->leader = NULL;
    if (!candidate_try(tuner, &candidate, (TimingLimits){confirmation_us(tuner)}, tuner->tuning->confirmation))
        return false;
    if (tuning_winner(tuner->tuning) && recipe.use[REWRITE_RELAX])
        verify_relaxed(tuner, recipe);
    if (tuner->tuning->confirmation->verdict != TUNE_WRONG || !recipe.use[REWRITE_SCRATCH])
        return true;
    // A kernel may reach a value in a way that its arguments do not show, and the edges alone may still gain.
    g_ptr_array_add(tuner->tuning->trials, tuner->tuning->confirmation);
    recipe.use[REWRITE_SCRATCH] = SCRATCH_NONE;
    return confirm(tuner, recipe);
}

static void search(Tuner *tuner) {
    const Workload *workload = tuner->workload;
    Tuning *tuning = tuner->tuning;
    tuning->held_nodes = rewrite_count_held(workload->first->plan);
    workload->result->section = &tuning->section;
    tuning->is_long_chain = workload->first->plan->nodes->len >= LONG_CHAIN && plan_is_chain(workload->first->plan);
    Recipe best;
    const bool ok = search_recipes(tuner, &best) && (recipe_is_empty(best) || confirm(tuner, best));
    tuning->spent_us = monotonic_us() - tuner->start_us;
    if (!ok)
        return;
    GBytes *graph = tuning_winner(tuning) ? tuner->leader_text : tuner->original;
    g_autoptr(GString) text = tuning_header(workload->result);
    g_string_append_len(text, g_bytes_get_data(graph, NULL), (gssize)g_bytes_get_size(graph));
    tuning->is_written = output_write(tuner->options->output, text->str, text->len, NOWHERE, workload->diags);
}

static void tune(Tuner *tuner, Device *opened) {
    const TuneOptions *options = tuner->options;
    g_autoptr(Device) device = opened;
    TrialOptions trial = trial_options(tuner->workload, options->run.device);
    trial.path = options->output;
    trial.is_strict = tuner->workload->options->is_strict;
    trial.sampling = options->run.sampling;
    trial.compares = true;
    g_autoptr(TrialRunner) trials = trial_runner_new(trial);
    tuner->trials = trials;
    tuner->original = candidate_text(tuner, (Recipe){0}, 0, tuner->workload->diags);
    const bool is_sound =
        tuner->original && (!options->relaxes || can_relax(tuner->workload)) && check_original(tuner, device);
    compiler_close_host_modules(tuner->workload->compiler);
    g_clear_pointer(&device, device_free);
    if (is_sound && (!options->relaxes || observe_original(tuner)) && load_original(tuner))
        search(tuner);
    g_bytes_unref(tuner->original);
    g_bytes_unref(tuner->leader_text);
    g_clear_pointer(&tuner->basis.node_us, g_hash_table_unref);
    g_clear_pointer(&tuner->basis.values, values_free);
    g_clear_pointer(&tuner->flaws, g_hash_table_unref);
}

void tune_file(const LoadOptions *load, const TuneOptions *options, Printer *printer) {
    g_autoptr(Workload) workload = workload_new(load);
    g_autoptr(GPtrArray) trials = g_ptr_array_new();
    Tuning tuning = {TUNING_SECTION, options->output, .budget_us = options->budget_us, .spent_us = NAN,
                     .trials = trials};
    Tuner tuner = {workload, options, &tuning, monotonic_us(), .basis.most_added_bytes = options->most_added_bytes};
    pipeline_watch(workload, printer);
    // A mistake in the output is not to be found after the search.
    if (workload_resolve(workload, NULL) && check_outputs(workload, options->output, false))
        output_is_writable(options->output, NOWHERE, workload->diags);
    Device *device = pipeline_open_device(workload, &options->run, options->output, printer);
    if (device)
        tune(&tuner, device);
    pipeline_watch(NULL, NULL);
    progress_clear();
    printer_add(printer, workload->result);
    g_clear_pointer(&tuning.relaxing.groups, g_array_unref);
}
