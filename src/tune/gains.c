// Says where a relaxed graph gains, in the program's own terms, so that the program can be changed likewise.
#include "rewriter.h"
#include "values.h"

#include "model/labels.h"

typedef struct {
    const Plan *plan;
    Labels *labels;
    Arena *arena;
    const Rewriter *rewriter;
    GArray *groups;
} GainGroups;

// Its label with repeats folded, or else its name without the number that a capture or a `for` gives it.
static const char *folded_name(const GainGroups *grouping, const Node *node) {
    if (node->label)
        return label_folded(grouping->labels, node->label);
    const size_t digits = node->name[0] == 'n' ? strspn(node->name + 1, "0123456789") : 0;
    return digits && node->name[1 + digits] == '_' ? node->name + digits + 2 : node->name;
}

static bool writes_moved_value(const GainGroups *grouping, const Node *node) {
    const Values *values = grouping->rewriter->basis->values;
    for (uint32_t i = 0;
         grouping->rewriter->is_moved && node->origin != NONE && i < values->operands[node->origin]->len; i++)
        if (operand_at(values, node->origin, i)->writes &&
            grouping->rewriter->is_moved[operand_at(values, node->origin, i)->value])
            return true;
    return false;
}

static void add_member(const GainGroups *grouping, GainGroup *group, const Node *node, double saving_us) {
    const char *name = folded_name(grouping, node);
    uint32_t at = 0;
    while (at < group->members->len && strcmp(g_array_index(group->members, GainMember, at).name, name) != 0)
        at++;
    if (at == group->members->len)
        g_array_append_val(group->members, (GainMember){arena_strdup(grouping->arena, name)});
    GainMember *member = &g_array_index(group->members, GainMember, at);
    member->saving_us += saving_us;
    member->needs_memory |= writes_moved_value(grouping, node);
    group->saving_us += saving_us;
}

// The levels of labels that the two have in common, or else the name of the one on the critical path.
static const char *group_name(const GainGroups *grouping, const Node *critical, const Node *beside) {
    const char *name = critical->label && beside->label ? critical->label : NULL;
    for (uint32_t levels = name ? label_levels(name) : 0; levels > 0; levels--) {
        const char *start = label_start(grouping->labels, name, levels);
        if (strcmp(start, label_start(grouping->labels, beside->label, levels)) == 0)
            return label_folded(grouping->labels, start);
    }
    return folded_name(grouping, critical);
}

static void add_pair(const GainGroups *grouping, const Node *critical, const Node *beside, double saving_us) {
    const char *name = group_name(grouping, critical, beside);
    uint32_t at = 0;
    while (at < grouping->groups->len && strcmp(gain_group(grouping->groups, at)->name, name) != 0)
        at++;
    if (at == grouping->groups->len) {
        const GainGroup group = {arena_strdup(grouping->arena, name), MAX(label_repeats(grouping->labels, name), 1),
                                 .members = g_array_new(false, false, sizeof(GainMember))};
        g_array_append_val(grouping->groups, group);
    }
    add_member(grouping, gain_group(grouping->groups, at), critical, 0);
    add_member(grouping, gain_group(grouping->groups, at), beside, saving_us);
}

// Marks the nodes on the critical paths by their origin. Nodes without one share the spare last item. The caller frees
// it.
static bool *mark_critical_paths(const Plan *plan, const NodeTimes *times, uint32_t origins) {
    bool *is_critical = g_new0(bool, origins + 1);
    for (uint32_t g = 0; g < plan->graphs->len; g++)
        for (uint32_t i = last_to_end(plan_graph(plan, g), times); i != NONE; i = times[i].last_source)
            is_critical[MIN(plan_node(plan, i)->origin, origins)] = graph_is_timed(plan, g);
    return is_critical;
}

DEFINE_ORDER(compare_groups, GainGroup, -item->saving_us)
DEFINE_ORDER(compare_members, GainMember, -item->saving_us)

static void group_clear(gpointer group) {
    g_array_unref(((GainGroup *)group)->members);
}

// A node that has left the critical path saves its time, beside the node that is on the path at that moment.
static void find_groups(const GainGroups *grouping, const bool *was_critical) {
    const Plan *plan = grouping->plan;
    const uint32_t origins = grouping->rewriter->basis->values->plan->nodes->len;
    g_autofree NodeTimes *times = schedule_nodes(plan, grouping->rewriter->node_us);
    g_autofree bool *is_critical = mark_critical_paths(plan, times, origins);
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        if (node->origin == NONE || !was_critical[node->origin] || is_critical[node->origin])
            continue;
        uint32_t critical = last_to_end(plan_graph(plan, node->graph), times);
        while (times[critical].start_us > (times[i].start_us + times[i].end_us) / 2)
            critical = times[critical].last_source;
        add_pair(grouping, plan_node(plan, critical), node, times[i].end_us - times[i].start_us);
    }
    g_array_sort(grouping->groups, compare_groups);
    for (uint32_t i = 0; i < grouping->groups->len; i++)
        g_array_sort(gain_group(grouping->groups, i)->members, compare_members);
}

static double critical_path_us(const Rewriter *rewriter) {
    const Plan *plan = rewriter->builder.plan;
    g_autofree NodeTimes *times = schedule_nodes(plan, rewriter->node_us);
    double us = 0;
    for (uint32_t g = 0; g < plan->graphs->len; g++)
        if (plan_graph(plan, g)->is_launched && plan_graph(plan, g)->node_count)
            us += times[last_to_end(plan_graph(plan, g), times)].end_us;
    return us;
}

double relaxed_bound(const Plan *plan, const RewriteBasis *basis) {
    RewriteBasis unlimited = *basis;
    unlimited.most_added_bytes = UINT64_MAX;
    const Recipe loosest = {{[REWRITE_CHILDREN] = 1, [REWRITE_SCRATCH] = SCRATCH_ALL, [REWRITE_RELAX] = 1}};
    g_auto(Rewriter) before = rewriter_apply(plan, (Recipe){0}, basis);
    g_auto(Rewriter) after = rewriter_apply(plan, loosest, &unlimited);
    return critical_path_us(&after) ? critical_path_us(&before) / critical_path_us(&after) : 1;
}

GArray *relaxed_gains(const Plan *plan, Recipe recipe, const RewriteBasis *basis, Arena *arena) {
    g_auto(Rewriter) before =
        rewriter_apply(plan, (Recipe){{[REWRITE_CHILDREN] = recipe.use[REWRITE_CHILDREN]}}, basis);
    g_auto(Rewriter) after = rewriter_apply(plan, recipe, basis);
    g_autofree NodeTimes *times = schedule_nodes(before.builder.plan, before.node_us);
    g_autofree bool *was_critical = mark_critical_paths(before.builder.plan, times, plan->nodes->len);
    g_autoptr(Labels) labels = labels_new(plan);
    GArray *groups = g_array_new(false, false, sizeof(GainGroup));
    g_array_set_clear_func(groups, group_clear);
    find_groups(&(GainGroups){after.builder.plan, labels, arena, &after, groups}, was_critical);
    return groups;
}
