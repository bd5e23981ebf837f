// Gives a context its limits, and splits its multiprocessors into green contexts.
#include "device_private.h"

struct Partitions {
    uint32_t count;
    CUgreenCtx greens[MOST_PARTITIONS];
    CUcontext contexts[MOST_PARTITIONS];
    GPtrArray *streams[MOST_PARTITIONS];
};

#define LIMIT_ID(name, ...) CU_LIMIT_##name,

static bool set_limits(Device *device, const Plan *plan) {
    static const CUlimit IDS[] = {CONTEXT_LIMITS(LIMIT_ID)};
    for (ContextLimit limit = 0; limit < CONTEXT_LIMIT_COUNT; limit++) {
        if (!(plan->limits.are_set >> limit & 1) || CALL(device, cuCtxSetLimit, IDS[limit], plan->limits.values[limit]))
            continue;
        Diagnostic *error = device_report(device, plan->limits_place, "limit", LIMIT_KEYS[limit].name);
        if (limit == CONTEXT_PERSISTING_L2_CACHE_SIZE)
            diag_help(error, "this GPU allows %d bytes",
                      device_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE));
        return false;
    }
    return true;
}

// The GPU's SMs, as groups of the smallest size that the driver makes, and what is left over.
typedef struct {
    CUdevResource *groups;
    uint32_t count;
    CUdevResource rest;
    uint32_t rest_taker; // the partition that needs what is left over, or NONE
} Split;

static bool split_device(Device *device, unsigned flags, Split *split) {
    CUdevResource all;
    if (!CUDA(device, cuDeviceGetDevResource, device->handle, &all, CU_DEV_RESOURCE_TYPE_SM))
        return false;
    *split = (Split){ARENA_NEW(device->arena, CUdevResource, all.sm.smCount), all.sm.smCount, .rest_taker = NONE};
    return CUDA(device, cuDevSmResourceSplitByCount, split->groups, &split->count, &all, &split->rest, flags, 1);
}

// The partition whose size the split cannot give, or NULL.
static const Partition *find_misfit(const Plan *plan, Split *split) {
    const uint32_t unit = split->groups->sm.smCount;
    const uint32_t rest = split->rest.sm.smCount;
    uint32_t spare = split->count;
    for (uint32_t i = 0; i < plan->partitions->len; i++) {
        uint32_t sms = plan_partition(plan, i)->sms;
        if (sms % unit && split->rest_taker == NONE && sms >= rest) {
            split->rest_taker = i;
            sms -= rest;
        }
        if (sms % unit || sms / unit > spare)
            return plan_partition(plan, i);
        spare -= sms / unit;
    }
    return NULL;
}

// Takes its groups from the front of the split.
static bool add_partition(Device *device, const Partition *partition, Split *split) {
    Partitions *all = device->partitions;
    const bool takes_rest = split->rest_taker == all->count;
    const uint32_t count =
        (partition->sms - (takes_rest ? split->rest.sm.smCount : 0)) / (split->count ? split->groups->sm.smCount : 1);
    g_autoptr(GArray) parts =
        g_array_append_vals(g_array_new(false, false, sizeof(CUdevResource)), split->groups, count);
    g_array_append_vals(parts, &split->rest, takes_rest);
    split->groups += count;
    split->count -= count;
    CUdevResourceDesc description;
    CUgreenCtx green;
    if (!CALL(device, cuDevResourceGenerateDesc, &description, (CUdevResource *)parts->data, parts->len) ||
        !CALL(device, cuGreenCtxCreate, &green, description, device->handle, CU_GREEN_CTX_DEFAULT_STREAM))
        return false;
    all->greens[all->count] = green;
    all->streams[all->count] = g_ptr_array_new_with_free_func(stream_destroy);
    return CALL(device, cuCtxFromGreenCtx, &all->contexts[all->count++], green);
}

// The default split, whose groups can each run a cluster, is tried first. The finer one is for sizes that it cannot
// give.
static bool make_partitions(Device *device, const Plan *plan) {
    Split split;
    if (!split_device(device, 0, &split) ||
        (find_misfit(plan, &split) && !split_device(device, CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING, &split)))
        return false;
    split.rest_taker = NONE;
    const Partition *misfit = find_misfit(plan, &split);
    if (misfit) {
        diag_error(device->diags, DIAG_CUDA, misfit->place,
                   "'%s' cannot have %u SMs: this GPU gives them in multiples of %u", misfit->name, misfit->sms,
                   split.groups->sm.smCount);
        return false;
    }
    for (uint32_t i = 0; i < plan->partitions->len; i++)
        if (!add_partition(device, plan_partition(plan, i), &split))
            return device_fail(device, plan_partition(plan, i)->place, "partition", plan_partition(plan, i)->name);
    return true;
}

bool device_configure(Device *device, const Plan *plan) {
    if (device->partitions)
        return true;
    device->partitions = g_new0(Partitions, 1);
    return set_limits(device, plan) && (!plan->partitions->len || make_partitions(device, plan));
}

uint32_t device_sms_for(const Device *device, const Plan *plan, const Node *node) {
    return node->partition ? plan_partition(plan, node->partition - 1U)->sms
                           : (uint32_t)device_attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
}

const CUcontext *partition_contexts(const Partitions *partitions) {
    return partitions->contexts;
}

CUstream partition_stream(Device *device, uint32_t partition, uint32_t index) {
    if (!partition)
        return device_stream(device, index);
    GPtrArray *streams = device->partitions->streams[partition - 1];
    while (streams->len <= index) {
        CUstream stream;
        if (!CUDA(device, cuGreenCtxStreamCreate, &stream, device->partitions->greens[partition - 1],
                  CU_STREAM_NON_BLOCKING, 0))
            return NULL;
        g_ptr_array_add(streams, stream);
    }
    return streams->pdata[index];
}

void partitions_free(Partitions *partitions) {
    for (uint32_t i = 0; partitions && i < partitions->count; i++) {
        g_ptr_array_unref(partitions->streams[i]);
        driver.cuGreenCtxDestroy(partitions->greens[i]);
    }
    g_free(partitions);
}
