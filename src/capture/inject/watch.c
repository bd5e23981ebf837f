// Follows each executable graph of the program until the launch that is to be recorded.

#include "driver.h"
#include "folder.h"
#include "recorder.h"

#include <pthread.h>

// An executable whose launch to record is still to come.
typedef struct {
    CUgraphExec handle;
    uint64_t flags;
    uint64_t launches;
    uint32_t graph; // its number, from its first launch on
    Shadow shadow;
} WatchedExec;

// Never held while waiting for the GPU, which may in turn be waiting for another thread's launch.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Blob execs;
static Blob textures;
static Blob allocations;
static _Thread_local Recorder *recorder;

static WatchedExec *find(CUgraphExec handle) {
    BLOB_EACH(&execs, WatchedExec, exec) {
        if (exec->handle == handle)
            return exec;
    }
    return NULL;
}

static void forget(WatchedExec *exec) {
    if (!exec)
        return;
    blob_free(&exec->shadow.blob);
    BLOB_REMOVE(&execs, exec);
}

void watch_instantiate(CUgraphExec handle, CUgraph graph, uint64_t flags) {
    static bool is_announced;
    pthread_mutex_lock(&lock);
    if (!is_announced)
        is_announced = folder_write(RECORD_INSTANTIATED, "", 0);
    forget(find(handle));
    WatchedExec exec = {.handle = handle, .flags = flags};
    exec.shadow.nodes = shadow_read_graph(&exec.shadow.blob, graph);
    blob_add(&execs, &exec, sizeof exec);
    pthread_mutex_unlock(&lock);
}

void watch_destroy(CUgraphExec handle) {
    pthread_mutex_lock(&lock);
    forget(find(handle));
    pthread_mutex_unlock(&lock);
}

void watch_update(CUgraphExec handle, CUgraph graph) {
    pthread_mutex_lock(&lock);
    WatchedExec *exec = find(handle);
    if (exec)
        shadow_update(&exec->shadow, graph);
    pthread_mutex_unlock(&lock);
}

void watch_set_params(CUgraphExec handle, CUgraphNode node, const CUgraphNodeParams *params) {
    pthread_mutex_lock(&lock);
    WatchedExec *exec = find(handle);
    if (exec)
        shadow_set_params(&exec->shadow, node, params);
    pthread_mutex_unlock(&lock);
}

void watch_set_enabled(CUgraphExec handle, CUgraphNode node, bool is_enabled) {
    pthread_mutex_lock(&lock);
    WatchedExec *exec = find(handle);
    if (exec)
        shadow_set_enabled(&exec->shadow, node, is_enabled);
    pthread_mutex_unlock(&lock);
}

void watch_add_node(CUgraphNode node, const CUgraphNodeParams *params) {
    if (params->type != CU_GRAPH_NODE_TYPE_CONDITIONAL)
        return;
    pthread_mutex_lock(&lock);
    shadow_note_conditional(node, &params->conditional);
    pthread_mutex_unlock(&lock);
}

void watch_conditional_handle(CUgraphConditionalHandle handle, uint32_t value) {
    pthread_mutex_lock(&lock);
    shadow_note_handle(handle, value);
    pthread_mutex_unlock(&lock);
}

static void set_member(Blob *set, uint64_t value, bool is_member) {
    pthread_mutex_lock(&lock);
    BLOB_EACH(set, uint64_t, member) {
        if (*member == value)
            BLOB_REMOVE(set, member);
    }
    if (is_member)
        blob_add(set, &value, sizeof value);
    pthread_mutex_unlock(&lock);
}

void watch_texture(uint64_t handle, bool exists) {
    set_member(&textures, handle, exists);
}

void watch_allocation(uint64_t address) {
    if (request.wants_all_memory)
        set_member(&allocations, address, true);
}

// Counts a launch. If it is the one to record, fills `launch` and stops watching the executable.
static bool count_launch(WatchedExec *exec, RecordedLaunch *launch) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (!exec || driver.cuStreamIsCapturing(launch->stream, &status) || status != CU_STREAM_CAPTURE_STATUS_NONE)
        return false;
    if (exec->launches == 0 && !(folder_claim(&exec->graph) && request_wants(&request, exec->graph))) {
        forget(exec);
        return false;
    }
    if (exec->launches++ < request.launch)
        return false;
    launch->graph = exec->graph;
    launch->flags = exec->flags;
    launch->shadow = exec->shadow;
    blob_add(&launch->textures, textures.bytes, textures.size);
    blob_add(&launch->allocations, allocations.bytes, allocations.size);
    BLOB_REMOVE(&execs, exec);
    return true;
}

// While another thread captures a stream, the default mode would refuse the library's calls and spoil that capture.
static _Thread_local CUstreamCaptureMode other_mode = CU_STREAM_CAPTURE_MODE_RELAXED;

void watch_launch_begin(CUgraphExec handle, CUstream stream) {
    RecordedLaunch launch = {.stream = stream};
    pthread_mutex_lock(&lock);
    const bool is_wanted = count_launch(find(handle), &launch);
    pthread_mutex_unlock(&lock);
    if (!is_wanted)
        return;
    driver.cuThreadExchangeStreamCaptureMode(&other_mode);
    recorder = recorder_begin(launch);
}

void watch_launch_end(bool is_launched) {
    if (!recorder)
        return;
    recorder_end(recorder, is_launched);
    recorder = NULL;
    driver.cuThreadExchangeStreamCaptureMode(&other_mode);
}
