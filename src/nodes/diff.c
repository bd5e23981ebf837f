// What the node types share to compare a node of an update with the old node that it replaces.
#include "common.h"

#include <string.h>

void refuse(Refusal *refusal, UpdateResult result, const char *key, const char *help, const char *format, ...) {
    if (refusal->result != UPDATE_SUCCESS)
        return;
    *refusal = (Refusal){result, key, FORMAT_ARGUMENTS(format), help};
}

void doubt_freed_memory(const UpdateContext *update, const char *key, View view, Refusal *refusal) {
    if (update->method == METHOD_NODES && !update->is_as_instantiated &&
        update->allocations[view.buffer] != ALLOCATION_LIVE)
        refuse(refusal, UPDATE_UNKNOWN, key, "keep to one method from instantiation on",
               "changed, and uses '%s', which the graph frees; cuGraphExecNodeSetParams may not find that memory once "
               "cuGraphExecUpdate has moved it",
               plan_buffer(update->new_plan, view.buffer)->name);
}

void diff_partition(const UpdateContext *update, const Node *old, const Node *new, UpdateResult result,
                    Refusal *refusal) {
    if (old->partition != new->partition)
        refuse(refusal, result, "partition", "hold a node for each partition, and switch them with 'enabled'",
               "changed its partition from %s to %s; a node stays in the context that it was instantiated in",
               old->partition ? node_partition_name(update->old_plan, old) : "none",
               new->partition ? node_partition_name(update->new_plan, new) : "none");
}

const Extent *first_changed(const Extent *extents, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (extents[i].old != extents[i].new)
            return &extents[i];
    return NULL;
}

bool same_address(const UpdateContext *update, View old, View new) {
    return update->buffers[new.buffer] == old.buffer &&
           view_byte_offset(update->old_plan, old) == view_byte_offset(update->new_plan, new);
}

bool same_function(const UpdateContext *update, uint32_t old_symbol, uint32_t new_symbol) {
    const Symbol *old = plan_symbol(update->old_plan, old_symbol);
    const Symbol *new = plan_symbol(update->new_plan, new_symbol);
    return plan_module(update->old_plan, old->module)->module == plan_module(update->new_plan, new->module)->module &&
           strcmp(old->name, new->name) == 0;
}

static bool same_stored_number(const Argument *old, const Argument *new) {
    uint64_t bits[2] = {0, 0};
    dtype_store(old->dtype, old->number, &bits[0]);
    dtype_store(new->dtype, new->number, &bits[1]);
    return bits[0] == bits[1] && old->dtype == new->dtype;
}

static bool same_descriptor(const UpdateContext *update, const Descriptor *old, const Descriptor *new) {
    const Tensor *was = &old->tensor;
    const Tensor *is = &new->tensor;
    return same_address(update, was->view, is->view) && was->dtype == is->dtype && was->rank == is->rank &&
           memcmp(was->extent, is->extent, sizeof is->extent) == 0 &&
           memcmp(was->stride, is->stride, sizeof is->stride) == 0 &&
           memcmp(&old->map, &new->map, sizeof new->map) == 0; // which is the larger of the two kinds of options
}

static bool same_argument(const UpdateContext *update, const Argument *old, const Argument *new) {
    if (old->kind != new->kind || old->offset != new->offset)
        return false;
    switch (new->kind) {
    case ARGUMENT_NUMBER:
        return same_stored_number(old, new);
    case ARGUMENT_VIEW:
        return same_address(update, old->view, new->view);
    case ARGUMENT_HANDLE:
        return update->partners[g_array_index(update->new_plan->conditionals, uint32_t, new->handle)] ==
               g_array_index(update->old_plan->conditionals, uint32_t, old->handle);
    case ARGUMENT_DEVICE_NODE:
        return update->partners[g_array_index(update->new_plan->device_nodes, uint32_t, new->handle)] ==
               g_array_index(update->old_plan->device_nodes, uint32_t, old->handle);
    case ARGUMENT_TENSOR_MAP:
    case ARGUMENT_TEXTURE:
    case ARGUMENT_SURFACE:
        return same_descriptor(update, old->descriptor, new->descriptor);
    case ARGUMENT_GRAPH:
        return strcmp(plan_graph(update->old_plan, old->graph)->name, plan_graph(update->new_plan, new->graph)->name) ==
               0;
    case ARGUMENT_STRUCT:
        return same_arguments(update, &old->fields, &new->fields);
    case ARGUMENT_BYTES:
        return old->bytes.size == new->bytes.size &&memcmp(old->bytes.data, new->bytes.data, new->bytes.size) == 0;
    default:
        return true;
    }
}

bool same_arguments(const UpdateContext *update, const Arguments *old, const Arguments *new) {
    if (old->count != new->count)
        return false;
    for (uint32_t i = 0; i < new->count; i++)
        if (!same_argument(update, &old->items[i], &new->items[i]))
            return false;
    return true;
}

bool same_formula(const UpdateContext *update, const Expr *old, const Expr *new) {
    if (!old || !new)
        return old == new;
    if (old->kind != new->kind || old->op != new->op)
        return false;
    if (new->kind == EXPR_NUMBER)
        return old->number.kind == new->number.kind && old->number.large == new->number.large;
    if (new->kind == EXPR_LOAD)
        return update->buffers[new->load.array] == old->load.array &&
               old->load.dtype == new->load.dtype &&same_formula(update, old->load.index, new->load.index);
    for (size_t i = 0; i < G_N_ELEMENTS(new->operand); i++)
        if (!same_formula(update, old->operand[i], new->operand[i]))
            return false;
    return true;
}
