// Notes for each node what is true as it is made: its NVTX ranges, its context, and attributes that cannot be read
// back.
#include "driver.h"
#include "program_state.h"

#include <pthread.h>

typedef struct {
    CUstream stream;
    CUcontext context;
} GreenStream;

// The driver holds locks of its own while it reports a node, so no driver call is made under this one.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Index origins;
static Blob green_streams;

// Of this thread's current call.
static _Thread_local UnreadableAttributes expected;
static _Thread_local CUgraphNode last_made;

#define ATTRIBUTE_CASE(name, driver_name, ...) case CU_LAUNCH_ATTRIBUTE_##driver_name:

static bool is_known(CUlaunchAttributeID id) {
    switch ((int)id) {
        LAUNCH_ATTRIBUTES(ATTRIBUTE_CASE)
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    // These three become edges.
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT:
    case CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT:
        return true;
    default:
        return false;
    }
}

static void note_attribute(UnreadableAttributes *attributes, CUlaunchAttributeID id,
                           const CUlaunchAttributeValue *value) {
    uint32_t word;
    memcpy(&word, value, sizeof word);
    if (id == CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) {
        attributes->has_carveout = true;
        attributes->carveout = word;
    } else if (id == CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING) {
        attributes->nvlink_scheduling = word;
    } else if (id == CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION) {
        memcpy(attributes->preferred_cluster, value, sizeof attributes->preferred_cluster);
    }
    attributes->has_unknown |= word && !is_known(id);
}

void origins_enter_call(void) {
    expected = (UnreadableAttributes){0};
    last_made = NULL;
}

void origins_expect_attributes(const CUlaunchAttribute *attributes, unsigned count) {
    for (unsigned i = 0; attributes && i < count; i++)
        note_attribute(&expected, attributes[i].id, &attributes[i].value);
}

// The driver does not tell the context of a memcpy or memset node. But just after the call that made the node, the
// stream that it was captured on is the only one that has it as its sole dependency.
static void find_green_context(CUgraphNode node) {
    Blob streams = {0};
    pthread_mutex_lock(&lock);
    if (green_streams.size)
        blob_add(&streams, green_streams.bytes, green_streams.size);
    pthread_mutex_unlock(&lock);
    BLOB_EACH(&streams, const GreenStream, green) {
        CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
        const CUgraphNode *ends = NULL;
        const CUgraphEdgeData *edges = NULL;
        size_t count = 0;
        if (!driver.cuStreamGetCaptureInfo_v3(green->stream, &status, NULL, NULL, &ends, &edges, &count) &&
            status == CU_STREAM_CAPTURE_STATUS_ACTIVE && count == 1 && *ends == node)
            origins_set_context(node, green->context);
    }
    blob_free(&streams);
}

bool origins_leave_call(void) {
    if (last_made)
        find_green_context(last_made);
    return last_made;
}

// Returns with the lock held.
static NodeOrigin *lock_origin(CUgraphNode node) {
    pthread_mutex_lock(&lock);
    return index_add(&origins, (uintptr_t)node, sizeof(NodeOrigin));
}

void origins_add(CUgraphNode node) {
    const NodeOrigin origin = {(uintptr_t)node, history_epoch(), ranges_label(), .attributes = expected};
    last_made = node;
    *lock_origin(node) = origin;
    pthread_mutex_unlock(&lock);
}

void origins_clone(CUgraphNode node, CUgraphNode original) {
    NodeOrigin origin = origins_find(original);
    origin.node = (uintptr_t)node;
    *lock_origin(node) = origin;
    pthread_mutex_unlock(&lock);
}

void origins_remove(CUgraphNode node) {
    pthread_mutex_lock(&lock);
    index_remove(&origins, (uintptr_t)node);
    pthread_mutex_unlock(&lock);
}

void origins_set_attribute(CUgraphNode node, CUkernelNodeAttrID id, const CUkernelNodeAttrValue *value) {
    note_attribute(&lock_origin(node)->attributes, id, value);
    pthread_mutex_unlock(&lock);
}

void origins_copy_attributes(CUgraphNode to, CUgraphNode from) {
    const NodeOrigin source = origins_find(from);
    lock_origin(to)->attributes = source.attributes;
    pthread_mutex_unlock(&lock);
}

void origins_set_context(CUgraphNode node, CUcontext context) {
    lock_origin(node)->context = context;
    pthread_mutex_unlock(&lock);
}

void origins_renew(CUgraphNode node) {
    lock_origin(node)->epoch = history_epoch();
    pthread_mutex_unlock(&lock);
}

void origins_note_stream(CUstream stream, bool exists) {
    CUgreenCtx green = NULL;
    GreenStream own = {stream};
    const bool is_green = exists && !driver.cuStreamGetGreenCtx(stream, &green) && green &&
                          !driver.cuCtxFromGreenCtx(&own.context, green);
    pthread_mutex_lock(&lock);
    BLOB_EACH(&green_streams, GreenStream, known) {
        if (known->stream == stream)
            BLOB_REMOVE(&green_streams, known);
    }
    if (is_green)
        blob_add(&green_streams, &own, sizeof own);
    pthread_mutex_unlock(&lock);
}

NodeOrigin origins_find(CUgraphNode node) {
    pthread_mutex_lock(&lock);
    const NodeOrigin *known = index_find(&origins, (uintptr_t)node);
    const NodeOrigin origin = known ? *known : (NodeOrigin){0};
    pthread_mutex_unlock(&lock);
    return origin;
}
