// The table of node types, and the calls that go through it.
#include "common.h"

#define KIND_ADDRESS(name, ...) &name##_KIND,
const NodeKind *const NODE_KINDS[NODE_TYPE_COUNT] = {NODE_TYPES(KIND_ADDRESS)};

void node_accesses(const Plan *plan, const Node *node, GArray *accesses) {
    const uint32_t first = accesses->len;
    // What the tool's own kernels read counts for the conditional that they serve.
    if (NODE_KINDS[node->type]->accesses && !node->has_failed && !node->is_internal)
        NODE_KINDS[node->type]->accesses(plan, node, accesses);
    // An alias has the dtype and shape of the buffer whose memory it shows.
    for (uint32_t i = first; i < accesses->len; i++) {
        uint32_t *buffer = &g_array_index(accesses, Access, i).view.buffer;
        *buffer = plan_unaliased(plan, *buffer);
    }
}

CUgraphNodeParams node_lower(const Lowering *lowering, const Node *node) {
    CUgraphNodeParams params = {.type = (CUgraphNodeType)node->type};
    if (NODE_KINDS[node->type]->lower)
        NODE_KINDS[node->type]->lower(lowering, node, &params);
    return params;
}

bool node_waits(const Node *node) {
    for (uint32_t i = 0; node->type == NODE_BATCH_MEM_OP && i < node->batch->count; i++)
        if (node->batch->ops[i].kind == MEM_OP_WAIT)
            return true;
    return node->type == NODE_SEMAPHORE_WAIT;
}

bool node_updates_on_device(const Node *node) {
    return node->type == NODE_KERNEL &&
           (node->kernel->device_node || arguments_have(&node->kernel->arguments, ARGUMENT_DEVICE_NODE));
}

bool node_diff(const UpdateContext *update, const Node *old, const Node *new, Refusal *refusal) {
    return NODE_KINDS[new->type]->diff && NODE_KINDS[new->type]->diff(update, old, new, refusal);
}
