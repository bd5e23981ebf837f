// Graphs keep their nodes and the graphs in those, so that handles can be listed, and nothing else.
#include "stub.h"

#include <unistd.h>

struct CUgraphExec_st {
    size_t node_count;
};

struct CUgraphNode_st {
    CUgraphNode earlier;
    unsigned nested_count;
    CUgraph nested[];
};

struct CUgraph_st {
    CUgraphNode last;
    size_t count;
};

static CUgraph new_graph(void) {
    return calloc(1, sizeof(struct CUgraph_st));
}

static CUgraphNode new_node(CUgraph graph, unsigned nested_count) {
    CUgraphNode node = calloc(1, sizeof *node + nested_count * sizeof(CUgraph));
    node->nested_count = nested_count;
    graph->count++;
    return node;
}

static CUgraph clone_graph(const struct CUgraph_st *original) {
    CUgraph clone = new_graph();
    CUgraphNode *link = &clone->last;
    for (CUgraphNode node = original->last; node; node = node->earlier, link = &(*link)->earlier) {
        *link = new_node(clone, node->nested_count);
        for (unsigned i = 0; i < node->nested_count; i++)
            (*link)->nested[i] = clone_graph(node->nested[i]);
    }
    return clone;
}

static void free_graph(CUgraph graph) {
    for (CUgraphNode node = graph->last, earlier; node; node = earlier) {
        earlier = node->earlier;
        for (unsigned i = 0; i < node->nested_count; i++)
            free_graph(node->nested[i]);
        free(node);
    }
    free(graph);
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
    ENTER();
    *graph = new_graph();
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    free_graph(graph);
    return stub_enter(__func__);
}

CUresult cuGraphAddNode_v2(CUgraphNode *made, CUgraph graph, const CUgraphNode *dependencies,
                           const CUgraphEdgeData *data, size_t count, CUgraphNodeParams *params) {
    ENTER();
    const int is_child = params->type == CU_GRAPH_NODE_TYPE_GRAPH;
    const unsigned bodies = params->type == CU_GRAPH_NODE_TYPE_CONDITIONAL ? params->conditional.size : 0;
    CUgraphNode node = new_node(graph, is_child ? 1 : bodies);
    node->earlier = graph->last;
    *made = graph->last = node;
    // The ownership, which older headers lack, comes after the graph.
    if (is_child)
        node->nested[0] = params->reserved1[1] ? params->graph.graph : clone_graph(params->graph.graph);
    for (unsigned i = 0; i < bodies; i++)
        node->nested[i] = new_graph();
    if (bodies)
        params->conditional.phGraph_out = node->nested;
    if (params->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        params->alloc.dptr = (CUdeviceptr)stub_scratch;
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    ENTER();
    size_t at = *count = graph->count;
    for (CUgraphNode node = graph->last; nodes && node; node = node->earlier)
        nodes[--at] = node;
    return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *graph) {
    ENTER();
    *graph = node->nested[0];
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *exec, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *params) {
    params->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
    ENTER();
    params->result_out = (CUgraphInstantiateResult)stub_setting("STUB_INSTANTIATE_RESULT", 0);
    if (params->result_out) {
        params->hErrNode_out = graph->last;
        return CUDA_ERROR_INVALID_VALUE;
    }
    *exec = malloc(sizeof **exec);
    (*exec)->node_count = graph->count;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
    if (exec->node_count == (size_t)stub_setting("STUB_SLOW", -1))
        usleep(1000);
    return stub_enter(__func__);
}

CUresult cuGraphExecUpdate(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *info) {
    ENTER();
    info->result = (CUgraphExecUpdateResult)stub_setting("STUB_UPDATE_RESULT", 0);
    info->errorNode = info->result ? graph->last : NULL;
    return info->result ? CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE : CUDA_SUCCESS;
}

// clang-format off
SUCCEEDS(cuGraphConditionalHandleCreate, (CUgraphConditionalHandle *handle, CUgraph graph, CUcontext context,
                                          unsigned initial, unsigned flags))
SUCCEEDS(cuGraphKernelNodeSetAttribute, (CUgraphNode node, CUkernelNodeAttrID id, const CUkernelNodeAttrValue *value))
DESTROYS(cuGraphExecDestroy, CUgraphExec)
SUCCEEDS(cuGraphUpload, (CUgraphExec exec, CUstream stream))
SUCCEEDS(cuGraphExecNodeSetParams, (CUgraphExec exec, CUgraphNode node, CUgraphNodeParams *params))
SUCCEEDS(cuGraphNodeSetEnabled, (CUgraphExec exec, CUgraphNode node, unsigned is_enabled))
// clang-format on
