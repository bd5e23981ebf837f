// The helpers of an exported graph.c for each type of node. builder.h has the rules for paragraphs.
#include "builder_arguments.h"

static void with_attribute(Builder *b, CUlaunchAttributeID id, CUlaunchAttributeValue value) {
    b->attributes[b->attribute_count++] = (CUlaunchAttribute){.id = id, .value = value};
}

static void in_partition(Builder *b, const GraphPartition *partition) {
    b->partition = partition;
}

// `shape` has the x, y and z of the grid, those of a block, and the bytes of dynamic shared memory.
static void kernel_node(Builder *b, NodeId id, const uint32_t *after, CUfunction function, const unsigned shape[7],
                        Argument *const *arguments) {
    const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    int allowed = 0;
    if (shape[6] && CHECK(b, cuFuncGetAttribute(&allowed, limit, function)) && (int)shape[6] > allowed)
        TRY(b, cuFuncSetAttribute(function, limit, (int)shape[6]));
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_KERNEL};
    // The driver uses `ctx` only together with `kern`, which may also be given a CUfunction.
    params.kernel = (CUDA_KERNEL_NODE_PARAMS_v3){
        .func = b->partition ? NULL : function,
        .kern = b->partition ? (CUkernel)function : NULL,
        .ctx = b->partition ? b->partition->context : NULL,
        .gridDimX = shape[0],
        .gridDimY = shape[1],
        .gridDimZ = shape[2],
        .blockDimX = shape[3],
        .blockDimY = shape[4],
        .blockDimZ = shape[5],
        .sharedMemBytes = shape[6],
        .kernelParams = arguments ? point_to_values(&b->scratch, arguments) : NULL,
    };
    submit(b, id, after, &params);
}

#define GRID(x, y, z) x, y, z

#define BLOCK(x, y, z) x, y, z

#define SHAPE(grid, block, shared) ((const unsigned[]){grid, block, shared})

// An argument in a table: a number, or with `input` the address in that field of GraphInputs plus `value.u64`.
typedef struct {
    uint32_t size;
    uint32_t input;
    union {
        int8_t i8;
        int16_t i16;
        int32_t i32;
        int64_t i64;
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
        float f32;
        double f64;
    } value;
} Constant;

#define INPUT(field) offsetof(GraphInputs, field)

#define NUMBER(type, number)                                                                                           \
    {                                                                                                                  \
        sizeof((Constant *)NULL)->value.type, 0, {                                                                     \
            .type = (number)                                                                                           \
        }                                                                                                              \
    }

#define ADDRESS(buffer, offset)                                                                                        \
    {                                                                                                                  \
        sizeof(CUdeviceptr), INPUT(buffer), {                                                                          \
            .u64 = (offset)                                                                                            \
        }                                                                                                              \
    }

#define CONSTANTS(...) ((const Constant[]){__VA_ARGS__, {0, 0, {0}}})

// A large graph has its plain kernel nodes in tables, which compile many times faster than calls do.
typedef struct {
    NodeId id;
    const uint32_t *after;
    size_t function; // in GraphInputs
    unsigned shape[7];
    const Constant *arguments;
} KernelRow;

static void kernel_nodes(Builder *b, const KernelRow *rows, size_t count) {
    for (const KernelRow *row = rows; row < rows + count; row++) {
        size_t used = 0;
        while (row->arguments && row->arguments[used].size)
            used++;
        Argument **arguments = (Argument **)add_block(&b->scratch, (used + 1) * sizeof(Argument *));
        for (size_t i = 0; i < used; i++) {
            Constant own = row->arguments[i];
            if (own.input)
                own.value.u64 += *(const CUdeviceptr *)((const char *)b->in + own.input);
            arguments[i] = bytes_of(b, &own.value, own.size);
        }
        kernel_node(b, row->id, row->after, *(const CUfunction *)((const char *)b->in + row->function), row->shape,
                    used ? arguments : NULL);
    }
}

static void read_device_node(Builder *b, NodeId id) {
    GraphNode *node = &b->graph->nodes[id];
    CUlaunchAttributeValue value = {0};
    if (CHECK(b, cuGraphKernelNodeGetAttribute(node->latest, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &value)))
        node->device_node = value.deviceUpdatableKernelNode.devNode;
}

static void memcpy_node(Builder *b, NodeId id, const uint32_t *after, const CUDA_MEMCPY3D *copy) {
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_MEMCPY};
    params.memcpy.copyCtx = node_context(b);
    params.memcpy.copyParams = *copy;
    submit(b, id, after, &params);
}

// `width` counts elements, and `pitch` the bytes from one row to the next.
static void memset_node(Builder *b, NodeId id, const uint32_t *after, CUdeviceptr to, unsigned value,
                        unsigned element_size, size_t width, size_t height, size_t pitch) {
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_MEMSET};
    params.memset = (CUDA_MEMSET_NODE_PARAMS_v2){to, pitch, value, element_size, width, height, node_context(b)};
    submit(b, id, after, &params);
}

static void empty_node(Builder *b, NodeId id, const uint32_t *after) {
    submit(b, id, after, &(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_EMPTY});
}

typedef struct {
    GraphHostFunction *function;
    void **arguments;
} HostCall;

static void CUDA_CB call_host(void *data) {
    const HostCall *call = data;
    call->function(call->arguments);
}

// A launch with the node's earlier arguments may still be running, so all of them are kept until the graph is
// destroyed.
static void host_node(Builder *b, NodeId id, const uint32_t *after, GraphHostFunction *function,
                      Argument *const *arguments) {
    GraphBlock **kept = &b->graph->nodes[id].host_calls;
    HostCall *call = (HostCall *)add_block(kept, sizeof *call);
    *call = (HostCall){function, point_to_values(kept, arguments)};
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_HOST};
    params.host.fn = call_host;
    params.host.userData = call;
    submit(b, id, after, &params);
}

static void do_nothing(void **arguments) {
    (void)arguments;
}

// The scheduler wakes a sleeper late, so the last 200 microseconds are spent awake.
static void sleep_microseconds(void **arguments) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const double end = (double)now.tv_sec + (double)now.tv_nsec * 1e-9 + *(const double *)arguments[0] * 1e-6;
    for (double left; (left = end - (double)now.tv_sec - (double)now.tv_nsec * 1e-9 - 200e-6) > -200e-6;) {
        if (left > 0)
            nanosleep(&(struct timespec){(time_t)left, (long)((left - (double)(time_t)left) * 1e9)}, NULL);
        clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

static void child_node(Builder *b, NodeId id, const uint32_t *after, AddNodes *add_nodes) {
    // CUDA clones a child graph. The nodes go into the clone, so that their handles are of use.
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_GRAPH};
    if (!CHECK(b, cuGraphCreate(&params.graph.graph, 0)))
        return;
    submit(b, id, after, &params);
    cuGraphDestroy(params.graph.graph);
    CUgraph clone = NULL;
    TRY(b, cuGraphChildGraphNodeGetGraph(b->graph->nodes[id].latest, &clone));
    fill_graph(b, clone, add_nodes);
}

// Headers before CUDA 12.9 lack the field `ownership`, which a driver that has it reads here.
static void move_child(CUgraphNodeParams *params) {
    params->reserved1[1] = 1;
}

static void moved_child_node(Builder *b, NodeId id, const uint32_t *after, AddNodes *add_nodes) {
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_GRAPH};
    if (!CHECK(b, cuGraphCreate(&params.graph.graph, 0)))
        return;
    fill_graph(b, params.graph.graph, add_nodes);
    move_child(&params);
    submit(b, id, after, &params);
}

static bool has_allocations(Builder *b, CUgraph graph) {
    size_t count = 0;
    TRY(b, cuGraphGetNodes(graph, NULL, &count));
    CUgraphNode *nodes = (CUgraphNode *)add_block(&b->scratch, count * sizeof(CUgraphNode));
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    if (count)
        TRY(b, cuGraphGetNodes(graph, nodes, &count));
    for (size_t i = 0; i < count && type != CU_GRAPH_NODE_TYPE_MEM_ALLOC; i++)
        TRY(b, cuGraphNodeGetType(nodes[i], &type));
    return type == CU_GRAPH_NODE_TYPE_MEM_ALLOC;
}

// What the function queues on a stream becomes a child graph.
static void call_node(Builder *b, NodeId id, const uint32_t *after, GraphLibraryCall *function,
                      Argument *const *arguments) {
    CUstream stream = b->partition ? b->partition->stream : b->in->stream;
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_GRAPH};
    char problem[GRAPH_PROBLEM_BYTES] = "";
    const bool is_captured = b->mode != MODE_RUN;
    if (is_captured ? CHECK(b, cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)) : !b->error)
        function(stream, point_to_values(&b->scratch, arguments), problem);
    if (is_captured)
        TRY(b, cuStreamEndCapture(stream, &params.graph.graph));
    else
        TRY(b, cuCtxSynchronize());
    if (*problem) {
        snprintf(b->graph->problem, sizeof b->graph->problem, "the call %.400s", problem);
        b->error = CUDA_ERROR_UNKNOWN;
    }
    const bool is_moved = params.graph.graph && has_allocations(b, params.graph.graph);
    b->graph->allocates |= is_moved;
    if (is_moved)
        move_child(&params);
    if (is_captured)
        submit(b, id, after, &params);
    if (params.graph.graph && !is_moved)
        cuGraphDestroy(params.graph.graph);
    end_node(b, id);
}

static void event_record_node(Builder *b, NodeId id, const uint32_t *after, CUevent event) {
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_EVENT_RECORD};
    params.eventRecord.event = event;
    submit(b, id, after, &params);
}

static void event_wait_node(Builder *b, NodeId id, const uint32_t *after, CUevent event) {
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_WAIT_EVENT};
    params.eventWait.event = event;
    submit(b, id, after, &params);
}

typedef struct {
    const GraphSemaphore *semaphore;
    uint64_t value;
} SemaphoreValue;

static void semaphore_signal_node(Builder *b, NodeId id, const uint32_t *after, unsigned count,
                                  const SemaphoreValue *values) {
    CUexternalSemaphore *handles = (void *)add_block(&b->scratch, count * sizeof(CUexternalSemaphore));
    CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS *each = (void *)add_block(&b->scratch, count * sizeof *each);
    for (unsigned i = 0; i < count; i++) {
        handles[i] = values[i].semaphore->handle;
        each[i].params.fence.value = values[i].semaphore->base + values[i].value;
    }
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL};
    params.extSemSignal = (CUDA_EXT_SEM_SIGNAL_NODE_PARAMS_v2){handles, each, count};
    submit(b, id, after, &params);
}

static void semaphore_wait_node(Builder *b, NodeId id, const uint32_t *after, unsigned count,
                                const SemaphoreValue *values) {
    CUexternalSemaphore *handles = (void *)add_block(&b->scratch, count * sizeof(CUexternalSemaphore));
    CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *each = (void *)add_block(&b->scratch, count * sizeof *each);
    for (unsigned i = 0; i < count; i++) {
        handles[i] = values[i].semaphore->handle;
        each[i].params.fence.value = values[i].semaphore->base + values[i].value;
    }
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT};
    params.extSemWait = (CUDA_EXT_SEM_WAIT_NODE_PARAMS_v2){handles, each, count};
    submit(b, id, after, &params);
}

static CUdeviceptr allocated(const Builder *b, NodeId id) {
    return b->graph->nodes[id].address;
}

static void alloc_node(Builder *b, NodeId id, const uint32_t *after, size_t bytes) {
    CUdeviceptr *address = &b->graph->nodes[id].address;
    if (b->mode == MODE_RUN) {
        if (CHECK(b, cuMemAlloc(address, bytes)))
            TRY(b, cuMemsetD8Async(*address, 0, bytes, b->in->stream));
        return;
    }
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC};
    params.alloc.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    params.alloc.poolProps.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    TRY(b, cuCtxGetDevice(&params.alloc.poolProps.location.id));
    params.alloc.bytesize = bytes;
    submit(b, id, after, &params);
    *address = params.alloc.dptr;
    b->graph->allocates = true;
}

static void free_node(Builder *b, NodeId id, const uint32_t *after, NodeId alloc) {
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_MEM_FREE};
    params.free.dptr = allocated(b, alloc);
    submit(b, id, after, &params);
}

static void batch_mem_op_node(Builder *b, NodeId id, const uint32_t *after, unsigned count,
                              CUstreamBatchMemOpParams *operations) {
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP};
    params.memOp = (CUDA_BATCH_MEM_OP_NODE_PARAMS_v2){node_context(b), count, operations, 0};
    submit(b, id, after, &params);
}

// A kernel may take the handle of a conditional node that comes after it, so the handles of a graph are made first.
static void create_condition(Builder *b, NodeId id, unsigned initial) {
    CUcontext context = node_context(b);
    TRY(b, cuGraphConditionalHandleCreate(&b->graph->nodes[id].condition, b->parent, context, initial,
                                          CU_GRAPH_COND_ASSIGN_DEFAULT));
    end_node(b, id);
}

#define BODIES(...) ((AddNodes *const[]){__VA_ARGS__, NULL})

static void conditional_node(Builder *b, NodeId id, const uint32_t *after, CUgraphConditionalNodeType type,
                             AddNodes *const *bodies) {
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
    params.conditional.handle = b->graph->nodes[id].condition;
    params.conditional.type = type;
    params.conditional.ctx = node_context(b);
    while (bodies[params.conditional.size])
        params.conditional.size++;
    submit(b, id, after, &params);
    for (unsigned i = 0; bodies[i] && b->error == CUDA_SUCCESS; i++)
        fill_graph(b, params.conditional.phGraph_out[i], bodies[i]);
}

static void destroy_graphs(Graph *graph) {
    for (int i = 0; i < GRAPH_COUNT; i++) {
        if (graph->execs[i])
            cuGraphExecDestroy(graph->execs[i]);
        if (graph->graphs[i])
            cuGraphDestroy(graph->graphs[i]);
        if (graph->updates[i])
            cuGraphDestroy(graph->updates[i]);
    }
    for (int i = 0; i < NODE_COUNT; i++)
        free_blocks(&graph->nodes[i].host_calls);
    memset(graph, 0, sizeof *graph);
}
