// Prints what `compare` found.
#include "forms.h"

#include "base/terminal.h"

#include <math.h>

enum { MOST_KERNELS = 20, LONGEST_LABEL = 36 };

static const struct {
    const char *name;
    const char *text;
    Style style;
} VERDICTS[VERDICT_COUNT] = {
    [VERDICT_SAME] = {"same", "same", STYLE_PLAIN},
    [VERDICT_SLOWER] = {"slower", "slower", STYLE_BAD},
    [VERDICT_FASTER] = {"faster", "faster", STYLE_GOOD},
    [VERDICT_UNCLEAR] = {"unclear", "unclear", STYLE_WARNING},
    [VERDICT_FAILED] = {"failed", "failed", STYLE_BAD},
    [VERDICT_ONLY_OLD] = {"only_old", "only in the old", STYLE_WARNING},
    [VERDICT_ONLY_NEW] = {"only_new", "only in the new", STYLE_WARNING},
};

static json_t *estimate_json(const Estimate *estimate) {
    if (!estimate->reports)
        return json_null();
    const Interval *time = &estimate->shown;
    return json_pack("{so so si}", "median", json_time(time->median), "ci95",
                     estimate->has_interval ? json_pack("[oo]", json_time(time->low), json_time(time->high))
                                            : json_null(),
                     "reports", (int)estimate->reports);
}

static const char *const KERNEL_CHANGES[] = {
    [KERNEL_SLOWER] = "slower", [KERNEL_FASTER] = "faster", [KERNEL_ADDED] = "added", [KERNEL_REMOVED] = "removed"};

static json_t *kernels_json(const GArray *kernels) {
    json_t *list = kernels ? json_array() : json_null();
    for (uint32_t i = 0; kernels && i < kernels->len; i++) {
        const KernelChange *change = &g_array_index(kernels, KernelChange, i);
        json_array_append_new(
            list,
            json_pack("{so so ss sI sI so so so so}", "function", json_text(change->function), "label",
                      json_text(change->label), "change", KERNEL_CHANGES[change->kind], "old_count",
                      (json_int_t)change->count[OLD], "new_count", (json_int_t)change->count[NEW], "old_us",
                      json_time(change->total_us[OLD]), "new_us", json_time(change->total_us[NEW]), "change_us",
                      json_time(change->total_us[NEW] - change->total_us[OLD]), "share", json_time(change->share)));
    }
    return list;
}

static json_t *row_json(const Difference *row, Metric metric) {
    json_t *interval = row->is_paired
                           ? json_pack("[oo]", json_time(100 * row->change.low), json_time(100 * row->change.high))
                           : json_null();
    return json_pack("{so sO so so so so so ss ss sb so so}", "file", json_text(row->file), "params", row->params,
                     "update", json_text(row->update), "old", estimate_json(&row->old), "new", estimate_json(&row->new),
                     "change_percent", json_time(100 * interval_change(row->old.shown, row->new.shown)),
                     "gpu_change_percent", json_time(100 * interval_change(row->old.gpu.all, row->new.gpu.all)),
                     "verdict", VERDICTS[row->verdict].name, "judged_by",
                     METRIC_WORDS[row->is_by_gpu ? METRIC_GPU : metric].aliases, "unclear", row->is_unclear,
                     "change_ci95", interval, "kernels", kernels_json(row->kernels));
}

static json_t *comparison_json(const Differences *comparison, const Diagnostics *diags, ExitStatus status) {
    json_t *list = json_array();
    const CompareOptions *options = &comparison->options;
    for (uint32_t i = 0; i < comparison->rows->len; i++)
        json_array_append_new(list, row_json(&g_array_index(comparison->rows, Difference, i), options->metric));
    return json_pack("{si sb so so ss so so so}", "version", REPORT_VERSION, "ok", status == STATUS_OK, "old",
                     json_text(options->old_path), "new", json_text(options->new_path), "metric",
                     METRIC_WORDS[options->metric].aliases, "threshold_percent", json_time(100 * options->threshold),
                     "comparisons", list, "diagnostics", diagnostics_json(diags));
}

static char *params_text(json_t *params) {
    GString *text = g_string_new(NULL);
    for (void *at = json_object_iter(params); at; at = json_object_iter_next(params, at)) {
        const json_t *value = json_object_iter_value(at);
        g_autofree char *other = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
        g_string_append_printf(text, "%s%s=%s", text->len ? " " : "", json_object_iter_key(at),
                               json_is_string(value) ? json_string_value(value) : other);
    }
    return g_string_free(text, false);
}

static void add_estimate(Table *table, const Estimate *estimate) {
    const Interval *time = &estimate->shown;
    const Stats stats = {.median = time->median, .ci95 = {time->low, time->high}};
    table_add(table, "%s", estimate->reports ? format_time(time->median).text : "");
    table_add(table, "%s", estimate->reports && estimate->has_interval ? stats_format_uncertainty(&stats).text : "");
}

static void add_row(Table *table, const Difference *row) {
    table_add(table, "%s", row->file);
    g_autofree char *params = params_text(row->params);
    table_add(table, "%s", params);
    table_add(table, "%s", row->update ? row->update : "");
    add_estimate(table, &row->old);
    add_estimate(table, &row->new);
    g_autofree char *change = g_strdup_printf("%+.1f%%", 100 * interval_change(row->old.shown, row->new.shown));
    table_add(table, "%s", row->old.reports && row->new.reports ? change : "");
    g_autofree char *interval = g_strdup_printf("(%+.1f%% to %+.1f%%)", 100 * row->change.low, 100 * row->change.high);
    table_add(table, "%s", row->is_paired ? interval : "");
    if (row->is_by_gpu)
        table_add(table, "%s on the GPU, by %+.1f%%", VERDICTS[row->verdict].text,
                  100 * interval_change(row->old.gpu.all, row->new.gpu.all));
    else if (row->verdict == VERDICT_UNCLEAR)
        table_add(table, "unclear: slower, or drift");
    else if (row->is_unclear)
        table_add(table, row->new.shown.median > row->old.shown.median ? "same, within drift" : "same or faster");
    else
        table_add(table, "%s", VERDICTS[row->verdict].text);
}

// Nodes that run side by side each take longer, so a graph can gain while all its kernels lose.
static void print_contradiction(const Difference *row) {
    double change_us = 0;
    for (uint32_t i = 0; i < row->kernels->len; i++) {
        const KernelChange *change = &g_array_index(row->kernels, KernelChange, i);
        change_us += change->total_us[NEW] - change->total_us[OLD];
    }
    if ((row->verdict == VERDICT_FASTER && change_us > 0) || (row->verdict == VERDICT_SLOWER && change_us < 0))
        printf(
            "    Together these take %s %s, so the graph is %s for another reason: look at the edges and the gaps.\n",
            format_time(fabs(change_us)).text, change_us > 0 ? "more" : "less", VERDICTS[row->verdict].text);
}

static void print_kernels(const Difference *row, bool has_others) {
    static const char *const HEADINGS[] = {"function", "label", "", "count", "old", "new", "change", "share"};
    g_autoptr(Table) table = table_new("lllrrrrr");
    table_add_texts(table, HEADINGS, G_N_ELEMENTS(HEADINGS));
    uint32_t shown = 0;
    for (double share = 0; shown < MIN(row->kernels->len, MOST_KERNELS) && share < SHOWN_SHARE; shown++) {
        const KernelChange *change = &g_array_index(row->kernels, KernelChange, shown);
        const double change_us = change->total_us[NEW] - change->total_us[OLD];
        g_autofree char *function = function_title(change->function);
        g_autofree char *label = shorten(change->label ? change->label : "", LONGEST_LABEL);
        table_add(table, "%s", function);
        table_add(table, "%s", label);
        table_add(table, "%s", KERNEL_CHANGES[change->kind]);
        table_add(table, change->count[OLD] == change->count[NEW] ? "%.0f" : "%.0f → %.0f", change->count[OLD],
                  change->count[NEW]);
        for (int side = OLD; side < SIDES; side++)
            table_add(table, "%s", change->count[side] ? format_time(change->total_us[side]).text : "");
        table_add(table, "%c%s", change_us < 0 ? '-' : '+', format_time(fabs(change_us)).text);
        table_add(table, "%.0f%%", 100 * change->share);
        share += change->share;
    }
    g_autofree char *params = params_text(row->params);
    g_autofree char *which =
        g_strconcat(" of ", row->file, *params ? " " : "", params, row->update ? " after " : NULL, row->update, NULL);
    printf("\n  What changed in the nodes%s:%s\n", has_others ? printable(which) : "",
           shown ? "" : " nothing, so look at the edges, the gaps and the launch");
    if (shown)
        table_print(table, "    ");
    if (shown < row->kernels->len)
        printf("    and %u more\n", row->kernels->len - shown);
    print_contradiction(row);
}

static void print_table(const Differences *comparison) {
    static const char *const HEADINGS[] = {"file", "params", "update", "old", "", "new", "", "change", "", "verdict"};
    const CompareOptions *options = &comparison->options;
    printf("%s%s → %s%s: median %s time, threshold %g%%\n\n", terminal_style(stdout, STYLE_BOLD),
           printable(options->old_path), printable(options->new_path), terminal_style(stdout, STYLE_PLAIN),
           METRIC_WORDS[options->metric].name, 100 * options->threshold);
    g_autoptr(Table) table = table_new("lllrlrlrll");
    table_add_texts(table, HEADINGS, G_N_ELEMENTS(HEADINGS));
    for (uint32_t i = 0; i < comparison->rows->len; i++)
        add_row(table, &g_array_index(comparison->rows, Difference, i));
    table_print(table, "  ");
    bool is_paired = false;
    for (uint32_t i = 0; i < comparison->rows->len; i++) {
        const Difference *row = &g_array_index(comparison->rows, Difference, i);
        is_paired |= row->is_paired;
        if (row->kernels && row->verdict != VERDICT_SAME)
            print_kernels(row, comparison->rows->len > 1);
    }
    const char *separator = "\n  ";
    for (Verdict verdict = 0; verdict < VERDICT_COUNT; verdict++) {
        if (!comparison->counts[verdict])
            continue;
        printf("%s%s%u %s%s", separator, terminal_style(stdout, VERDICTS[verdict].style), comparison->counts[verdict],
               VERDICTS[verdict].text, terminal_style(stdout, STYLE_PLAIN));
        separator = ", ";
    }
    putchar('\n');
    if (comparison->counts[VERDICT_UNCLEAR])
        printf("  To settle what is unclear, %s.\n",
               is_paired ? "raise --budget"
                         : "compare the graph files, or five or more reports a side from a quiet machine");
}

ExitStatus print_comparison(const Differences *comparison, Diagnostics *diags, ReportForm form) {
    ExitStatus status = MAX(diag_status(diags), comparison->counts[VERDICT_SLOWER] ? STATUS_UNMET : STATUS_OK);
    if (status == STATUS_OK && comparison->counts[VERDICT_UNCLEAR])
        status = STATUS_UNCLEAR;
    diag_print(diags, stderr);
    if (form == REPORT_JSON)
        json_print_line(comparison_json(comparison, diags, status));
    else if (form == REPORT_TEXT && comparison->rows->len)
        print_table(comparison);
    return status;
}
