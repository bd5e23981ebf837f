// Makes each library call once outside any capture, so that it can make its handles and plans.
//
// A call may read what the nodes before it write, such as a table of pointers, so those run first, on the same stream.
#include "measure/stream_calls.h"
#include "runner_private.h"

#include "base/watchdog.h"
#include "measure/runner.h"

typedef struct {
    Build *build;
    CUstream stream;
    GArray *allocations; // CUdeviceptr
    uint32_t calls_left;
    // Once a node has been left out, those after it might fault for want of its results, so only calls are made.
    bool is_skipping;
} WarmUp;

// One stream cannot branch, and would hang at a node that waits for a later one.
static bool suits_one_stream(const Plan *plan, const Node *node) {
    if (node->type == NODE_CONDITIONAL || node_waits(node) || node_allows(node, DIAG_RACE) ||
        node_updates_on_device(node) || node->type == NODE_SEMAPHORE_SIGNAL)
        return false;
    return node->type != NODE_KERNEL || !(node->is_internal || kernel_graph_calls(plan, node->kernel).launch_graphs ||
                                          arguments_have(&node->kernel->arguments, ARGUMENT_HANDLE) ||
                                          arguments_have(&node->kernel->arguments, ARGUMENT_GRAPH));
}

static bool allocate(const WarmUp *warm_up, const Node *node) {
    const Build *build = warm_up->build;
    CUdeviceptr *address = &build->addresses[node->buffer];
    const size_t bytes = buffer_bytes(plan_buffer(build->plan, node->buffer));
    if (!CALL(build->device, cuMemAlloc, address, bytes))
        return false;
    g_array_append_val(warm_up->allocations, *address);
    return CALL(build->device, cuMemsetD8Async, *address, 0, bytes, warm_up->stream);
}

static bool free_allocation(const WarmUp *warm_up, CUdeviceptr address) {
    for (uint32_t i = 0; i < warm_up->allocations->len; i++)
        if (g_array_index(warm_up->allocations, CUdeviceptr, i) == address)
            g_array_remove_index_fast(warm_up->allocations, i);
    Device *device = warm_up->build->device;
    return CALL(device, cuStreamSynchronize, warm_up->stream) && CALL(device, cuMemFree, address);
}

static bool run_graph(WarmUp *warm_up, uint32_t graph);

static bool run_node(WarmUp *warm_up, const Node *node) {
    const Build *build = warm_up->build;
    Device *device = build->device;
    warm_up->is_skipping |= !node->is_disabled && !suits_one_stream(build->plan, node);
    for (uint32_t k = 0; k < node->nested_count; k++)
        if (!run_graph(warm_up, node->first_nested + k))
            return false;
    if (node->is_call) {
        warm_up->calls_left -= warm_up->calls_left > 0;
        if (!device_note(device, "cuCtxSynchronize", driver.cuCtxSynchronize()))
            return report_run_failure(device, build->plan, plan_graph(build->plan, node->graph)->root);
        CUstream stream = call_stream(device, node->partition);
        return stream && call_queue(build, node, stream) &&
               (device_note(device, "cuCtxSynchronize", driver.cuCtxSynchronize()) ||
                device_fail_node(device, build->plan, node));
    }
    if (node->type == NODE_ALLOC || node->type == NODE_FREE)
        return (node->type == NODE_ALLOC ? allocate(warm_up, node)
                                         : free_allocation(warm_up, build->addresses[node->buffer])) ||
               device_fail_node(device, build->plan, node);
    if (warm_up->is_skipping || node->is_disabled || node->type == NODE_GRAPH || node->type == NODE_EMPTY)
        return true;
    CUgraphNodeParams params;
    arena_reset(build->lowering.scratch);
    return build_lower(build, node, &params) &&
           (queue_node(build, node, &params, false, warm_up->stream) || device_fail_node(device, build->plan, node));
}

static bool run_graph(WarmUp *warm_up, uint32_t graph) {
    const Graph *own = plan_graph(warm_up->build->plan, graph);
    for (uint32_t i = own->first_node; i < own->first_node + own->node_count && warm_up->calls_left; i++)
        if (!run_node(warm_up, plan_node(warm_up->build->plan, i)))
            return false;
    return true;
}

// A graph that a kernel launches has its calls made alone.
static bool run_roots(WarmUp *warm_up, const GArray *order, bool are_arguments) {
    for (uint32_t i = 0; i < order->len; i++) {
        const uint32_t graph = g_array_index(order, uint32_t, i);
        const Plan *plan = warm_up->build->plan;
        if ((!plan_graph(plan, graph)->is_launched && graph != plan->setup) != are_arguments)
            continue;
        warm_up->is_skipping |= are_arguments;
        if (!run_graph(warm_up, graph))
            return false;
    }
    return true;
}

// `is_skipping` carries over from one launch to the next. Only the last need not go on past its last call.
static bool run_plan(const Buffers *buffers, const Plan *plan, bool is_first, bool is_last, bool *is_skipping) {
    Device *device = buffers->device;
    g_autoptr(Build) build = build_new(buffers, plan);
    g_autoptr(GArray) allocations = g_array_new(false, false, sizeof(CUdeviceptr));
    WarmUp warm_up = {build, call_stream(device, 0), allocations, !is_last, *is_skipping};
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        warm_up.calls_left += plan_node(plan, i)->is_call;
    const bool has_setup = is_first && plan->setup != NONE;
    watchdog_begin("the first use of the library calls");
    bool ok = build && warm_up.stream && (!has_setup || run_roots(&warm_up, plan->setup_order, false)) &&
              run_roots(&warm_up, plan->build_order, false) && run_roots(&warm_up, plan->build_order, true) &&
              (!has_setup || run_roots(&warm_up, plan->setup_order, true));
    if (warm_up.stream && !CALL(device, cuStreamSynchronize, warm_up.stream) && ok)
        ok = report_run_failure(device, plan, MAIN_GRAPH);
    watchdog_end();
    for (uint32_t i = 0; i < allocations->len; i++)
        driver.cuMemFree(g_array_index(allocations, CUdeviceptr, i));
    *is_skipping = warm_up.is_skipping;
    return ok;
}

bool warm_up_calls(const Buffers *buffers, const Stage *stage) {
    g_autoptr(GPtrArray) plans = g_ptr_array_new();
    bool has_calls = false;
    for (uint32_t i = 0; i < stage_plan_count(stage); i++) {
        g_ptr_array_add(plans, (gpointer)stage_plan(stage, i));
        has_calls |= plan_has_calls(stage_plan(stage, i));
    }
    if (!has_calls)
        return true;
    g_autoptr(InitialState) initial = initial_state_new(buffers, (const Plan *const *)plans->pdata, plans->len);
    bool ok = initial;
    bool is_skipping = false;
    for (uint32_t i = 0; i < plans->len && ok; i++)
        ok = run_plan(buffers, plans->pdata[i], i == 0, i + 1 == plans->len, &is_skipping);
    return ok;
}
