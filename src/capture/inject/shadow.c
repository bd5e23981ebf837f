// Reads a graph from the driver.
#include "shadow.h"

#include "driver.h"
#include "program_state.h"

#include "base/macros.h"

#include <stdlib.h>

typedef struct {
    CUgraphNode node; // NULL until a node takes the handle
    CUgraphConditionalHandle handle;
    CUgraphConditionalNodeType type;
    uint32_t value;
    Blob bodies; // of CUgraph
} Conditional;

typedef struct {
    CUgraphNode handle;
    uint32_t index;
} Position;

// The lock in watch.c guards these two.
static Blob conditionals;
// The work that is missing from the graphs of the shadow that is being read.
static Blob escaped;

// The driver reuses the handles of destroyed graphs, so the latest entry for a handle or a node is the only one kept.
void shadow_note_handle(CUgraphConditionalHandle handle, uint32_t value) {
    BLOB_EACH(&conditionals, Conditional, known) {
        if (known->handle == handle && !known->node) {
            known->value = value;
            return;
        }
    }
    blob_add(&conditionals, &(Conditional){.handle = handle, .value = value}, sizeof(Conditional));
}

void shadow_note_conditional(CUgraphNode node, const CUDA_CONDITIONAL_NODE_PARAMS *params) {
    BLOB_EACH(&conditionals, Conditional, known) {
        if (known->node == node) {
            blob_free(&known->bodies);
            BLOB_REMOVE(&conditionals, known);
            break;
        }
    }
    BLOB_EACH(&conditionals, Conditional, known) {
        if (known->handle == params->handle && !known->node) {
            known->node = node;
            known->type = params->type;
            blob_add(&known->bodies, params->phGraph_out, params->size * sizeof(CUgraph));
        }
    }
}

static Slice read_graph(Blob *blob, CUgraph graph);

static Slice read_bodies(Blob *blob, const CUgraph *graphs, size_t count) {
    const Slice bodies = blob_add(blob, NULL, count * sizeof(Slice));
    for (size_t i = 0; i < count; i++) {
        const Slice nodes = read_graph(blob, graphs[i]);
        SLICE_AT(blob, bodies, Slice)[i] = nodes;
    }
    return bodies;
}

static bool read_conditional(Blob *blob, RecordNode *node) {
    BLOB_EACH(&conditionals, const Conditional, known) {
        if (known->node != node->handle)
            continue;
        node->conditional.handle = known->handle;
        node->conditional.type = known->type;
        node->conditional.value = known->value;
        node->bodies = read_bodies(blob, (const CUgraph *)known->bodies.bytes, known->bodies.size / sizeof(CUgraph));
        return true;
    }
    return false;
}

// Arguments come as one pointer each, or packed into one buffer that `extra` names.
static Slice read_arguments(Blob *blob, CUfunction function, const CUDA_KERNEL_NODE_PARAMS_v3 *params) {
    const uint8_t *packed = NULL;
    size_t packed_size = 0;
    for (void **item = params->extra; item && *item != CU_LAUNCH_PARAM_END; item += 2) {
        if (*item == CU_LAUNCH_PARAM_BUFFER_POINTER)
            packed = item[1];
        else if (*item == CU_LAUNCH_PARAM_BUFFER_SIZE)
            packed_size = *(const size_t *)item[1];
    }
    Blob list = {0};
    size_t offset = 0;
    size_t size = 0;
    for (size_t i = 0; driver.cuFuncGetParamInfo(function, i, &offset, &size) == CUDA_SUCCESS; i++) {
        const Slice argument = blob_add(blob, params->kernelParams ? params->kernelParams[i] : NULL, size);
        if (!params->kernelParams && packed && offset < packed_size)
            memcpy(blob->bytes + argument.offset, packed + offset,
                   size < packed_size - offset ? size : packed_size - offset);
        blob_add(&list, &argument, sizeof argument);
    }
    const Slice arguments = blob_add(blob, list.bytes, list.size);
    blob_free(&list);
    return arguments;
}

static bool read_kernel(Blob *blob, RecordNode *node, const CUDA_KERNEL_NODE_PARAMS_v3 *params) {
    RecordKernel *kernel = &node->kernel;
    CUmodule module = NULL;
    kernel->function = driver_function(params->func ? params->func : (CUfunction)params->kern, &module);
    if (!kernel->function)
        return false;
    memcpy(kernel->grid, (uint32_t[]){params->gridDimX, params->gridDimY, params->gridDimZ}, sizeof kernel->grid);
    memcpy(kernel->block, (uint32_t[]){params->blockDimX, params->blockDimY, params->blockDimZ}, sizeof kernel->block);
    kernel->shared = params->sharedMemBytes;
    kernel->cache = history_cache(kernel->function, node->epoch);
    kernel->arguments = read_arguments(blob, kernel->function, params);
    return true;
}

#define ATTRIBUTE_ID(name, driver_name, ...) CU_LAUNCH_ATTRIBUTE_##driver_name,

static uint32_t function_attribute(const RecordKernel *kernel, CUfunction_attribute attribute) {
    int value = 0;
    driver.cuFuncGetAttribute(&value, attribute, kernel->function);
    return (uint32_t)value;
}

// What the function has counts where the node has nothing of its own.
static void add_function_attributes(RecordKernel *kernel, bool *has_carveout) {
    uint32_t *cluster = kernel->attributes[ATTRIBUTE_CLUSTER].words;
    const bool has_cluster = cluster[0];
    for (uint32_t d = 0; d < 3 && !has_cluster; d++)
        cluster[d] = function_attribute(kernel, (CUfunction_attribute)(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH + d));
    // The driver gives the policy that the default stands for, which is to spread.
    uint32_t *policy = kernel->attributes[ATTRIBUTE_CLUSTER_SCHEDULING].words;
    if (*policy == CU_CLUSTER_SCHEDULING_POLICY_DEFAULT)
        *policy = function_attribute(kernel, CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE);
    *policy = *policy == CU_CLUSTER_SCHEDULING_POLICY_SPREAD ? 0 : *policy;
    const uint32_t carveout = function_attribute(kernel, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
    if (!*has_carveout && carveout != (uint32_t)CU_SHAREDMEM_CARVEOUT_DEFAULT) {
        kernel->attributes[ATTRIBUTE_CARVEOUT].words[0] = carveout;
        *has_carveout = true;
    }
}

static void read_attributes(RecordNode *node, const UnreadableAttributes *unreadable) {
    static const CUkernelNodeAttrID IDS[] = {LAUNCH_ATTRIBUTES(ATTRIBUTE_ID)};
    static const CUlaunchMemSyncDomainMap USUAL_MAP = {0, 1};
    RecordKernel *kernel = &node->kernel;
    RecordAttribute *all = kernel->attributes;
    bool has_map = false;
    for (Attribute i = 0; i < ATTRIBUTE_COUNT; i++) {
        CUkernelNodeAttrValue value = {0};
        const bool is_read = driver.cuGraphKernelNodeGetAttribute(node->handle, IDS[i], &value) == CUDA_SUCCESS;
        memcpy(&all[i], &value, sizeof *all);
        has_map |= is_read && i == ATTRIBUTE_SYNC_DOMAIN_MAP && memcmp(&value, &USUAL_MAP, sizeof USUAL_MAP) != 0;
    }
    all[ATTRIBUTE_NVLINK_SCHEDULING].words[0] |= unreadable->nvlink_scheduling;
    if (unreadable->preferred_cluster[0])
        memcpy(all[ATTRIBUTE_PREFERRED_CLUSTER].words, unreadable->preferred_cluster,
               sizeof unreadable->preferred_cluster);
    if (unreadable->has_carveout)
        all[ATTRIBUTE_CARVEOUT].words[0] = unreadable->carveout;
    bool has_carveout = unreadable->has_carveout || all[ATTRIBUTE_CARVEOUT].words[0];
    add_function_attributes(kernel, &has_carveout);
    for (Attribute i = 0; i < ATTRIBUTE_COUNT; i++) {
        const bool is_set = i == ATTRIBUTE_ACCESS_POLICY     ? all[i].window.num_bytes != 0
                            : i == ATTRIBUTE_SYNC_DOMAIN_MAP ? has_map
                            : i == ATTRIBUTE_CARVEOUT        ? has_carveout
                                                             : all[i].words[0] != 0;
        kernel->attributes_set |= (uint32_t)is_set << i;
    }
    kernel->doubts |= (uint32_t)unreadable->has_unknown << DOUBT_UNKNOWN_ATTRIBUTE;
}

// The members of a CUDA_MEMCPY3D that describe its source, or its destination.
typedef struct {
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    CUarray array;
    uint64_t x, y, z;
    uint64_t pitch;
    uint64_t height;
} CopyEnd;

static RecordBox box_of(const CUDA_MEMCPY3D *copy, CopyEnd end) {
    RecordBox box = {.width = copy->WidthInBytes, .height = copy->Height, .depth = copy->Depth};
    if (end.type == CU_MEMORYTYPE_ARRAY) {
        box.array = end.array;
        memcpy(box.origin, (uint64_t[]){end.x, end.y, end.z}, sizeof box.origin);
        return box;
    }
    box.row_pitch = end.pitch ? end.pitch : box.width;
    box.plane_pitch = box.row_pitch * (end.height ? end.height : box.height);
    box.address = (end.type == CU_MEMORYTYPE_HOST ? (uintptr_t)end.host : end.device) + end.z * box.plane_pitch +
                  end.y * box.row_pitch + end.x;
    return box;
}

static void read_copy(RecordNode *node, const CUDA_MEMCPY3D *copy) {
    node->copy.from =
        box_of(copy, (CopyEnd){copy->srcMemoryType, copy->srcHost, copy->srcDevice, copy->srcArray, copy->srcXInBytes,
                               copy->srcY, copy->srcZ, copy->srcPitch, copy->srcHeight});
    node->copy.to = box_of(copy, (CopyEnd){copy->dstMemoryType, copy->dstHost, copy->dstDevice, copy->dstArray,
                                           copy->dstXInBytes, copy->dstY, copy->dstZ, copy->dstPitch, copy->dstHeight});
}

static void read_set(RecordNode *node, const CUDA_MEMSET_NODE_PARAMS_v2 *set) {
    node->set.to = (RecordBox){.address = set->dst,
                               .width = set->width * set->elementSize,
                               .height = set->height,
                               .depth = 1,
                               .row_pitch = set->pitch};
    node->set.value = set->value;
    node->set.element_size = set->elementSize;
}

void shadow_read_params(Blob *blob, RecordNode *node, const CUgraphNodeParams *params) {
    switch (node->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        node->is_unread = !read_kernel(blob, node, &params->kernel);
        break;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        read_copy(node, &params->memcpy.copyParams);
        break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
        read_set(node, &params->memset);
        break;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        node->event = params->eventWait.event;
        break;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        node->event = params->eventRecord.event;
        break;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        node->allocation.address = params->alloc.dptr;
        node->allocation.size = params->alloc.bytesize;
        break;
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        node->allocation.address = params->free.dptr;
        break;
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        node->operations =
            blob_add(blob, params->memOp.paramArray, params->memOp.count * sizeof(CUstreamBatchMemOpParams));
        break;
    default:
        break;
    }
}

// Each of the structs in CUgraphNodeParams starts with the one that these calls fill.
static CUresult get_params(CUgraphNode node, CUgraphNodeParams *params) {
    switch (params->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return driver.cuGraphKernelNodeGetParams(node, (CUDA_KERNEL_NODE_PARAMS *)&params->kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return driver.cuGraphMemcpyNodeGetParams(node, &params->memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return driver.cuGraphMemsetNodeGetParams(node, (CUDA_MEMSET_NODE_PARAMS *)&params->memset);
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return driver.cuGraphChildGraphNodeGetGraph(node, &params->graph.graph);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return driver.cuGraphEventWaitNodeGetEvent(node, &params->eventWait.event);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return driver.cuGraphEventRecordNodeGetEvent(node, &params->eventRecord.event);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return driver.cuGraphMemAllocNodeGetParams(node, (CUDA_MEM_ALLOC_NODE_PARAMS *)&params->alloc);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return driver.cuGraphMemFreeNodeGetParams(node, &params->free.dptr);
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        return driver.cuGraphBatchMemOpNodeGetParams(node, (CUDA_BATCH_MEM_OP_NODE_PARAMS *)&params->memOp);
    default:
        return CUDA_SUCCESS;
    }
}

static RecordNode read_node(Blob *blob, CUgraphNode handle) {
    CUgraphNodeParams params;
    memset(&params, 0, sizeof params);
    RecordNode node;
    memset(&node, 0, sizeof node);
    node.handle = handle;
    const NodeOrigin origin = origins_find(handle);
    node.context = origin.context;
    node.epoch = origin.epoch;
    node.label = origin.label ? blob_add_text(blob, origin.label) : (Slice){0};
    node.is_unread = driver.cuGraphNodeGetType(handle, &params.type) || get_params(handle, &params);
    node.type = params.type;
    if (node.is_unread)
        return node;
    shadow_read_params(blob, &node, &params);
    if (node.type == CU_GRAPH_NODE_TYPE_KERNEL)
        node.context = params.kernel.ctx;
    if (node.type == CU_GRAPH_NODE_TYPE_KERNEL && !node.is_unread)
        read_attributes(&node, &origin.attributes);
    else if (node.type == CU_GRAPH_NODE_TYPE_GRAPH)
        node.bodies = read_bodies(blob, &params.graph.graph, 1);
    else if (node.type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        node.is_unread = !read_conditional(blob, &node);
    return node;
}

DEFINE_ORDER(compare_positions, Position, (uintptr_t)item->handle)

static void read_edges(Blob *blob, RecordNode *node, const Position *positions, size_t node_count) {
    size_t count = 0;
    node->is_unread |= driver.cuGraphNodeGetDependencies_v2(node->handle, NULL, NULL, &count) != CUDA_SUCCESS;
    if (!count)
        return;
    CUgraphNode *sources = allocate(count * sizeof(CUgraphNode));
    CUgraphEdgeData *data = allocate(count * sizeof *data);
    node->is_unread |= driver.cuGraphNodeGetDependencies_v2(node->handle, sources, data, &count) != CUDA_SUCCESS;
    node->edges = blob_add(blob, NULL, 0);
    for (size_t i = 0; i < count; i++) {
        const Position *from =
            bsearch(&(Position){sources[i]}, positions, node_count, sizeof *positions, compare_positions);
        if (from)
            node->edges.size +=
                blob_add(blob, &(RecordEdge){from->index, data[i].from_port, data[i].type}, sizeof(RecordEdge)).size;
    }
    free(sources);
    free(data);
}

static Slice read_graph(Blob *blob, CUgraph graph) {
    size_t count = 0;
    captures_list_escaped(graph, &escaped);
    driver.cuGraphGetNodes(graph, NULL, &count);
    CUgraphNode *handles = allocate(count * sizeof(CUgraphNode));
    if (count)
        driver.cuGraphGetNodes(graph, handles, &count);
    Position *positions = allocate(count * sizeof *positions);
    for (uint32_t i = 0; i < count; i++)
        positions[i] = (Position){handles[i], i};
    qsort(positions, count, sizeof *positions, compare_positions);

    const Slice nodes = blob_add(blob, NULL, count * sizeof(RecordNode));
    for (size_t i = 0; i < count; i++) {
        RecordNode node = read_node(blob, handles[i]);
        read_edges(blob, &node, positions, count);
        SLICE_AT(blob, nodes, RecordNode)[i] = node;
    }
    free(handles);
    free(positions);
    return nodes;
}

Slice shadow_add_graph(Shadow *shadow, CUgraph graph) {
    escaped.size = 0;
    if (shadow->escaped.size)
        blob_add(&escaped, shadow->blob.bytes + shadow->escaped.offset, shadow->escaped.size);
    const Slice nodes = read_graph(&shadow->blob, graph);
    shadow->escaped = blob_add(&shadow->blob, escaped.bytes, escaped.size);
    return nodes;
}

Shadow shadow_new(CUgraph graph) {
    Shadow shadow = {0};
    shadow.nodes = shadow_add_graph(&shadow, graph);
    return shadow;
}

Shadow shadow_copy(const Shadow *shadow) {
    Shadow copy = {.nodes = shadow->nodes, .escaped = shadow->escaped};
    blob_add(&copy.blob, shadow->blob.bytes, shadow->blob.size);
    return copy;
}

static void list_nodes(const Blob *blob, Slice nodes, Blob *list) {
    for (uint64_t offset = nodes.offset; offset < nodes.offset + nodes.size; offset += sizeof(RecordNode)) {
        blob_add(list, &offset, sizeof offset);
        const Slice bodies = ((const RecordNode *)(blob->bytes + offset))->bodies;
        for (size_t i = 0; i < SLICE_COUNT(bodies, Slice); i++)
            list_nodes(blob, SLICE_AT(blob, bodies, Slice)[i], list);
    }
}

Blob shadow_list_nodes(const Shadow *shadow) {
    Blob list = {0};
    list_nodes(&shadow->blob, shadow->nodes, &list);
    return list;
}
