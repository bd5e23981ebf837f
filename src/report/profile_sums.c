// A profile by function and by label, as JSON and as tables.
#include "forms.h"

#include "model/labels.h"

#include <math.h>

enum { LEAST_ROWS = 8, LONGEST_FUNCTION = 44, LONGEST_LEVEL = 40 };

// A label gets a row if it has this share of the time, or if those before it leave too much of their parent unshown.
static const double NOTABLE_SHARE = 0.02;

static double share_of(const Profile *profile, double time_us) {
    return profile->nodes_us > 0 ? time_us / profile->nodes_us : 0;
}

static json_t *share_json(double share) {
    return json_real(round(share * 1e4) / 1e4);
}

static json_t *function_json(const Profile *profile, const FunctionTime *function) {
    json_t *object =
        json_pack("{so si so so}", "function", json_text(function->name), "count", (int)function->count, "total_us",
                  json_time(function->total_us), "share", share_json(share_of(profile, function->total_us)));
    const KernelUse *use = &function->use;
    if (function->is_kernel)
        json_object_update_new(
            object, json_pack("{so so so}", "registers", use->registers ? json_integer(use->registers) : json_null(),
                              "shared_bytes", use->registers ? json_integer(use->shared_bytes) : json_null(),
                              "occupancy", use->registers ? share_json(use->occupancy) : json_null()));
    return object;
}

json_t *profile_sums_json(const Profile *profile) {
    json_t *kernels = json_array();
    json_t *others = json_array();
    json_t *labels = json_array();
    for (uint32_t i = 0; i < profile->functions->len; i++) {
        const FunctionTime *function = &g_array_index(profile->functions, FunctionTime, i);
        json_array_append_new(function->is_kernel ? kernels : others, function_json(profile, function));
    }
    for (uint32_t i = 0; i < profile->labels->len; i++) {
        const LabelTime *time = &g_array_index(profile->labels, LabelTime, i);
        json_array_append_new(
            labels, json_pack("{so si si so so}", "label", json_text(*time->label ? time->label : NULL), "repeats",
                              (int)time->repeats, "count", (int)time->count, "total_us", json_time(time->total_us),
                              "share", share_json(share_of(profile, time->total_us))));
    }
    return json_pack("{so so so so so}", "kernels", kernels, "others", others, "labels", labels, "gaps_us",
                     json_time(profile->gaps_us), "small_kernels_us", json_time(profile->small_us));
}

char *function_title(const char *name) {
    g_autoptr(Arena) arena = arena_new();
    return g_strdup(strlen(name) <= LONGEST_FUNCTION ? name : function_short_name(arena, name));
}

static void add_times(Table *table, const Profile *profile, uint32_t count, double total_us) {
    table_add(table, "%s", format_count(count).text);
    table_add(table, "%s", format_time(total_us).text);
    table_add(table, "%.0f%%", 100 * share_of(profile, total_us));
}

void print_functions(const Profile *profile, const char *indent) {
    static const char *const HEADINGS[] = {"function", "count", "total", "share", "registers", "shared", "occupancy"};
    g_autoptr(Table) table = table_new("lrrrrrr");
    table_add_texts(table, HEADINGS, G_N_ELEMENTS(HEADINGS));
    double shown_us = 0;
    uint32_t rows = 0;
    for (; rows < profile->functions->len && (rows < LEAST_ROWS || share_of(profile, shown_us) < SHOWN_SHARE); rows++) {
        const FunctionTime *function = &g_array_index(profile->functions, FunctionTime, rows);
        const KernelUse *use = &function->use;
        g_autofree char *title = function_title(function->name);
        g_autofree char *occupancy = g_strdup_printf("%.0f%%", 100 * use->occupancy);
        table_add(table, "%s", title);
        add_times(table, profile, function->count, function->total_us);
        table_add(table, "%s", use->registers ? format_count(use->registers).text : "");
        table_add(table, "%s", use->registers ? format_bytes(use->shared_bytes).text : "");
        table_add(table, "%s", use->registers ? occupancy : "");
        shown_us += function->total_us;
    }
    table_print(table, indent);
    if (rows < profile->functions->len)
        printf("%sand %u more, with %s in all\n", indent, profile->functions->len - rows,
               format_time(fmax(profile->nodes_us - shown_us, 0)).text);
}

void print_labels(const Profile *profile, const char *indent) {
    static const char *const HEADINGS[] = {"label", "count", "total", "share"};
    if (!profile->labels->len)
        return;
    g_autoptr(Table) table = table_new("lrrr");
    table_add_texts(table, HEADINGS, G_N_ELEMENTS(HEADINGS));
    // By level: how much of the parent's time its rows have yet to show, and how many repeats it has.
    double unshown_us[MOST_LABEL_LEVELS + 1] = {SHOWN_SHARE * profile->nodes_us};
    uint32_t repeats[MOST_LABEL_LEVELS + 1] = {1};
    uint32_t deepest = 0;
    for (uint32_t i = 0; i < profile->labels->len; i++) {
        const LabelTime *time = &g_array_index(profile->labels, LabelTime, i);
        const bool is_notable = share_of(profile, time->total_us) >= NOTABLE_SHARE;
        if (time->level > deepest)
            continue;
        deepest = time->level;
        if (!is_notable && unshown_us[time->level] <= 0)
            continue;
        unshown_us[time->level] -= time->total_us;
        deepest += is_notable;
        unshown_us[time->level + 1] = 0;
        repeats[time->level + 1] = time->repeats;
        g_autofree char *level = shorten(*time->label ? label_last_level(time->label) : "(no label)", LONGEST_LEVEL);
        if (time->repeats > repeats[time->level])
            table_add(table, "%*s%s × %u", 2 * (int)time->level, "", level, time->repeats);
        else
            table_add(table, "%*s%s", 2 * (int)time->level, "", level);
        add_times(table, profile, time->count, time->total_us);
    }
    putchar('\n');
    table_print(table, indent);
}
