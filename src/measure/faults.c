// Says what went wrong in a run.
#include "runner_private.h"

static bool is_fault(CUresult result) {
    return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_ASSERT ||
           (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
}

// The driver does not say which kernel faulted, so one is named only if there is no other.
static const Node *only_own_kernel(const Plan *plan, bool is_setup) {
    const Node *only = NULL;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        if (node->type != NODE_KERNEL || node->is_disabled ||
            plan_module(plan, plan_symbol(plan, node->kernel->function)->module)->is_internal ||
            (plan_graph(plan, node->graph)->root == plan->setup) != is_setup)
            continue;
        if (only)
            return NULL;
        only = node;
    }
    return only;
}

bool report_run_failure(const Device *device, const Plan *plan, uint32_t root) {
    const Graph *graph = plan_graph(plan, root);
    const Node *node = is_fault(device->failure) ? only_own_kernel(plan, root == plan->setup) : NULL;
    Diagnostic *error =
        node ? device_report_node(device, plan, node) : device_report(device, graph->place, "graph", graph->name);
    if (is_fault(device->failure))
        diag_help(error, "a kernel faulted; 'compute-sanitizer cugraphrun -n 0 FILE' shows which, and the access");
    else if (device->failure == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)
        diag_help(error, "all blocks of a cooperative kernel must fit on the GPU at once; make its grid smaller");
    return false;
}

bool check_conditions(const Device *device, const Plan *plan) {
    const uint64_t word = device->mailbox->condition_fault;
    if (!word)
        return true;
    device->mailbox->condition_fault = 0;
    const uint32_t handle = (uint32_t)(word >> 32);
    const Node *node = handle < plan->conditionals->len ? plan_conditional(plan, handle) : NULL;
    g_autofree char *path = node ? node_path(plan, node) : g_strdup("?");
    diag_node(diag_error(device->diags, DIAG_CUDA, node ? node_place(node) : NOWHERE,
                         "the condition of '%s' could not be evaluated on the GPU: %s", path,
                         expr_fault_text((ExprFault)(uint32_t)word)),
              path);
    return false;
}
