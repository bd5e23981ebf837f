// Finds the kernels that account for the difference between two profiles. They are matched by function and label, since
// one more node renumbers all those after it in a capture.
#include "parts.h"

#include "model/labels.h"
#include "result/result.h"

#include <math.h>

// A kernel's time differs by about this much from one profile to the next.
static const double JITTER_US = 0.15;

// One function under one label, with its figures in each profile: first the old ones, then the new.
typedef struct {
    KernelChange change;
    double *counts;
    double *totals;
} KernelSeries;

typedef struct {
    Arena *arena;
    Labels *labels; // NULL unless both sides have some
    GHashTable *by_key;
    GPtrArray *series;
    size_t profile_count;
} Matching;

static const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static const json_t *nodes_of(const json_t *profiles, size_t index) {
    return json_object_get(json_array_get(profiles, index), "nodes");
}

static Labels *gather_labels(const json_t *const sides[SIDES]) {
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    for (int side = OLD; side < SIDES; side++) {
        const uint32_t before = texts->len;
        for (size_t p = 0; p < json_array_size(sides[side]); p++)
            for (size_t i = 0; i < json_array_size(nodes_of(sides[side], p)); i++)
                if (text_at(json_array_get(nodes_of(sides[side], p), i), "label"))
                    g_ptr_array_add(texts, (gpointer)text_at(json_array_get(nodes_of(sides[side], p), i), "label"));
        if (texts->len == before)
            return NULL;
    }
    return labels_of(texts);
}

static void add_node(const Matching *matching, const json_t *node, size_t profile) {
    const char *symbol = text_at(node, text_at(node, "function") ? "function" : "type");
    const char *label =
        matching->labels && text_at(node, "label") ? label_folded(matching->labels, text_at(node, "label")) : NULL;
    g_autofree char *function = demangle(symbol ? symbol : "?");
    g_autofree char *key = g_strconcat(function, "\n", label, NULL);
    KernelSeries *series = g_hash_table_lookup(matching->by_key, key);
    if (!series) {
        Arena *arena = matching->arena;
        series = ARENA_NEW(arena, KernelSeries, 1);
        *series = (KernelSeries){{arena_strdup(arena, function), label ? arena_strdup(arena, label) : NULL},
                                 ARENA_NEW(arena, double, matching->profile_count),
                                 ARENA_NEW(arena, double, matching->profile_count)};
        g_hash_table_insert(matching->by_key, g_steal_pointer(&key), series);
        g_ptr_array_add(matching->series, series);
    }
    series->counts[profile] += json_number_value(json_object_get(node, "count"));
    series->totals[profile] += json_number_value(json_object_get(node, "total_us"));
}

static double change_size(const KernelChange *change) {
    return fabs(change->total_us[NEW] - change->total_us[OLD]);
}

// False if the kernel is as it was.
static bool classify(KernelChange *change, double threshold) {
    change->kind = !change->count[OLD]                             ? KERNEL_ADDED
                   : !change->count[NEW]                           ? KERNEL_REMOVED
                   : change->total_us[NEW] > change->total_us[OLD] ? KERNEL_SLOWER
                                                                   : KERNEL_FASTER;
    return change->count[OLD] != change->count[NEW] ||
           change_size(change) > fmax(threshold * change->total_us[OLD], JITTER_US * sqrt(change->count[OLD]));
}

DEFINE_ORDER(largest_first, KernelChange, -change_size(item))

GArray *compare_profiles(const json_t *old, const json_t *new, double threshold, Arena *arena) {
    const json_t *const sides[SIDES] = {old, new};
    const size_t starts[SIDES + 1] = {0, json_array_size(old), json_array_size(old) + json_array_size(new)};
    if (!json_array_size(old) || !json_array_size(new))
        return NULL;
    g_autoptr(Labels) labels = gather_labels(sides);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    const Matching matching = {arena, labels, by_key, all, starts[SIDES]};
    for (int side = OLD; side < SIDES; side++)
        for (size_t p = 0; p < json_array_size(sides[side]); p++)
            for (size_t i = 0; i < json_array_size(nodes_of(sides[side], p)); i++)
                add_node(&matching, json_array_get(nodes_of(sides[side], p), i), starts[side] + p);
    GArray *changes = g_array_new(false, false, sizeof(KernelChange));
    double whole_us = 0;
    for (uint32_t i = 0; i < all->len; i++) {
        KernelSeries *series = all->pdata[i];
        for (int side = OLD; side < SIDES; side++) {
            const uint32_t count = (uint32_t)(starts[side + 1] - starts[side]);
            series->change.count[side] = stats_of(arena, series->counts + starts[side], count).median;
            series->change.total_us[side] = stats_of(arena, series->totals + starts[side], count).median;
        }
        whole_us += change_size(&series->change);
        if (classify(&series->change, threshold))
            g_array_append_val(changes, series->change);
    }
    for (uint32_t i = 0; i < changes->len && whole_us > 0; i++)
        g_array_index(changes, KernelChange, i).share =
            change_size(&g_array_index(changes, KernelChange, i)) / whole_us;
    g_array_sort(changes, largest_first);
    return changes;
}
