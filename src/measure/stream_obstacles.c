// Finds what in a graph plain stream calls cannot do.
#include "schedule.h"

static bool is_launched(const Plan *plan, const Node *node) {
    return root_graph(plan, node)->is_launched && !node->is_disabled;
}

bool streams_may_wait(const Plan *plan) {
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        // Kernels that signal each other through memory have to allow a race.
        if (is_launched(plan, node) && (node_waits(node) || node_allows(node, DIAG_RACE)))
            return true;
    }
    return false;
}

// Whether the node's outermost graph needs more lanes than there are. `roots` has the graphs that were asked about
// before, which fit, since the search ends at the first that does not.
static bool is_too_wide(const Plan *plan, const Node *node, GHashTable *roots) {
    const uint32_t root = plan_graph(plan, node->graph)->root;
    if (!g_hash_table_add(roots, GUINT_TO_POINTER(root)))
        return false;
    g_auto(Schedule) schedule = schedule_graph(plan, root, MOST_LANES);
    return schedule.is_folded;
}

static const char *find_obstacle(const Plan *plan, const Node *node, GHashTable *roots) {
    if (node->type == NODE_CONDITIONAL)
        return "a stream cannot branch or loop without a trip to the host";
    if (node->type == NODE_KERNEL && (plan_symbol(plan, node->kernel->function)->kernel->launches_graphs ||
                                      arguments_have(&node->kernel->arguments, ARGUMENT_GRAPH)))
        return "only a kernel that is in a graph can launch a graph";
    if (node_updates_on_device(node))
        return "only a node of a graph can be updated from the device";
    if (node->partition >= MOST_LANES)
        return "the GPU has too few queues to give each partition a stream";
    if (node_waits(node) && is_too_wide(plan, node, roots))
        return "the graph is wider than the GPU has queues, so this wait could hold up the work that ends it";
    return NULL;
}

static void search_plan(const Plan *plan, Arena *arena, Baseline *baseline, Diagnostics *diags) {
    g_autoptr(GHashTable) roots = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < plan->nodes->len && !baseline->obstacle; i++) {
        const Node *node = plan_node(plan, i);
        baseline->obstacle = is_launched(plan, node) ? find_obstacle(plan, node, roots) : NULL;
        if (!baseline->obstacle)
            continue;
        g_autofree char *path = node_path(plan, node);
        baseline->node = arena_strdup(arena, path);
        diag_node(diag_warning(diags, DIAG_IGNORED, node_place(node),
                               "--streams is left out, since streams cannot express the %s node '%s': %s",
                               NODE_TYPE_WORDS[node->type].name, path, baseline->obstacle),
                  path);
    }
}

void streams_find_obstacle(const Stage *stage, Arena *arena, Baseline *baseline, Diagnostics *diags) {
    for (uint32_t i = 0; i < stage_plan_count(stage); i++)
        search_plan(stage_plan(stage, i), arena, baseline, diags);
}
