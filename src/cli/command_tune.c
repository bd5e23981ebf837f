// The command line of `cugraphrun tune`.
#include "cli.h"

#include "tune/tune.h"

#include <string.h>

#define DEFAULT_BUDGET "30s"
#define DEFAULT_EXTRA_MEMORY "1Gi"

static bool check_output(const Options *options, const char *output) {
    if (!output || !*output)
        return usage_error(options, "%s needs -o OUT.yaml", g_get_prgname());
    return strcmp(output, "-") != 0 || usage_error(options, "-o takes a file, since standard output has the report");
}

ExitStatus command_tune(char **argv) {
    g_autofree char *output = NULL;
    g_autofree char *budget = NULL;
    g_autofree char *batch = NULL;
    g_autofree char *extra_memory = NULL;
    gboolean relaxes = false;
    gboolean is_cold = false;
    gboolean has_profile = true;
    const GOptionEntry own[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write the graph to this file", "OUT.yaml"},
        {"budget", 0, 0, G_OPTION_ARG_FILENAME, &budget,
         "About how long to search; 0 is no limit (default " DEFAULT_BUDGET ")", "TIME"},
        {"relax", 0, 0, G_OPTION_ARG_NONE, &relaxes,
         "Observe the graph, drop the edges that no data needs, and stop reusing scratch memory"},
        {"extra-memory", 0, 0, G_OPTION_ARG_FILENAME, &extra_memory,
         "How many bytes --relax may add (default " DEFAULT_EXTRA_MEMORY ")", "BYTES"},
        {"batch", 0, 0, G_OPTION_ARG_FILENAME, &batch, "Tune for N runs back to back, in place of one alone", "N"},
        {"cold", 0, 0, G_OPTION_ARG_NONE, &is_cold, "Flush L2 before each run"},
        {"no-profile", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &has_profile,
         "Balance chains by count, and leave CUPTI alone"},
        {0},
    };
    const Usage usage = {"FILE -o OUT.yaml",
                         "Times other shapes of the graph that do the same work, and writes the fastest.\n"
                         "Example: cugraphrun tune model/graph-0/graph.yaml --relax -o relaxed.yaml",
                         OPTIONS_LOAD | OPTIONS_UPDATE | OPTIONS_JSON | OPTIONS_DEVICE,
                         own,
                         1,
                         1};
    g_auto(Options) options = {0};
    TuneOptions tune = {.run.sampling.batch = 1};
    if (!options_parse(argv, &usage, &options) || !check_output(&options, output) ||
        !options_read_duration(&options, "--budget", budget ? budget : DEFAULT_BUDGET, &tune.budget_us) ||
        !options_read_count(&options, "--batch", batch, 1, &tune.run.sampling.batch))
        return STATUS_BAD_INPUT;
    if (extra_memory && !relaxes) {
        usage_error(&options, "--extra-memory needs --relax");
        return STATUS_BAD_INPUT;
    }
    if (!options_read_bytes(&options, "--extra-memory", extra_memory ? extra_memory : DEFAULT_EXTRA_MEMORY,
                            &tune.most_added_bytes))
        return STATUS_BAD_INPUT;
    tune.relaxes = relaxes;
    tune.output = output;
    tune.run.has_profile = has_profile;
    tune.run.device = options.device;
    tune.run.sampling.is_cold = is_cold;
    if (!options_check_sampling(&options, &tune.run.sampling))
        return STATUS_BAD_INPUT;
    Printer *printer = printer_new(options.report, NULL);
    tune_file(&options.load, &tune, printer);
    return printer_finish(printer);
}
