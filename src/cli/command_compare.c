// The command line of `cugraphrun compare`.
#include "cli.h"

#include <math.h>
#include <string.h>

#define DEFAULT_THRESHOLD "2.5%"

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

ExitStatus command_compare(char **argv) {
    g_autofree char *threshold = NULL;
    g_autofree char *metric = NULL;
    const GOptionEntry entries[] = {
        {"threshold", 0, 0, G_OPTION_ARG_FILENAME, &threshold,
         "A smaller change counts as the same (default " DEFAULT_THRESHOLD ")", "PERCENT"},
        {"metric", 0, 0, G_OPTION_ARG_FILENAME, &metric, "Which time: wall (default), gpu, launch or update", "NAME"},
        {0},
    };
    const Usage usage = {"OLD.json NEW.json",
                         "Says of each time in two files of reports whether it is slower, faster or the same.",
                         OPTIONS_JSON,
                         entries,
                         2,
                         2};
    g_auto(Options) options = {0};
    CompareOptions compare = {0};
    if (!options_parse(argv, &usage, &options) ||
        !read_threshold(&options, threshold ? threshold : DEFAULT_THRESHOLD, &compare.threshold) ||
        !read_metric(&options, metric, &compare.metric))
        return STATUS_BAD_INPUT;
    compare.old_path = options.operands[0];
    compare.new_path = options.operands[1];
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    g_autoptr(Differences) comparison = compare_reports(&compare, diags);
    return print_comparison(comparison, diags, options.report.form);
}
