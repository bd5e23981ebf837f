// Pairs the times of two sides.
#include "parts.h"

#include "result/result.h"

#include <math.h>
#include <string.h>

// How much of a report's path it takes to tell files apart. The least is used, so that a.yaml can meet b.yaml, and
// old/a.yaml can meet new/a.yaml.
typedef enum { BY_NOTHING, BY_NAME, BY_PATH } ReportNames;

// All the times of one thing.
typedef struct {
    GPtrArray *times[SIDES];
} Pool;

typedef struct {
    ReportNames naming;
    json_t *varying; // for each file, the names of the params that differ between its reports on one side
    GHashTable *pool_by_key;
    GPtrArray *pools;
} TimePairing;

static const Time *time_at(const ReportSet *side, uint32_t index) {
    return &g_array_index(side->times, Time, index);
}

static const char *file_key(const Time *time, ReportNames naming) {
    const char *slash = strrchr(time->file, '/');
    return naming == BY_NOTHING ? "" : naming == BY_NAME && slash ? slash + 1 : time->file;
}

static bool tells_files_apart(const ReportSet *side, ReportNames naming) {
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < side->times->len; i++) {
        const Time *time = time_at(side, i);
        const char *other = g_hash_table_lookup(paths, file_key(time, naming));
        if (other && strcmp(other, time->file) != 0)
            return false;
        g_hash_table_insert(paths, (gpointer)file_key(time, naming), (gpointer)time->file);
    }
    return true;
}

static void find_varying(const TimePairing *pairing, const ReportSet *side) {
    json_auto_t *firsts = json_object();
    for (uint32_t i = 0; i < side->times->len; i++) {
        json_t *params = time_at(side, i)->params;
        const char *file = file_key(time_at(side, i), pairing->naming);
        if (!json_object_get(pairing->varying, file))
            json_object_set_new(pairing->varying, file, json_object());
        if (!json_object_get(firsts, file))
            json_object_set(firsts, file, params);
        for (void *at = json_object_iter(params); at; at = json_object_iter_next(params, at)) {
            const char *name = json_object_iter_key(at);
            if (!json_equal(json_object_iter_value(at), json_object_get(json_object_get(firsts, file), name)))
                json_object_set_new(json_object_get(pairing->varying, file), name, json_true());
        }
    }
}

static json_t *telling_params(const TimePairing *pairing, const Time *time) {
    json_t *names = json_object_get(pairing->varying, file_key(time, pairing->naming));
    json_t *params = json_object();
    for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at))
        json_object_set(params, json_object_iter_key(at), json_object_get(time->params, json_object_iter_key(at)));
    return params;
}

static void pool_free(gpointer data) {
    Pool *pool = data;
    g_ptr_array_unref(pool->times[OLD]);
    g_ptr_array_unref(pool->times[NEW]);
    g_free(pool);
}

static Pool *find_pool(const TimePairing *pairing, const Time *time) {
    json_auto_t *identity = json_pack("[s o s? i]", file_key(time, pairing->naming), telling_params(pairing, time),
                                      time->update, (int)time->namesakes);
    g_autofree char *key = json_dumps(identity, JSON_SORT_KEYS);
    Pool *pool = g_hash_table_lookup(pairing->pool_by_key, key);
    if (pool)
        return pool;
    pool = g_new(Pool, 1);
    *pool = (Pool){{g_ptr_array_new(), g_ptr_array_new()}};
    g_hash_table_insert(pairing->pool_by_key, g_steal_pointer(&key), pool);
    g_ptr_array_add(pairing->pools, pool);
    return pool;
}

// The value of one field of the estimates at that position in their order, from 0 to 1 less than their count; between
// two, their mean. NAN if one lacks the field.
static double ranked(const GArray *estimates, size_t offset, double position) {
    g_autofree double *values = g_new(double, estimates->len);
    for (uint32_t i = 0; i < estimates->len; i++) {
        memcpy(&values[i], (const char *)&g_array_index(estimates, Estimate, i) + offset, sizeof *values);
        if (isnan(values[i]))
            return NAN;
    }
    sort_reals(values, estimates->len);
    return (values[(size_t)floor(position)] + values[(size_t)ceil(position)]) / 2;
}

static double median_of(const GArray *estimates, size_t offset) {
    return ranked(estimates, offset, (estimates->len - 1) / 2.0);
}

// Takes in the spread of the reports, less `cut` of them at each end.
static Interval pool_interval(const GArray *estimates, size_t offset, uint32_t cut) {
    return (Interval){median_of(estimates, offset + offsetof(Interval, median)),
                      ranked(estimates, offset + offsetof(Interval, low), cut),
                      ranked(estimates, offset + offsetof(Interval, high), estimates->len - 1 - cut)};
}

static Intervals pool_intervals(const GArray *estimates, size_t offset) {
    const uint32_t count = estimates->len;
    return (Intervals){pool_interval(estimates, offset, stats_interval_cut(count)),
                       pool_interval(estimates, offset, count / 4)};
}

// Every figure is a median or a rank, so that one odd process cannot move it far.
static Estimate combine(const GPtrArray *times) {
    g_autoptr(GArray) each = g_array_new(false, false, sizeof(Estimate));
    Estimate all = {.has_interval = true};
    for (uint32_t i = 0; i < times->len; i++) {
        const Estimate *estimate = &((const Time *)times->pdata[i])->estimate;
        all.has_failed |= estimate->has_failed;
        all.has_interval &= estimate->has_interval;
        if (estimate->reports)
            g_array_append_vals(each, estimate, 1);
    }
    all.reports = each->len;
    if (!all.reports) {
        all.shown.median = all.gpu.all.median = NAN;
        return all;
    }
    all.shown = pool_interval(each, offsetof(Estimate, shown), stats_interval_cut(each->len));
    all.time = pool_intervals(each, offsetof(Estimate, time));
    all.gpu = pool_intervals(each, offsetof(Estimate, gpu));
    all.min = median_of(each, offsetof(Estimate, min));
    all.p5 = median_of(each, offsetof(Estimate, p5));
    all.p95 = median_of(each, offsetof(Estimate, p95));
    all.launch_us = median_of(each, offsetof(Estimate, launch_us));
    all.fastest_launch_us = ranked(each, offsetof(Estimate, fastest_launch_us), 0);
    return all;
}

static void warn_of_setting(const json_t *old, const json_t *new, const char *key, const char *what, GHashTable *said,
                            Diagnostics *diags) {
    const json_t *values[SIDES] = {json_object_get(old, key), json_object_get(new, key)};
    if (!values[OLD] || !values[NEW] || json_equal(values[OLD], values[NEW]) || !g_hash_table_add(said, (gpointer)key))
        return;
    g_autofree char *before = json_dumps(values[OLD], JSON_ENCODE_ANY);
    g_autofree char *after = json_dumps(values[NEW], JSON_ENCODE_ANY);
    diag_warning(diags, DIAG_COMPARE, NOWHERE, "the %s differ: %s before, %s now", what, before, after);
}

// A param that only one side has, as after `tune` or `expand`, says nothing about the work.
static void warn_of_params(const Time *old, const Time *new, Diagnostics *diags) {
    for (void *at = json_object_iter(old->params); at; at = json_object_iter_next(old->params, at)) {
        const json_t *value = json_object_get(new->params, json_object_iter_key(at));
        if (!value || json_equal(value, json_object_iter_value(at)))
            continue;
        g_autofree char *before = json_dumps(json_object_iter_value(at), JSON_ENCODE_ANY);
        g_autofree char *after = json_dumps(value, JSON_ENCODE_ANY);
        diag_warning(diags, DIAG_COMPARE, NOWHERE, "the params of %s differ: %s is %s before, %s now", new->file,
                     json_object_iter_key(at), before, after);
    }
}

static void warn_of_settings(const Time *old, const Time *new, GHashTable *said, Diagnostics *diags) {
    warn_of_setting(old->device, new->device, "name", "GPUs", said, diags);
    warn_of_setting(old->device, new->device, "driver_version", "drivers", said, diags);
    warn_of_setting(old->timing, new->timing, "batch", "values of --batch", said, diags);
    warn_of_setting(old->timing, new->timing, "cold", "values of --cold", said, diags);
    warn_of_setting(old->report, new->report, "flags", "flags", said, diags);
}

// Each report is held against the first of the other side, so that no odd one is pooled unnoticed.
static void warn_of_pool(const Pool *pool, GHashTable *said, Diagnostics *diags) {
    const GPtrArray *old = pool->times[OLD];
    const GPtrArray *new = pool->times[NEW];
    for (uint32_t i = 0; i < new->len; i++)
        warn_of_settings(old->pdata[0], new->pdata[i], said, diags);
    for (uint32_t i = 1; i < old->len; i++)
        warn_of_settings(old->pdata[i], new->pdata[0], said, diags);
    warn_of_params(old->pdata[0], new->pdata[0], diags);
}

static json_t *list_profiles(const GPtrArray *times) {
    json_t *profiles = json_array();
    for (uint32_t i = 0; i < times->len; i++)
        json_array_append(profiles, ((const Time *)times->pdata[i])->profile);
    return profiles;
}

static void add_differences(Differences *comparison, const TimePairing *pairing, Diagnostics *diags) {
    g_autoptr(GHashTable) said = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < pairing->pools->len; i++) {
        const Pool *pool = pairing->pools->pdata[i];
        const Time *time = pool->times[pool->times[NEW]->len ? NEW : OLD]->pdata[0];
        Difference difference = {arena_strdup(comparison->arena, time->file), telling_params(pairing, time),
                                 time->update ? arena_strdup(comparison->arena, time->update) : NULL,
                                 combine(pool->times[OLD]), combine(pool->times[NEW])};
        difference_judge(&difference, &comparison->options);
        json_auto_t *old_profiles = list_profiles(pool->times[OLD]);
        json_auto_t *new_profiles = list_profiles(pool->times[NEW]);
        difference.kernels =
            compare_profiles(old_profiles, new_profiles, comparison->options.threshold, comparison->arena);
        differences_add(comparison, &difference);
        if (difference.old.reports && difference.new.reports)
            warn_of_pool(pool, said, diags);
    }
}

static void pair_sides(Differences *comparison, const ReportSet sides[SIDES], Diagnostics *diags) {
    json_auto_t *varying = json_object();
    g_autoptr(GHashTable) pool_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) pools = g_ptr_array_new_with_free_func(pool_free);
    TimePairing pairing = {BY_NOTHING, varying, pool_by_key, pools};
    while (!tells_files_apart(&sides[OLD], pairing.naming) || !tells_files_apart(&sides[NEW], pairing.naming))
        pairing.naming++;
    for (int side = OLD; side < SIDES; side++)
        find_varying(&pairing, &sides[side]);
    for (int side = OLD; side < SIDES; side++)
        for (uint32_t i = 0; i < sides[side].times->len; i++)
            g_ptr_array_add(find_pool(&pairing, time_at(&sides[side], i))->times[side],
                            (gpointer)time_at(&sides[side], i));
    add_differences(comparison, &pairing, diags);
}

static void difference_clear(gpointer difference) {
    json_decref(((Difference *)difference)->params);
    g_clear_pointer(&((Difference *)difference)->kernels, g_array_unref);
}

void differences_add(Differences *comparison, const Difference *row) {
    comparison->counts[row->verdict]++;
    g_array_append_vals(comparison->rows, row, 1);
}

Differences *differences_new(const CompareOptions *options) {
    Differences *comparison = g_new(Differences, 1);
    *comparison = (Differences){*options, g_array_new(false, false, sizeof(Difference)), .arena = arena_new()};
    g_array_set_clear_func(comparison->rows, difference_clear);
    return comparison;
}

Differences *compare_reports(const CompareOptions *options, Diagnostics *diags) {
    Differences *comparison = differences_new(options);
    g_auto(ReportSet) old;
    g_auto(ReportSet) new;
    const bool has_old = side_read(&old, options->old_path, false, options->metric, diags);
    if (!side_read(&new, options->new_path, true, options->metric, diags) || !has_old)
        return comparison;
    pair_sides(comparison, (const ReportSet[]){old, new}, diags);
    if (comparison->counts[VERDICT_ONLY_OLD] + comparison->counts[VERDICT_ONLY_NEW] == comparison->rows->len)
        diag_help(diag_error(diags, DIAG_BAD_VALUE, NOWHERE, "%s and %s have no time in common", old.path, new.path),
                  "reports are paired by their files, by the params that were swept, and by the names of updates");
    return comparison;
}

void differences_free(Differences *comparison) {
    g_array_unref(comparison->rows);
    arena_free(comparison->arena);
    g_free(comparison);
}
