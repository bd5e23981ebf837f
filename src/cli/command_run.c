// The command line of `cugraphrun run`.
#include "cli.h"

#include "base/output.h"
#include "debug/debug.h"
#include "observe/observe.h"

static bool check_peeks(const Options *options, char **shows, char **saves) {
    for (; shows && *shows; shows++)
        if (!**shows)
            return usage_error(options, "--show takes a view, such as 'x(0..8)'");
    for (; saves && *saves; saves++)
        if (!g_regex_match_simple("^[^=]+=.", *saves, G_REGEX_RAW, 0))
            return usage_error(options, "--save takes VIEW=PATH, not '%s'", *saves);
    return true;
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
    g_autofree char *plot_path = NULL;
    g_autofree char *stop_after = NULL;
    g_autofree char *nan_dtype = NULL;
    g_auto(GStrv) shows = NULL;
    g_auto(GStrv) saves = NULL;
    gboolean blames = true;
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
        {"plot", 0, 0, G_OPTION_ARG_FILENAME, &plot_path, "Draw the sweep's times with gnuplot", "OUT.svg"},
        {"streams", 0, 0, G_OPTION_ARG_NONE, &has_baseline, "Also time the same work as plain stream calls"},
        {"profile", 0, 0, G_OPTION_ARG_NONE, &has_profile, "Also say where the time goes: by kernel, label and node"},
        {"trace", 0, 0, G_OPTION_ARG_FILENAME, &trace_path, "As --profile, and write a timeline for Perfetto",
         "OUT.json"},
        {"observe", 0, 0, G_OPTION_ARG_NONE, &observes, "Also find what each node reads and writes, and races in that"},
        {"stop-after", 0, 0, G_OPTION_ARG_FILENAME, &stop_after,
         "Run only this node and what it waits for, with no checks or timing", "NODE"},
        {"show", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &shows, "Print a view's values after the run", "VIEW[:DTYPE]"},
        {"save", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &saves, "Write them to a .npy or a raw file", "VIEW[:DTYPE]=PATH"},
        {"find-nan", 0, 0, G_OPTION_ARG_FILENAME, &nan_dtype,
         "Name the first node that writes a NaN; a capture needs the dtype", "[DTYPE]"},
        {"no-blame", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &blames,
         "After a failure, do not run the graph again to find the node"},
        {"raw", 0, 0, G_OPTION_ARG_NONE, &has_samples, "With --json, give every sample"},
        {0},
    };
    const Usage usage = {"FILE",
                         "Builds, launches, checks, updates and times the graph that FILE describes.\n"
                         "A param is a named value in the file, and a view is a part of a buffer, such as 'x(0..8)'.\n"
                         "Example: cugraphrun graphs/saxpy.yaml --sweep n=1Ki:1Mi:x4",
                         OPTIONS_LOAD | OPTIONS_UPDATE | OPTIONS_JSON | OPTIONS_CSV | OPTIONS_DEVICE,
                         entries,
                         1,
                         1};
    g_auto(Options) options = {0};
    g_autoptr(Sweep) sweep = sweep_new();
    SampleOptions sampling = {SAMPLES_UNTIL_STABLE, 1};
    g_auto(GStrv) words = options_complete_find_nan(argv);
    DType untyped = DTYPE_COUNT;
    if (!options_parse(words, &usage, &options) || !options_read_nan_dtype(&options, nan_dtype, &untyped) ||
        !check_peeks(&options, shows, saves) || !options_read_count(&options, "-n", samples, 0, &sampling.samples) ||
        !options_read_count(&options, "--batch", batch, 1, &sampling.batch) || !read_sweep(&options, sweeps, sweep))
        return STATUS_BAD_INPUT;
    g_autofree char *trace_identity = trace_path ? file_identity(trace_path) : NULL;
    g_autofree char *plot_identity = plot_path ? file_identity(plot_path) : NULL;
    const struct {
        bool is_broken;
        const char *rule;
    } rules[] = {
        {has_samples && !options.is_json, "--raw needs --json"},
        {stop_after && (has_baseline || has_profile || trace_path || observes || nan_dtype),
         "--stop-after runs a part of the graph, and so excludes --streams, --profile, --trace, --observe and "
         "--find-nan"},
        {shows && (options.is_csv || (sweeps && !options.is_json)), "a table has no room for --show; use --json"},
        {plot_path && (!sweeps || !sampling.samples || stop_after),
         "--plot draws the times of a sweep, and so needs --sweep and samples"},
        {plot_path && g_strcmp0(trace_identity, plot_identity) == 0, "--trace and --plot name the same file"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        if (rules[i].is_broken && !usage_error(&options, "%s", rules[i].rule))
            return STATUS_BAD_INPUT;
    sampling.is_cold = is_cold;
    if (!options_check_sampling(&options, &sampling))
        return STATUS_BAD_INPUT;
    options.report.has_samples = has_samples;
    options.load.will_observe = observes;
    options.load.shows = (const char *const *)shows;
    options.load.saves = (const char *const *)saves;
    Printer *printer = printer_new(options.report, (const char *const *)sweep->names->pdata);
    g_autoptr(Trace) trace = trace_path ? trace_new(trace_path, (const char *const *)sweep->names->pdata) : NULL;
    g_autoptr(Plot) plot = plot_path ? plot_new(plot_path, (const char *const *)sweep->names->pdata) : NULL;
    const RunOptions run = {options.device,
                            sampling,
                            has_baseline,
                            has_profile || trace,
                            trace,
                            plot,
                            observes ? sanitizer_is_available : NULL,
                            observes ? observe_workload : NULL,
                            blames ? blame_symptoms : NULL,
                            nan_dtype ? find_nan : NULL,
                            untyped,
                            stop_after};
    sweep_run(sweep, &options.load, &run, printer);
    return printer_finish(printer);
}
