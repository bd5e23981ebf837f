// Writes profiles in Chrome's trace format.
#include "forms.h"

#include "base/output.h"
#include "model/labels.h"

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

// A track of the trace. Its slices must not overlap unless one holds the other.
typedef struct {
    double end_us;     // of its last node
    const char *label; // of that node, or NULL
    json_t *open;      // a slice for each level of that label
} Lane;

static void lane_clear(gpointer lane) {
    json_decref(((Lane *)lane)->open);
}

static uint32_t common_levels(const char *one, const char *other) {
    uint32_t levels = 0;
    while (one && other) {
        const size_t length = strcspn(one, "/");
        if (length != strcspn(other, "/") || strncmp(one, other, length) != 0)
            break;
        levels++;
        one = one[length] ? one + length + 1 : NULL;
        other = other[length] ? other + length + 1 : NULL;
    }
    return levels;
}

// Of the lanes that are free, the first whose label is most like this one. Lanes count from 1.
static uint32_t take_lane(const Trace *trace, GArray *lanes, const Activity *activity, const char *label) {
    uint32_t best = 0;
    uint32_t best_levels = 0;
    for (uint32_t i = 0; i < lanes->len && (!best || label); i++) {
        const Lane *lane = &g_array_index(lanes, Lane, i);
        if (lane->end_us <= activity->start_us && (!best || common_levels(lane->label, label) > best_levels)) {
            best = i + 1;
            best_levels = common_levels(lane->label, label);
        }
    }
    if (best)
        return best;
    g_array_append_val(lanes, ((Lane){.open = json_array()}));
    g_autofree char *name = g_strdup_printf("lane %u", lanes->len);
    add_name(trace, "thread_name", lanes->len, name);
    return lanes->len;
}

static json_t *new_slice(const Trace *trace, const char *name, const char *category, uint32_t lane,
                         const Activity *activity) {
    return json_pack("{so ss ss so so si si}", "name", json_text(name), "cat", category, "ph", "X", "ts",
                     json_time(activity->start_us), "dur", json_time(activity->end_us - activity->start_us), "pid",
                     (int)trace->count, "tid", (int)lane);
}

// Each level of a label is a slice around the neighbours on a lane that share it. A slice comes before those in it.
static void add_slices(const Trace *trace, const Profile *profile, const Activity *activity, GArray *lanes,
                       json_t *slices) {
    const NodeTime *time = profile_node(profile, activity->node);
    const char *label = time->node->label;
    const uint32_t number = take_lane(trace, lanes, activity, label);
    Lane *lane = &g_array_index(lanes, Lane, number - 1);
    const uint32_t kept = common_levels(lane->label, label);
    while (json_array_size(lane->open) > kept)
        json_array_remove(lane->open, json_array_size(lane->open) - 1);
    g_auto(GStrv) levels = g_strsplit(label ? label : "", "/", MOST_LABEL_LEVELS);
    for (uint32_t level = 0; levels[level]; level++) {
        if (level == json_array_size(lane->open)) {
            json_array_append_new(slices, new_slice(trace, levels[level], "label", number, activity));
            json_array_append(lane->open, json_array_get(slices, json_array_size(slices) - 1));
        }
        json_t *slice = json_array_get(lane->open, level);
        json_object_set_new(slice, "dur", json_time(activity->end_us - json_real_value(json_object_get(slice, "ts"))));
    }
    json_t *own = new_slice(trace, time->path, NODE_TYPE_WORDS[time->node->type].name, number, activity);
    json_object_set_new(own, "args",
                        json_pack("{so so sb}", "function", json_text(time->function), "label", json_text(label),
                                  "critical", time->is_critical));
    json_array_append_new(slices, own);
    *lane = (Lane){activity->end_us, label, lane->open};
}

bool trace_add(Trace *trace, const Result *result, const UpdateOutcome *update) {
    const Profile *profile = result_passes(result, update)->profile;
    g_autofree char *point = result_point_text(result, trace->swept);
    g_autofree char *title = g_strconcat(result->file, *point ? " " : "", point, update ? ", after " : NULL,
                                         update ? update->name : NULL, NULL);
    g_autoptr(GArray) lanes = g_array_new(false, false, sizeof(Lane));
    g_array_set_clear_func(lanes, lane_clear);
    json_auto_t *slices = json_array();
    trace->count++;
    add_name(trace, "process_name", 0, title);
    for (uint32_t i = 0; i < profile->activities->len; i++)
        add_slices(trace, profile, profile_activity(profile, i), lanes, slices);
    for (size_t i = 0; i < json_array_size(slices); i++)
        add_event(trace, json_incref(json_array_get(slices, i)));
    g_autofree char *text =
        g_strconcat("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", trace->events->str, "\n]}\n", NULL);
    return output_write(trace->path, text, strlen(text), NOWHERE, result->diags);
}
