// Reads the times out of a file of JSON reports.
#include "parts.h"

#include "yaml/tree.h"

#include <math.h>
#include <string.h>

#define HOW_TO_WRITE "write it with 'cugraphrun run FILE --json'"

const Word METRIC_WORDS[] = {
    {"wall", "wall_us"}, {"gpu", "gpu_us"}, {"launch", "launch_us"}, {"update", "update_us"}, {NULL}};

typedef struct {
    ReportSet *side;
    const char *key; // of the time
    Diagnostics *diags;
    Place place; // of the report
    bool is_new;
} ReportReader;

static const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static double number_at(const json_t *object, const char *key) {
    const json_t *number = json_object_get(object, key);
    return json_is_number(number) ? json_number_value(number) : NAN;
}

// Too few samples have no interval, and their range stands in.
static Interval read_interval(json_t *stats) {
    Interval interval = {number_at(stats, "median"), number_at(stats, "min"), number_at(stats, "max")};
    json_t *given = json_object_get(stats, "ci95");
    const bool is_whole = json_is_null(given) || json_unpack(given, "[FF!]", &interval.low, &interval.high) == 0;
    return is_whole && interval.median > 0 && interval.low <= interval.high ? interval : (Interval){NAN, NAN, NAN};
}

// `compare` has its own tests for drift, so it takes back the report's allowance.
static Intervals read_intervals(json_t *stats) {
    Interval interval = read_interval(stats);
    const double drift = fmax(number_at(stats, "drift"), 0);
    interval.low = fmin(interval.low + drift, interval.median);
    interval.high = fmax(interval.high - drift, interval.median);
    return (Intervals){interval, interval};
}

static bool add_time(const ReportReader *reading, const json_t *outcome, Time time) {
    time.timing = json_object_get(outcome, "timing");
    time.profile = json_object_get(outcome, "profile");
    json_t *stats = json_object_get(time.timing, reading->key);
    if (!stats || json_is_null(stats)) {
        if (time.estimate.has_failed)
            g_array_append_val(reading->side->times, time);
        return true;
    }
    const json_t *launch = json_object_get(time.timing, "launch_us");
    time.estimate = (Estimate){.reports = 1,
                               .has_failed = time.estimate.has_failed,
                               .has_interval = json_is_array(json_object_get(stats, "ci95")),
                               .shown = read_interval(stats),
                               .time = read_intervals(stats),
                               .gpu = read_intervals(json_object_get(time.timing, "gpu_us")),
                               .min = number_at(stats, "min"),
                               .p5 = number_at(stats, "p5"),
                               .p95 = number_at(stats, "p95"),
                               .launch_us = number_at(launch, "median"),
                               .fastest_launch_us = number_at(launch, "min")};
    if (isnan(time.estimate.shown.median)) {
        diag_error(reading->diags, DIAG_BAD_VALUE, reading->place,
                   "this report's %s needs a 'median' above 0 and a 'ci95' of [low, high]", reading->key);
        return false;
    }
    g_array_append_val(reading->side->times, time);
    return true;
}

static const char *first_error(const json_t *report) {
    const json_t *diagnostics = json_object_get(report, "diagnostics");
    for (size_t i = 0; i < json_array_size(diagnostics); i++)
        if (strcmp(text_at(json_array_get(diagnostics, i), "severity"), "error") == 0)
            return text_at(json_array_get(diagnostics, i), "message");
    return "";
}

// Programs that rewrite JSON may turn 2.0 into 2, and the two must still be paired.
static json_t *with_whole_numbers(json_t *params) {
    for (void *at = json_object_iter(params); at; at = json_object_iter_next(params, at)) {
        const double real = json_real_value(json_object_iter_value(at));
        if (json_is_real(json_object_iter_value(at)) && real == floor(real) && fabs(real) < 0x1p63)
            json_object_iter_set_new(params, at, json_integer((json_int_t)real));
    }
    return params;
}

static bool add_report(const ReportReader *reading, json_t *report) {
    const json_t *version = json_object_get(report, "version");
    // A run that its command line stopped has no file.
    if (json_number_value(version) != 1 ||
        !(json_is_string(json_object_get(report, "file")) || json_is_null(json_object_get(report, "file")))) {
        diag_help(diag_error(reading->diags, DIAG_BAD_VALUE, reading->place, "this is not a report of version 1"),
                  HOW_TO_WRITE);
        return false;
    }
    json_array_append(reading->side->reports, report);
    Time time = {text_at(report, "file"), with_whole_numbers(json_object_get(report, "params")),
                 .device = json_object_get(report, "device"), .report = report};
    const bool has_failed = json_is_false(json_object_get(report, "ok"));
    time.estimate.has_failed = has_failed && reading->is_new;
    if (time.estimate.has_failed)
        diag_error(reading->diags, DIAG_RUN_FAILED, reading->place, "this run of %s failed%s%s", time.file,
                   *first_error(report) ? ": " : "", first_error(report));
    else if (has_failed)
        diag_warning(reading->diags, DIAG_COMPARE, reading->place,
                     "this run of %s failed, so its times may be missing or mean little", time.file);
    bool ok = add_time(reading, report, time);
    const json_t *updates = json_object_get(report, "updates");
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(updates) && ok; i++) {
        time.update = text_at(json_array_get(updates, i), "name");
        time.namesakes = GPOINTER_TO_UINT(g_hash_table_lookup(seen, time.update));
        g_hash_table_insert(seen, (gpointer)time.update, GUINT_TO_POINTER(time.namesakes + 1));
        ok = add_time(reading, json_array_get(updates, i), time);
    }
    return ok;
}

static bool add_value(const ReportReader *reading, json_t *value) {
    if (!json_is_array(value))
        return add_report(reading, value);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!add_report(reading, json_array_get(value, i)))
            return false;
    return true;
}

static bool add_values(ReportReader *reading, const char *text, size_t size) {
    for (size_t at = 0, value_end = 0; at < size; at++) {
        if (at >= value_end && !g_ascii_isspace(text[at])) {
            json_error_t error;
            json_auto_t *value = json_loadb(text + at, size - at, JSON_DISABLE_EOF_CHECK, &error);
            if (!value) {
                reading->place.line += (uint32_t)MAX(error.line - 1, 0);
                diag_help(diag_error(reading->diags, DIAG_SYNTAX, reading->place, "this is not JSON: %s", error.text),
                          HOW_TO_WRITE);
            }
            if (!value || !add_value(reading, value))
                return false;
            value_end = at + (size_t)error.position;
        }
        reading->place.line += text[at] == '\n';
    }
    return true;
}

GBytes *report_file_read(const char *path, Diagnostics *diags) {
    g_autoptr(GBytes) bytes = tree_read_file(path, NOWHERE, diags);
    if (!bytes)
        return NULL;
    const size_t mark = byte_order_mark_length(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    return g_bytes_new_from_bytes(bytes, mark, g_bytes_get_size(bytes) - mark);
}

bool file_is_graph(const char *path) {
    g_autoptr(GBytes) bytes = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? report_file_read(path, NULL) : NULL;
    const size_t size = bytes ? g_bytes_get_size(bytes) : 0;
    json_auto_t *first = size ? json_loadb(g_bytes_get_data(bytes, NULL), size, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    if (first)
        return json_object_get(first, "nodes");
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(Diagnostics) discarded = diagnostics_new(false);
    const Value *root = size ? tree_parse(arena, path, bytes, discarded) : NULL;
    return (root && tree_get(root, "nodes")) ||
           g_regex_match_simple("\\.ya?ml$", path, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

bool side_read(ReportSet *side, const char *path, bool is_new, Metric metric, Diagnostics *diags) {
    *side = (ReportSet){path, json_array(), g_array_new(false, false, sizeof(Time))};
    g_autoptr(GBytes) bytes = report_file_read(path, diags);
    if (!bytes)
        return false;
    // Without its text: a report's one line is too long to show.
    const uint16_t source = diag_add_source(diags, path, NULL);
    ReportReader reading = {side, METRIC_WORDS[metric].aliases, diags, {1, 1, source}, is_new};
    if (!add_values(&reading, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)))
        return false;
    if (!side->times->len)
        diag_help(diag_error(diags, DIAG_BAD_VALUE, (Place){.source = source}, "no report here has a %s", reading.key),
                  HOW_TO_WRITE ", and with more samples than 0");
    return side->times->len;
}

void side_clear(ReportSet *side) {
    json_decref(side->reports);
    g_clear_pointer(&side->times, g_array_unref);
}
