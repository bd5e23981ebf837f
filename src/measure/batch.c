// Warns where the runs of a --batch, which have no reset between them, may not all do the same work.
#include "measure/sample.h"

// Whether what the node finds in that memory decides which work is done, or when.
static bool decides_by(const Node *node, const Access *access) {
    return node->type == NODE_CONDITIONAL || access->mode == ACCESS_WAIT ||
           (node->type == NODE_KERNEL && arguments_have(&node->kernel->arguments, ARGUMENT_HANDLE));
}

static const GArray *accesses_in_run(const Plan *plan, const Node *node, GArray *accesses) {
    g_array_set_size(accesses, 0);
    if (plan_graph(plan, node->graph)->root != plan->setup)
        node_accesses(plan, node, accesses);
    return accesses;
}

void warn_of_batch(const Plan *plan, Diagnostics *diags) {
    g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
    g_autofree bool *is_changed = g_new0(bool, plan->buffers->len + 1);
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        for (uint32_t k = accesses_in_run(plan, plan_node(plan, i), accesses)->len; k-- > 0;) {
            const Access *access = &g_array_index(accesses, Access, k);
            is_changed[access->view.buffer] |= may_write(access);
        }
    }
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        for (uint32_t k = accesses_in_run(plan, node, accesses)->len; k-- > 0;) {
            const Access *access = &g_array_index(accesses, Access, k);
            const Buffer *buffer = plan_buffer(plan, access->view.buffer);
            if (!is_changed[access->view.buffer] || buffer->memory == MEMORY_GRAPH || !decides_by(node, access))
                continue;
            g_autofree char *path = node_path(plan, node);
            Diagnostic *warning = diag_warning(diags, DIAG_BATCH, node_place(node),
                                               "'%s' depends on '%s', which a run changes and --batch does not reset, "
                                               "so later runs may do other work than the first",
                                               path, buffer->name);
            diag_help(diag_node(warning, path), "leave out --batch, unless the graph itself resets '%s'", buffer->name);
        }
    }
}
