// Decides from their labels which nodes share a box, and which boxes share a frame.
#include "dot_picture.h"

#include "nodes/nodes.h"

// With more boxes than this for labelled nodes, a picture shows less of each.
enum { MOST_BOXES = 26 };

typedef struct {
    const Plan *plan;
    Labels *labels;
    Arena *arena;
    Grouping *of;       // by node
    GHashTable *counts; // by label: its runs of nodes so far. Or by label and function: such nodes so far
} Grouper;

// NULL if it has none, or only that of the node around it.
static const char *own_label(const Plan *plan, const Node *node) {
    const uint32_t parent = node_holder(plan, node);
    return parent != NONE && g_strcmp0(node->label, plan_node(plan, parent)->label) == 0 ? NULL : node->label;
}

static uint32_t count_up(const Grouper *grouper, const char *key, bool is_new) {
    const uint32_t count = GPOINTER_TO_UINT(g_hash_table_lookup(grouper->counts, key)) + is_new;
    g_hash_table_insert(grouper->counts, (gpointer)key, GUINT_TO_POINTER(count));
    return count;
}

// The n-th node of a kind in one layer shares its box with the n-th in each other layer.
static Grouping group_alone(const Grouper *grouper, const Node *node, const char *label) {
    const char *folded = label_folded(grouper->labels, label);
    if (node->rank || node->nested_count)
        return (Grouping){arena_printf(grouper->arena, "%s\n%s", folded, node->name), folded};
    const char *kind = arena_printf(grouper->arena, "%d %u", node->type, node_symbol(node));
    const uint32_t number = count_up(grouper, arena_printf(grouper->arena, "%s\n%s", label, kind), true);
    return (Grouping){arena_printf(grouper->arena, "%s\n%s %u", folded, kind, number), folded};
}

// Nodes of one label share a box, until those of another come between.
static Grouping group_run(const Grouper *grouper, uint32_t index, const char *whole, uint32_t levels) {
    const Node *node = plan_node(grouper->plan, index);
    const char *label = label_start(grouper->labels, whole, levels);
    const char *folded = label_folded(grouper->labels, label);
    bool goes_on = index && grouper->of[index - 1].label == label;
    for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++)
        goes_on |= grouper->of[plan_edge(grouper->plan, at)->from].label == label;
    const uint32_t own_levels = label_levels(label);
    const bool is_frame = own_levels < levels && label_has_children(grouper->labels, label);
    return (Grouping){arena_printf(grouper->arena, "%s\n%u", folded, count_up(grouper, label, !goes_on)),
                      is_frame         ? folded
                      : own_levels > 1 ? label_start(grouper->labels, folded, own_levels - 1)
                                       : NULL,
                      label};
}

// `levels` is 0 to keep each node of a layer apart. Returns the number of boxes for labelled nodes.
static uint32_t group_all(const Grouper *grouper, uint32_t levels) {
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_remove_all(grouper->counts);
    for (uint32_t i = 0; i < grouper->plan->nodes->len; i++) {
        const Node *node = plan_node(grouper->plan, i);
        const char *label = own_label(grouper->plan, node);
        if (!label)
            continue;
        grouper->of[i] =
            levels && !node->nested_count ? group_run(grouper, i, label, levels) : group_alone(grouper, node, label);
        g_hash_table_add(keys, (gpointer)grouper->of[i].key);
    }
    return g_hash_table_size(keys);
}

Grouping *group_nodes(const Plan *plan, Labels *labels, bool is_unfolded, Arena *arena) {
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    const Grouper grouper = {plan, labels, arena, ARENA_NEW(arena, Grouping, plan->nodes->len + 1), counts};
    uint32_t levels = 0;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        grouper.of[i].frame = own_label(plan, plan_node(plan, i));
        levels = MAX(levels, grouper.of[i].frame ? label_levels(grouper.of[i].frame) : 0);
    }
    uint32_t boxes = is_unfolded ? 0 : group_all(&grouper, 0);
    for (; boxes > MOST_BOXES && levels; levels--)
        boxes = group_all(&grouper, levels);
    return grouper.of;
}
