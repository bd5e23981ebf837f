// Writes profiles in Chrome's trace format.
#include "forms.h"

#include "base/output.h"

Trace *trace_new(const char *path, const char *const *swept) {
    Trace *trace = g_new(Trace, 1);
    *trace = (Trace){path, swept, g_string_new(NULL)};
    return trace;
}

void trace_free(Trace *trace) {
    if (!trace)
        return;
    g_string_free(trace->events, true);
    g_free(trace);
}

static void add_event(const Trace *trace, json_t *event) {
    g_autofree char *text = json_dumps(event, JSON_COMPACT | JSON_REAL_PRECISION(15));
    g_string_append_printf(trace->events, "%s%s", trace->events->len ? ",\n" : "", text);
    json_decref(event);
}

// `what` is "process_name" or "thread_name".
static void add_name(const Trace *trace, const char *what, uint32_t lane, const char *name) {
    add_event(trace, json_pack("{ss ss si si s{so}}", "name", what, "ph", "M", "pid", (int)trace->count, "tid",
                               (int)lane, "args", "name", json_text(name)));
}

// Slices of one track must not overlap, so each takes the first that is free. `ends` has when each will be.
static uint32_t take_lane(const Trace *trace, GArray *ends, const Activity *activity) {
    uint32_t lane = 0;
    while (lane < ends->len && g_array_index(ends, double, lane) > activity->start_us)
        lane++;
    if (lane == ends->len) {
        g_autofree char *name = g_strdup_printf("lane %u", lane + 1);
        add_name(trace, "thread_name", lane + 1, name);
        g_array_set_size(ends, lane + 1);
    }
    g_array_index(ends, double, lane) = activity->end_us;
    return lane + 1;
}

bool trace_add(Trace *trace, const Result *result) {
    const Profile *profile = result->profile;
    g_autofree char *point = result_point_text(result, trace->swept);
    g_autofree char *title = g_strconcat(result->file, *point ? " " : "", point, NULL);
    g_autoptr(GArray) ends = g_array_new(false, false, sizeof(double));
    trace->count++;
    add_name(trace, "process_name", 0, title);
    for (uint32_t i = 0; i < profile->activities->len; i++) {
        const Activity *activity = profile_activity(profile, i);
        const NodeTime *time = profile_node(profile, activity->node);
        add_event(trace,
                  json_pack("{so ss ss so so si si s{so so sb}}", "name", json_text(time->path), "cat",
                            NODE_TYPE_WORDS[time->node->type].name, "ph", "X", "ts", json_time(activity->start_us),
                            "dur", json_time(activity->end_us - activity->start_us), "pid", (int)trace->count, "tid",
                            (int)take_lane(trace, ends, activity), "args", "function", json_text(time->function),
                            "label", json_text(time->node->label), "critical", time->is_critical));
    }
    g_autofree char *text =
        g_strconcat("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", trace->events->str, "\n]}\n", NULL);
    return output_write(trace->path, text, strlen(text), NOWHERE, result->diags);
}
