// Prints the report that a person reads.
#include "forms.h"

#include "base/terminal.h"

#include <math.h>

enum { MOST_PASSED_CHECKS = 6 };

static const char *style(Style which) {
    return terminal_style(stdout, which);
}

static void print_title(const Result *result) {
    const DeviceInfo *device = result->device;
    uint32_t warnings = 0;
    for (uint32_t i = 0; i < diag_count(result->diags); i++)
        warnings += !diag_at(result->diags, i)->is_error;
    printf("%s%s%s", style(STYLE_BOLD), printable(result->file), style(STYLE_PLAIN));
    if (result->plan->name)
        printf(" (%s)", printable(result->plan->name));
    if (device)
        printf(" on %s, sm_%d%d, CUDA %s\n", device->name, device->major, device->minor,
               format_cuda_version(device->driver_version).text);
    else if (result->section)
        putchar('\n');
    else if (warnings)
        printf(" has no errors, but %s%u warning%s%s\n", style(STYLE_WARNING), warnings, plural(warnings),
               style(STYLE_PLAIN));
    else if (result->graph.unjudged_nodes)
        printf(" has no errors\n");
    else
        printf(" is %svalid%s\n", style(STYLE_GOOD), style(STYLE_PLAIN));
}

static void print_graph(const Result *result) {
    const Plan *plan = result->plan;
    const GraphSummary *graph = &result->graph;
    Line line = {"graph"};
    bool is_first = true;
    for (NodeType type = 0; type < NODE_TYPE_COUNT; type++) {
        if (!graph->types[type])
            continue;
        g_autofree char *total =
            g_strdup_printf("%s node%s, %s edge%s: ", format_count(graph->nodes).text, plural(graph->nodes),
                            format_count(graph->edges).text, plural(graph->edges));
        line_add(&line, "%s%s %s", is_first ? total : "", format_count(graph->types[type]).text,
                 NODE_TYPE_WORDS[type].name);
        is_first = false;
    }
    if (is_first)
        line_add(&line, "no nodes");
    if (plan->launches > 1)
        line_add(&line, "%s launches a run", format_count(plan->launches).text);
    line_end(&line);

    line = (Line){"races"};
    if (graph->unjudged_nodes && (result->device || !result->section))
        line_add(&line, "%s node%s could not be judged", format_count(graph->unjudged_nodes).text,
                 plural(graph->unjudged_nodes));
    line_end(&line);

    line = (Line){"flags"};
    for (uint32_t bit = 0; FLAG_WORDS[bit].name; bit++)
        if (plan_graph(plan, MAIN_GRAPH)->flags & (1U << bit))
            line_add(&line, "%s", FLAG_WORDS[bit].name);
    line_end(&line);

    line = (Line){"params"};
    ShortText room;
    for (uint32_t i = 0; i < plan->params->len; i++)
        line_add(&line, "%s=%s", plan_param(plan, i)->name, param_text(plan_param(plan, i), &room));
    line_end(&line);
}

static void print_costs(const Result *result) {
    Line line = {"set-up"};
    for (SetupPhase phase = 0; phase < SETUP_PHASE_COUNT; phase++)
        if (result->setup_us[phase] > 0)
            line_add(&line, "%s %s", phase == SETUP_FIRST_RUN ? "first run" : SETUP_PHASE_NAMES[phase],
                     format_time(result->setup_us[phase]).text);
    line_end(&line);
    line = (Line){"memory"};
    if (result->executable_bytes)
        line_add(&line, "executable %s", format_bytes(result->executable_bytes).text);
    if (result->graph_peak_bytes)
        line_add(&line, "graph memory %s at its peak", format_bytes(result->graph_peak_bytes).text);
    line_end(&line);
}

static void add_time(Table *table, const char *prefix, const char *name, const Stats *stats) {
    if (!stats->count)
        return;
    table_add(table, "%s%s", prefix, name);
    table_add(table, "%s", format_time(stats->median).text);
    table_add(table, "%s", stats_format_uncertainty(stats).text);
    const double figures[] = {stats->min, stats->p5, stats->p95, stats->max};
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        table_add(table, "%s", format_time(figures[i]).text);
}

static void print_timing(const Timing *timing) {
    g_autoptr(Table) table = table_new("lrrrrrr");
    table_add(table, "%s sample%s", format_count(timing->samples).text, plural(timing->samples));
    static const char *const HEADINGS[] = {"median", "95% CI", "min", "p5", "p95", "max"};
    table_add_texts(table, HEADINGS, G_N_ELEMENTS(HEADINGS));
    add_time(table, "", "wall", &timing->wall);
    add_time(table, "gpu", timing->is_gated ? "" : " (not gated)", &timing->gpu);
    add_time(table, "", "launch", &timing->launch);
    add_time(table, "", "each update", &timing->update);
    for (uint32_t i = 0; i < timing->span_count; i++)
        add_time(table, "span ", timing->spans[i].name, &timing->spans[i].stats);
    putchar('\n');
    table_print(table, "  ");
    if (timing->batch > 1)
        printf("  Each sample is %s runs back to back, divided by that.\n", format_count(timing->batch).text);
    if (timing->is_cold)
        printf("  L2 was flushed before each sample.\n");
}

char *throughput_text(const Throughput *throughput) {
    static const char *const UNITS[] = {[WORK_BYTES] = "B", [WORK_FLOPS] = "FLOP", [WORK_ITEMS] = "items"};
    GString *text = g_string_new(NULL);
    for (WorkKind kind = 0; kind < WORK_KIND_COUNT; kind++) {
        if (throughput->per_second[kind] > 0)
            g_string_append_printf(text, "%s%s", text->len ? ", " : "",
                                   format_rate(throughput->per_second[kind], UNITS[kind]).text);
        if (kind == WORK_BYTES && !isnan(throughput_percent_of_peak(throughput)))
            g_string_append_printf(text, " (%.1f%% of peak)", throughput_percent_of_peak(throughput));
    }
    return g_string_free(text, false);
}

static void print_throughput(const Outcome *outcome, const char *indent) {
    g_autofree char *text = throughput_text(&outcome->throughput);
    if (*text)
        printf("%sthroughput on the GPU: %s\n", indent, text);
}

static void print_warnings(const Timing *timing, const char *indent) {
    for (uint32_t i = 0; i < timing->warnings->len; i++)
        printf("%s%sWarning:%s %s\n", indent, style(STYLE_WARNING), style(STYLE_PLAIN),
               (const char *)timing->warnings->pdata[i]);
}

static void print_check(const CheckResult *check, const char *indent) {
    printf("%s%s%s%s %s: ", indent, style(check->ok ? STYLE_GOOD : STYLE_BAD), check->ok ? "✓" : "✗",
           style(STYLE_PLAIN), printable(check->view));
    if (!check->ok)
        printf("%s of ", format_count(check->mismatches).text);
    printf("%s element%s%s", format_count(check->elements).text, plural(check->elements),
           check->ok ? " as expected" : " wrong");
    if (check->max_abs_error != 0)
        printf(", largest error %.3g", check->max_abs_error);
    putchar('\n');
}

static void print_checks(const GArray *checks, const char *indent) {
    uint32_t passed = 0;
    for (uint32_t i = 0; i < checks->len; i++) {
        const CheckResult *check = &g_array_index(checks, CheckResult, i);
        if (!check->ok || passed++ < MOST_PASSED_CHECKS)
            print_check(check, indent);
    }
    if (passed > MOST_PASSED_CHECKS)
        printf("%s%s✓%s and %u more\n", indent, style(STYLE_GOOD), style(STYLE_PLAIN), passed - MOST_PASSED_CHECKS);
}

static void print_nan_search(const NanOutcome *search) {
    if (!search->stages || search->has_found)
        return;
    printf("  %s✓%s no node writes a NaN to the %u buffer%s searched", style(STYLE_GOOD), style(STYLE_PLAIN),
           search->buffers, plural(search->buffers));
    if (search->left_out)
        printf("; --find-nan=DTYPE would also search the %u of u8", search->left_out);
    putchar('\n');
}

// Such as "7.10 µs ± 6.5%". The caller frees it.
static char *median_text(const Stats *stats) {
    return g_strconcat(format_time(stats->median).text, isnan(stats->ci95[0]) ? NULL : " ",
                       stats_format_uncertainty(stats).text, NULL);
}

static void print_update_times(const UpdateOutcome *update) {
    static const char *const SEQUELS[] = {[ACTION_UPDATED] = "; instantiating afresh takes",
                                          [ACTION_REINSTANTIATED] = ", then instantiated afresh in",
                                          [ACTION_KEPT] = " and the old graph kept; instantiating afresh takes"};
    if (update->action == ACTION_NONE)
        return;
    printf("    %s", update->result == UPDATE_SUCCESS ? "updated" : "refused");
    if (update->update_us > 0)
        printf(" in %s", format_time(update->update_us).text);
    if (!isnan(update->instantiate_us))
        printf("%s %s", SEQUELS[update->action], format_time(update->instantiate_us).text);
    putchar('\n');
}

static void print_update(const UpdateOutcome *update) {
    const bool has_run = update->result != UPDATE_UNKNOWN;
    const UpdateResult shown = has_run ? update->result : update->predicted;
    printf("\n  %s%s%s, by %s: %s%s%s%s", style(STYLE_BOLD), printable(update->name), style(STYLE_PLAIN),
           METHOD_WORDS[update->method].name, has_run ? "" : "predicted ",
           style(shown == UPDATE_SUCCESS ? STYLE_GOOD : STYLE_WARNING), update_result_name(shown), style(STYLE_PLAIN));
    if (has_run && update->predicted != update->result)
        printf(" (predicted: %s)", update_result_name(update->predicted));
    putchar('\n');
    if (update->reason && update->line)
        printf("    %s:%u: %s\n", printable(update->file), update->line, printable(update->reason));
    else if (update->reason)
        printf("    %s\n", printable(update->reason));
    if (update->help)
        printf("    help: %s\n", printable(update->help));
    print_update_times(update);
    const Timing *timing = &update->outcome.timing;
    g_autofree char *wall = median_text(&timing->wall);
    if (timing->samples)
        printf("    wall %s, gpu %s, launch %s\n", wall, format_time(timing->gpu.median).text,
               format_time(timing->launch.median).text);
    print_throughput(&update->outcome, "    ");
    print_warnings(timing, "    ");
    print_checks(update->outcome.checks, "    ");
}

static void print_gain(const Result *result, const UpdateOutcome *update, const char *indent) {
    const Timing *timing = &result_passes(result, update)->baseline.outcome.timing;
    const double speedup = result_speedup(result, update);
    g_autofree char *wall = median_text(&timing->wall);
    printf("%swall %s, of which the calls take %s\n", indent, wall, format_time(timing->launch.median).text);
    if (!(speedup > 1)) {
        printf("%sstreams are %s%.2f×%s as fast as the graph, which never pays for its set-up\n", indent,
               style(STYLE_WARNING), 1 / speedup, style(STYLE_PLAIN));
        return;
    }
    const uint64_t runs = (uint64_t)result_break_even_runs(result, update);
    printf("%sthe graph is %s%.2f×%s as fast, and has paid for its set-up after %s run%s\n", indent, style(STYLE_GOOD),
           speedup, style(STYLE_PLAIN), format_count(runs).text, plural(runs));
}

static void print_baseline(const Result *result, const UpdateOutcome *update, const char *indent) {
    const Baseline *baseline = &result_passes(result, update)->baseline;
    const StreamCalls *calls = &baseline->calls;
    g_autofree char *deeper = g_strconcat(indent, "  ", NULL);
    if (baseline->obstacle)
        printf("\n%s%sstreams%s cannot express '%s': %s\n", indent, style(STYLE_BOLD), style(STYLE_PLAIN),
               baseline->node, baseline->obstacle);
    if (!calls->streams)
        return;
    printf("\n%s%sstreams%s: %s call%s a launch on %u stream%s", indent, style(STYLE_BOLD), style(STYLE_PLAIN),
           format_count(calls->calls).text, plural(calls->calls), calls->streams, plural(calls->streams));
    if (calls->event_calls)
        printf(", %s of them for events", format_count(calls->event_calls).text);
    if (calls->stricter_edges)
        printf("; %u edge%s with a port became plain order", calls->stricter_edges, plural(calls->stricter_edges));
    putchar('\n');
    if (baseline->outcome.timing.samples)
        print_gain(result, update, deeper);
    print_warnings(&baseline->outcome.timing, deeper);
    print_checks(baseline->outcome.checks, deeper);
}

static void print_passes(const Result *result, const UpdateOutcome *update) {
    const char *indent = update ? "    " : "  ";
    print_baseline(result, update, indent);
    if (result_passes(result, update)->profile)
        print_profile(result_passes(result, update)->profile, indent);
}

// Whether it failed before anything ran, so that the diagnostics have said all there is to say.
static bool has_failed_early(const Result *result) {
    const ExitStatus status = diag_status(result->diags);
    if (!result->plan || (status == STATUS_BAD_INPUT && isnan(result->setup_us[SETUP_BUFFERS])))
        return true;
    return !result->device && (status == STATUS_TIMEOUT || (result->is_static && status != STATUS_OK));
}

void print_text(const Result *result) {
    if (has_failed_early(result))
        return;
    print_title(result);
    print_graph(result);
    if (result->section) {
        result->section->print(result);
        return;
    }
    if (result->device)
        print_costs(result);
    if (result->outcome.timing.samples)
        print_timing(&result->outcome.timing);
    print_throughput(&result->outcome, "  ");
    print_warnings(&result->outcome.timing, "  ");
    if (result->slow_shape)
        printf("  %sHint:%s %s, which makes a launch slow; 'cugraphrun tune' looks for a faster shape.\n",
               style(STYLE_NOTE), style(STYLE_PLAIN), result->slow_shape);
    if (result->stopped_after)
        printf("\n  stopped after %s, with no checks or timing\n", printable(result->stopped_after));
    for (uint32_t i = 0; i < result->shown->len; i++)
        print_shown(&g_array_index(result->shown, ShownView, i));
    if (result->outcome.checks->len || result->saved->len || result->nan_search.stages)
        putchar('\n');
    print_checks(result->outcome.checks, "  ");
    print_nan_search(&result->nan_search);
    for (uint32_t i = 0; i < result->saved->len; i++)
        printf("  saved %s\n", printable(result->saved->pdata[i]));
    print_passes(result, NULL);
    if (result->observed)
        print_observed(result->observed);
    for (uint32_t i = 0; i < result->updates->len; i++) {
        print_update(result->updates->pdata[i]);
        print_passes(result, result->updates->pdata[i]);
    }
}
