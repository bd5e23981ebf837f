#include "common.h"

const NodeKind *const NODE_KINDS[NODE_TYPE_COUNT] = {
    [NODE_KERNEL] = &KERNEL_KIND,
    [NODE_MEMCPY] = &MEMCPY_KIND,
    [NODE_MEMSET] = &MEMSET_KIND,
    [NODE_HOST] = &HOST_KIND,
    [NODE_GRAPH] = &GRAPH_KIND,
    [NODE_EMPTY] = &EMPTY_KIND,
    [NODE_EVENT_WAIT] = &EVENT_WAIT_KIND,
    [NODE_EVENT_RECORD] = &EVENT_RECORD_KIND,
    [NODE_SEMAPHORE_SIGNAL] = &SEMAPHORE_SIGNAL_KIND,
    [NODE_SEMAPHORE_WAIT] = &SEMAPHORE_WAIT_KIND,
    [NODE_ALLOC] = &ALLOC_KIND,
    [NODE_FREE] = &FREE_KIND,
    [NODE_BATCH_MEM_OP] = &BATCH_MEM_OP_KIND,
    [NODE_CONDITIONAL] = &CONDITIONAL_KIND,
};

void node_accesses(const Plan *plan, const Node *node, GArray *accesses) {
    // What the tool's own kernels read counts for the conditional that they serve.
    if (NODE_KINDS[node->type]->accesses && !node->has_failed && !node->is_internal)
        NODE_KINDS[node->type]->accesses(plan, node, accesses);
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

bool node_diff(const Update *update, const Node *old, const Node *new, Refusal *refusal) {
    return NODE_KINDS[new->type]->diff && NODE_KINDS[new->type]->diff(update, old, new, refusal);
}
