// Settings that CUDA accepts and that do nothing.
#include "checks.h"

enum { LOWEST_PRIORITY = 0, HIGHEST_PRIORITY = -5 };

// Returns whether it warned.
static bool check_priority(const Plan *plan, const Node *node, Diagnostics *diags) {
    const int priority = (int32_t)kernel_attribute(node->kernel, ATTRIBUTE_PRIORITY)[0];
    const Graph *root = root_graph(plan, node);
    const bool is_used = root->flags & FLAG_NODE_PRIORITY;
    if (priority == LOWEST_PRIORITY || (is_used && priority < LOWEST_PRIORITY && priority >= HIGHEST_PRIORITY) ||
        is_allowed(plan, node, DIAG_IGNORED))
        return false;
    g_autofree char *path = node_path(plan, node);
    const Place place = node_key_place(node, "priority");
    Diagnostic *warning = NULL;
    if (is_used)
        warning = diag_help(diag_warning(diags, DIAG_IGNORED, place, "the priority %d of '%s' counts as %d", priority,
                                         path, CLAMP(priority, HIGHEST_PRIORITY, LOWEST_PRIORITY)),
                            "priorities run from %d, the lowest, to %d", LOWEST_PRIORITY, HIGHEST_PRIORITY);
    else
        warning = diag_warning(diags, DIAG_IGNORED, place,
                               "the priority of '%s' does nothing without the flag use_node_priority", path);
    if (!is_used && root->role != GRAPH_SETUP)
        diag_help(warning, "add use_node_priority to the 'flags' of '%s'", root->name);
    diag_node(warning, path);
    return true;
}

static void check_idle_graph(const Plan *plan, uint32_t index, Diagnostics *diags) {
    const Graph *graph = plan_graph(plan, index);
    // An update may bring a graph into use.
    if (graph_is_instantiated(graph) || (plan->updates->len && index != MAIN_GRAPH))
        return;
    if (index == MAIN_GRAPH && graph->node_count)
        diag_help(diag_warning(diags, DIAG_IGNORED, graph->place, "these nodes never run, since 'launch' lacks main"),
                  "add main to 'launch'");
    else if (graph->node_count)
        diag_help(diag_warning(diags, DIAG_IGNORED, graph->place, "the graph '%s' never runs", graph->name),
                  "name it in 'launch', in a graph node's 'use' or in a kernel's 'args'");
    else if (graph->flags)
        diag_help(diag_warning(diags, DIAG_IGNORED, graph->flags_place,
                               "the flags of '%s' do nothing, since it is not launched by itself", graph->name),
                  "a child runs under the flags of the graph that is launched");
}

void check_ignored(const Plan *plan, Diagnostics *diags) {
    const Pair *warned = NULL;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        if (node->type == NODE_KERNEL && !node->has_failed && node->source != warned &&
            check_priority(plan, node, diags))
            warned = node->source;
    }
    // After any error, a name of a graph may have gone unread.
    for (uint32_t i = 0; i < plan->graphs->len && !(diags && diag_status(diags)) && !plan->is_partial; i++)
        if (plan_graph(plan, i)->role == GRAPH_NAMED)
            check_idle_graph(plan, i, diags);
}
