// The driver accepts a kernel that launches a graph from a graph that has a conditional, and then the launch hangs.
#include "checks.h"
#include "facts.h"

static bool is_launcher(const Plan *plan, const Node *node) {
    return node->type == NODE_KERNEL && !node->has_failed && !node->is_disabled &&
           plan_symbol(plan, node->kernel->function)->kernel->launches_graphs;
}

static void report(const Plan *plan, const Node *node, const Node *conditional, Diagnostics *diags) {
    g_autofree char *path = node_path(plan, node);
    Diagnostic *warning = diag_warning(
        diags, DIAG_HANG, node_place(node),
        "'%s' calls cudaGraphLaunch in a graph that has a conditional, and such a launch may never end", path);
    diag_help(diag_node(warning, path), "put the two in different graphs of 'launch'");
    diag_note(warning, node_place(conditional), "the conditional is here");
}

void check_launchers(const Plan *plan, Diagnostics *diags) {
    bool has_graph_to_launch = false;
    for (uint32_t i = 0; i < plan->graphs->len; i++)
        has_graph_to_launch |= plan_graph(plan, i)->is_argument;
    if (!has_graph_to_launch)
        return;
    g_autofree const Node **conditionals = g_new0(const Node *, plan->graphs->len); // by outermost graph
    for (uint32_t handle = 0; handle < plan->conditionals->len; handle++)
        conditionals[root_graph(plan, plan_conditional(plan, handle))->root] = plan_conditional(plan, handle);
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        const Node *conditional = conditionals[root_graph(plan, node)->root];
        if (conditional && is_launcher(plan, node) && !is_allowed(plan, node, DIAG_HANG))
            report(plan, node, conditional, diags);
    }
}
