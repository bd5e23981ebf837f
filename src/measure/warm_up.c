// Makes each library call once outside any capture, so that it can make its handles and plans.
//
// A call may read what the nodes before it write, such as a table of pointers, so those run first, on the same stream.
#include "runner_private.h"

#include "base/output.h"
#include "base/watchdog.h"
#include "measure/stream_calls.h"

// The nodes of one plan that the warm-up is to run.
typedef struct {
    const Plan *plan;
    GArray *nodes; // uint32_t
    uint32_t calls_left;
    // Once a node has been left out, those after it might fault for want of its results, so only calls are made.
    bool is_skipping;
} Choice;

typedef struct {
    Build *build;
    CUstream stream;
    GArray *allocations; // CUdeviceptr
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

static void choose_nodes(Choice *choice, uint32_t graph) {
    const Graph *own = plan_graph(choice->plan, graph);
    for (uint32_t i = own->first_node; i < own->first_node + own->node_count && choice->calls_left; i++) {
        const Node *node = plan_node(choice->plan, i);
        choice->is_skipping |= !node->is_disabled && !suits_one_stream(choice->plan, node);
        for (uint32_t k = 0; k < node->nested_count; k++)
            choose_nodes(choice, node->first_nested + k);
        choice->calls_left -= node->is_call;
        if (node->is_call || node->type == NODE_ALLOC || node->type == NODE_FREE ||
            !(choice->is_skipping || node->is_disabled || node->type == NODE_GRAPH || node->type == NODE_EMPTY))
            g_array_append_val(choice->nodes, i);
    }
}

// Takes either the graphs that the host launches, or those that are kernels' arguments. Of the latter, only the calls
// are made.
static void choose_from_roots(Choice *choice, const GArray *order, bool are_arguments) {
    for (uint32_t i = 0; i < order->len; i++) {
        const uint32_t graph = g_array_index(order, uint32_t, i);
        if ((!plan_graph(choice->plan, graph)->is_launched && graph != choice->plan->setup) != are_arguments)
            continue;
        choice->is_skipping |= are_arguments;
        choose_nodes(choice, graph);
    }
}

static bool stage_has_calls(const Stage *stage) {
    bool has_calls = false;
    for (uint32_t i = 0; i < stage_plan_count(stage); i++)
        has_calls |= plan_has_calls(stage_plan(stage, i));
    return has_calls;
}

// The last launch stops at its last call. An earlier one counts one call more than it has, and so runs to its end.
GPtrArray *warm_up_order(const Stage *stage) {
    GPtrArray *orders = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    const bool has_calls = stage_has_calls(stage);
    Choice choice = {0};
    for (uint32_t i = 0; i < stage_plan_count(stage); i++) {
        const Plan *plan = stage_plan(stage, i);
        choice = (Choice){plan, g_array_new(false, false, sizeof(uint32_t)),
                          has_calls && i + 1 < stage_plan_count(stage), choice.is_skipping};
        for (uint32_t k = 0; k < plan->nodes->len; k++)
            choice.calls_left += plan_node(plan, k)->is_call;
        const bool has_setup = i == 0 && plan->setup != NONE;
        if (has_setup)
            choose_from_roots(&choice, plan->setup_order, false);
        choose_from_roots(&choice, plan->build_order, false);
        choose_from_roots(&choice, plan->build_order, true);
        if (has_setup)
            choose_from_roots(&choice, plan->setup_order, true);
        g_ptr_array_add(orders, choice.nodes);
    }
    return orders;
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

static bool run_node(const WarmUp *warm_up, const Node *node) {
    const Build *build = warm_up->build;
    Device *device = build->device;
    if (node->is_call) {
        if (!CALL(device, cuCtxSynchronize))
            return report_run_failure(device, build->plan, plan_graph(build->plan, node->graph)->root);
        CUstream stream = call_stream(device, node->partition);
        return stream && call_queue(build, node, stream) &&
               (CALL(device, cuCtxSynchronize) || device_fail_node(device, build->plan, node));
    }
    if (node->type == NODE_ALLOC || node->type == NODE_FREE)
        return (node->type == NODE_ALLOC ? allocate(warm_up, node)
                                         : free_allocation(warm_up, build->addresses[node->buffer])) ||
               device_fail_node(device, build->plan, node);
    CUgraphNodeParams params;
    arena_reset(build->lowering.scratch);
    return build_lower(build, node, &params) &&
           (queue_node(build, node, &params, false, warm_up->stream) || device_fail_node(device, build->plan, node));
}

static bool run_plan(const Buffers *buffers, const Plan *plan, const GArray *nodes) {
    Device *device = buffers->device;
    g_autoptr(Build) build = build_new(buffers, plan);
    g_autoptr(GArray) allocations = g_array_new(false, false, sizeof(CUdeviceptr));
    const WarmUp warm_up = {build, call_stream(device, 0), allocations};
    watchdog_begin(ACTIVITY_WARM_UP);
    bool ok = build && warm_up.stream;
    for (uint32_t i = 0; i < nodes->len && ok; i++)
        ok = run_node(&warm_up, plan_node(plan, g_array_index(nodes, uint32_t, i)));
    if (warm_up.stream && !CALL(device, cuStreamSynchronize, warm_up.stream) && ok)
        ok = report_run_failure(device, plan, MAIN_GRAPH);
    watchdog_end();
    for (uint32_t i = 0; i < allocations->len; i++)
        driver.cuMemFree(g_array_index(allocations, CUdeviceptr, i));
    return ok;
}

bool warm_up_calls(const Buffers *buffers, const Stage *stage) {
    if (!stage_has_calls(stage))
        return true;
    g_autoptr(GPtrArray) orders = warm_up_order(stage);
    g_autoptr(GPtrArray) plans = g_ptr_array_new();
    for (uint32_t i = 0; i < stage_plan_count(stage); i++)
        g_ptr_array_add(plans, (gpointer)stage_plan(stage, i));
    stdout_mute(true);
    g_autoptr(InitialState) initial = initial_state_new(buffers, (const Plan *const *)plans->pdata, plans->len);
    bool ok = initial;
    for (uint32_t i = 0; i < plans->len && ok; i++)
        ok = run_plan(buffers, plans->pdata[i], orders->pdata[i]);
    return ok;
}
