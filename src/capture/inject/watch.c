// Follows each executable graph of the program, and has the right launch of it recorded.
#include "driver.h"
#include "program_state.h"
#include "recorder.h"

#include <pthread.h>

typedef struct {
    uint64_t handle;
    uint64_t flags;
    const char *name;
    Shadow shadow; // empty once no launch is left to record
    bool has_number;
    uint32_t graph;
    LaunchCounter *counter; // NULL unless it has a number and is wanted
    Recorder *recorder;     // between launches that are all recorded
    bool is_done;
    bool is_busy; // a thread is recording it
    bool has_refusal;
} WatchedExec;

// Never held while waiting for the GPU, which may in turn be waiting for another thread's launch.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Index execs;

// The launch that this thread is making.
static _Thread_local struct {
    CUgraphExec handle;
    const LaunchCounter *counter;
    Recorder *recorder;
    CUstream stream;
    uint64_t number;
} launch;

// While another thread captures a stream, the default mode would refuse the library's calls and spoil that capture.
static void swap_capture_mode(void) {
    static _Thread_local CUstreamCaptureMode other_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(&other_mode);
}

// Returns with the lock held.
static WatchedExec *lock_exec(CUgraphExec handle) {
    pthread_mutex_lock(&lock);
    return index_find(&execs, (uintptr_t)handle);
}

static void stop_recording(WatchedExec *exec) {
    exec->is_done = true;
    blob_free(&exec->shadow.blob);
}

void watch_destroy(CUgraphExec handle) {
    WatchedExec *exec = lock_exec(handle);
    Recorder *recorder = exec ? exec->recorder : NULL;
    if (exec)
        stop_recording(exec);
    index_remove(&execs, (uintptr_t)handle);
    pthread_mutex_unlock(&lock);
    if (!recorder)
        return;
    swap_capture_mode();
    recorder_free(recorder);
    swap_capture_mode();
}

void watch_instantiate(CUgraphExec handle, CUgraph graph, uint64_t flags) {
    static bool is_announced;
    watch_destroy(handle);
    pthread_mutex_lock(&lock);
    if (!is_announced)
        is_announced = folder_write(RECORD_INSTANTIATED, "", 0);
    *(WatchedExec *)index_add(&execs, (uintptr_t)handle, sizeof(WatchedExec)) =
        (WatchedExec){(uintptr_t)handle, flags, ranges_label(), shadow_new(graph)};
    pthread_mutex_unlock(&lock);
}

static void record_without_launch(GraphFolder folder, RecordedLaunch what) {
    swap_capture_mode();
    Recorder *recorder = recorder_new(folder, false);
    recorder_begin(recorder, what);
    recorder_free(recorder);
    swap_capture_mode();
}

void watch_refused_instantiation(CUgraph graph, uint64_t flags, CUresult error) {
    GraphFolder folder = {0};
    if (!graph || driver.cuGraphGetNodes(graph, NULL, &(size_t){0}) || !folder_claim(&folder.graph) ||
        !request_wants(&request, folder.graph))
        return;
    pthread_mutex_lock(&lock);
    const Shadow shadow = shadow_new(graph);
    pthread_mutex_unlock(&lock);
    record_without_launch(
        folder, (RecordedLaunch){shadow, flags, ranges_label(), .outcome = OUTCOME_NOT_INSTANTIATED, .error = error});
}

// Gives the graph its number, unless it has one. Returns whether it is one of the graphs to save.
static bool is_wanted(WatchedExec *exec) {
    if (!exec->has_number && folder_claim(&exec->graph) && request_wants(&request, exec->graph))
        exec->counter = launches_new(exec->graph);
    exec->has_number = true;
    if (!exec->counter)
        stop_recording(exec);
    return exec->counter;
}

void watch_update(CUgraphExec handle, CUgraph graph) {
    WatchedExec *exec = lock_exec(handle);
    if (exec && !exec->is_done)
        shadow_update(&exec->shadow, graph);
    pthread_mutex_unlock(&lock);
}

// Records the first refused update of an executable graph. That is saved as a step of the graph itself, so the graph is
// recorded too, as it now stands, unless a launch has left a record of it.
void watch_refused_update(CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResult refusal, CUresult error) {
    if (!graph || driver.cuGraphGetNodes(graph, NULL, &(size_t){0}))
        return;
    swap_capture_mode();
    WatchedExec *exec = lock_exec(handle);
    const bool is_new = exec && !exec->has_refusal && is_wanted(exec);
    const WatchedExec own = is_new ? *exec : (WatchedExec){0};
    const bool needs_base =
        is_new && !exec->is_done && !exec->is_busy && (!exec->recorder || request.choice == LAUNCH_FAILING);
    const Shadow base = needs_base ? shadow_copy(&exec->shadow) : (Shadow){0};
    const Shadow refused = is_new ? shadow_new(graph) : (Shadow){0};
    if (is_new) {
        exec->has_refusal = true;
        exec->recorder = needs_base ? NULL : exec->recorder;
    }
    pthread_mutex_unlock(&lock);
    if (needs_base)
        recorder_free(own.recorder);
    swap_capture_mode();
    if (needs_base)
        record_without_launch((GraphFolder){own.graph},
                              (RecordedLaunch){base, own.flags, own.name, .outcome = OUTCOME_NOT_LAUNCHED});
    if (!is_new)
        return;
    const GraphFolder folder = {own.graph, true};
    folder_make(folder);
    record_without_launch(folder, (RecordedLaunch){refused, own.flags, .outcome = OUTCOME_NOT_LAUNCHED, .error = error,
                                                   .refusal = refusal});
}

void watch_set_params(CUgraphExec handle, CUgraphNode node, const CUgraphNodeParams *params) {
    WatchedExec *exec = lock_exec(handle);
    if (exec && !exec->is_done)
        shadow_set_params(&exec->shadow, node, params);
    pthread_mutex_unlock(&lock);
}

void watch_set_enabled(CUgraphExec handle, CUgraphNode node, bool is_enabled) {
    WatchedExec *exec = lock_exec(handle);
    if (exec && !exec->is_done)
        shadow_set_enabled(&exec->shadow, node, is_enabled);
    pthread_mutex_unlock(&lock);
}

void watch_add_node(CUgraphNode node, const CUgraphNodeParams *params) {
    if (params->type == CU_GRAPH_NODE_TYPE_MEMCPY || params->type == CU_GRAPH_NODE_TYPE_MEMSET)
        origins_set_context(node,
                            params->type == CU_GRAPH_NODE_TYPE_MEMCPY ? params->memcpy.copyCtx : params->memset.ctx);
    if (params->type != CU_GRAPH_NODE_TYPE_CONDITIONAL)
        return;
    origins_set_context(node, params->conditional.ctx);
    pthread_mutex_lock(&lock);
    shadow_note_conditional(node, &params->conditional);
    pthread_mutex_unlock(&lock);
}

void watch_conditional_handle(CUgraphConditionalHandle handle, uint32_t value) {
    pthread_mutex_lock(&lock);
    shadow_note_handle(handle, value);
    pthread_mutex_unlock(&lock);
}

// Counts this thread's launch. If it is to be recorded, takes the executable's recorder, and fills `recorded`.
static void count_launch(WatchedExec *exec, RecordedLaunch *recorded) {
    const bool is_every = request.choice != LAUNCH_BY_NUMBER;
    launch.counter = exec->counter;
    launch.number = launches_count(exec->counter);
    if (exec->is_done || exec->is_busy || (!is_every && launch.number != request.launch))
        return;
    exec->is_busy = true;
    exec->name = exec->name ? exec->name : ranges_label();
    launch.recorder = exec->recorder ? exec->recorder : recorder_new((GraphFolder){exec->graph}, is_every);
    exec->recorder = NULL;
    *recorded = (RecordedLaunch){
        shadow_copy(&exec->shadow), exec->flags, exec->name, launch.number, launch.stream, OUTCOME_CUT_OFF};
}

void watch_launch_begin(CUgraphExec handle, CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    launch = (__typeof__(launch)){handle, .stream = stream};
    if (driver.cuStreamIsCapturing(stream, &status) || status != CU_STREAM_CAPTURE_STATUS_NONE)
        return;
    swap_capture_mode();
    RecordedLaunch recorded = {0};
    WatchedExec *exec = lock_exec(handle);
    if (exec && is_wanted(exec))
        count_launch(exec, &recorded);
    pthread_mutex_unlock(&lock);
    if (launch.recorder)
        recorder_begin(launch.recorder, recorded);
    if (launch.counter)
        launches_begin(launch.counter, stream, launch.number);
    swap_capture_mode();
}

void watch_launch_end(CUresult result) {
    if (!launch.counter)
        return;
    launches_end(launch.counter, launch.stream, launch.number, result);
    if (!launch.recorder)
        return;
    swap_capture_mode();
    const bool goes_on = recorder_end(launch.recorder, result) && request.choice != LAUNCH_BY_NUMBER;
    WatchedExec *exec = lock_exec(launch.handle);
    if (exec) {
        exec->is_busy = false;
        exec->recorder = goes_on ? launch.recorder : NULL;
        if (!goes_on)
            stop_recording(exec);
    }
    pthread_mutex_unlock(&lock);
    if (!exec || !goes_on)
        recorder_free(launch.recorder);
    swap_capture_mode();
}
