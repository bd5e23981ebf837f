// Prints the one table of a sweep.
#include "forms.h"

#include "base/terminal.h"

#include <math.h>

static const char *const HEADINGS[] = {"update",     "nodes",       "wall",    "95% CI",   "gpu",
                                       "launch",     "each update", "streams", "speed-up", "critical path",
                                       "throughput", "instantiate", "samples", "outcome"};
#define ALIGNMENT "lrrrrrrrrrlrrl"

struct Summary {
    const char *const *swept;
    char *title;
    Table *table;
    GString *warnings;
};

Summary *summary_new(const char *const *swept) {
    g_autofree char *params = g_strnfill(g_strv_length((char **)swept), 'r');
    g_autofree char *alignment = g_strconcat(params, ALIGNMENT, NULL);
    Summary *summary = g_new(Summary, 1);
    *summary = (Summary){swept, NULL, table_new(alignment), g_string_new(NULL)};
    for (; *swept; swept++)
        table_add(summary->table, "%s", *swept);
    table_add_texts(summary->table, HEADINGS, G_N_ELEMENTS(HEADINGS));
    return summary;
}

static void add_time(Table *table, double microseconds) {
    table_add(table, "%s", isnan(microseconds) ? "" : format_time(microseconds).text);
}

static void add_median(Table *table, const Stats *stats) {
    add_time(table, stats->count ? stats->median : NAN);
}

static void add_passes(Table *table, const Result *result, const UpdateOutcome *update) {
    const Passes *passes = result_passes(result, update);
    const Timing *streams = &passes->baseline.outcome.timing;
    add_median(table, &streams->wall);
    if (streams->samples)
        table_add(table, "%.2f×", result_speedup(result, update));
    else
        table_add(table, "%s", "");
    add_time(table, passes->profile ? passes->profile->critical_us : NAN);
}

// What went wrong with the graph of this row, or NULL.
static const char *find_flaw(const Result *result, const UpdateOutcome *update) {
    static const char *const BY_STATUS[STATUS_UNCLEAR + 1] = {[STATUS_UNMET] = "failed",
                                                              [STATUS_BAD_INPUT] = "invalid",
                                                              [STATUS_FAILED] = "failed",
                                                              [STATUS_TIMEOUT] = "timeout",
                                                              [STATUS_UNAVAILABLE] = "not run"};
    const Outcome *outcome = result_outcome(result, update);
    if (!outcome_holds(outcome))
        return "wrong result";
    if (!outcome_holds(&result_passes(result, update)->baseline.outcome))
        return "wrong result on streams";
    if (outcome->is_overrun)
        return "overrun";
    return outcome->is_timed ? NULL : BY_STATUS[diag_status(result->diags)];
}

static void add_row(Summary *summary, const Result *result, const UpdateOutcome *update, const char *verdict) {
    Table *table = summary->table;
    const Outcome *outcome = result_outcome(result, update);
    const Timing *timing = &outcome->timing;
    g_autofree char *point = result_point_text(result, summary->swept);
    for (const char *const *name = summary->swept; *name; name++) {
        g_autofree char *value = result_param_text(result, *name);
        table_add(table, "%s", value);
    }
    table_add(table, "%s", update ? update->name : "");
    table_add(table, "%s", update || !result->plan ? "" : format_count(result->graph.nodes).text);
    add_median(table, &timing->wall);
    table_add(table, "%s", timing->samples ? stats_format_uncertainty(&timing->wall).text : "");
    add_median(table, &timing->gpu);
    add_median(table, &timing->launch);
    add_median(table, &timing->update);
    add_passes(table, result, update);
    g_autofree char *throughput = throughput_text(&outcome->throughput);
    table_add(table, "%s", throughput);
    add_time(table, update ? update->instantiate_us : result->setup_us[SETUP_INSTANTIATE]);
    table_add(table, "%s", timing->samples ? format_count(timing->samples).text : "");
    table_add(table, "%s%s%s", update ? update_result_name(update->result) : "", update ? ", " : "", verdict);
    for (uint32_t i = 0; i < timing->warnings->len; i++)
        g_string_append_printf(summary->warnings, "  %sWarning%s at %s: %s\n", terminal_style(stdout, STYLE_WARNING),
                               terminal_style(stdout, STYLE_PLAIN), printable(point),
                               (const char *)timing->warnings->pdata[i]);
}

void summary_add(Summary *summary, const Result *result) {
    if (!summary->title || result->device) {
        g_free(summary->title);
        summary->title = g_strconcat(result->file, result->device ? " on " : NULL,
                                     result->device ? result->device->name : NULL, NULL);
    }
    // An error that no row shows, such as one of --streams or --profile, marks all the rows of its point.
    g_autoptr(GPtrArray) rows = result_rows(result);
    bool has_unshown_error = diag_status(result->diags) != STATUS_OK;
    for (uint32_t i = 0; i < rows->len; i++)
        has_unshown_error &= !find_flaw(result, rows->pdata[i]);
    for (uint32_t i = 0; i < rows->len; i++) {
        const char *flaw = find_flaw(result, rows->pdata[i]);
        add_row(summary, result, rows->pdata[i], flaw ? flaw : has_unshown_error ? "ran with errors" : "ok");
    }
}

void summary_finish(Summary *summary) {
    if (summary->title) {
        printf("%s%s%s: medians\n\n", terminal_style(stdout, STYLE_BOLD), printable(summary->title),
               terminal_style(stdout, STYLE_PLAIN));
        table_print(summary->table, "  ");
        fputs(summary->warnings->str, stdout);
    }
    g_free(summary->title);
    table_free(summary->table);
    g_string_free(summary->warnings, true);
    g_free(summary);
}
