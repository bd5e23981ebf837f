// Works out what a node type must know of both whole plans to judge the update of one node.
#include "pairing.h"

#include <string.h>

// Declared buffers are in the order of their names in both plans. A new graph has its own graph memory.
static uint32_t *match_buffers(const Pairing *pairing, UpdateMethod method) {
    uint32_t *buffers = indexes_new(pairing->new->buffers->len);
    for (uint32_t i = 0, at = 0; i < pairing->new->buffers->len; i++) {
        const Buffer *new = plan_buffer(pairing->new, i);
        if (new->node != NONE) {
            if (method == METHOD_NODES && pairing->partners[new->node] != NONE)
                buffers[i] = plan_node(pairing->old, pairing->partners[new->node])->buffer;
            continue;
        }
        while (at < pairing->old->buffers->len && strcmp(plan_buffer(pairing->old, at)->name, new->name) < 0)
            at++;
        if (at < pairing->old->buffers->len &&
            buffer_keeps_address(pairing->old, plan_buffer(pairing->old, at), pairing->new, new))
            buffers[i] = at;
    }
    return buffers;
}

// A graph's handles are made before its nodes, and so before the handles in their bodies.
static void rank_handles(const Plan *plan, const Graph *graph, uint32_t *ranks, uint32_t *count) {
    const Node *nodes = plan_node(plan, graph->first_node);
    for (uint32_t i = 0; i < graph->node_count; i++)
        if (nodes[i].type == NODE_CONDITIONAL)
            ranks[nodes[i].conditional->handle] = (*count)++;
    for (uint32_t i = 0; i < graph->node_count; i++)
        for (uint32_t k = 0; k < nodes[i].nested_count; k++)
            rank_handles(plan, plan_graph(plan, nodes[i].first_nested + k), ranks, count);
}

static uint32_t *rank_all_handles(const Plan *plan) {
    uint32_t *ranks = g_new0(uint32_t, plan->conditionals->len + 1);
    for (uint32_t i = 0; i < plan->build_order->len && plan->conditionals->len; i++)
        rank_handles(plan, plan_graph(plan, g_array_index(plan->build_order, uint32_t, i)), ranks, &(uint32_t){0});
    return ranks;
}

static void add_graph_calls(const Plan *plan, const Graph *graph, UpdateContext *update) {
    for (uint32_t i = graph->first_node; i < graph->first_node + graph->node_count; i++) {
        const Node *node = plan_node(plan, i);
        if (node->type == NODE_KERNEL) {
            const DeviceGraphCalls calls = kernel_graph_calls(plan, node->kernel);
            update->kernels.launch_graphs |= calls.launch_graphs;
            update->launches_in_partition |= calls.launch_graphs && node->partition;
            update->kernels.update_graphs |= calls.update_graphs;
        }
        for (uint32_t k = 0; k < node->nested_count; k++)
            add_graph_calls(plan, plan_graph(plan, node->first_nested + k), update);
    }
}

// `freed` has the buffers that were freed since the last alloc node.
static void follow_memory(const Plan *plan, const Graph *graph, AllocationState *states, GArray *freed) {
    for (uint32_t i = graph->first_node; i < graph->first_node + graph->node_count; i++) {
        const Node *node = plan_node(plan, i);
        if (node->type == NODE_FREE) {
            states[node->buffer] = ALLOCATION_FREED;
            g_array_append_val(freed, node->buffer);
        } else if (node->type == NODE_ALLOC) {
            for (uint32_t k = 0; k < freed->len; k++)
                states[g_array_index(freed, uint32_t, k)] = ALLOCATION_REUSABLE;
            g_array_set_size(freed, 0);
        } else if (node_is_child(node)) {
            follow_memory(plan, plan_graph(plan, node->first_nested), states, freed);
        }
    }
}

UpdateContext update_start(const Pairing *pairing, UpdateMethod method) {
    return (UpdateContext){pairing->old,
                           pairing->new,
                           method,
                           pairing->partners,
                           match_buffers(pairing, method),
                           g_new0(AllocationState, pairing->new->buffers->len + 1),
                           rank_all_handles(pairing->old),
                           rank_all_handles(pairing->new)};
}

void update_enter(UpdateContext *update, const Pairing *pairing, const Graph *root) {
    const Plan *plan = find_original(pairing, root->name);
    const Graph *original = plan_graph(plan, find_root(plan, root->name));
    update->flags = original->flags;
    update->kernels = (DeviceGraphCalls){0};
    update->launches_in_partition = false;
    add_graph_calls(plan, original, update);
    update->is_as_instantiated = pairing->instantiated == pairing->old;
    g_autoptr(GArray) freed = g_array_new(false, false, sizeof(uint32_t));
    follow_memory(pairing->new, root, update->allocations, freed);
}

void update_clear(UpdateContext *update) {
    g_free(update->buffers);
    g_free(update->allocations);
    g_free(update->old_ranks);
    g_free(update->new_ranks);
}
