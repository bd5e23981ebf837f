// Applies to a shadow what the program does to its executable.
#include "shadow.h"

#include "program_state.h"

#include <stdlib.h>
#include <string.h>

// The order in which the driver pairs the nodes of two graphs: sinks as they were created, then dependencies as they
// were listed. The caller frees it.
static uint32_t *pairing_order(const Blob *blob, Slice graph) {
    enum { SINK, INNER, LISTED };
    const RecordNode *nodes = SLICE_AT(blob, graph, RecordNode);
    const size_t count = SLICE_COUNT(graph, RecordNode);
    uint8_t *state = allocate(count);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < SLICE_COUNT(nodes[i].edges, RecordEdge); k++)
            state[SLICE_AT(blob, nodes[i].edges, RecordEdge)[k].from] = INNER;

    uint32_t *order = allocate(count * sizeof *order);
    size_t listed = 0;
    for (uint32_t i = 0; i < count; i++)
        if (state[i] == SINK)
            order[listed++] = i;
    for (size_t next = 0; next < listed; next++) {
        const Slice edges = nodes[order[next]].edges;
        for (size_t k = 0; k < SLICE_COUNT(edges, RecordEdge); k++) {
            const uint32_t from = SLICE_AT(blob, edges, RecordEdge)[k].from;
            if (state[from] == INNER)
                order[listed++] = from;
            state[from] = LISTED;
        }
    }
    free(state);
    return order;
}

// Gives the nodes of a new graph what an update leaves as it was: the handles that later calls use, whether they are
// enabled, and a cluster size or a carveout that the new node does not replace.
static void inherit(const Blob *old_blob, Slice old_graph, const Blob *blob, Slice graph) {
    if (old_graph.size != graph.size)
        return;
    uint32_t *old_order = pairing_order(old_blob, old_graph);
    uint32_t *order = pairing_order(blob, graph);
    for (size_t i = 0; i < SLICE_COUNT(graph, RecordNode); i++) {
        const RecordNode *old = &SLICE_AT(old_blob, old_graph, RecordNode)[old_order[i]];
        RecordNode *node = &SLICE_AT(blob, graph, RecordNode)[order[i]];
        node->handle = old->handle;
        node->is_disabled = old->is_disabled;
        for (Attribute k = 0; node->type == CU_GRAPH_NODE_TYPE_KERNEL && k < ATTRIBUTE_COUNT; k++) {
            const bool stays = k == ATTRIBUTE_CLUSTER || k == ATTRIBUTE_CARVEOUT;
            if (stays && (old->kernel.attributes_set & ~node->kernel.attributes_set) >> k & 1) {
                node->kernel.attributes[k] = old->kernel.attributes[k];
                node->kernel.attributes_set |= 1U << k;
            }
        }
        for (size_t k = 0; old->bodies.size == node->bodies.size && k < SLICE_COUNT(node->bodies, Slice); k++)
            inherit(old_blob, SLICE_AT(old_blob, old->bodies, Slice)[k], blob, SLICE_AT(blob, node->bodies, Slice)[k]);
    }
    free(old_order);
    free(order);
}

void shadow_update(Shadow *shadow, CUgraph graph) {
    Shadow updated = shadow_new(graph);
    inherit(&shadow->blob, shadow->nodes, &updated.blob, updated.nodes);
    blob_free(&shadow->blob);
    *shadow = updated;
}

static RecordNode *find_node(const Blob *blob, Slice graph, CUgraphNode handle) {
    for (size_t i = 0; i < SLICE_COUNT(graph, RecordNode); i++) {
        RecordNode *node = &SLICE_AT(blob, graph, RecordNode)[i];
        RecordNode *found = node->handle == handle ? node : NULL;
        for (size_t k = 0; !found && k < SLICE_COUNT(node->bodies, Slice); k++)
            found = find_node(blob, SLICE_AT(blob, node->bodies, Slice)[k], handle);
        if (found)
            return found;
    }
    return NULL;
}

void shadow_set_params(Shadow *shadow, CUgraphNode handle, const CUgraphNodeParams *params) {
    Blob *blob = &shadow->blob;
    const RecordNode *found = find_node(blob, shadow->nodes, handle);
    if (!found)
        return;
    const uint64_t offset = (uint64_t)((const uint8_t *)found - blob->bytes);
    RecordNode node = *found;
    if (node.type == CU_GRAPH_NODE_TYPE_GRAPH && !node.is_unread) {
        const Slice child = shadow_add_graph(shadow, params->graph.graph);
        inherit(blob, *SLICE_AT(blob, node.bodies, Slice), blob, child);
        *SLICE_AT(blob, node.bodies, Slice) = child;
    }
    node.epoch = history_epoch();
    shadow_read_params(blob, &node, params);
    *shadow_node(shadow, offset) = node;
}

void shadow_set_enabled(Shadow *shadow, CUgraphNode handle, bool is_enabled) {
    RecordNode *node = find_node(&shadow->blob, shadow->nodes, handle);
    if (node)
        node->is_disabled = !is_enabled;
}
