// The command line of `cugraphrun compare`.
#include "cli.h"

#include "pipeline/pipeline.h"

#include <math.h>
#include <string.h>

#define DEFAULT_THRESHOLD "2.5%"
#define DEFAULT_BUDGET "3s"

static bool read_threshold(const Options *options, const char *text, double *share) {
    char *end;
    *share = g_ascii_strtod(text, &end) / 100;
    return (end != text && (!*end || strcmp(end, "%") == 0) && *share >= 0 && isfinite(*share)) ||
           usage_error(options, "--threshold takes a percentage, such as 5%%, not '%s'", text);
}

static bool read_metric(const Options *options, const char *text, Metric *metric) {
    const int found = text ? word_find(METRIC_WORDS, text) : METRIC_WALL;
    if (found < 0)
        return usage_error(options, "--metric takes wall, gpu, launch or update, not '%s'", text);
    *metric = (Metric)found;
    return true;
}

// The options that only graph files take, as they were given.
typedef struct {
    char *sweep;
    char *budget;
    char *batch;
    gboolean is_cold;
} GraphTexts;

static void graph_texts_clear(const GraphTexts *texts) {
    g_free(texts->sweep);
    g_free(texts->budget);
    g_free(texts->batch);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GraphTexts, graph_texts_clear)

static bool read_two_values(const Options *options, const char *text, Sweep *sweep) {
    g_autofree char *problem = text ? sweep_add(sweep, text) : NULL;
    return !text || (!problem && sweep->points == 2) ||
           usage_error(options, "--sweep %s: %s", text,
                       problem ? problem : "compare takes two values, the old and the new");
}

static ExitStatus run_graphs(const Options *options, const GraphTexts *texts, CompareOptions compare) {
    g_autoptr(Sweep) sweep = sweep_new();
    PairedOptions paired = {.device = options->device, .sampling = {.batch = 1, .is_cold = texts->is_cold}};
    if (!read_two_values(options, texts->sweep, sweep) ||
        !options_read_duration(options, "--budget", texts->budget ? texts->budget : DEFAULT_BUDGET,
                               &paired.budget_us) ||
        !options_read_count(options, "--batch", texts->batch, 1, &paired.sampling.batch) ||
        !options_check_sampling(options, &paired.sampling))
        return STATUS_BAD_INPUT;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GPtrArray) defines = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    const char **titles[] = {&compare.old_path, &compare.new_path};
    for (uint32_t side = OLD; side < SIDES; side++) {
        GPtrArray *own = sweep_defines(sweep, side % sweep->points, &options->load);
        g_ptr_array_add(defines, own);
        paired.sides[side] = options->load;
        paired.sides[side].path = *titles[side];
        paired.sides[side].defines = (const char *const *)own->pdata;
        if (texts->sweep)
            *titles[side] = arena_printf(arena, "%s %s", *titles[side], (const char *)own->pdata[own->len - 2]);
    }
    g_autoptr(Diagnostics) diags = diagnostics_new(options->is_strict);
    g_autoptr(Differences) comparison = compare_graphs(&compare, &paired, options->report.form, diags);
    return print_comparison(comparison, diags, options->report.form);
}

ExitStatus command_compare(char **argv) {
    g_autofree char *threshold = NULL;
    g_autofree char *metric = NULL;
    g_auto(GraphTexts) texts = {0};
    const GOptionEntry entries[] = {
        {"threshold", 0, 0, G_OPTION_ARG_FILENAME, &threshold,
         "A smaller change counts as the same (default " DEFAULT_THRESHOLD ")", "PERCENT"},
        {"metric", 0, 0, G_OPTION_ARG_FILENAME, &metric, "Which time: wall (default), gpu, launch or update", "NAME"},
        {"sweep", 0, 0, G_OPTION_ARG_FILENAME, &texts.sweep, "Compare one graph file at two values of a param",
         "NAME=OLD,NEW"},
        {"budget", 0, 0, G_OPTION_ARG_FILENAME, &texts.budget,
         "How long to time graph files while a verdict is open (default " DEFAULT_BUDGET ")", "TIME"},
        {"batch", 0, 0, G_OPTION_ARG_FILENAME, &texts.batch, "Time N runs back to back as one sample, and divide", "N"},
        {"cold", 0, 0, G_OPTION_ARG_NONE, &texts.is_cold, "Flush L2 before each sample"},
        {0},
    };
    const Usage usage = {
        "OLD NEW",
        "Says whether a graph got slower or faster, and in which kernels. OLD and NEW are both graph files,\n"
        "which it runs in turn, or both reports from 'run --json'. Most options are for graph files.\n"
        "Example: cugraphrun compare before.yaml after.yaml",
        OPTIONS_JSON | OPTIONS_LOAD | OPTIONS_DEVICE,
        entries,
        1,
        2};
    g_auto(Options) options = {0};
    CompareOptions compare = {0};
    if (!options_parse(argv, &usage, &options) ||
        !read_threshold(&options, threshold ? threshold : DEFAULT_THRESHOLD, &compare.threshold) ||
        !read_metric(&options, metric, &compare.metric))
        return STATUS_BAD_INPUT;
    compare.old_path = options.operands[0];
    compare.new_path = options.operands[options.operands[1] != NULL];
    const bool are_graphs = file_is_graph(compare.old_path);
    const bool has_graph_options = texts.sweep || texts.budget || texts.batch || texts.is_cold || options.defines ||
                                   options.flags || options.arch || options.device_text || options.timeout;
    const char *problem =
        !options.operands[1] && !texts.sweep ? "compare needs OLD and NEW, or one graph file and --sweep"
        : are_graphs != file_is_graph(compare.new_path)
            ? "compare takes two graph files or two files of reports, and not one of each; a pipe counts as reports"
        : !are_graphs && has_graph_options
            ? "reports are compared as they are; only --threshold and --metric apply to them"
            : NULL;
    if (problem && !usage_error(&options, "%s", problem))
        return STATUS_BAD_INPUT;
    if (are_graphs)
        return run_graphs(&options, &texts, compare);
    g_autoptr(Diagnostics) diags = diagnostics_new(options.is_strict);
    g_autoptr(Differences) comparison = compare_reports(&compare, diags);
    return print_comparison(comparison, diags, options.report.form);
}
