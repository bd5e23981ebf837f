// Sums a profile up by function and by label, and finds the time in which the GPU was idle.
#include "result/profile.h"

#include "model/labels.h"

#include <math.h>

DEFINE_ORDER(longest_function_first, FunctionTime, -item->total_us)

static const char *name_of(const Profile *profile, const NodeTime *time, GHashTable *demangled) {
    if (!time->function)
        return time->node->is_internal ? "condition" : NODE_TYPE_WORDS[time->node->type].name;
    char *name = g_hash_table_lookup(demangled, time->function);
    if (!name) {
        name = demangle(time->function);
        arena_adopt(profile->arena, name);
        g_hash_table_insert(demangled, (gpointer)time->function, name);
    }
    return name;
}

static void sum_functions(Profile *profile) {
    g_autoptr(GHashTable) demangled = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) indexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = 0; i < profile->nodes->len; i++) {
        const NodeTime *time = profile_node(profile, i);
        const FunctionTime first = {name_of(profile, time, demangled), time->function && time->node->type != NODE_HOST};
        char *key = g_strdup_printf("%d %s", first.is_kernel, first.name);
        uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(indexes, key));
        number = number ? number : g_array_append_val(profile->functions, first)->len;
        g_hash_table_insert(indexes, key, GUINT_TO_POINTER(number));
        FunctionTime *function = &g_array_index(profile->functions, FunctionTime, number - 1);
        function->count += time->count;
        function->total_us += time->total_us;
        function->use.registers = MAX(function->use.registers, time->use.registers);
        function->use.shared_bytes = MAX(function->use.shared_bytes, time->use.shared_bytes);
        function->use.occupancy += (time->use.occupancy - function->use.occupancy) *
                                   (function->total_us > 0 ? time->total_us / function->total_us : 1);
        profile->nodes_us += time->total_us;
        profile->small_us += time->use.is_small ? time->total_us : 0;
    }
    g_array_sort(profile->functions, longest_function_first);
}

typedef struct {
    LabelTime time;
    GPtrArray *children;
} Branch;

static void branch_free(gpointer data) {
    g_ptr_array_unref(((Branch *)data)->children);
    g_free(data);
}

DEFINE_ORDER(longest_branch_first, Branch *, -(*item)->time.total_us)

static void list_branches(Profile *profile, GPtrArray *branches) {
    g_ptr_array_sort(branches, longest_branch_first);
    for (uint32_t i = 0; i < branches->len; i++) {
        const Branch *branch = branches->pdata[i];
        g_array_append_vals(profile->labels, &branch->time, 1);
        list_branches(profile, branch->children);
    }
}

static void sum_labels(Profile *profile) {
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    for (uint32_t i = 0; i < profile->nodes->len; i++)
        if (profile_node(profile, i)->node->label)
            g_ptr_array_add(texts, (gpointer)profile_node(profile, i)->node->label);
    g_autoptr(Labels) labels = labels_of(texts);
    g_autoptr(GHashTable) by_label = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) roots = g_ptr_array_new_with_free_func(branch_free);
    for (uint32_t i = 0; i < profile->nodes->len && texts->len; i++) {
        const NodeTime *time = profile_node(profile, i);
        const char *label = time->node->label ? time->node->label : "";
        GPtrArray *siblings = roots;
        for (uint32_t level = 0; level < MIN(label_levels(label), MOST_LABEL_LEVELS); level++) {
            const char *folded = label_folded(labels, label_start(labels, label, level + 1));
            Branch *branch = g_hash_table_lookup(by_label, folded);
            if (!branch) {
                branch = g_new(Branch, 1);
                *branch = (Branch){{arena_strdup(profile->arena, folded), level, label_repeats(labels, folded)},
                                   g_ptr_array_new_with_free_func(branch_free)};
                g_hash_table_insert(by_label, (gpointer)folded, branch);
                g_ptr_array_add(siblings, branch);
            }
            branch->time.count += time->count;
            branch->time.total_us += time->total_us;
            siblings = branch->children;
        }
    }
    list_branches(profile, roots);
}

void profile_sum_up(Profile *profile) {
    sum_functions(profile);
    sum_labels(profile);
    double busy_until_us = 0;
    for (uint32_t i = 0; i < profile->activities->len; i++) {
        profile->gaps_us += fmax(profile_activity(profile, i)->start_us - busy_until_us, 0);
        busy_until_us = fmax(busy_until_us, profile_activity(profile, i)->end_us);
    }
}
