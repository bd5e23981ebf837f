#include "flat.h"
#include "outputs.h"
#include "tuner.h"

#include "base/clock.h"
#include "base/output.h"
#include "base/terminal.h"
#include "measure/profiler.h"
#include "report/tuning.h"

#include <math.h>
#include <unistd.h>

// After the first, to find the buffers whose bytes differ from run to run.
enum { STEADYING_RUNS = 3 };

// Nodes are weighed alike unless one takes this much longer than the short ones. Their times vary with what runs beside
// them.
static const double UNEVEN_FACTOR = 2;
static const double UNEVEN_US = 10;

static GString *recipe_text(const Tuner *tuner, Recipe recipe) {
    g_auto(Candidate) candidate = candidate_new(tuner, recipe);
    return candidate_text(tuner, &candidate, tuner->workload->diags);
}

static bool start_original(Tuner *tuner) {
    const Workload *workload = tuner->workload;
    Tuning *tuning = tuner->tuning;
    Runner *runner = tuner->original = tuner_start(tuner, workload->first);
    if (!runner || !runner_check(runner, "", workload->result->outcome.checks) || diag_error_count(workload->diags))
        return false;
    tuning->instantiate_us = runner->exec->times.instantiate_us;
    tuner->snapshot = snapshot_new(runner);
    if (!tuner->snapshot)
        return false;
    const uint32_t written = snapshot_buffer_count(tuner->snapshot);
    for (uint32_t i = 0; i < STEADYING_RUNS; i++)
        if (!run_again(runner) || !snapshot_keep_steady(tuner->snapshot, runner))
            return false;
    tuning->steady_buffers = snapshot_buffer_count(tuner->snapshot);
    tuning->varying_buffers = written - tuning->steady_buffers;
    return runner_check(runner, " in a later run", workload->result->outcome.checks) &&
           !diag_error_count(workload->diags) && runner_reset(runner, false);
}

static void close_context(Tuner *tuner) {
    rival_clear(tuner, &tuner->leader);
    g_clear_pointer(&tuner->snapshot, snapshot_free);
    g_clear_pointer(&tuner->original, runner_free);
    g_clear_pointer(&tuner->device, device_free);
    g_ptr_array_set_size(tuner->compilers, 0);
}

static bool renew_context(Tuner *tuner) {
    close_context(tuner);
    tuner->device = device_find(tuner->options->run.device, tuner->workload->diags);
    return tuner->device && device_open(tuner->device) && start_original(tuner);
}

// NULL if they are much alike.
static GHashTable *read_node_times(const Profile *profile, uint64_t launches) {
    g_autoptr(GHashTable) times = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree double *all = g_new(double, profile->nodes->len + 1);
    for (uint32_t i = 0; i < profile->nodes->len; i++) {
        all[i] = round(profile_node(profile, i)->total_us / (double)launches);
        g_hash_table_insert(times, g_strdup(profile_node(profile, i)->path), g_memdup2(&all[i], sizeof *all));
    }
    const Stats stats = stats_of(profile->arena, all, profile->nodes->len);
    return stats.max > UNEVEN_FACTOR * stats.p5 + UNEVEN_US ? g_steal_pointer(&times) : NULL;
}

// A profile starts the original twice more, and only chains need it.
static bool is_worth_profiling(const Tuner *tuner) {
    const TuneOptions *options = tuner->options;
    if (!options->run.has_profile || (options->budget_us && monotonic_us() - tuner->start_us > options->budget_us / 4))
        return false;
    g_auto(Candidate) folded = candidate_new(tuner, (Recipe){{[REWRITE_CHILDREN] = 1, [REWRITE_CHAINS] = 2}});
    return folded.recipe.use[REWRITE_CHAINS];
}

// The search goes on without a profile that fails, and in a context that has known no profiler.
static bool weigh_nodes(Tuner *tuner) {
    g_autoptr(Diagnostics) unheard = diagnostics_new(false);
    if (!is_worth_profiling(tuner) || !profiler_load(unheard))
        return true;
    tuner->device->diags = unheard;
    g_autoptr(Profile) profile = profiler_run(tuner->original, tuner->options->run.sampling.is_cold);
    tuner->device->diags = tuner->workload->diags;
    if (profile) {
        tuner->evidence.node_us = read_node_times(profile, tuner->workload->first->plan->launches);
        tuner->tuning->weights = tuner->evidence.node_us ? WEIGHTS_MEASURED : WEIGHTS_EVEN;
    }
    return renew_context(tuner);
}

// The best of many trials is partly luck. A new context also forgets whatever the other candidates did to the driver.
static bool confirm(Tuner *tuner, Recipe recipe) {
    progress_show("confirming", 0);
    if (!renew_context(tuner))
        return false;
    g_auto(Candidate) candidate = candidate_new(tuner, recipe);
    tuner->tuning->confirmation = trial_new(tuner, &candidate);
    return trial_run(tuner, &candidate, (DuelLimits){confirmation_us(tuner)}, tuner->tuning->confirmation);
}

static void write_output(const Tuner *tuner, const GString *graph) {
    const Workload *workload = tuner->workload;
    g_autoptr(GString) text = tuning_header(workload->result);
    g_string_append_len(text, graph->str, (gssize)graph->len);
    tuner->tuning->is_written = output_write(tuner->options->output, text->str, text->len, NOWHERE, workload->diags);
}

static uint32_t count_held(const Tuner *tuner) {
    g_autoptr(Plan) plan = plan_again(tuner->workload, tuner->workload->first, PURPOSE_FILE, 0);
    return rewrite_count_held(plan);
}

static void tune(Tuner *tuner) {
    Tuning *tuning = tuner->tuning;
    g_autoptr(GString) unchanged = recipe_text(tuner, (Recipe){0});
    if (!unchanged || !start_original(tuner) || !weigh_nodes(tuner))
        return;
    tuning->held_nodes = count_held(tuner);
    tuner->workload->result->tuning = tuning;
    Recipe best;
    const bool ok = search_recipes(tuner, &best) && (recipe_is_empty(best) || confirm(tuner, best));
    tuning->spent_us = monotonic_us() - tuner->start_us;
    g_autoptr(GString) faster = ok && tuning_winner(tuning) ? recipe_text(tuner, best) : NULL;
    if (ok)
        write_output(tuner, faster ? faster : unchanged);
}

void pipeline_tune(const LoadOptions *load, const TuneOptions *options, Printer *printer) {
    g_autoptr(Workload) workload = workload_new(load);
    g_autoptr(GPtrArray) trials = g_ptr_array_new();
    g_autoptr(GPtrArray) compilers = g_ptr_array_new_with_free_func((GDestroyNotify)compiler_free);
    Tuning tuning = {options->output, .budget_us = options->budget_us, .spent_us = NAN, .trials = trials};
    Tuner tuner = {workload,
                   options,
                   &tuning,
                   .rival_options = {.path = options->output, .is_strict = load->is_strict},
                   .start_us = monotonic_us(),
                   .compilers = compilers};
    pipeline_watch(workload, printer);
    // A mistake in the output is not to be found after the search.
    if (workload_resolve(workload, NULL) && check_outputs(workload, options->output, false))
        output_is_writable(options->output, NOWHERE, workload->diags);
    tuner.device = pipeline_open_device(workload, &options->run, options->output, printer);
    if (tuner.device)
        tune(&tuner);
    close_context(&tuner);
    g_clear_pointer(&tuner.evidence.node_us, g_hash_table_unref);
    pipeline_watch(NULL, NULL);
    progress_clear();
    printer_add(printer, workload->result);
}
