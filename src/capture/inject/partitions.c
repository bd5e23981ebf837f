// Finds the green contexts that a graph's nodes run in, and which of them share multiprocessors.
#include "driver.h"
#include "recorder.h"

typedef struct {
    CUcontext context;
    uint32_t sms;       // 0 if it has the whole GPU
    uint32_t partition; // as in a RecordNode
    SmSet set;
} SeenContext;

static uint32_t count_sms(CUcontext context) {
    CUdevResource resource = {0};
    return driver.cuCtxGetDevResource(context, &resource, CU_DEV_RESOURCE_TYPE_SM) ? 0 : resource.sm.smCount;
}

static SeenContext *find_context(const Blob *contexts, CUcontext context) {
    BLOB_EACH(contexts, SeenContext, seen) {
        if (seen->context == context)
            return seen;
    }
    return NULL;
}

// Two contexts with the same multiprocessors are one partition.
static void number_partition(const Blob *contexts, SeenContext *own, Blob *partitions) {
    RecordPartition partition = {own->sms};
    for (const SeenContext *other = (const SeenContext *)contexts->bytes; other < own; other++) {
        uint32_t shared = 0;
        for (size_t sm = 0; sm < MOST_SMS && other->partition; sm++)
            shared += own->set.has[sm] & other->set.has[sm];
        if (shared == own->sms && shared == other->sms) {
            own->partition = other->partition;
            return;
        }
        partition.overlaps |= shared > 0;
    }
    blob_add(partitions, &partition, sizeof partition);
    own->partition = (uint32_t)(partitions->size / sizeof partition);
}

Slice partitions_find(Shadow *shadow, const Blob *nodes, CUdevice device, Probes *probes) {
    CUdevResource all = {0};
    driver.cuDeviceGetDevResource(device, &all, CU_DEV_RESOURCE_TYPE_SM);
    Blob contexts = {0};
    uint32_t green_count = 0;
    BLOB_EACH(nodes, const uint64_t, offset) {
        CUcontext context = shadow_node(shadow, *offset)->context;
        if (!context || find_context(&contexts, context))
            continue;
        const uint32_t sms = count_sms(context);
        blob_add(&contexts, &(SeenContext){context, sms < all.sm.smCount ? sms : 0}, sizeof(SeenContext));
        green_count += sms && sms < all.sm.smCount;
    }
    Blob partitions = {0};
    BLOB_EACH(&contexts, SeenContext, seen) {
        if (seen->sms && green_count > 1)
            seen->set = probes_find_sms(probes, seen->context);
        if (seen->sms)
            number_partition(&contexts, seen, &partitions);
    }
    BLOB_EACH(nodes, const uint64_t, offset) {
        RecordNode *node = shadow_node(shadow, *offset);
        node->partition = node->context ? find_context(&contexts, node->context)->partition : 0;
    }
    const Slice list = blob_add(&shadow->blob, partitions.bytes, partitions.size);
    blob_free(&partitions);
    blob_free(&contexts);
    return list;
}
