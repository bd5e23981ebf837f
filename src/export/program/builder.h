// The helpers at the top of an exported graph.c are in this file, builder_arguments.h and builder_nodes.c, in that
// order. Each paragraph defines one name, and uses only those before it. The exported file has just the paragraphs that
// it needs, and never the first of a file. Those here add nodes to a graph, and instantiate or update it.
#pragma once
#include "formula.h"
#include "graph.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// One allocation in a list of them. Its bytes are aligned for a tensor map.
struct GraphBlock {
    GraphBlock *next;
    size_t size;
    _Alignas(128) unsigned char bytes[];
};

// Whether a node is added to a graph, gets new parameters in an executable graph, or is run at once by itself.
typedef enum { MODE_ADD, MODE_SET, MODE_RUN } Mode;

// After the first error, all helpers do nothing, so the code that describes the graph needs no tests.
typedef struct {
    Graph *graph;
    const GraphInputs *in;
    Mode mode;
    CUresult error;
    GraphId root;
    CUgraph parent;
    // These hold for the next node only.
    const GraphPartition *partition;
    CUlaunchAttribute attributes[16];
    unsigned attribute_count;
    GraphBlock *scratch;
} Builder;

typedef void AddNodes(Builder *b, const GraphInputs *in);

static Builder begin(Graph *graph, const GraphInputs *in, Mode mode) {
    graph->failed_node = NO_NODE;
    graph->refusal = CU_GRAPH_EXEC_UPDATE_SUCCESS;
    return (Builder){.graph = graph, .in = in, .mode = mode};
}

static bool succeeded(Builder *b, const char *call, CUresult result) {
    b->error = result;
    if (result != CUDA_SUCCESS)
        snprintf(b->graph->problem, sizeof b->graph->problem, "%.*s failed", (int)strcspn(call, "("), call);
    return result == CUDA_SUCCESS;
}

#define CHECK(b, call) ((b)->error == CUDA_SUCCESS && succeeded(b, #call, call))

#define TRY(b, call) ((void)CHECK(b, call))

static unsigned char *add_block(GraphBlock **list, size_t size) {
    const size_t whole = (sizeof(GraphBlock) + size + 127) / 128 * 128;
    GraphBlock *block = aligned_alloc(128, whole);
    if (!block)
        abort();
    memset(block, 0, whole);
    block->next = *list;
    block->size = size;
    *list = block;
    return block->bytes;
}

static void free_blocks(GraphBlock **list) {
    while (*list) {
        GraphBlock *next = (*list)->next;
        free(*list);
        *list = next;
    }
}

// An edge is the id of the node that it comes from, with the port and the type in the bits from these on.
enum { EDGE_PORT = 24, EDGE_TYPE = 28 };

#define AFTER(...) ((const uint32_t[]){__VA_ARGS__, NO_NODE})

#define PROGRAMMATIC(node) ((node) | CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC << EDGE_PORT | 1 << EDGE_TYPE)

#define LAUNCH_ORDER(node) ((node) | CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER << EDGE_PORT)

#define PROGRAMMATIC_AT_LAUNCH(node) (LAUNCH_ORDER(node) | 1 << EDGE_TYPE)

static CUcontext node_context(Builder *b) {
    CUcontext context = b->partition ? b->partition->context : NULL;
    if (!context)
        TRY(b, cuCtxGetCurrent(&context));
    return context;
}

static void add_node(Builder *b, CUgraph parent, NodeId id, const uint32_t *after, CUgraphNodeParams *params) {
    size_t count = 0;
    bool has_data = false;
    for (; after && after[count]; count++)
        has_data |= after[count] >> EDGE_PORT != 0;
    CUgraphNode *from = (CUgraphNode *)add_block(&b->scratch, count * sizeof(CUgraphNode));
    CUgraphEdgeData *data = (CUgraphEdgeData *)add_block(&b->scratch, count * sizeof *data);
    for (size_t i = 0; i < count; i++) {
        from[i] = b->graph->nodes[after[i] & ((1 << EDGE_PORT) - 1)].latest;
        data[i].from_port = after[i] >> EDGE_PORT & 15;
        data[i].type = (unsigned char)(after[i] >> EDGE_TYPE);
    }
    GraphNode *node = &b->graph->nodes[id];
    TRY(b, cuGraphAddNode_v2(&node->latest, parent, count ? from : NULL, has_data ? data : NULL, count, params));
    for (unsigned i = 0; i < b->attribute_count; i++)
        TRY(b, cuGraphKernelNodeSetAttribute(node->latest, b->attributes[i].id, &b->attributes[i].value));
    node->graph = b->root;
    if (!b->graph->execs[b->root])
        node->handle = node->latest;
}

static void run_alone(Builder *b, NodeId id, CUgraphNodeParams *params) {
    CUgraph alone = NULL;
    CUgraphExec exec = NULL;
    TRY(b, cuGraphCreate(&alone, 0));
    add_node(b, alone, id, NULL, params);
    if (CHECK(b, cuGraphInstantiateWithParams(&exec, alone, &(CUDA_GRAPH_INSTANTIATE_PARAMS){0})) &&
        CHECK(b, cuGraphLaunch(exec, b->in->stream)))
        TRY(b, cuStreamSynchronize(b->in->stream));
    if (exec)
        cuGraphExecDestroy(exec);
    if (alone)
        cuGraphDestroy(alone);
}

static void end_node(Builder *b, NodeId id) {
    if (b->error != CUDA_SUCCESS && !b->graph->failed_node)
        b->graph->failed_node = id;
    b->partition = NULL;
    b->attribute_count = 0;
    free_blocks(&b->scratch);
}

static void submit(Builder *b, NodeId id, const uint32_t *after, CUgraphNodeParams *params) {
    const GraphNode *node = &b->graph->nodes[id];
    if (b->mode == MODE_ADD)
        add_node(b, b->parent, id, after, params);
    else if (b->mode == MODE_RUN)
        run_alone(b, id, params);
    else if (b->error == CUDA_SUCCESS &&
             !CHECK(b, cuGraphExecNodeSetParams(b->graph->execs[node->graph], node->handle, params)))
        b->graph->refusal = CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
    end_node(b, id);
}

static void fill_graph(Builder *b, CUgraph graph, AddNodes *add_nodes) {
    CUgraph outer = b->parent;
    b->parent = graph;
    if (b->error == CUDA_SUCCESS)
        add_nodes(b, b->in);
    b->parent = outer;
}

static void update_exec(Builder *b, GraphId id, CUgraph made) {
    Graph *graph = b->graph;
    CUgraphExecUpdateResultInfo info = {0};
    // The driver can fail the call and leave its result at SUCCESS.
    if (b->error == CUDA_SUCCESS && !CHECK(b, cuGraphExecUpdate(graph->execs[id], made, &info)))
        graph->refusal = info.result                            ? info.result
                         : b->error == CUDA_ERROR_NOT_SUPPORTED ? CU_GRAPH_EXEC_UPDATE_ERROR_NOT_SUPPORTED
                                                                : CU_GRAPH_EXEC_UPDATE_ERROR;
    if (graph->updates[id])
        cuGraphDestroy(graph->updates[id]);
    graph->updates[id] = made;
}

// Builds the graph, and then instantiates it or updates the executable graph that is there.
static void outermost_graph(Builder *b, GraphId id, AddNodes *add_nodes, uint64_t flags) {
    CUgraph made = NULL;
    if (!CHECK(b, cuGraphCreate(&made, 0)))
        return;
    b->root = id;
    fill_graph(b, made, add_nodes);
    if (b->graph->execs[id]) {
        update_exec(b, id, made);
        return;
    }
    b->graph->graphs[id] = made;
    CUDA_GRAPH_INSTANTIATE_PARAMS params = {.flags = flags};
    params.hUploadStream = flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD ? b->in->stream : NULL;
    TRY(b, cuGraphInstantiateWithParams(&b->graph->execs[id], made, &params));
}

static void set_enabled(Builder *b, NodeId id, bool is_enabled) {
    const GraphNode *node = &b->graph->nodes[id];
    if (b->error == CUDA_SUCCESS &&
        !CHECK(b, cuGraphNodeSetEnabled(b->graph->execs[node->graph], node->handle, is_enabled)))
        end_node(b, id);
}

// A graph that the device launches or updates sees a change only once it is uploaded again.
static void upload(Builder *b, GraphId id) {
    TRY(b, cuGraphUpload(b->graph->execs[id], b->in->stream));
}
