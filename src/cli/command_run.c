#include "commands.h"
#include "options.h"

#include "pipeline/sweep.h"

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
    gboolean is_cold = false;
    gboolean has_samples = false;
    const GOptionEntry entries[] = {
        {"samples", 'n', 0, G_OPTION_ARG_FILENAME, &samples,
         "Exactly N timed runs; 0 only checks (default: until the median is stable)", "N"},
        {"batch", 0, 0, G_OPTION_ARG_FILENAME, &batch, "Time N runs back to back as one sample, and divide", "N"},
        {"cold", 0, 0, G_OPTION_ARG_NONE, &is_cold, "Flush L2 before each sample"},
        {"sweep", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &sweeps,
         "Run once for each value: A,B,C or 1:8 or 1Ki:1Mi:x2; several make a product", "NAME=VALUES"},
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
    options.report.has_samples = has_samples;
    Printer *printer = printer_new(options.report, (const char *const *)sweep->names->pdata);
    sweep_run(sweep, &options.load, &(RunOptions){options.device, sampling}, printer);
    return printer_finish(printer);
}
