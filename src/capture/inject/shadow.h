// A copy of what an executable graph holds. The driver can neither list an executable's nodes nor clone every graph.
#pragma once

#include "blob.h"

typedef struct {
    Blob blob;
    Slice nodes;   // of RecordNode
    Slice escaped; // as in a Record
} Shadow;

Shadow shadow_new(CUgraph graph);
Shadow shadow_copy(const Shadow *shadow);

// The driver tells a conditional node's parameters only to the call that adds it.
void shadow_note_handle(CUgraphConditionalHandle handle, uint32_t value);
void shadow_note_conditional(CUgraphNode node, const CUDA_CONDITIONAL_NODE_PARAMS *params);

// Appends a graph to the shadow's blob, adds the work that it lacks to `escaped`, and returns its nodes.
Slice shadow_add_graph(Shadow *shadow, CUgraph graph);
// Replaces the parameters of `node`, which is not in the blob. Child graphs are left to the caller.
void shadow_read_params(Blob *blob, RecordNode *node, const CUgraphNodeParams *params);
// Where each RecordNode is in the blob, those of nested graphs too, as an array of uint64_t.
Blob shadow_list_nodes(const Shadow *shadow);

static inline RecordNode *shadow_node(const Shadow *shadow, uint64_t offset) {
    return (RecordNode *)(shadow->blob.bytes + offset);
}

// These follow a call that changed the executable and succeeded.
void shadow_update(Shadow *shadow, CUgraph graph);
void shadow_set_params(Shadow *shadow, CUgraphNode handle, const CUgraphNodeParams *params);
void shadow_set_enabled(Shadow *shadow, CUgraphNode handle, bool is_enabled);
