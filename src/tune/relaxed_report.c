// The part of the report of `tune` that --relax adds.
#include "tuner.h"

#include "report/report.h"

enum { SHOWN_GROUPS = 6, SHOWN_MEMBERS = 5 };

// Leaves out the levels in front that the member shares with its group, but never its last level.
static const char *member_name(const GainGroup *group, const GainMember *member) {
    g_autofree char *levels = g_strconcat(group->name, "/", NULL);
    const char *name = member->name;
    for (size_t i = 0; levels[i] && levels[i] == member->name[i]; i++)
        if (levels[i] == '/')
            name = member->name + i + 1;
    return name;
}

static void append_members(GString *text, const char *heading, const GainGroup *group, bool only_with_memory) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < group->members->len; i++) {
        const GainMember *member = &g_array_index(group->members, GainMember, i);
        if ((!only_with_memory || member->needs_memory) && count++ < SHOWN_MEMBERS)
            g_string_append_printf(text, "%s%s", count > 1 ? ", " : heading, printable(member_name(group, member)));
    }
    if (count > SHOWN_MEMBERS)
        g_string_append_printf(text, " and %u more", count - SHOWN_MEMBERS);
    g_string_append(text, count ? "\n" : "");
}

void append_relaxed_gains(GString *text, const char *margin, const Tuning *tuning) {
    const GArray *groups = tuning->relaxing.groups;
    g_string_append_printf(text, "%sThe critical path allows %.2f times at most%s.\n", margin, tuning->relaxing.bound,
                           tuning->weights == WEIGHTS_MEASURED ? "" : ", if all nodes take the same time");
    if (!groups || !groups->len)
        return;
    g_string_append_printf(text, "\n%sThese now run side by side, and take so much off the critical path:\n", margin);
    g_autofree char *all = g_strdup_printf("%s    nodes: ", margin);
    g_autofree char *moved = g_strdup_printf("%s    with memory of their own: ", margin);
    for (uint32_t i = 0; i < MIN(groups->len, SHOWN_GROUPS); i++) {
        const GainGroup *group = gain_group(groups, i);
        g_string_append_printf(text, "%s- %s at %s", margin,
                               tuning->weights == WEIGHTS_MEASURED ? format_time(group->saving_us).text : "some time",
                               printable(group->name));
        g_string_append_printf(text, group->repeats > 1 ? ", over its %u repeats\n" : "\n", group->repeats);
        append_members(text, all, group, false);
        append_members(text, moved, group, true);
    }
    if (groups->len > SHOWN_GROUPS)
        g_string_append_printf(text, "%s- and %u smaller groups, which --json lists\n", margin,
                               groups->len - SHOWN_GROUPS);
}

static json_t *group_json(const GainGroup *group, bool is_timed) {
    json_t *members = json_array();
    for (uint32_t i = 0; i < group->members->len; i++) {
        const GainMember *member = &g_array_index(group->members, GainMember, i);
        json_array_append_new(
            members, json_pack("{so sb}", "name", json_text(member->name), "needs_memory", member->needs_memory));
    }
    return json_pack("{so si so so}", "name", json_text(group->name), "repeats", (int)group->repeats, "saving_us",
                     is_timed ? json_time(group->saving_us) : json_null(), "members", members);
}

json_t *relaxing_json(const Tuning *tuning) {
    const Relaxing *relaxing = &tuning->relaxing;
    if (!relaxing->bound)
        return json_null();
    json_t *groups = json_array();
    for (uint32_t i = 0; relaxing->groups && i < relaxing->groups->len; i++)
        json_array_append_new(groups, group_json(gain_group(relaxing->groups, i), tuning->weights == WEIGHTS_MEASURED));
    return json_pack("{so sI si si so}", "bound", json_time(relaxing->bound), "added_bytes",
                     (json_int_t)(tuning_winner(tuning) ? tuning->confirmation->added_bytes : 0), "opaque_nodes",
                     (int)relaxing->opaque_nodes, "races", (int)relaxing->races, "groups", groups);
}
