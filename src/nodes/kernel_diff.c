// What an update may change in a kernel node.
#include "kinds.h"

#include <string.h>

KernelHabits kernel_habits(const Plan *plan, const KernelNode *kernel) {
    const Symbol *function = plan_symbol(plan, kernel->function);
    return (KernelHabits){function->kernel->launches_graphs, function->kernel->updates_graphs,
                          !function->kernel->has_parameters};
}

bool same_call(const Update *update, const KernelNode *old, const KernelNode *new) {
    return old->shared == new->shared &&memcmp(old->grid, new->grid, sizeof old->grid) == 0 &&
           memcmp(old->block, new->block, sizeof old->block) == 0 &&
           same_arguments(update, &old->arguments, &new->arguments);
}

static void diff_attributes(const Update *update, const KernelNode *old, const KernelNode *new, Refusal *refusal) {
    const bool is_by_node = update->method == METHOD_NODES;
    const UpdateResult result = is_by_node ? UPDATE_NOT_SUPPORTED : UPDATE_ATTRIBUTES_CHANGED;
    if (old->is_cooperative != new->is_cooperative)
        refuse(refusal, result, "cooperative", "make it cooperative in both graphs",
               "changed cooperative from %s to %s; a kernel cannot start or cease to be cooperative",
               old->is_cooperative ? "true" : "false", new->is_cooperative ? "true" : "false");
    if (old->priority != new->priority && update->flags &FLAG_NODE_PRIORITY)
        refuse(refusal, result, "priority", "keep the priority, or instantiate without use_node_priority",
               "changed its priority from %d to %d; with use_node_priority, priorities are fixed at instantiation",
               old->priority, new->priority);
    if (is_by_node && old->priority != new->priority)
        refuse(refusal, result, "priority", "use 'method: graph'",
               "changed its priority from %d to %d; cuGraphExecNodeSetParams sets no attributes", old->priority,
               new->priority);
    if (is_by_node && memcmp(old->cluster, new->cluster, sizeof old->cluster) != 0)
        refuse(refusal, result, "cluster", "instantiate the graph afresh",
               "changed its cluster from %s to %s; cuGraphExecNodeSetParams sets no attributes",
               format_dimensions(old->cluster).text, format_dimensions(new->cluster).text);
}

// The function has changed.
static void diff_function(const Update *update, const KernelNode *old, const KernelNode *new, Refusal *refusal) {
    const char *from = plan_symbol(update->old_plan, old->function)->name;
    const char *to = plan_symbol(update->new_plan, new->function)->name;
    const KernelHabits was = kernel_habits(update->old_plan, old);
    const KernelHabits is = kernel_habits(update->new_plan, new);
    if (is.launch_graphs && !update->kernels.launch_graphs && !(update->flags & FLAG_DEVICE_LAUNCH))
        refuse(refusal, update->kernels.are_unknown ? UPDATE_UNKNOWN : UPDATE_UNSUPPORTED_FUNCTION_CHANGE, "function",
               "instantiate with device_launch, or with a kernel that calls cudaGraphLaunch",
               "changed its function from '%s' to '%s', which calls cudaGraphLaunch; some kernel must have done so "
               "when the graph was instantiated",
               from, to);
    const bool may_have_updated = was.are_unknown || (update->kernels.update_graphs && !update->is_as_instantiated);
    if (is.update_graphs && !was.update_graphs)
        refuse(refusal, may_have_updated ? UPDATE_UNKNOWN : UPDATE_UNSUPPORTED_FUNCTION_CHANGE, "function",
               "instantiate the node with such a function",
               "changed its function from '%s' to '%s', which updates graphs from the device; the node must have done "
               "so when the graph was instantiated",
               from, to);
    if (is.are_unknown)
        refuse(refusal, UPDATE_UNKNOWN, "function", "give the module as source, PTX, a cubin or an uncompressed fatbin",
               "changed its function from '%s' to '%s', whose image only a driver can read; it may not start to launch "
               "or update graphs from the device",
               from, to);
}

bool diff_kernel(const Update *update, const Node *old_node, const Node *new_node, Refusal *refusal) {
    const KernelNode *old = old_node->kernel;
    const KernelNode *new = new_node->kernel;
    const bool has_other_function = !same_function(update, old->function, new->function);
    // A change that no call can express counts before one that a call refuses.
    if (update->method == METHOD_NODES)
        diff_attributes(update, old, new, refusal);
    if (has_other_function)
        diff_function(update, old, new, refusal);
    diff_attributes(update, old, new, refusal);
    return has_other_function || !same_call(update, old, new);
}
