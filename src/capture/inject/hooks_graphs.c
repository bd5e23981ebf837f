// The calls that make, change and launch graphs.
#include "hooks.h"
#include "program_state.h"
#include "recorder.h"

static void on_instantiate_without_flags(const void *parameters) {
    const cuGraphInstantiate_v2_params *call = parameters;
    watch_instantiate(*call->phGraphExec, call->hGraph, 0);
}

static void on_instantiate_with_flags(const void *parameters) {
    const cuGraphInstantiateWithFlags_params *call = parameters;
    watch_instantiate(*call->phGraphExec, call->hGraph, call->flags);
}

static void on_instantiate_with_params(const void *parameters) {
    const cuGraphInstantiateWithParams_params *call = parameters;
    watch_instantiate(*call->phGraphExec, call->hGraph, call->instantiateParams->flags);
}

static void on_destroy(const void *parameters) {
    watch_destroy(((const cuGraphExecDestroy_params *)parameters)->hGraphExec);
}

static void on_update(const void *parameters) {
    const cuGraphExecUpdate_v2_params *call = parameters;
    watch_update(call->hGraphExec, call->hGraph);
}

static void on_set_params(const void *parameters) {
    const cuGraphExecNodeSetParams_params *call = parameters;
    watch_set_params(call->hGraphExec, call->hNode, call->nodeParams);
}

// The older calls each take one member of CUgraphNodeParams, or the start of one.
static void set_member(const void *parameters, size_t offset, size_t size) {
    const cuGraphExecNodeSetParams_params *call = parameters;
    CUgraphNodeParams params;
    memset(&params, 0, sizeof params);
    memcpy((char *)&params + offset, call->nodeParams, size);
    watch_set_params(call->hGraphExec, call->hNode, &params);
}

static void on_set_kernel_v1(const void *parameters) {
    set_member(parameters, offsetof(CUgraphNodeParams, kernel), sizeof(CUDA_KERNEL_NODE_PARAMS_v1));
}

static void on_set_kernel_v2(const void *parameters) {
    set_member(parameters, offsetof(CUgraphNodeParams, kernel), sizeof(CUDA_KERNEL_NODE_PARAMS_v2));
}

static void on_set_memcpy(const void *parameters) {
    set_member(parameters, offsetof(CUgraphNodeParams, memcpy.copyParams), sizeof(CUDA_MEMCPY3D));
}

static void on_set_memset(const void *parameters) {
    set_member(parameters, offsetof(CUgraphNodeParams, memset), sizeof(CUDA_MEMSET_NODE_PARAMS));
}

static void on_set_batch(const void *parameters) {
    set_member(parameters, offsetof(CUgraphNodeParams, memOp), sizeof(CUDA_BATCH_MEM_OP_NODE_PARAMS));
}

static void on_set_child(const void *parameters) {
    const cuGraphExecChildGraphNodeSetParams_params *call = parameters;
    watch_set_params(call->hGraphExec, call->hNode, &(CUgraphNodeParams){.graph = {call->childGraph}});
}

static void on_set_event(const void *parameters) {
    const cuGraphExecEventWaitNodeSetEvent_params *call = parameters;
    watch_set_params(call->hGraphExec, call->hNode, &(CUgraphNodeParams){.eventWait = {call->event}});
}

static void on_set_enabled(const void *parameters) {
    const cuGraphNodeSetEnabled_params *call = parameters;
    watch_set_enabled(call->hGraphExec, call->hNode, call->isEnabled);
}

static void on_add_node_v1(const void *parameters) {
    const cuGraphAddNode_params *call = parameters;
    watch_add_node(*call->phGraphNode, call->nodeParams);
}

static void on_add_node_v2(const void *parameters) {
    const cuGraphAddNode_v2_params *call = parameters;
    watch_add_node(*call->phGraphNode, call->nodeParams);
}

static void on_conditional_handle(const void *parameters) {
    const cuGraphConditionalHandleCreate_params *call = parameters;
    watch_conditional_handle(*call->pHandle_out,
                             call->flags & CU_GRAPH_COND_ASSIGN_DEFAULT ? call->defaultLaunchValue : 0);
}

static void on_refusal_without_flags(const void *parameters, CUresult error) {
    watch_refused_instantiation(((const cuGraphInstantiate_v2_params *)parameters)->hGraph, 0, error);
}

static void on_refusal_with_flags(const void *parameters, CUresult error) {
    const cuGraphInstantiateWithFlags_params *call = parameters;
    watch_refused_instantiation(call->hGraph, call->flags, error);
}

static void on_refusal_with_params(const void *parameters, CUresult error) {
    const cuGraphInstantiateWithParams_params *call = parameters;
    watch_refused_instantiation(call->hGraph, call->instantiateParams ? call->instantiateParams->flags : 0, error);
}

static void on_refused_update_v1(const void *parameters, CUresult error) {
    const cuGraphExecUpdate_params *call = parameters;
    watch_refused_update(call->hGraphExec, call->hGraph, call->updateResult_out ? *call->updateResult_out : 0, error);
}

static void on_refused_update_v2(const void *parameters, CUresult error) {
    const cuGraphExecUpdate_v2_params *call = parameters;
    watch_refused_update(call->hGraphExec, call->hGraph, call->resultInfo ? call->resultInfo->result : 0, error);
}

static void on_add_memcpy(const void *parameters) {
    const cuGraphAddMemcpyNode_params *call = parameters;
    origins_set_context(*call->phGraphNode, call->ctx);
}

static void on_add_memset(const void *parameters) {
    const cuGraphAddMemsetNode_params *call = parameters;
    origins_set_context(*call->phGraphNode, call->ctx);
}

static void on_node_params(const void *parameters) {
    origins_renew(((const cuGraphNodeSetParams_params *)parameters)->hNode);
}

static void on_set_attribute(const void *parameters) {
    const cuGraphKernelNodeSetAttribute_params *call = parameters;
    origins_set_attribute(call->hNode, call->attr, call->value);
}

static void on_copy_attributes(const void *parameters) {
    const cuGraphKernelNodeCopyAttributes_params *call = parameters;
    origins_copy_attributes(call->dst, call->src);
}

static void before_launch_with_attributes(const void *parameters) {
    const CUlaunchConfig *config = ((const cuLaunchKernelEx_params *)parameters)->config;
    if (config)
        origins_expect_attributes(config->attrs, config->numAttrs);
}

static void on_begin_capture(const void *parameters) {
    captures_begin(((const cuStreamBeginCapture_v2_params *)parameters)->hStream);
}

static void on_end_capture(const void *parameters) {
    const cuStreamEndCapture_params *call = parameters;
    captures_end(call->hStream, call->phGraph ? *call->phGraph : NULL, CUDA_SUCCESS);
}

static void on_failed_capture(const void *parameters, CUresult error) {
    captures_end(((const cuStreamEndCapture_params *)parameters)->hStream, NULL, error);
}

static void on_destroy_graph(const void *parameters) {
    captures_forget(((const cuGraphDestroy_params *)parameters)->hGraph);
}

static void before_launch(const void *parameters) {
    const cuGraphLaunch_params *call = parameters;
    watch_launch_begin(call->hGraph, call->hStream);
}

static void before_launch_per_thread(const void *parameters) {
    const cuGraphLaunch_params *call = parameters;
    watch_launch_begin(call->hGraph, call->hStream ? call->hStream : CU_STREAM_PER_THREAD);
}

static void on_failed_launch(const void *parameters, CUresult error) {
    (void)parameters;
    watch_launch_end(error);
}

static void on_launch(const void *parameters) {
    (void)parameters;
    watch_launch_end(CUDA_SUCCESS);
}

const CallHooks GRAPH_HOOKS[] = {
    {CALL(cuGraphInstantiate), on_instantiate_without_flags, .on_failure = on_refusal_without_flags},
    {CALL(cuGraphInstantiate_v2), on_instantiate_without_flags, .on_failure = on_refusal_without_flags},
    {CALL(cuGraphInstantiateWithFlags), on_instantiate_with_flags, .on_failure = on_refusal_with_flags},
    {CALL(cuGraphInstantiateWithParams), on_instantiate_with_params, .on_failure = on_refusal_with_params},
    {CALL(cuGraphInstantiateWithParams_ptsz), on_instantiate_with_params, .on_failure = on_refusal_with_params},
    {CALL(cuGraphExecDestroy), on_destroy},
    {CALL(cuGraphExecUpdate), on_update, .on_failure = on_refused_update_v1},
    {CALL(cuGraphExecUpdate_v2), on_update, .on_failure = on_refused_update_v2},
    {CALL(cuGraphExecNodeSetParams), on_set_params},
    {CALL(cuGraphExecKernelNodeSetParams), on_set_kernel_v1},
    {CALL(cuGraphExecKernelNodeSetParams_v2), on_set_kernel_v2},
    {CALL(cuGraphExecMemcpyNodeSetParams), on_set_memcpy},
    {CALL(cuGraphExecMemsetNodeSetParams), on_set_memset},
    {CALL(cuGraphExecBatchMemOpNodeSetParams), on_set_batch},
    {CALL(cuGraphExecChildGraphNodeSetParams), on_set_child},
    {CALL(cuGraphExecEventRecordNodeSetEvent), on_set_event},
    {CALL(cuGraphExecEventWaitNodeSetEvent), on_set_event},
    {CALL(cuGraphNodeSetEnabled), on_set_enabled},
    {CALL(cuGraphAddNode), on_add_node_v1},
    {CALL(cuGraphAddNode_v2), on_add_node_v2},
    {CALL(cuGraphConditionalHandleCreate), on_conditional_handle},

    {CALL(cuGraphAddMemcpyNode), on_add_memcpy},
    {CALL(cuGraphAddMemsetNode), on_add_memset},
    {CALL(cuGraphNodeSetParams), on_node_params},
    {CALL(cuGraphKernelNodeSetParams), on_node_params},
    {CALL(cuGraphKernelNodeSetParams_v2), on_node_params},
    {CALL(cuGraphMemcpyNodeSetParams), on_node_params},
    {CALL(cuGraphMemsetNodeSetParams), on_node_params},
    {CALL(cuGraphKernelNodeSetAttribute), on_set_attribute},
    {CALL(cuGraphKernelNodeCopyAttributes), on_copy_attributes},
    {CALL(cuLaunchKernelEx), .before = before_launch_with_attributes},
    {CALL(cuLaunchKernelEx_ptsz), .before = before_launch_with_attributes},
    {CALL(cuStreamBeginCapture), on_begin_capture},
    {CALL(cuStreamBeginCapture_ptsz), on_begin_capture},
    {CALL(cuStreamBeginCapture_v2), on_begin_capture},
    {CALL(cuStreamBeginCapture_v2_ptsz), on_begin_capture},
    {CALL(cuStreamBeginCaptureToGraph), on_begin_capture},
    {CALL(cuStreamBeginCaptureToGraph_ptsz), on_begin_capture},
    {CALL(cuStreamEndCapture), on_end_capture, .on_failure = on_failed_capture},
    {CALL(cuStreamEndCapture_ptsz), on_end_capture, .on_failure = on_failed_capture},
    {CALL(cuGraphDestroy), on_destroy_graph},
    {CALL(cuGraphLaunch), on_launch, before_launch, on_failed_launch},
    {CALL(cuGraphLaunch_ptsz), on_launch, before_launch_per_thread, on_failed_launch},
    {0},
};
