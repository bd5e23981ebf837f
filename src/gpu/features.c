#include "gpu/features.h"

#include "nodes/nodes.h"

typedef struct {
    const char *name;
    const char *phrase; // with a verb
    int driver_version;
    int capability; // the major one
    CUdevice_attribute attribute;
    const char *attribute_name;
} Need;

#define ATTRIBUTE(name) .attribute = CU_DEVICE_ATTRIBUTE_##name, .attribute_name = "CU_DEVICE_ATTRIBUTE_" #name

// The name and the driver of a node type are its own.
static const Need NEEDS[FEATURE_COUNT] = {
    [NODE_ALLOC] = {ATTRIBUTE(MEMORY_POOLS_SUPPORTED)},
    [NODE_FREE] = {ATTRIBUTE(MEMORY_POOLS_SUPPORTED)},
    [NODE_SEMAPHORE_SIGNAL] = {ATTRIBUTE(TIMELINE_SEMAPHORE_INTEROP_SUPPORTED)},
    [NODE_SEMAPHORE_WAIT] = {ATTRIBUTE(TIMELINE_SEMAPHORE_INTEROP_SUPPORTED)},
    [FEATURE_ELSE_AND_SWITCH] = {"else_and_switch", "'else' and 'switch' need", 12080},
    [FEATURE_MOVED_CHILD] = {"move_ownership", "a child graph that is moved, as one that allocates is, needs", 12090},
    [FEATURE_CLUSTER] = {"cluster", "'cluster' needs", .capability = 9},
    [FEATURE_COOPERATIVE] = {"cooperative", "'cooperative' needs", ATTRIBUTE(COOPERATIVE_LAUNCH)},
    [FEATURE_EDGE_PORTS] = {"programmatic_edge", "a programmatic edge needs", .capability = 9},
    [FEATURE_WIDE_VALUES] = {"64_bit_values", "a write or wait of 64 bits needs",
                             ATTRIBUTE(CAN_USE_64_BIT_STREAM_MEM_OPS)},
    [FEATURE_WAIT_NOR] = {"wait_nor", "a wait with 'nor' needs", ATTRIBUTE(CAN_USE_STREAM_WAIT_VALUE_NOR)},
    [FEATURE_FLUSH] = {"flush", "'flush' needs", ATTRIBUTE(CAN_FLUSH_REMOTE_WRITES)},
    [FEATURE_MANAGED] = {"managed_memory", "managed memory needs", ATTRIBUTE(MANAGED_MEMORY)},
    [FEATURE_ADDRESS] = {"address", "'address' needs", ATTRIBUTE(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)},
};

const char *feature_name(Feature feature) {
    return NEEDS[feature].name ? NEEDS[feature].name : NODE_TYPE_WORDS[feature].name;
}

char *feature_lack(const Device *device, Feature feature) {
    const Need *need = &NEEDS[feature];
    const DeviceInfo *info = &device->info;
    const int version = need->name ? need->driver_version : NODE_KINDS[feature]->driver_version;
    if (info->driver_version < version)
        return g_strdup_printf("a driver for CUDA %s, and this one is for %s", format_cuda_version(version).text,
                               format_cuda_version(info->driver_version).text);
    if (info->major < need->capability)
        return g_strdup_printf("compute capability %d.0, and this GPU has %d.%d", need->capability, info->major,
                               info->minor);
    int has = true;
    const CUresult result =
        need->attribute_name ? driver.cuDeviceGetAttribute(&has, need->attribute, device->handle) : CUDA_SUCCESS;
    if (result != CUDA_SUCCESS)
        return g_strdup_printf("%s, for which cuDeviceGetAttribute failed with %s", need->attribute_name,
                               driver_error_name(result));
    if (!has)
        return g_strdup_printf("%s, which %s lacks with the driver for CUDA %s", need->attribute_name, info->name,
                               format_cuda_version(info->driver_version).text);
    return NULL;
}

static uint32_t bit_if(bool is_used, Feature feature) {
    return (uint32_t)is_used << feature;
}

static uint32_t features_of_batch(const BatchNode *batch) {
    uint32_t used = 0;
    for (uint32_t i = 0; i < batch->count; i++) {
        const MemOp *op = &batch->ops[i];
        used |= bit_if(op->kind <= MEM_OP_WAIT && dtype_size(op->dtype) == 8, FEATURE_WIDE_VALUES) |
                bit_if(op->kind == MEM_OP_WAIT && op->comparison == COMPARE_NOR, FEATURE_WAIT_NOR) |
                bit_if(op->kind == MEM_OP_FLUSH, FEATURE_FLUSH);
    }
    return used;
}

static uint32_t features_of(const Plan *plan, const Node *node) {
    uint32_t used = 1U << node->type;
    for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++)
        used |= bit_if(plan_edge(plan, at)->port == PORT_PROGRAMMATIC, FEATURE_EDGE_PORTS);
    switch (node->type) {
    case NODE_KERNEL:
        return used | bit_if(node->kernel->cluster[0], FEATURE_CLUSTER) |
               bit_if(node->kernel->is_cooperative, FEATURE_COOPERATIVE);
    case NODE_GRAPH:
        return used | bit_if(node->ownership == OWNERSHIP_MOVE, FEATURE_MOVED_CHILD);
    case NODE_CONDITIONAL:
        return used |
               bit_if(node->nested_count > 1 || node->conditional->form == CONDITIONAL_SWITCH, FEATURE_ELSE_AND_SWITCH);
    case NODE_BATCH_MEM_OP:
        return used | features_of_batch(node->batch);
    default:
        return used;
    }
}

static void require(const Device *device, uint32_t features, Place place, const char *path) {
    for (Feature feature = 0; features >> feature; feature++) {
        g_autofree char *lack = features & (1U << feature) ? feature_lack(device, feature) : NULL;
        g_autofree char *nodes = g_strdup_printf("%s nodes need", feature_name(feature));
        const char *phrase = NEEDS[feature].phrase ? NEEDS[feature].phrase : nodes;
        if (lack)
            diag_help(diag_node(diag_error(device->diags, DIAG_NO_GPU, place, "%s %s", phrase, lack), path),
                      "'cugraphrun devices' shows what each GPU can run");
    }
}

bool features_require(const Device *device, const Plan *plan) {
    const uint64_t errors = diag_error_count(device->diags);
    uint32_t seen = 0;
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        const Buffer *buffer = plan_buffer(plan, i);
        const uint32_t used =
            bit_if(buffer->memory == MEMORY_MANAGED, FEATURE_MANAGED) | bit_if(buffer->address, FEATURE_ADDRESS);
        require(device, used & ~seen, buffer->place, NULL);
        seen |= used;
    }
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        const uint32_t used = features_of(plan, node);
        g_autofree char *path = used & ~seen ? node_path(plan, node) : NULL;
        if (path)
            require(device, used & ~seen, node_place(node), path);
        seen |= used;
    }
    return diag_error_count(device->diags) == errors;
}
