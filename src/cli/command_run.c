// The command line of `cugraphrun run`.
#include "cli.h"

#include "pipeline/pipeline.h"
#include "trial/trial.h"

static void observe(Workload *workload, const RunOptions *options) {
    Result *result = workload->result;
    g_autoptr(ObservedWorkload) observed = trial_observe(workload, (TrialOptions){.device = options->device},
                                                         result->setup_us[SETUP_FIRST_RUN], workload->diags);
    if (!observed)
        return;
    result->observed = observed_summary_new(observed->run);
    result->observed->time_us = observed->time_us;
    result->observed->race_count = analyse_observed(observed->run, NULL, workload->diags);
    if (!workload->updates->len)
        result->graph.unjudged_nodes = plan_is_chain(workload->first->plan) ? 0 : result->observed->opaque_count;
}

static bool read_sweep(const Options *options, char **texts, Sweep *sweep) {
    for (; texts && *texts; texts++) {
        g_autofree char *problem = sweep_add(sweep, *texts);
        if (problem)
            return usage_error(options, "--sweep %s: %s", *texts, problem);
    }
    return true;
}

ExitStatus command_run(char **argv) {
    g_autofree char *samples = NULL;
    g_autofree char *batch = NULL;
    g_auto(GStrv) sweeps = NULL;
    g_autofree char *trace_path = NULL;
    gboolean has_baseline = false;
    gboolean has_profile = false;
    gboolean observes = false;
    gboolean is_cold = false;
    gboolean has_samples = false;
    const GOptionEntry entries[] = {
        {"samples", 'n', 0, G_OPTION_ARG_FILENAME, &samples,
         "Exactly N timed runs; 0 only checks (default: until the median is stable)", "N"},
        {"batch", 0, 0, G_OPTION_ARG_FILENAME, &batch, "Time N runs back to back as one sample, and divide", "N"},
        {"cold", 0, 0, G_OPTION_ARG_NONE, &is_cold, "Flush L2 before each sample"},
        {"sweep", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &sweeps,
         "Run once for each value: A,B,C or 1:8 or 1Ki:1Mi:x2; several make a product", "NAME=VALUES"},
        {"streams", 0, 0, G_OPTION_ARG_NONE, &has_baseline, "Also time the same work as plain stream calls"},
        {"profile", 0, 0, G_OPTION_ARG_NONE, &has_profile, "Also time each node, and find the critical path"},
        {"trace", 0, 0, G_OPTION_ARG_FILENAME, &trace_path, "As --profile, and write a timeline for Perfetto",
         "OUT.json"},
        {"observe", 0, 0, G_OPTION_ARG_NONE, &observes, "Also find what each node reads and writes, and races in that"},
        {"raw", 0, 0, G_OPTION_ARG_NONE, &has_samples, "With --json, give every sample"},
        {0},
    };
    const Usage usage = {"FILE",
                         "Builds, launches, checks, updates and times the graph that FILE describes.",
                         OPTIONS_LOAD | OPTIONS_UPDATE | OPTIONS_JSON | OPTIONS_CSV | OPTIONS_DEVICE,
                         entries,
                         1,
                         1};
    g_auto(Options) options = {0};
    g_autoptr(Sweep) sweep = sweep_new();
    SampleOptions sampling = {SAMPLES_UNTIL_STABLE, 1};
    if (!options_parse(argv, &usage, &options) || !options_read_count(&options, "-n", samples, 0, &sampling.samples) ||
        !options_read_count(&options, "--batch", batch, 1, &sampling.batch) || !read_sweep(&options, sweeps, sweep))
        return STATUS_BAD_INPUT;
    if (has_samples && !options.is_json) {
        usage_error(&options, "--raw needs --json");
        return STATUS_BAD_INPUT;
    }
    sampling.is_cold = is_cold;
    if (!options_check_sampling(&options, &sampling))
        return STATUS_BAD_INPUT;
    options.report.has_samples = has_samples;
    options.load.will_observe = observes;
    Printer *printer = printer_new(options.report, (const char *const *)sweep->names->pdata);
    g_autoptr(Trace) trace = trace_path ? trace_new(trace_path, (const char *const *)sweep->names->pdata) : NULL;
    const RunOptions run = {options.device,           sampling, has_baseline,
                            has_profile || trace,     trace,    observes ? sanitizer_is_available : NULL,
                            observes ? observe : NULL};
    sweep_run(sweep, &options.load, &run, printer);
    return printer_finish(printer);
}
