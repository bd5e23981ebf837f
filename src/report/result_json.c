// Turns a result into its JSON report.
#include "forms.h"

#include <math.h>

static json_t *timing_json(const Timing *timing, bool has_samples) {
    json_t *object = json_pack("{si sb si sb}", "samples", (int)timing->samples, "gated", timing->is_gated, "batch",
                               (int)timing->batch, "cold", timing->is_cold);
    const struct {
        const char *name;
        const Stats *stats;
    } times[] = {{"launch_us", &timing->launch},
                 {"gpu_us", &timing->gpu},
                 {"wall_us", &timing->wall},
                 {"update_us", &timing->update}};
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++)
        if (times[i].stats->count)
            json_object_set_new(object, times[i].name, stats_json(times[i].stats, has_samples));
    if (timing->samples)
        json_object_set_new(object, "reset_us", json_time(timing->reset_us));
    json_t *spans = json_object();
    for (uint32_t i = 0; i < timing->span_count; i++)
        json_object_set_new(spans, timing->spans[i].name, stats_json(&timing->spans[i].stats, has_samples));
    json_object_set_new(object, "spans", spans);
    json_object_set_new(object, "warnings", json_texts(timing->warnings));
    return object;
}

static json_t *checks_json(const Outcome *outcome) {
    json_t *checks = json_array();
    for (uint32_t i = 0; i < outcome->checks->len; i++) {
        const CheckResult *check = &g_array_index(outcome->checks, CheckResult, i);
        json_array_append_new(checks,
                              json_pack("{so sb sI sI so}", "view", json_text(check->view), "ok", check->ok, "elements",
                                        (json_int_t)check->elements, "mismatches", (json_int_t)check->mismatches,
                                        "max_abs_error", json_number(check->max_abs_error)));
    }
    return checks;
}

static void add_throughput(json_t *object, const Throughput *throughput) {
    const double *rates = throughput->per_second;
    json_t *figures[WORK_KIND_COUNT];
    if (!(rates[WORK_BYTES] + rates[WORK_FLOPS] + rates[WORK_ITEMS] > 0))
        return;
    for (WorkKind kind = 0; kind < WORK_KIND_COUNT; kind++)
        figures[kind] = json_number(rates[kind] > 0 ? rates[kind] : NAN);
    json_object_set_new(object, "throughput",
                        json_pack("{so so so so so}", "bytes_per_second", figures[WORK_BYTES], "flops_per_second",
                                  figures[WORK_FLOPS], "items_per_second", figures[WORK_ITEMS], "percent_of_peak",
                                  json_time(throughput_percent_of_peak(throughput)), "peak_bytes_per_second",
                                  json_number(throughput->peak_bytes_per_second)));
}

static void add_outcome(json_t *object, const Outcome *outcome, bool has_samples) {
    add_throughput(object, &outcome->throughput);
    if (outcome->is_timed)
        json_object_set_new(object, "timing", timing_json(&outcome->timing, has_samples));
    json_object_set_new(object, "checks", checks_json(outcome));
    if (outcome->checks->len)
        json_object_set_new(object, "check_us", json_time(outcome->check_us));
}

static json_t *baseline_json(const Result *result, const UpdateOutcome *update, bool has_samples) {
    const Baseline *baseline = &result_passes(result, update)->baseline;
    const Timing *timing = &baseline->outcome.timing;
    const StreamCalls *calls = &baseline->calls;
    const double runs = result_break_even_runs(result, update);
    return json_pack("{so so so so si si si si si so so so so}", "wall_us", stats_json(&timing->wall, has_samples),
                     "launch_us", stats_json(&timing->launch, has_samples), "speedup",
                     json_time(result_speedup(result, update)), "break_even_runs",
                     isfinite(runs) ? json_integer((json_int_t)runs) : json_null(), "samples", (int)timing->samples,
                     "streams", (int)calls->streams, "calls", (int)calls->calls, "event_calls", (int)calls->event_calls,
                     "stricter_edges", (int)calls->stricter_edges, "checks", checks_json(&baseline->outcome),
                     "warnings", json_texts(timing->warnings), "node", json_text(baseline->node), "reason",
                     json_text(baseline->obstacle));
}

static void add_passes(json_t *object, const Result *result, const UpdateOutcome *update, bool has_samples) {
    const Passes *passes = result_passes(result, update);
    if (passes->baseline.obstacle || passes->baseline.calls.streams)
        json_object_set_new(object, "streams", baseline_json(result, update, has_samples));
    if (passes->profile)
        json_object_set_new(object, "profile", profile_json(passes->profile));
}

static json_t *count_or_null(uint32_t count) {
    return count ? json_integer(count) : json_null();
}

static json_t *update_json(const Result *result, const UpdateOutcome *update, bool has_samples) {
    json_t *object = json_pack("{so ss ss so so so so so so}", "name", json_text(update->name), "method",
                               METHOD_WORDS[update->method].name, "predicted", update_result_name(update->predicted),
                               "node", json_text(update->node), "from_node", json_text(update->from_node), "file",
                               json_text(update->file), "line", count_or_null(update->line), "reason",
                               json_text(update->reason), "help", json_text(update->help));
    if (update->result == UPDATE_UNKNOWN)
        return object;
    json_object_update_new(object,
                           json_pack("{ss so so so so so}", "result", update_result_name(update->result), "cuda_error",
                                     json_text(update->cuda_error), "action", json_text(action_name(update->action)),
                                     "build_us", json_time(update->build_us), "update_us", json_time(update->update_us),
                                     "instantiate_us", json_time(update->instantiate_us)));
    add_outcome(object, &update->outcome, has_samples);
    add_passes(object, result, update, has_samples);
    return object;
}

static json_t *param_json(const Param *param) {
    if (param->text)
        return json_text(param->text);
    return param->number.kind == NUMBER_INTEGER ? json_integer(param->number.integer)
                                                : json_number(number_to_real(param->number));
}

static void add_plan(json_t *object, const Result *result) {
    const Plan *plan = result->plan;
    json_t *params = json_object();
    json_t *flags = json_array();
    for (uint32_t i = 0; plan && i < plan->params->len; i++)
        json_object_set_new(params, plan_param(plan, i)->name, param_json(plan_param(plan, i)));
    for (uint32_t bit = 0; plan && plan->graphs->len && FLAG_WORDS[bit].name; bit++)
        if (plan_graph(plan, MAIN_GRAPH)->flags & (1U << bit))
            json_array_append_new(flags, json_string(FLAG_WORDS[bit].name));
    json_object_update_new(
        object, json_pack("{so so so}", "name", json_text(plan ? plan->name : NULL), "params", params, "flags", flags));
    if (!plan || plan->is_partial)
        return;
    json_t *types = json_object();
    for (NodeType type = 0; type < NODE_TYPE_COUNT; type++)
        if (result->graph.types[type])
            json_object_set_new(types, NODE_TYPE_WORDS[type].name, json_integer(result->graph.types[type]));
    json_object_set_new(object, "graph",
                        json_pack("{si si so si si}", "nodes", (int)result->graph.nodes, "edges",
                                  (int)result->graph.edges, "types", types, "setup_nodes",
                                  (int)result->graph.setup_nodes, "unjudged_nodes", (int)result->graph.unjudged_nodes));
}

json_t *device_json(const DeviceInfo *device) {
    return json_pack("{so so ss}", "name", json_text(device->name), "compute_capability",
                     json_sprintf("%d.%d", device->major, device->minor), "driver_version",
                     format_cuda_version(device->driver_version).text);
}

static void add_run(json_t *object, const Result *result, bool has_samples) {
    if (result->device)
        json_object_set_new(object, "device", device_json(result->device));
    json_t *setup = json_object();
    for (SetupPhase phase = 0; phase < SETUP_PHASE_COUNT; phase++)
        if (!isnan(result->setup_us[phase]))
            json_object_set_new(setup, SETUP_PHASE_NAMES[phase], json_time(result->setup_us[phase]));
    json_object_set_new(object, "setup_us", setup);
    if (result->has_memory)
        json_object_set_new(object, "memory",
                            json_pack("{sI sI}", "executable_bytes", (json_int_t)result->executable_bytes,
                                      "graph_peak_bytes", (json_int_t)result->graph_peak_bytes));
    add_outcome(object, &result->outcome, has_samples);
    add_passes(object, result, NULL, has_samples);
    if (result->observed)
        json_object_set_new(object, "observed", observed_json(result->observed));
    if (result->shown->len)
        json_object_set_new(object, "shown", shown_json(result->shown));
    if (result->stopped_after)
        json_object_set_new(object, "stopped_after", json_text(result->stopped_after));
    if (result->nan_search.stages)
        json_object_set_new(object, "nan_search",
                            json_pack("{sb si si}", "found", result->nan_search.has_found, "buffers",
                                      (int)result->nan_search.buffers, "untyped_buffers_left_out",
                                      (int)result->nan_search.left_out));
    json_object_set_new(object, "saved", json_texts(result->saved));
}

json_t *diagnostics_json(const Diagnostics *diags) {
    json_t *list = json_array();
    for (uint32_t i = 0; i < diag_count(diags); i++) {
        const Diagnostic *diagnostic = diag_at(diags, i);
        const Place place = diagnostic->place;
        json_array_append_new(
            list,
            json_pack("{ss ss so so so so so so so so so}", "severity", diagnostic->is_error ? "error" : "warning",
                      "code", diag_code_name(diagnostic->code), "file",
                      json_text(diag_source_path(diags, place.source)), "line", count_or_null(place.line), "column",
                      count_or_null(place.line ? place.column : 0), "node", json_text(diagnostic->node), "label",
                      json_text(diag_label(diags, diagnostic->node)), "other_node", json_text(diagnostic->other_node),
                      "other_label", json_text(diag_label(diags, diagnostic->other_node)), "message",
                      json_text(diagnostic->message), "help", json_text(diagnostic->help)));
        json_t *object = json_array_get(list, i);
        json_object_set_new(object, "launch", diagnostic->launch < 0 ? json_null() : json_integer(diagnostic->launch));
        json_object_set_new(object, "iteration",
                            diagnostic->iteration < 0 ? json_null() : json_integer(diagnostic->iteration));
    }
    return list;
}

json_t *result_to_json(const Result *result, bool has_samples) {
    json_t *object = json_pack("{si sb so}", "version", REPORT_VERSION, "ok", diag_status(result->diags) == STATUS_OK,
                               "file", json_text(result->file));
    add_plan(object, result);
    if (!result->is_static)
        add_run(object, result, has_samples);
    json_t *updates = json_array();
    for (uint32_t i = 0; i < result->updates->len; i++)
        json_array_append_new(updates, update_json(result, result->updates->pdata[i], has_samples));
    json_object_set_new(object, "updates", updates);
    if (result->section)
        json_object_set_new(object, result->section->key, result->section->to_json(result));
    json_object_set_new(object, "diagnostics", diagnostics_json(result->diags));
    return object;
}
