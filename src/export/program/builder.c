// The helpers at the top of an exported graph.c. Each paragraph defines one name, and uses only those above it. The
// exported file has just the paragraphs that it needs, and not this one.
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

// The bytes of a value that a function is given. They last until its node is made.
typedef struct {
    size_t size;
    _Alignas(128) unsigned char bytes[];
} Argument;

#define ARGS(...) ((Argument *const[]){__VA_ARGS__, NULL})

static Argument *bytes_of(Builder *b, const void *value, size_t size) {
    Argument *argument = (Argument *)add_block(&b->scratch, sizeof(Argument) + size);
    argument->size = size;
    if (value)
        memcpy(argument->bytes, value, size);
    return argument;
}

#define DEFINE_ARGUMENT(name, Type)                                                                                    \
    static Argument *name(Builder *b, Type value) {                                                                    \
        return bytes_of(b, &value, sizeof value);                                                                      \
    }

DEFINE_ARGUMENT(pointer, CUdeviceptr)

DEFINE_ARGUMENT(i8, int8_t)

DEFINE_ARGUMENT(i16, int16_t)

DEFINE_ARGUMENT(i32, int32_t)

DEFINE_ARGUMENT(i64, int64_t)

DEFINE_ARGUMENT(u8, uint8_t)

DEFINE_ARGUMENT(u16, uint16_t)

DEFINE_ARGUMENT(u32, uint32_t)

DEFINE_ARGUMENT(u64, uint64_t)

DEFINE_ARGUMENT(f32, float)

DEFINE_ARGUMENT(f64, double)

// Bytes in memory order, in hexadecimal.
static Argument *hex(Builder *b, const char *digits) {
    Argument *argument = bytes_of(b, NULL, strlen(digits) / 2);
    for (size_t i = 0; i < argument->size; i++)
        argument->bytes[i] = (unsigned char)strtoul((const char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
    return argument;
}

typedef struct {
    size_t offset;
    const Argument *value;
} Field;

#define FIELDS(...) ((const Field[]){__VA_ARGS__, {0, NULL}})

// A later field may replace some bytes of an earlier one.
static Argument *structure(Builder *b, size_t size, const Field *fields) {
    Argument *whole = bytes_of(b, NULL, size);
    for (; fields && fields->value; fields++)
        memcpy(whole->bytes + fields->offset, fields->value->bytes, fields->value->size);
    return whole;
}

static Argument *condition_of(Builder *b, NodeId id) {
    return u64(b, b->graph->nodes[id].condition);
}

static Argument *device_node_of(Builder *b, NodeId id) {
    return u64(b, (uintptr_t)b->graph->nodes[id].device_node);
}

static Argument *exec_of(Builder *b, GraphId id) {
    return u64(b, (uintptr_t)b->graph->execs[id]);
}

// The lists start with the innermost dimension, which has no stride. `pixels` is 0 for a tiled map.
typedef struct {
    CUtensorMapDataType type;
    unsigned rank;
    CUdeviceptr address;
    cuuint64_t extents[5], strides[4];
    cuuint32_t box[5], element_strides[5];
    int lower[3], upper[3];
    cuuint32_t channels, pixels;
    CUtensorMapInterleave interleave;
    CUtensorMapSwizzle swizzle;
    CUtensorMapL2promotion l2_promotion;
    CUtensorMapFloatOOBfill fill;
} TensorMap;

static Argument *tensor_map(Builder *b, TensorMap map) {
    CUtensorMap encoded = {0};
    if (map.pixels)
        TRY(b, cuTensorMapEncodeIm2col(&encoded, map.type, map.rank, (void *)map.address, map.extents, map.strides,
                                       map.lower, map.upper, map.channels, map.pixels, map.element_strides,
                                       map.interleave, map.swizzle, map.l2_promotion, map.fill));
    else
        TRY(b,
            cuTensorMapEncodeTiled(&encoded, map.type, map.rank, (void *)map.address, map.extents, map.strides, map.box,
                                   map.element_strides, map.interleave, map.swizzle, map.l2_promotion, map.fill));
    return bytes_of(b, &encoded, sizeof encoded);
}

typedef struct {
    CUDA_RESOURCE_DESC resource;
    CUDA_TEXTURE_DESC texture;
    bool is_surface;
    CUtexObject handle;
} TextureObject;

static Argument *texture(Builder *b, TextureObject description) {
    for (const GraphBlock *block = b->graph->textures; block; block = block->next) {
        const TextureObject *known = (const TextureObject *)block->bytes;
        if (known->handle && memcmp(known, &description, offsetof(TextureObject, handle)) == 0)
            return u64(b, known->handle);
    }
    TextureObject *object = (TextureObject *)add_block(&b->graph->textures, sizeof description);
    *object = description;
    if (object->is_surface)
        TRY(b, cuSurfObjectCreate(&object->handle, &object->resource));
    else
        TRY(b, cuTexObjectCreate(&object->handle, &object->resource, &object->texture, NULL));
    return u64(b, object->handle);
}

static void destroy_textures(Graph *graph) {
    for (const GraphBlock *block = graph->textures; block; block = block->next) {
        const TextureObject *object = (const TextureObject *)block->bytes;
        if (object->handle)
            (object->is_surface ? cuSurfObjectDestroy : cuTexObjectDestroy)(object->handle);
    }
    free_blocks(&graph->textures);
}

// A pointer to each value, as cuLaunchKernel takes them, with copies of the values in `list`.
static void **point_to_values(GraphBlock **list, Argument *const *arguments) {
    size_t count = 0;
    while (arguments && arguments[count])
        count++;
    void **values = (void **)add_block(list, count * sizeof(void *));
    for (size_t i = 0; i < count; i++)
        values[i] = memcpy(add_block(list, arguments[i]->size), arguments[i]->bytes, arguments[i]->size);
    return values;
}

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
