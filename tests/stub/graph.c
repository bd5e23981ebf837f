// Graphs keep their nodes with all their parameters, attributes and edges, and give them back as the driver does.
#include "stub.h"

#include <string.h>
#include <unistd.h>

enum { ATTRIBUTE_IDS = 32, MOST_ARGUMENTS = 16 };

struct CUgraphExec_st {
    size_t node_count;
};

struct CUgraphNode_st {
    CUgraph graph;
    size_t index;
    CUgraphNodeParams params; // what it points to is `data`
    void *data;
    size_t edge_count;
    size_t *sources;
    CUgraphEdgeData *edges;
    CUkernelNodeAttrValue *attributes; // by id, once one is set
    unsigned nested_count;
    CUgraph nested[];
};

struct CUgraph_st {
    CUgraphNode *nodes;
    size_t count;
};

static void *duplicate(const void *bytes, size_t size) {
    void *copy = calloc(size + 1, 1);
    return bytes ? memcpy(copy, bytes, size) : copy;
}

// The pointers to the arguments, followed by their values.
static void **copy_arguments(const CUDA_KERNEL_NODE_PARAMS_v3 *kernel) {
    CUfunction function = kernel->func ? kernel->func : (CUfunction)kernel->kern;
    size_t bytes = 0;
    for (size_t i = 0; i < MOST_ARGUMENTS; i++)
        bytes += stub_parameter_size(function, i);
    void **copy = duplicate(NULL, MOST_ARGUMENTS * sizeof *copy + bytes);
    char *next = (char *)&copy[MOST_ARGUMENTS];
    for (size_t i = 0; i < MOST_ARGUMENTS && stub_parameter_size(function, i); i++) {
        copy[i] = memcpy(next, kernel->kernelParams[i], stub_parameter_size(function, i));
        next += stub_parameter_size(function, i);
    }
    return copy;
}

static CUgraphNode add_node(CUgraph graph, const CUgraphNodeParams *params, const CUgraphEdgeData *edges,
                            size_t count) {
    const unsigned nested = params->type == CU_GRAPH_NODE_TYPE_CONDITIONAL ? params->conditional.size
                                                                           : params->type == CU_GRAPH_NODE_TYPE_GRAPH;
    CUgraphNode node = calloc(1, sizeof *node + nested * sizeof(CUgraph));
    *node = (struct CUgraphNode_st){graph,
                                    graph->count,
                                    *params,
                                    NULL,
                                    count,
                                    duplicate(NULL, count * sizeof(size_t)),
                                    duplicate(edges, count * sizeof *edges),
                                    NULL,
                                    nested};
    if (params->type == CU_GRAPH_NODE_TYPE_KERNEL)
        node->data = node->params.kernel.kernelParams = copy_arguments(&params->kernel);
    if (params->type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP)
        node->data = node->params.memOp.paramArray =
            duplicate(params->memOp.paramArray, params->memOp.count * sizeof(CUstreamBatchMemOpParams));
    // The array doubles whenever its length is a power of two.
    if (!(graph->count & (graph->count - 1))) {
        CUgraphNode *nodes = realloc(graph->nodes, (2 * graph->count + 1) * sizeof(CUgraphNode));
        if (!nodes)
            abort();
        graph->nodes = nodes;
    }
    return graph->nodes[graph->count++] = node;
}

static CUgraph clone_graph(const struct CUgraph_st *original) {
    CUgraph clone = duplicate(NULL, sizeof *clone);
    for (size_t i = 0; i < original->count; i++) {
        const struct CUgraphNode_st *node = original->nodes[i];
        CUgraphNode copy = add_node(clone, &node->params, node->edges, node->edge_count);
        memcpy(copy->sources, node->sources, node->edge_count * sizeof(size_t));
        copy->attributes =
            node->attributes ? duplicate(node->attributes, ATTRIBUTE_IDS * sizeof *node->attributes) : NULL;
        for (unsigned k = 0; k < node->nested_count; k++)
            copy->nested[k] = clone_graph(node->nested[k]);
    }
    return clone;
}

static void free_graph(CUgraph graph) {
    for (size_t i = 0; i < graph->count; i++) {
        CUgraphNode node = graph->nodes[i];
        for (unsigned k = 0; k < node->nested_count; k++)
            free_graph(node->nested[k]);
        free(node->data);
        free(node->sources);
        free(node->edges);
        free(node->attributes);
        free(node);
    }
    free(graph->nodes);
    free(graph);
}

static CUgraphNode last_node(const struct CUgraph_st *graph) {
    return graph->count ? graph->nodes[graph->count - 1] : NULL;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
    ENTER();
    *graph = duplicate(NULL, sizeof **graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    free_graph(graph);
    return stub_enter(__func__);
}

CUresult cuGraphAddNode_v2(CUgraphNode *made, CUgraph graph, const CUgraphNode *dependencies,
                           const CUgraphEdgeData *data, size_t count, CUgraphNodeParams *params) {
    ENTER();
    if (params->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        params->alloc.dptr = (CUdeviceptr)stub_scratch;
    CUgraphNode node = *made = add_node(graph, params, data, count);
    for (size_t i = 0; i < count; i++)
        node->sources[i] = dependencies[i]->index;
    // The ownership, which older headers lack, comes after the graph.
    if (params->type == CU_GRAPH_NODE_TYPE_GRAPH)
        node->nested[0] = params->reserved1[1] ? params->graph.graph : clone_graph(params->graph.graph);
    for (unsigned i = 0; params->type == CU_GRAPH_NODE_TYPE_CONDITIONAL && i < node->nested_count; i++) {
        node->nested[i] = duplicate(NULL, sizeof *graph);
        params->conditional.phGraph_out = node->nested;
    }
    stub_notify_node(node);
    stub_notify(__func__, true, (const void *[]){made, graph, dependencies, data, (void *)count, params});
    return CUDA_SUCCESS;
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle *handle, CUgraph graph, CUcontext context,
                                        unsigned initial, unsigned flags) {
    static CUgraphConditionalHandle next = 0x4000;
    ENTER();
    *handle = next++;
    const struct {
        const void *pointers[3];
        unsigned numbers[2];
    } arguments = {{handle, graph, context}, {initial, flags}};
    stub_notify(__func__, true, &arguments);
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    ENTER();
    *count = graph->count;
    for (size_t i = 0; nodes && i < graph->count; i++)
        nodes[i] = graph->nodes[i];
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode *sources, CUgraphEdgeData *data, size_t *count) {
    ENTER();
    *count = node->edge_count;
    for (size_t i = 0; sources && i < node->edge_count; i++) {
        sources[i] = node->graph->nodes[node->sources[i]];
        data[i] = node->edges[i];
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id, const CUkernelNodeAttrValue *value) {
    ENTER();
    if (!node->attributes) {
        node->attributes = duplicate(NULL, ATTRIBUTE_IDS * sizeof *value);
        node->attributes[CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP].memSyncDomainMap.remote = 1;
    }
    node->attributes[id] = *value;
    if (id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE)
        node->attributes[id].deviceUpdatableKernelNode.devNode = (CUgraphDeviceNode)node;
    return stub_notify_result(__func__, (const void *[]){node, (void *)(size_t)id, value}, CUDA_SUCCESS);
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID id, CUkernelNodeAttrValue *value) {
    ENTER();
    const CUkernelNodeAttrValue usual = {.memSyncDomainMap.remote = id == CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP};
    memset(value, 0, sizeof *value);
    memcpy(value, node->attributes ? &node->attributes[id] : &usual,
           node->attributes ? sizeof *value : sizeof usual.memSyncDomainMap);
    return CUDA_SUCCESS;
}

// Each of the structs in CUgraphNodeParams starts with the one that these calls fill.
#define GETS(function, Out, member)                                                                                    \
    CUresult function(CUgraphNode node, Out out) {                                                                     \
        ENTER();                                                                                                       \
        memcpy(out, &node->member, sizeof(__typeof__(*out)[1]));                                                       \
        return CUDA_SUCCESS;                                                                                           \
    }

// clang-format off
GETS(cuGraphNodeGetType, CUgraphNodeType *, params.type)
GETS(cuGraphKernelNodeGetParams, CUDA_KERNEL_NODE_PARAMS *, params.kernel)
GETS(cuGraphMemcpyNodeGetParams, CUDA_MEMCPY3D *, params.memcpy.copyParams)
GETS(cuGraphMemsetNodeGetParams, CUDA_MEMSET_NODE_PARAMS *, params.memset)
GETS(cuGraphChildGraphNodeGetGraph, CUgraph *, nested[0])
GETS(cuGraphEventWaitNodeGetEvent, CUevent *, params.eventWait.event)
GETS(cuGraphEventRecordNodeGetEvent, CUevent *, params.eventRecord.event)
GETS(cuGraphMemAllocNodeGetParams, CUDA_MEM_ALLOC_NODE_PARAMS *, params.alloc)
GETS(cuGraphMemFreeNodeGetParams, CUdeviceptr *, params.free.dptr)
GETS(cuGraphBatchMemOpNodeGetParams, CUDA_BATCH_MEM_OP_NODE_PARAMS *, params.memOp)
// clang-format on

CUresult cuGraphInstantiateWithParams(CUgraphExec *exec, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *params) {
    params->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
    ENTER();
    params->result_out = (CUgraphInstantiateResult)stub_setting("STUB_INSTANTIATE_RESULT", 0);
    if (params->result_out) {
        params->hErrNode_out = last_node(graph);
        return stub_notify_result(__func__, (const void *[]){exec, graph, params}, CUDA_ERROR_INVALID_VALUE);
    }
    *exec = malloc(sizeof **exec);
    (*exec)->node_count = graph->count;
    stub_notify(__func__, true, (const void *[]){exec, graph, params});
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
    stub_notify(__func__, false, (const void *[]){exec, stream});
    if (exec->node_count == (size_t)stub_setting("STUB_SLOW", -1))
        usleep(1000);
    if (exec->node_count == (size_t)stub_setting("STUB_FAULT", -1))
        stub_fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    while (exec->node_count == (size_t)stub_setting("STUB_STUCK", -1))
        pause();
    return stub_notify_result(__func__, (const void *[]){exec, stream}, stub_enter(__func__));
}

CUresult cuGraphNodeSetEnabled(CUgraphExec exec, CUgraphNode node, unsigned is_enabled) {
    ENTER();
    stub_notify(__func__, true, (const void *[]){exec, node, (void *)(size_t)is_enabled});
    return CUDA_SUCCESS;
}

CUresult cuGraphExecNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraphNodeParams *params) {
    ENTER();
    stub_notify(__func__, true, (const void *[]){exec, node, params});
    return CUDA_SUCCESS;
}

CUresult cuGraphExecUpdate(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *info) {
    ENTER();
    info->result = (CUgraphExecUpdateResult)stub_setting("STUB_UPDATE_RESULT", 0);
    info->errorNode = info->result ? last_node(graph) : NULL;
    return stub_notify_result(__func__, (const void *[]){exec, graph, info},
                              info->result ? CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE : CUDA_SUCCESS);
}

// clang-format off
DESTROYS(cuGraphExecDestroy, CUgraphExec)
SUCCEEDS(cuGraphUpload, (CUgraphExec exec, CUstream stream))
// clang-format on
