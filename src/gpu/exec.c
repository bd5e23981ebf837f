// Instantiates and uploads a plan's executable graphs.
#include "build_private.h"

#include "base/clock.h"
#include "base/phase.h"
#include "base/watchdog.h"

static const char *instantiate_result_name(CUgraphInstantiateResult result) {
    static const char *const NAMES[] = {"SUCCESS",
                                        "ERROR",
                                        "INVALID_STRUCTURE",
                                        "NODE_OPERATION_NOT_SUPPORTED",
                                        "MULTIPLE_CTXS_NOT_SUPPORTED",
                                        "CONDITIONAL_HANDLE_UNUSED"};
    return result < G_N_ELEMENTS(NAMES) ? NAMES[result] : "UNKNOWN";
}

static void report_refusal(const Build *build, const Graph *graph, const CUDA_GRAPH_INSTANTIATE_PARAMS *params) {
    const Node *node = build_find_node(build, params->hErrNode_out);
    Diagnostic *error = node ? device_report_node(build->device, build->plan, node)
                             : device_report(build->device, graph->place, "graph", graph->name);
    if (error)
        diag_reword(error, "%s, CUDA_GRAPH_INSTANTIATE_%s", error->message,
                    instantiate_result_name(params->result_out));
}

bool exec_instantiate(Exec *exec, Build *build, uint32_t graph, bool may_upload) {
    PHASE("instantiate");
    Device *device = exec->device;
    const Graph *own = plan_graph(build->plan, graph);
    CUDA_GRAPH_INSTANTIATE_PARAMS params = {.flags = may_upload ? own->flags : own->flags & ~(uint32_t)FLAG_UPLOAD};
    if (params.flags & FLAG_UPLOAD)
        params.hUploadStream = device_stream(device, 0);
    CUgraphExec made;
    watchdog_begin("instantiating");
    const double start = monotonic_us();
    const bool ok = CALL(device, cuGraphInstantiateWithParams, &made, build->graphs[graph], &params);
    exec->times.instantiate_us += monotonic_us() - start;
    watchdog_end();
    if (!ok) {
        report_refusal(build, own, &params);
        return false;
    }
    if (device->profiler.context)
        device->profiler.instantiated(device->profiler.context, build->plan, build->calls, graph, made);
    build->execs[graph] = made;
    g_ptr_array_add(exec->execs, made);
    g_ptr_array_add(exec->originals, build_ref(build));
    return true;
}

static bool disable_nodes(const Exec *exec) {
    const Plan *plan = exec->current->plan;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        if (node->is_disabled && exec_of_node(exec->current, node) &&
            !CALL(exec->device, cuGraphNodeSetEnabled, exec_of_node(exec->current, node), exec->current->targets[i], 0))
            return device_fail_node(exec->device, plan, node);
    }
    return true;
}

static void destroy_exec(gpointer exec) {
    driver.cuGraphExecDestroy(exec);
}

Exec *exec_new(const Buffers *buffers, const Plan *plan, ExecPurpose purpose) {
    g_autoptr(Exec) exec = g_new(Exec, 1);
    *exec = (Exec){buffers->device,
                   plan,
                   build_new(buffers, plan),
                   .originals = g_ptr_array_new_with_free_func((GDestroyNotify)build_unref),
                   .execs = g_ptr_array_new_with_free_func(destroy_exec),
                   .is_idle = purpose == EXEC_TO_IDLE};
    if (!exec->current)
        return NULL;
    const GArray *order = purpose == EXEC_SETUP ? plan->setup_order : plan->build_order;
    for (uint32_t i = 0; i < order->len; i++) {
        const uint32_t graph = g_array_index(order, uint32_t, i);
        const double start = monotonic_us();
        if (!build_graph(exec->current, graph))
            return NULL;
        exec->times.build_us += monotonic_us() - start;
        if (!exec_instantiate(exec, exec->current, graph, purpose != EXEC_TO_IDLE))
            return NULL;
    }
    exec->current->targets = exec->current->nodes;
    return disable_nodes(exec) && exec_restore_device_nodes(exec) && (exec->is_idle || exec_upload_device_graphs(exec))
               ? g_steal_pointer(&exec)
               : NULL;
}

void exec_free(Exec *exec) {
    if (!exec)
        return;
    g_ptr_array_unref(exec->execs);
    g_ptr_array_unref(exec->originals);
    build_unref(exec->current);
    g_free(exec);
}

bool exec_restore_device_nodes(const Exec *exec) {
    const Build *build = exec->current;
    const Plan *plan = build->plan;
    for (uint32_t i = 0; plan->device_nodes->len && !exec->is_idle && i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        if (!node_updates_on_device(node) || !exec_of_node(build, node))
            continue;
        arena_reset(build->lowering.scratch);
        CUgraphNodeParams params;
        if (!build_lower(build, node, &params))
            return false;
        if (!build_set_params(build, i, &params) ||
            !CALL(exec->device, cuGraphNodeSetEnabled, exec_of_node(build, node), build->targets[i],
                  !node->is_disabled))
            return device_fail_node(exec->device, plan, node);
    }
    return true;
}

bool exec_upload_device_graphs(const Exec *exec) {
    const Build *build = exec->current;
    g_autofree bool *is_updated = g_new0(bool, build->plan->graphs->len);
    for (uint32_t i = 0; i < build->plan->device_nodes->len; i++)
        is_updated[plan_graph(build->plan, plan_device_node(build->plan, i)->graph)->root] = true;
    for (uint32_t i = 0; i < build->plan->graphs->len; i++) {
        const Graph *graph = plan_graph(build->plan, i);
        const bool is_uploaded = is_updated[i] || ((graph->flags & FLAG_DEVICE_LAUNCH) && (graph->flags & FLAG_UPLOAD));
        if (is_uploaded && build->execs[i] &&
            !CALL(exec->device, cuGraphUpload, build->execs[i], device_stream(exec->device, 0)))
            return device_fail(exec->device, graph->place, "graph", graph->name);
    }
    return true;
}

bool exec_raise_semaphores(Exec *exec) {
    const Build *build = exec->current;
    const Plan *plan = build->plan;
    build_advance_semaphores(build);
    for (uint32_t i = 0; i < build->semaphore_nodes->len; i++) {
        const uint32_t index = g_array_index(build->semaphore_nodes, uint32_t, i);
        const Node *node = plan_node(plan, index);
        arena_reset(build->lowering.scratch);
        CUgraphNodeParams params = node_lower(&build->lowering, node);
        if (exec_of_node(build, node) && !build_set_params(build, index, &params))
            return device_fail_node(exec->device, plan, node);
    }
    return true;
}
