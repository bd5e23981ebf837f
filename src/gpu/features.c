// Compares what a plan uses with what the driver and the GPU have.
#include "gpu/build.h"

typedef struct {
    const char *name;
    const char *subject; // the start of the message, up to "needs"
    Requirements needs;
} FeatureRow;

// The requirements of node types and launch attributes are in their own tables.
static const FeatureRow FEATURES[FEATURE_COUNT] = {
    [FEATURE_ELSE_AND_SWITCH] = {"else_and_switch", "'else' and 'switch' need", {12080}},
    [FEATURE_MOVED_CHILD] = {"move_ownership", "a child graph that is moved, as one that allocates is, needs", {12090}},
    [FEATURE_EDGE_PORTS] = {"programmatic_edge", "a programmatic edge needs", {.capability = 9}},
    [FEATURE_WIDE_VALUES] = {"64_bit_values",
                             "a write or wait of 64 bits needs",
                             {DEVICE_ATTRIBUTE(CAN_USE_64_BIT_STREAM_MEM_OPS)}},
    [FEATURE_WAIT_NOR] = {"wait_nor", "a wait with 'nor' needs", {DEVICE_ATTRIBUTE(CAN_USE_STREAM_WAIT_VALUE_NOR)}},
    [FEATURE_FLUSH] = {"flush", "'flush' needs", {DEVICE_ATTRIBUTE(CAN_FLUSH_REMOTE_WRITES)}},
    [FEATURE_MANAGED] = {"managed_memory", "managed memory needs", {DEVICE_ATTRIBUTE(MANAGED_MEMORY)}},
    [FEATURE_TENSOR_MAP] = {"tensor_map", "a tensor map needs", {DEVICE_ATTRIBUTE(TENSOR_MAP_ACCESS_SUPPORTED)}},
    [FEATURE_PARTITION] = {"partition", "'partition' needs", {12040}},
    [FEATURE_ADDRESS] = {"address", "'address' needs", {DEVICE_ATTRIBUTE(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)}},
};

static FeatureRow feature_row(Feature feature) {
    if ((int)feature < NODE_TYPE_COUNT) {
        FeatureRow row = {NODE_TYPE_WORDS[feature].name, .needs = NODE_KINDS[feature]->needs};
        row.needs.driver_version = MAX(row.needs.driver_version, 12030); // for cuGraphAddNode_v2
        return row;
    }
    if (FEATURES[feature].name)
        return FEATURES[feature];
    const AttributeKind *kind = &ATTRIBUTE_KINDS[feature - FEATURE_FIRST_ATTRIBUTE];
    return (FeatureRow){kind->key, .needs = kind->needs};
}

const char *feature_name(Feature feature) {
    const FeatureRow row = feature_row(feature);
    return row.needs.driver_version || row.needs.capability || row.needs.attribute_name ? row.name : NULL;
}

char *feature_lack(const Device *device, Feature feature) {
    const FeatureRow row = feature_row(feature);
    const Requirements *need = &row.needs;
    const DeviceInfo *info = &device->info;
    if (info->driver_version < need->driver_version)
        return g_strdup_printf("a driver for CUDA %s, and this one is for %s",
                               format_cuda_version(need->driver_version).text,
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

static Features features_of(const Plan *plan, const Node *node) {
    Features used = feature_if(true, (Feature)node->type) | feature_if(node->partition, FEATURE_PARTITION) |
                    (NODE_KINDS[node->type]->features ? NODE_KINDS[node->type]->features(node) : 0);
    for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++)
        used |= feature_if(edge_is_programmatic(plan_edge(plan, at)->kind), FEATURE_EDGE_PORTS);
    return used;
}

static void require(const Device *device, Features features, Place place, const char *path) {
    for (Feature feature = 0; features >> feature; feature++) {
        g_autofree char *lack = features >> feature & 1 ? feature_lack(device, feature) : NULL;
        const FeatureRow row = feature_row(feature);
        g_autofree char *own =
            g_strdup_printf((int)feature < NODE_TYPE_COUNT ? "%s nodes need" : "'%s' needs", row.name);
        const char *phrase = row.subject ? row.subject : own;
        if (lack)
            diag_help(diag_node(diag_error(device->diags, DIAG_NO_GPU, place, "%s %s", phrase, lack), path),
                      "'cugraphrun devices' shows what each GPU can run");
    }
}

bool features_require(const Device *device, const Plan *plan) {
    const uint64_t errors = diag_error_count(device->diags);
    Features seen = 0;
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        const Buffer *buffer = plan_buffer(plan, i);
        const Features used = feature_if(buffer->memory == MEMORY_MANAGED, FEATURE_MANAGED) |
                              feature_if(buffer->address, FEATURE_ADDRESS);
        require(device, used & ~seen, buffer->place, NULL);
        seen |= used;
    }
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        const Features used = features_of(plan, node);
        g_autofree char *path = used & ~seen ? node_path(plan, node) : NULL;
        if (path)
            require(device, used & ~seen, node_place(node), path);
        seen |= used;
    }
    return diag_error_count(device->diags) == errors;
}
