// The entry point that the driver calls, and CUPTI's callbacks turned into plain calls.
#include "cubin.h"
#include "driver.h"
#include "folder.h"
#include "recorder.h"

#include <cupti.h>
#include <errno.h>
#include <sys/mman.h>

#define CALL(name) CUPTI_DRIVER_TRACE_CBID_##name

// Gets a call's parameters after it has succeeded. Variants of a call share a hook where their parameters start alike.
typedef void Hook(const void *parameters);

// The modules that the driver loaded during this thread's current call.
static _Thread_local uint32_t loaded_count;
static _Thread_local uint32_t loaded_id;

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

static void on_texture_made(const void *parameters) {
    watch_texture(*((const cuTexObjectCreate_params *)parameters)->pTexObject, true);
}

static void on_texture_destroyed(const void *parameters) {
    watch_texture(((const cuTexObjectDestroy_params *)parameters)->texObject, false);
}

static void on_allocate(const void *parameters) {
    watch_allocation(*((const cuMemAlloc_v2_params *)parameters)->dptr);
}

static void on_map(const void *parameters) {
    watch_allocation(((const cuMemMap_params *)parameters)->ptr);
}

static void loaded_module(CUmodule module) {
    if (loaded_count == 1)
        images_bind(loaded_id, module);
}

static void loaded_function(CUfunction function) {
    CUmodule module = NULL;
    if (loaded_count == 1 && driver_function(function, &module))
        loaded_module(module);
}

static void loaded_library(CUlibrary library) {
    CUmodule module = NULL;
    if (loaded_count == 1 && driver.cuLibraryGetModule(&module, library) == CUDA_SUCCESS)
        loaded_module(module);
}

static void on_module_result(const void *parameters) {
    loaded_module(*((const cuModuleLoadData_params *)parameters)->module);
}

static void on_function_result(const void *parameters) {
    loaded_function(*((const cuModuleGetFunction_params *)parameters)->hfunc);
}

static void on_library_result(const void *parameters) {
    loaded_library(*((const cuLibraryLoadData_params *)parameters)->library);
}

static void on_module_variable(const void *parameters) {
    loaded_module(((const cuModuleGetGlobal_v2_params *)parameters)->hmod);
}

static void on_library_variable(const void *parameters) {
    loaded_library(((const cuLibraryGetGlobal_params *)parameters)->library);
}

static void on_function_first(const void *parameters) {
    loaded_function(((const cuLaunchKernel_params *)parameters)->f);
}

static void on_function_second(const void *parameters) {
    loaded_function(((const cuLaunchKernelEx_params *)parameters)->f);
}

static void on_function_attribute(const void *parameters) {
    loaded_function(((const cuFuncGetAttribute_params *)parameters)->hfunc);
}

static void on_kernel_attribute(const void *parameters) {
    loaded_function((CUfunction)((const cuKernelSetAttribute_params *)parameters)->kernel);
}

static void on_add_kernel_node(const void *parameters) {
    const CUDA_KERNEL_NODE_PARAMS *params = ((const cuGraphAddKernelNode_v2_params *)parameters)->nodeParams;
    loaded_function(params->func ? params->func : (CUfunction)params->kern);
}

static Hook *const HOOKS[] = {
    [CALL(cuGraphInstantiate)] = on_instantiate_without_flags,
    [CALL(cuGraphInstantiate_v2)] = on_instantiate_without_flags,
    [CALL(cuGraphInstantiateWithFlags)] = on_instantiate_with_flags,
    [CALL(cuGraphInstantiateWithParams)] = on_instantiate_with_params,
    [CALL(cuGraphInstantiateWithParams_ptsz)] = on_instantiate_with_params,
    [CALL(cuGraphExecDestroy)] = on_destroy,
    [CALL(cuGraphExecUpdate)] = on_update,
    [CALL(cuGraphExecUpdate_v2)] = on_update,
    [CALL(cuGraphExecNodeSetParams)] = on_set_params,
    [CALL(cuGraphExecKernelNodeSetParams)] = on_set_kernel_v1,
    [CALL(cuGraphExecKernelNodeSetParams_v2)] = on_set_kernel_v2,
    [CALL(cuGraphExecMemcpyNodeSetParams)] = on_set_memcpy,
    [CALL(cuGraphExecMemsetNodeSetParams)] = on_set_memset,
    [CALL(cuGraphExecBatchMemOpNodeSetParams)] = on_set_batch,
    [CALL(cuGraphExecChildGraphNodeSetParams)] = on_set_child,
    [CALL(cuGraphExecEventRecordNodeSetEvent)] = on_set_event,
    [CALL(cuGraphExecEventWaitNodeSetEvent)] = on_set_event,
    [CALL(cuGraphNodeSetEnabled)] = on_set_enabled,
    [CALL(cuGraphAddNode)] = on_add_node_v1,
    [CALL(cuGraphAddNode_v2)] = on_add_node_v2,
    [CALL(cuGraphConditionalHandleCreate)] = on_conditional_handle,

    [CALL(cuTexObjectCreate)] = on_texture_made,
    [CALL(cuSurfObjectCreate)] = on_texture_made,
    [CALL(cuTexObjectDestroy)] = on_texture_destroyed,
    [CALL(cuSurfObjectDestroy)] = on_texture_destroyed,

    [CALL(cuMemAlloc_v2)] = on_allocate,
    [CALL(cuMemAllocPitch_v2)] = on_allocate,
    [CALL(cuMemAllocAsync)] = on_allocate,
    [CALL(cuMemAllocAsync_ptsz)] = on_allocate,
    [CALL(cuMemAllocFromPoolAsync)] = on_allocate,
    [CALL(cuMemAllocFromPoolAsync_ptsz)] = on_allocate,
    [CALL(cuMemMap)] = on_map,

    // Loading is lazy, so any call that needs a function may be the one that loads its module.
    [CALL(cuModuleLoad)] = on_module_result,
    [CALL(cuModuleLoadData)] = on_module_result,
    [CALL(cuModuleLoadDataEx)] = on_module_result,
    [CALL(cuModuleLoadFatBinary)] = on_module_result,
    [CALL(cuLibraryGetModule)] = on_module_result,
    [CALL(cuLibraryLoadData)] = on_library_result,
    [CALL(cuLibraryLoadFromFile)] = on_library_result,
    [CALL(cuModuleGetFunction)] = on_function_result,
    [CALL(cuLibraryGetKernel)] = on_function_result,
    [CALL(cuKernelGetFunction)] = on_function_result,
    [CALL(cuModuleGetGlobal_v2)] = on_module_variable,
    [CALL(cuLibraryGetGlobal)] = on_library_variable,
    [CALL(cuLibraryGetManaged)] = on_library_variable,
    [CALL(cuLaunchKernel)] = on_function_first,
    [CALL(cuLaunchKernel_ptsz)] = on_function_first,
    [CALL(cuLaunchCooperativeKernel)] = on_function_first,
    [CALL(cuLaunchCooperativeKernel_ptsz)] = on_function_first,
    [CALL(cuFuncSetAttribute)] = on_function_first,
    [CALL(cuLaunchKernelEx)] = on_function_second,
    [CALL(cuLaunchKernelEx_ptsz)] = on_function_second,
    [CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor)] = on_function_second,
    [CALL(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)] = on_function_second,
    [CALL(cuFuncGetAttribute)] = on_function_attribute,
    [CALL(cuKernelGetAttribute)] = on_function_attribute,
    [CALL(cuKernelSetAttribute)] = on_kernel_attribute,
    [CALL(cuGraphAddKernelNode_v2)] = on_add_kernel_node,
};

static bool is_launch(CUpti_CallbackId id) {
    return id == CALL(cuGraphLaunch) || id == CALL(cuGraphLaunch_ptsz);
}

static void on_enter(CUpti_CallbackId id, const CUpti_CallbackData *data) {
    loaded_count = 0;
    if (!is_launch(id))
        return;
    const cuGraphLaunch_params *call = data->functionParams;
    const bool is_per_thread = id == CALL(cuGraphLaunch_ptsz) && !call->hStream;
    watch_launch_begin(call->hGraph, is_per_thread ? CU_STREAM_PER_THREAD : call->hStream);
}

static void on_exit_from(CUpti_CallbackId id, const CUpti_CallbackData *data) {
    const bool has_succeeded = *(const CUresult *)data->functionReturnValue == CUDA_SUCCESS;
    if (is_launch(id))
        watch_launch_end(has_succeeded);
    else if (has_succeeded && id < LENGTH(HOOKS) && HOOKS[id])
        HOOKS[id](data->functionParams);
}

static void on_resource(CUpti_CallbackId id, const CUpti_ResourceData *data) {
    if (id != CUPTI_CBID_RESOURCE_MODULE_LOADED && id != CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING)
        return;
    const CUpti_ModuleResourceData *module = data->resourceDescriptor;
    if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
        images_remove(module->moduleId);
    } else if (module->pCubin && module->cubinSize) {
        images_add(module->moduleId, module->pCubin, module->cubinSize);
        loaded_id = module->moduleId;
        loaded_count++;
    }
}

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    (void)unused;
    static _Thread_local bool is_in_hook;
    const int program_errno = errno;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        on_resource(id, data);
    } else if (domain == CUPTI_CB_DOMAIN_DRIVER_API && !is_in_hook) {
        is_in_hook = true;
        (((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_ENTER ? on_enter : on_exit_from)(id, data);
        is_in_hook = false;
    }
    errno = program_errno;
}

static void subscribe(void) {
    CUpti_SubscriberHandle subscriber = NULL;
    CUptiResult result = driver.cuptiSubscribe(&subscriber, on_callback, NULL);
    for (CUpti_CallbackId id = CUPTI_CBID_RESOURCE_MODULE_LOADED; id <= CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING;
         id++)
        result = result ? result : driver.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
    if (result) {
        const char *name = "an unknown error";
        driver.cuptiGetResultString(result, &name);
        const bool is_held = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
        folder_write_text(RECORD_UNAVAILABLE, "%s (%s)",
                          is_held ? "another tool, such as a profiler, holds CUPTI" : "CUPTI refused", name);
        return;
    }
    // An older CUPTI refuses the calls that it does not know, and the program that brought it does not make them.
    for (CUpti_CallbackId id = 0; id < LENGTH(HOOKS); id++)
        if (HOOKS[id] || is_launch(id))
            driver.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
}

// Linux hands out addresses from the top down, starting at random within 16 TiB at most. Reserving that much, which
// takes no memory, moves the program's allocations to where a replay will have nothing of its own.
static void move_allocations_down(void) {
    (void)mmap(NULL, (size_t)17 << 40, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

__attribute__((visibility("default"))) int InitializeInjection(void);

int InitializeInjection(void) {
    if (!folder_open())
        return 1;
    folder_write(RECORD_STARTED, "", 0);
    const char *error = driver_open();
    if (error) {
        folder_write_text(RECORD_UNAVAILABLE, "%s", error);
        return 1;
    }
    move_allocations_down();
    subscribe();
    return 1;
}
