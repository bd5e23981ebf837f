// The report of `tune`, as text, as JSON and at the top of its file.
#include "tuner.h"

#include "base/terminal.h"
#include "report/report.h"

#include <math.h>

static const char *const VERDICTS[] = {
    [TUNE_UNFINISHED] = "unfinished", [TUNE_FASTER] = "faster", [TUNE_SAME] = "same",
    [TUNE_SLOWER] = "slower",         [TUNE_WRONG] = "wrong",   [TUNE_REFUSED] = "refused"};

static const struct {
    const char *word;
    const char *text;
} WEIGHTS[] = {[WEIGHTS_UNKNOWN] = {"unknown", "chains balanced by count, without a profile"},
               [WEIGHTS_EVEN] = {"even", "chains balanced by count, since the nodes take much the same time"},
               [WEIGHTS_MEASURED] = {"measured", "chains balanced by the nodes' measured times"}};

static const Tuning *tuning_of(const Result *result) {
    return (const Tuning *)result->section;
}

static bool has_folded(const Tuning *tuning) {
    for (uint32_t i = 0; i < tuning->trials->len; i++) {
        const TuneTrial *trial = tuning->trials->pdata[i];
        for (uint32_t k = 0; k < trial->rewrite_count; k++)
            if (trial->rewrites[k].chains)
                return true;
    }
    return false;
}

static void add_trial_row(Table *table, const char *suffix, const TuneTrial *trial) {
    const PairedTiming *timing = &trial->timing;
    table_add(table, "%s%s", trial->label, suffix);
    if (timing->speedup.count) {
        table_add(table, "%s", format_time(timing->before.median).text);
        table_add(table, "%s", format_time(timing->after.median).text);
        table_add(table, "%.2fx", timing->speedup.median);
        table_add(table, "%s", stats_format_uncertainty(&timing->speedup).text);
    }
    for (int column = 0; column < 4 && !timing->speedup.count; column++)
        table_add(table, "%s", "");
    if (trial->over_leader.count)
        table_add(table, "%.2fx", trial->over_leader.median);
    else
        table_add(table, "%s", "");
    table_add(table, "%s", isnan(trial->instantiate_us) ? "" : format_time(trial->instantiate_us).text);
    table_add(table, "%s%s%s", VERDICTS[trial->verdict], trial->reason ? ": " : "", trial->reason ? trial->reason : "");
}

static void print_trials(const Tuning *tuning) {
    static const char *const HEADINGS[] = {"rewrites", "original",    "wall",        "speedup",
                                           "95% CI",   "over leader", "instantiate", ""};
    g_autoptr(Table) table = table_new("lrrrrrrl");
    table_add_texts(table, HEADINGS, G_N_ELEMENTS(HEADINGS));
    for (uint32_t i = 0; i < tuning->trials->len; i++)
        add_trial_row(table, "", tuning->trials->pdata[i]);
    if (tuning->confirmation)
        add_trial_row(table, ", again", tuning->confirmation);
    putchar('\n');
    table_print(table, "  ");
}

static void print_basis(const Result *result) {
    const Tuning *tuning = tuning_of(result);
    const uint32_t expectations = result->outcome.checks->len;
    Line line = {"checked"};
    if (expectations)
        line_add(&line, "%u view%s of 'expect'", expectations, plural(expectations));
    if (tuning->steady_buffers)
        line_add(&line, "every byte of %u buffer%s", tuning->steady_buffers, plural(tuning->steady_buffers));
    if (!expectations && !tuning->steady_buffers)
        line_add(&line, "no results: the file has no 'expect'");
    if (tuning->varying_buffers)
        line_add(&line, "not the bytes of %u buffer%s that the original leaves different each time",
                 tuning->varying_buffers, plural(tuning->varying_buffers));
    line_end(&line);

    line = (Line){"relax"};
    if (tuning->relaxing.bound)
        line_add(&line, "observed %s opaque node%s and %s race%s, which keep their order",
                 format_count(tuning->relaxing.opaque_nodes).text, plural(tuning->relaxing.opaque_nodes),
                 format_count(tuning->relaxing.races).text, plural(tuning->relaxing.races));
    if (tuning->relaxing.groups)
        line_add(&line, "the winner has no new race, and is right in %d random orders", RELAXED_ORDERS);
    line_end(&line);

    line = (Line){"held"};
    if (tuning->held_nodes)
        line_add(&line, "%s node%s got no new ordering: waits, events, ports and races need their concurrency",
                 format_count(tuning->held_nodes).text, plural(tuning->held_nodes));
    line_end(&line);

    line = (Line){"search"};
    if (!isnan(tuning->spent_us))
        line_add(&line, "%s", format_time(tuning->spent_us).text);
    if (has_folded(tuning))
        line_add(&line, "%s", WEIGHTS[tuning->weights].text);
    if (tuning->is_cut_short)
        line_add(&line, "cut short by --budget %s", format_time(tuning->budget_us).text);
    line_end(&line);
}

// Each line after `margin`.
static void append_conclusion(GString *text, const char *margin, const Tuning *tuning) {
    const TuneTrial *winner = tuning_winner(tuning);
    if (!winner) {
        g_string_append_printf(text, "%s%s, so the graph is unchanged.\n", margin,
                               tuning->trials->len ? "Nothing was both right and faster beyond noise"
                                                   : "No rewrite applies");
    } else {
        g_string_append_printf(text, "%s%.2f times as fast: a run took %s, and now takes %s.\n", margin,
                               winner->timing.speedup.median, format_time(winner->timing.before.median).text,
                               format_time(winner->timing.after.median).text);
    }
    for (uint32_t i = 0; winner && i < winner->rewrite_count; i++)
        g_string_append_printf(text, "%s- %s\n", margin, winner->rewrites[i].text);
    if (tuning->relaxing.bound)
        append_relaxed_gains(text, margin, tuning);
    else if (tuning->is_long_chain)
        g_string_append_printf(text, "%sThe graph is one chain; --relax finds which of its edges the data needs.\n",
                               margin);
}

static void print_tuning(const Result *result) {
    const Tuning *tuning = tuning_of(result);
    print_basis(result);
    if (tuning->trials->len)
        print_trials(tuning);
    if (!tuning->is_written)
        return;
    g_autoptr(GString) conclusion = g_string_new(NULL);
    append_conclusion(conclusion, "  ", tuning);
    printf("\n%s  Wrote %s%s%s.\n", conclusion->str, terminal_style(stdout, STYLE_BOLD), printable(tuning->output),
           terminal_style(stdout, STYLE_PLAIN));
}

GString *tuning_header(const Result *result) {
    const Plan *plan = result->plan;
    g_autoptr(GString) comment = g_string_new(NULL);
    g_string_printf(comment, "%s after 'cugraphrun tune' on %s, CUDA %s.\n", printable(result->file),
                    result->device->name, format_cuda_version(result->device->driver_version).text);
    ShortText room;
    for (uint32_t i = 0; i < plan->params->len; i++)
        g_string_append_printf(comment, "%s %s=%s%s", i ? "" : "Its params are filled in:", plan_param(plan, i)->name,
                               printable(param_text(plan_param(plan, i), &room)),
                               i + 1 < plan->params->len ? "" : "\n");
    append_conclusion(comment, "", tuning_of(result));
    if (tuning_of(result)->relaxing.groups)
        g_string_append(
            comment,
            "\nThe edges come from observing this file's data. They hold for other data as long as each node stays\n"
            "within the views and the values that it has a pointer into, no value reaches further than it did here,\n"
            "a pointer that was only read through is not written through, and data that had been given up\n"
            "is not read through a pointer that was unused here.\n");
    GString *text = g_string_new(NULL);
    writer_append_comment(text, comment->str);
    return g_string_append_c(text, '\n');
}

static json_t *trial_json(const TuneTrial *trial) {
    if (!trial)
        return json_null();
    json_t *rewrites = json_array();
    for (uint32_t i = 0; i < trial->rewrite_count; i++) {
        const AppliedRewrite *rewrite = &trial->rewrites[i];
        json_array_append_new(rewrites, json_pack("{ss so sI ss}", "name", rewrite->name, "chains",
                                                  rewrite->chains ? json_integer(rewrite->chains) : json_null(),
                                                  "changes", (json_int_t)rewrite->changes, "text", rewrite->text));
    }
    const PairedTiming *timing = &trial->timing;
    return json_pack("{ss so ss so si so so so so so}", "label", trial->label, "rewrites", rewrites, "verdict",
                     VERDICTS[trial->verdict], "reason", json_text(trial->reason), "rounds", (int)timing->speedup.count,
                     "original_wall_us", stats_json(&timing->before, false), "wall_us",
                     stats_json(&timing->after, false), "speedup", stats_json(&timing->speedup, false), "over_leader",
                     stats_json(&trial->over_leader, false), "instantiate_us", json_time(trial->instantiate_us));
}

static json_t *tuning_json(const Result *result) {
    const Tuning *tuning = tuning_of(result);
    json_t *trials = json_array();
    for (uint32_t i = 0; i < tuning->trials->len; i++)
        json_array_append_new(trials, trial_json(tuning->trials->pdata[i]));
    const TuneTrial *winner = tuning->is_written ? tuning_winner(tuning) : NULL;
    return json_pack("{so sb so so so sb ss sI sI sI so so so so}", "output",
                     json_text(tuning->is_written ? tuning->output : NULL), "changed", winner != NULL, "speedup",
                     json_time(winner ? winner->timing.speedup.median : 1), "budget_us", json_time(tuning->budget_us),
                     "spent_us", json_time(tuning->spent_us), "cut_short", tuning->is_cut_short, "node_times",
                     WEIGHTS[tuning->weights].word, "held_nodes", (json_int_t)tuning->held_nodes, "steady_buffers",
                     (json_int_t)tuning->steady_buffers, "varying_buffers", (json_int_t)tuning->varying_buffers,
                     "instantiate_us", json_time(tuning->instantiate_us), "trials", trials, "confirmation",
                     trial_json(tuning->confirmation), "relax", relaxing_json(tuning));
}

const ReportSection TUNING_SECTION = {"tune", print_tuning, tuning_json};
