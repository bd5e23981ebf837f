// Runs one node by itself.
#include "step/stepper.h"

#include "base/output.h"
#include "measure/stream_calls.h"

#include <string.h>

// Kernels use CUDA arrays, and all else their mirrors.
static bool copy_arrays(const Stepper *stepper, ArrayCopy direction) {
    const Buffers *buffers = stepper->runner->buffers;
    for (uint32_t i = 0; i < buffers->count; i++)
        if (buffers->arrays[i] && !buffers_copy_array(buffers, i, direction))
            return false;
    return true;
}

static void list_handles(const Arguments *arguments, GArray *handles) {
    for (const Argument *argument = arguments->items; argument < arguments->items + arguments->count; argument++) {
        bool is_new = argument->kind == ARGUMENT_HANDLE;
        for (uint32_t i = 0; is_new && i < handles->len; i++)
            is_new = g_array_index(handles, uint32_t, i) != argument->handle;
        if (is_new)
            g_array_append_val(handles, argument->handle);
        if (argument->kind == ARGUMENT_STRUCT)
            list_handles(&argument->fields, handles);
    }
}

static uint32_t case_count(const Plan *plan, uint32_t handle) {
    const Node *node = plan_conditional(plan, handle);
    return node->conditional->form == CONDITIONAL_SWITCH ? node->nested_count : 0;
}

// A conditional whose bodies leave their number in the handle's answer. That starts as what no body stands for.
static bool add_question(const Stepper *stepper, const Build *build, CUgraph graph, CUgraphNode after,
                         uint32_t handle) {
    Device *device = stepper->device;
    const uint32_t cases = case_count(build->plan, handle);
    const CUdeviceptr answer = stepper->answers + handle * sizeof(uint32_t);
    CUgraphNode node;
    CUgraphNodeParams question = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL,
                                  .conditional = {build->handles[handle],
                                                  cases ? CU_GRAPH_COND_TYPE_SWITCH : CU_GRAPH_COND_TYPE_IF,
                                                  MAX(cases, 1), .ctx = device->context}};
    bool ok = CALL(device, cuMemsetD32Async, answer, cases, 1, device_stream(device, 0)) &&
              CALL(device, cuGraphAddNode_v2, &node, graph, &after, NULL, 1, &question);
    for (uint32_t k = 0; ok && k < MAX(cases, 1); k++) {
        CUgraphNodeParams store = {.type = CU_GRAPH_NODE_TYPE_MEMSET,
                                   .memset = {answer, 0, cases ? k : 1, sizeof(uint32_t), 1, 1, device->context}};
        ok = CALL(device, cuGraphAddNode_v2, &node, question.conditional.phGraph_out[k], NULL, NULL, 0, &store);
    }
    return ok;
}

static bool fill_graph(const Stepper *stepper, const Build *build, const Node *node, const GArray *handles,
                       const uint32_t *values, CUgraph graph) {
    Device *device = stepper->device;
    bool ok = true;
    for (uint32_t i = 0; ok && i < handles->len; i++) {
        const uint32_t handle = g_array_index(handles, uint32_t, i);
        ok = CALL(device, cuGraphConditionalHandleCreate, &build->handles[handle], graph, device->context,
                  values[handle], CU_GRAPH_COND_ASSIGN_DEFAULT);
    }
    Node whole_gpu = *node;
    whole_gpu.partition = 0;
    CUgraphNodeParams params = node_lower(&build->lowering, &whole_gpu);
    CUlaunchAttribute attributes[ATTRIBUTE_COUNT];
    CUgraphNode kernel = NULL;
    ok = ok && CALL(device, cuGraphAddNode_v2, &kernel, graph, NULL, NULL, 0, &params);
    for (uint32_t i = lower_attributes(&build->lowering, node->kernel, 0, attributes); ok && i-- > 0;)
        ok = CALL(device, cuGraphKernelNodeSetAttribute, kernel, attributes[i].id, &attributes[i].value);
    for (uint32_t i = 0; ok && i < handles->len; i++)
        ok = add_question(stepper, build, graph, kernel, g_array_index(handles, uint32_t, i));
    return ok;
}

// A handle exists only in a graph, and only a conditional can read it.
static bool run_with_handles(const Stepper *stepper, const Build *build, const Node *node, const GArray *handles,
                             uint32_t *values) {
    Device *device = stepper->device;
    CUstream stream = device_stream(device, 0);
    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    bool ok = CALL(device, cuGraphCreate, &graph, 0) && fill_graph(stepper, build, node, handles, values, graph) &&
              CALL(device, cuGraphInstantiateWithParams, &exec, graph, &(CUDA_GRAPH_INSTANTIATE_PARAMS){0}) &&
              CALL(device, cuGraphLaunch, exec, stream);
    for (uint32_t i = 0; ok && i < handles->len; i++) {
        const uint32_t handle = g_array_index(handles, uint32_t, i);
        ok = CALL(device, cuMemcpyAsync, (uintptr_t)&values[handle], stepper->answers + handle * sizeof *values,
                  sizeof *values, stream);
    }
    ok = ok && CALL(device, cuStreamSynchronize, stream);
    if (exec)
        driver.cuGraphExecDestroy(exec);
    if (graph)
        driver.cuGraphDestroy(graph);
    return ok;
}

static bool run(const Stepper *stepper, const Build *build, const Node *node, uint32_t *values) {
    Device *device = stepper->device;
    CUstream stream = node->is_call ? call_stream(device, node->partition) : device_stream(device, 0);
    g_autoptr(GArray) handles = g_array_new(false, false, sizeof(uint32_t));
    CUgraphNodeParams params;
    if (node->type == NODE_KERNEL)
        list_handles(&node->kernel->arguments, handles);
    arena_reset(build->lowering.scratch);
    if (!stream ||
        !(node->is_call ? device_wait(device) && call_queue(build, node, stream) : build_lower(build, node, &params)))
        return false;
    return ((node->is_call || (handles->len ? run_with_handles(stepper, build, node, handles, values)
                                            : queue_node(build, node, &params, false, stream))) &&
            CALL(device, cuCtxSynchronize)) ||
           device_fail_node(device, build->plan, node);
}

bool launch_alone(const Stepper *stepper, NodeId id, uint32_t *values) {
    stdout_mute(!stepper->device->prints_enabled);
    return copy_arrays(stepper, ARRAY_FROM_MIRROR) &&
           run(stepper, stepper_build(stepper, id), stepper_node(stepper, id), values) &&
           copy_arrays(stepper, ARRAY_TO_MIRROR);
}
