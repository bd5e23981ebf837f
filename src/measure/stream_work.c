// Makes the stream calls that stand for the nodes of a graph, for --streams.
#include "runner_private.h"
#include "schedule.h"

#include "measure/stream_calls.h"

typedef struct {
    StreamStep step;
    CUstream stream;
    CUevent event;
    const CUgraphNodeParams *params; // NULL if they are known only at the call
} StreamCall;

// The calls of one plan.
typedef struct {
    Build *build;
    Arena *arena;       // what the calls point to
    GPtrArray *entries; // for each of the plan's `launch`, a GArray of StreamCall
} Program;

struct StreamWork {
    Device *device;
    GPtrArray *programs;
    Program *current;
    CUstream (*lanes)[MOST_LANES][MOST_LANES]; // for each of the plan's streams, by partition and lane
    uint32_t next_stream[MOST_LANES];          // by partition
    CUmemoryPool pool;
    GHashTable *live; // addresses that are allocated
};

static void program_free(gpointer data) {
    Program *program = data;
    g_ptr_array_unref(program->entries);
    arena_free(program->arena);
    build_unref(program->build);
    g_free(program);
}

// By default a pool gives its memory back at each synchronisation, which a program that cares for speed turns off.
static bool create_pool(StreamWork *work) {
    const CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {CU_MEM_LOCATION_TYPE_DEVICE, .id = work->device->handle}};
    return CUDA(work->device, cuMemPoolCreate, &work->pool, &properties) &&
           CUDA(work->device, cuMemPoolSetAttribute, work->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                &(cuuint64_t){UINT64_MAX});
}

static bool changes_between_launches(const Plan *plan, const Node *node) {
    g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
    node_accesses(plan, node, accesses);
    for (uint32_t i = 0; i < accesses->len; i++)
        if (plan_buffer(plan, g_array_index(accesses, Access, i).view.buffer)->memory == MEMORY_GRAPH)
            return true;
    return node->type == NODE_FREE || node->type == NODE_SEMAPHORE_SIGNAL || node->type == NODE_SEMAPHORE_WAIT;
}

static bool prepare_call(StreamWork *work, const Build *build, uint32_t stream, StreamCall *call) {
    const uint32_t partition = call->step.partition;
    CUstream *lane = &work->lanes[stream][partition][call->step.lane];
    // The first stream of a partition is that of its library calls.
    if (!*lane)
        *lane = partition_stream(work->device, partition,
                                 call->step.lane ? (partition > 0) + work->next_stream[partition]++ : stream);
    call->stream = *lane;
    if (!call->stream)
        return false;
    if (call->step.kind != STEP_NODE) {
        g_autofree char *name = g_strdup_printf("tool: order %u", call->step.index);
        call->event = device_event(work->device, name, false);
        return call->event;
    }
    const Node *node = plan_node(build->plan, call->step.index);
    if (node->is_call && call_keeps_stream(build, node, call->stream))
        return (call->event = device_event(work->device, "tool: call", false));
    if (node->is_call)
        return true;
    if (node->type == NODE_ALLOC)
        return work->pool || create_pool(work);
    CUgraphNodeParams *params = ARENA_NEW(build->lowering.scratch, CUgraphNodeParams, 1);
    call->params = changes_between_launches(build->plan, node) ? NULL : params;
    return build_lower(build, node, params);
}

static bool add_entry(StreamWork *work, const Launch *launch, uint32_t most_lanes, StreamCalls *summary) {
    const Build *build = work->current->build;
    g_auto(Schedule) schedule = schedule_graph(build->plan, launch->graph, most_lanes);
    GArray *calls = g_array_sized_new(false, false, sizeof(StreamCall), schedule.steps->len);
    g_ptr_array_add(work->current->entries, calls);
    summary->streams = MAX(summary->streams, schedule.lanes);
    summary->stricter_edges += schedule.stricter_edges;
    for (uint32_t i = 0; i < schedule.steps->len; i++) {
        StreamCall call = {g_array_index(schedule.steps, StreamStep, i)};
        if (!prepare_call(work, build, launch->stream, &call))
            return false;
        g_array_append_val(calls, call);
        summary->calls++;
        summary->event_calls += call.step.kind != STEP_NODE;
    }
    return true;
}

static bool add_program(StreamWork *work, const Buffers *buffers, const Plan *plan, uint32_t most_lanes,
                        StreamCalls *summary) {
    Build *build = build_new(buffers, plan);
    if (!build)
        return false;
    work->current = g_new(Program, 1);
    *work->current = (Program){build, NULL, g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    g_ptr_array_add(work->programs, work->current);
    *summary = (StreamCalls){0};
    for (uint32_t i = 0; i < plan->launch->len; i++)
        if (!add_entry(work, plan_launch(plan, i), most_lanes, summary))
            return false;
    work->current->arena = build_take_scratch(build);
    return true;
}

StreamWork *stream_work_new(const Buffers *buffers, const Stage *stage, uint32_t most_lanes, StreamCalls *calls) {
    const uint32_t streams = stage->plan->streams->len;
    g_autoptr(StreamWork) work = g_new(StreamWork, 1);
    *work = (StreamWork){buffers->device, g_ptr_array_new_with_free_func(program_free),
                         .lanes = g_malloc0_n(streams, sizeof *work->lanes), .next_stream = {streams},
                         .live = g_hash_table_new(NULL, NULL)};
    for (uint32_t i = 0; i < stage_plan_count(stage); i++)
        if (!add_program(work, buffers, stage_plan(stage, i), most_lanes, calls))
            return NULL;
    return g_steal_pointer(&work);
}

void stream_work_free(StreamWork *work) {
    if (!work)
        return;
    if (work->pool)
        driver.cuMemPoolDestroy(work->pool);
    g_hash_table_unref(work->live);
    g_ptr_array_unref(work->programs);
    g_free((gpointer)work->lanes);
    g_free(work);
}

void stream_work_select(StreamWork *work, uint32_t launch) {
    work->current = work->programs->pdata[MIN(launch, work->programs->len - 1)];
    build_advance_semaphores(work->current->build);
}

const Build *stream_work_build(const StreamWork *work) {
    return work->current->build;
}

static bool make_node_call(const StreamWork *work, const Node *node, const StreamCall *call) {
    const Build *build = work->current->build;
    if (call->params)
        return queue_node(build, node, call->params, call->step.is_programmatic, call->stream);
    if (node->type == NODE_ALLOC) {
        CUdeviceptr *address = &build->addresses[node->buffer];
        const size_t bytes = buffer_bytes(plan_buffer(build->plan, node->buffer));
        if (!CALL(work->device, cuMemAllocFromPoolAsync, address, bytes, work->pool, call->stream))
            return false;
        g_hash_table_add(work->live, GSIZE_TO_POINTER(*address));
        return true;
    }
    if (node->type == NODE_FREE)
        g_hash_table_remove(work->live, GSIZE_TO_POINTER(build->addresses[node->buffer]));
    arena_reset(build->lowering.scratch);
    const CUgraphNodeParams params = node_lower(&build->lowering, node);
    return queue_node(build, node, &params, call->step.is_programmatic, call->stream);
}

// A call that queues on the stream of its first use, whichever it is given, has an event. With that, its stream waits
// for the lane, and the lane for its stream.
static bool make_library_call(const Build *build, const Node *node, const StreamCall *call) {
    Device *device = build->device;
    if (!call->event)
        return call_queue(build, node, call->stream);
    CUstream own = call_stream(device, node->partition);
    return CUDA(device, cuEventRecord, call->event, call->stream) &&
           CUDA(device, cuStreamWaitEvent, own, call->event, 0) && call_queue(build, node, own) &&
           CUDA(device, cuEventRecord, call->event, own) &&
           CUDA(device, cuStreamWaitEvent, call->stream, call->event, 0);
}

static bool make_call(const StreamWork *work, const StreamCall *call) {
    if (call->step.kind == STEP_RECORD)
        return CUDA(work->device, cuEventRecord, call->event, call->stream);
    if (call->step.kind == STEP_WAIT)
        return CUDA(work->device, cuStreamWaitEvent, call->stream, call->event, 0);
    const Plan *plan = work->current->build->plan;
    const Node *node = plan_node(plan, call->step.index);
    if (node->is_call)
        return make_library_call(work->current->build, node, call);
    return make_node_call(work, node, call) || device_fail_node(work->device, plan, node);
}

bool stream_work_submit(StreamWork *work, uint32_t entry) {
    const GArray *calls = work->current->entries->pdata[entry];
    for (uint32_t i = 0; i < calls->len; i++)
        if (!make_call(work, &g_array_index(calls, StreamCall, i)))
            return false;
    return true;
}

void stream_work_take_leftovers(StreamWork *work, GArray *addresses) {
    GHashTableIter live;
    g_hash_table_iter_init(&live, work->live);
    for (gpointer address; g_hash_table_iter_next(&live, &address, NULL); g_hash_table_iter_remove(&live))
        g_array_append_val(addresses, (CUdeviceptr){GPOINTER_TO_SIZE(address)});
}
