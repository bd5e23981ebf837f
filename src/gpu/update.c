// Applies an update to a live executable graph, with cuGraphExecUpdate or node by node.
#include "build_private.h"

#include "base/clock.h"

#include <string.h>

typedef struct {
    uint32_t node;
    CUgraphNodeParams params;
} NodeUpdateCall;

struct NodeChanges {
    Build *build;
    GArray *calls;   // NodeUpdateCall
    GArray *toggled; // uint32_t: nodes to enable or disable
    Arena *arena;    // what the calls point to
};

// Each graph takes over the executable graph of the old plan's graph with the same name.
static void inherit_execs(Build *build, const Build *old) {
    const GArray *order = build->plan->build_order;
    for (uint32_t i = 0; i < order->len; i++) {
        const uint32_t graph = g_array_index(order, uint32_t, i);
        for (uint32_t k = 0; k < old->plan->build_order->len; k++) {
            const uint32_t other = g_array_index(old->plan->build_order, uint32_t, k);
            if (strcmp(plan_graph(build->plan, graph)->name, plan_graph(old->plan, other)->name) == 0)
                build->execs[graph] = old->execs[other];
        }
    }
}

// Sets the build's `targets`. Returns the nodes that must be enabled or disabled, since an update does not do that.
static GArray *inherit_nodes(Build *build, const Build *old, const uint32_t *partners) {
    const Plan *plan = build->plan;
    GArray *toggled = g_array_new(false, false, sizeof(uint32_t));
    build->targets = ARENA_NEW(build->tables, CUgraphNode, plan->nodes->len);
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const bool has_partner = partners[i] != NONE;
        const bool was_disabled = has_partner && plan_node(old->plan, partners[i])->is_disabled;
        build->targets[i] = has_partner ? old->targets[partners[i]] : build->nodes[i];
        if (plan_node(plan, i)->is_disabled != was_disabled && exec_of_node(build, plan_node(plan, i)))
            g_array_append_val(toggled, i);
    }
    return toggled;
}

// Makes the build the current one, and enables or disables those nodes.
static bool adopt(Exec *exec, Build *build, const GArray *toggled) {
    build_ref(build);
    build_unref(exec->current);
    exec->current = build;
    for (uint32_t i = 0; i < toggled->len; i++) {
        const uint32_t index = g_array_index(toggled, uint32_t, i);
        const Node *node = plan_node(build->plan, index);
        if (!CALL(exec->device, cuGraphNodeSetEnabled, exec_of_node(build, node), build->targets[index],
                  !node->is_disabled))
            return device_fail_node(exec->device, build->plan, node);
    }
    return true;
}

// The driver can fail the call and leave its result at SUCCESS.
static UpdateResult update_result(CUresult error, CUgraphExecUpdateResult result) {
    if (result != CU_GRAPH_EXEC_UPDATE_SUCCESS)
        return (UpdateResult)result < UPDATE_UNKNOWN ? (UpdateResult)result : UPDATE_ERROR;
    return error == CUDA_SUCCESS               ? UPDATE_SUCCESS
           : error == CUDA_ERROR_NOT_SUPPORTED ? UPDATE_NOT_SUPPORTED
                                               : UPDATE_ERROR;
}

static void update_graph(const Build *build, uint32_t graph, UpdateAnswer *answer) {
    CUgraphExecUpdateResultInfo info = {0};
    const double start = monotonic_us();
    answer->error = driver.cuGraphExecUpdate(build->execs[graph], build->graphs[graph], &info);
    answer->update_us += monotonic_us() - start;
    answer->result = update_result(answer->error, info.result);
    answer->node = build_find_node(build, info.errorNode);
    answer->from_node = build_find_node(build, info.errorFromNode);
}

bool exec_update_graphs(Exec *exec, const Buffers *buffers, const Plan *plan, const Prediction *prediction,
                        UpdateAnswer *answer) {
    *answer = (UpdateAnswer){UPDATE_SUCCESS, .call = "cuGraphExecUpdate"};
    g_autoptr(Build) build = build_new(buffers, plan);
    if (!build)
        return false;
    inherit_execs(build, exec->current);
    for (uint32_t i = 0; i < plan->build_order->len; i++) {
        const uint32_t graph = g_array_index(plan->build_order, uint32_t, i);
        const double start = monotonic_us();
        if (!build_graph(build, graph))
            return false;
        answer->build_us += monotonic_us() - start;
        if (build->execs[graph])
            update_graph(build, graph, answer);
        else if (!exec_instantiate(exec, build, graph, true))
            return false;
        if (answer->result != UPDATE_SUCCESS) {
            answer->is_partial = i > 0;
            return true;
        }
    }
    g_autoptr(GArray) toggled = inherit_nodes(build, exec->current, prediction->partners);
    const double start = monotonic_us();
    const bool ok = adopt(exec, build, toggled) && exec_restore_device_nodes(exec) && exec_upload_device_graphs(exec);
    answer->update_us += toggled->len ? monotonic_us() - start : 0;
    return ok;
}

// An update by nodes makes no graph, so each node keeps the address or handle of its partner in the old plan.
static void inherit_handles(Build *build, Build *old, const uint32_t *partners) {
    build->basis = build_ref(old->basis ? old->basis : old);
    for (uint32_t i = 0; i < build->plan->nodes->len; i++) {
        const Node *node = plan_node(build->plan, i);
        const Node *partner = partners[i] == NONE ? NULL : plan_node(old->plan, partners[i]);
        if (partner && node->type == NODE_ALLOC)
            build->addresses[node->buffer] = old->addresses[partner->buffer];
        else if (partner && node->type == NODE_KERNEL && node->kernel->device_node)
            build->device_nodes[node->kernel->device_node - 1] = old->device_nodes[partner->kernel->device_node - 1];
        else if (partner && node->type == NODE_CONDITIONAL)
            build->handles[node->conditional->handle] = old->handles[partner->conditional->handle];
    }
}

NodeChanges *node_changes_new(const Exec *exec, const NodeChanges *earlier, const Buffers *buffers, const Plan *plan,
                              const Prediction *prediction) {
    Build *old = earlier ? earlier->build : exec->current;
    Build *build = build_new(buffers, plan);
    if (!build)
        return NULL;
    inherit_execs(build, old);
    inherit_handles(build, old, prediction->partners);
    g_autoptr(NodeChanges) changes = g_new(NodeChanges, 1);
    *changes = (NodeChanges){build, g_array_new(false, false, sizeof(NodeUpdateCall)),
                             inherit_nodes(build, old, prediction->partners)};
    for (uint32_t i = 0; i < prediction->changed->len; i++) {
        NodeUpdateCall call = {g_array_index(prediction->changed, uint32_t, i)};
        if (!build_lower(build, plan_node(plan, call.node), &call.params))
            return NULL;
        g_array_append_val(changes->calls, call);
    }
    changes->arena = build_take_scratch(build);
    return g_steal_pointer(&changes);
}

void node_changes_free(NodeChanges *changes) {
    if (!changes)
        return;
    arena_free(changes->arena);
    g_array_unref(changes->toggled);
    g_array_unref(changes->calls);
    build_unref(changes->build);
    g_free(changes);
}

bool exec_update_nodes(Exec *exec, const NodeChanges *changes, UpdateAnswer *answer) {
    *answer = (UpdateAnswer){UPDATE_SUCCESS, .call = "cuGraphExecNodeSetParams"};
    const Build *build = changes->build;
    const double start = monotonic_us();
    for (uint32_t i = 0; i < changes->calls->len && answer->result == UPDATE_SUCCESS; i++) {
        NodeUpdateCall *call = &g_array_index(changes->calls, NodeUpdateCall, i);
        if (!build_set_params(build, call->node, &call->params)) {
            answer->error = build->device->failure;
            answer->result = UPDATE_PARAMETERS_CHANGED;
            answer->node = plan_node(build->plan, call->node);
            answer->is_partial = i > 0;
        }
    }
    const bool ok = answer->result != UPDATE_SUCCESS ||
                    (adopt(exec, changes->build, changes->toggled) && exec_upload_device_graphs(exec));
    answer->update_us = monotonic_us() - start;
    return ok;
}
