// The command line of `cugraphrun reduce`.
#include "cli.h"

#include "reduce/reduce.h"

#define DEFAULT_BUDGET "300s"
// Each trial of a graph that hangs takes this long.
#define DEFAULT_TRIAL_TIMEOUT "10s"

ExitStatus command_reduce(char **argv) {
    g_autofree char *output = NULL;
    g_autofree char *test = NULL;
    g_autofree char *node = NULL;
    g_autofree char *budget = NULL;
    g_autofree char *nan_dtype = NULL;
    gboolean replaces = false;
    const GOptionEntry own[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write graph.yaml and its files to this folder", "DIR"},
        {"force", 0, 0, G_OPTION_ARG_NONE, &replaces, "Replace the folder if it exists"},
        {"test", 0, 0, G_OPTION_ARG_FILENAME, &test,
         "The failure is that this command, given a graph file, exits with 0", "COMMAND"},
        {"budget", 0, 0, G_OPTION_ARG_FILENAME, &budget,
         "How long to search at most; 0 is no limit (default " DEFAULT_BUDGET ")", "TIME"},
        {"node", 0, 0, G_OPTION_ARG_FILENAME, &node, "Cut this node out, with its inputs and outputs, as a benchmark",
         "NODE"},
        {"find-nan", 0, 0, G_OPTION_ARG_FILENAME, &nan_dtype,
         "Cut out the first node that writes a NaN; a capture needs the dtype", "[DTYPE]"},
        {0},
    };
    const Usage usage = {"FILE -o DIR",
                         "Shrinks a graph that fails to the few nodes and bytes that make it fail in the same way.\n"
                         "Example: cugraphrun reduce model/graph-0/graph.yaml -o small",
                         OPTIONS_LOAD | OPTIONS_UPDATE | OPTIONS_JSON | OPTIONS_DEVICE,
                         own,
                         1,
                         1,
                         DEFAULT_TRIAL_TIMEOUT};
    g_auto(Options) options = {0};
    ReduceOptions reduce = {0};
    g_auto(GStrv) words = options_complete_find_nan(argv);
    if (!options_parse(words, &usage, &options) || !options_check_folder(&options, output) ||
        !options_read_nan_dtype(&options, nan_dtype, &reduce.untyped) ||
        !options_read_duration(&options, "--budget", budget ? budget : DEFAULT_BUDGET, &reduce.budget_us))
        return STATUS_BAD_INPUT;
    if (node && (test || budget)) {
        usage_error(&options, "--node makes no search, and so excludes --test and --budget");
        return STATUS_BAD_INPUT;
    }
    if (nan_dtype && (node || test || budget)) {
        usage_error(&options, "--find-nan chooses one node, and so excludes --node, --test and --budget");
        return STATUS_BAD_INPUT;
    }
    reduce = (ReduceOptions){output, replaces, test, node, nan_dtype, reduce.untyped, reduce.budget_us, options.device};
    Printer *printer = printer_new(options.report, NULL);
    reduce_file(&options.load, &reduce, printer);
    return printer_finish(printer);
}
