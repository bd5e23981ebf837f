// Ties each cubin that the driver loads to the module that the call was about.
#include "cubin.h"
#include "driver.h"
#include "hooks.h"

// The modules that the driver loaded during this thread's current call.
static _Thread_local uint32_t loaded_count;
static _Thread_local uint32_t loaded_id;

void modules_enter_call(void) {
    loaded_count = 0;
}

void modules_note_resource(CUpti_CallbackId id, const CUpti_ModuleResourceData *module) {
    if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
        images_remove(module->moduleId);
    } else if (module->pCubin && module->cubinSize) {
        images_add(module->moduleId, module->pCubin, module->cubinSize);
        loaded_id = module->moduleId;
        loaded_count++;
    }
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

// This hook and the next serve the calls that have a function as their first and their second parameter.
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

// Loading is lazy, so any call that needs a function may be the one that loads its module.
const CallHooks MODULE_HOOKS[] = {
    {CALL(cuModuleLoad), on_module_result},
    {CALL(cuModuleLoadData), on_module_result},
    {CALL(cuModuleLoadDataEx), on_module_result},
    {CALL(cuModuleLoadFatBinary), on_module_result},
    {CALL(cuLibraryGetModule), on_module_result},
    {CALL(cuLibraryLoadData), on_library_result},
    {CALL(cuLibraryLoadFromFile), on_library_result},
    {CALL(cuModuleGetFunction), on_function_result},
    {CALL(cuLibraryGetKernel), on_function_result},
    {CALL(cuKernelGetFunction), on_function_result},
    {CALL(cuModuleGetGlobal_v2), on_module_variable},
    {CALL(cuLibraryGetGlobal), on_library_variable},
    {CALL(cuLibraryGetManaged), on_library_variable},
    {CALL(cuLaunchKernel), on_function_first},
    {CALL(cuLaunchKernel_ptsz), on_function_first},
    {CALL(cuLaunchCooperativeKernel), on_function_first},
    {CALL(cuLaunchCooperativeKernel_ptsz), on_function_first},
    {CALL(cuFuncSetAttribute), on_function_first},
    {CALL(cuLaunchKernelEx), on_function_second},
    {CALL(cuLaunchKernelEx_ptsz), on_function_second},
    {CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor), on_function_second},
    {CALL(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags), on_function_second},
    {CALL(cuFuncGetAttribute), on_function_attribute},
    {CALL(cuKernelGetAttribute), on_function_attribute},
    {CALL(cuKernelSetAttribute), on_kernel_attribute},
    {CALL(cuGraphAddKernelNode_v2), on_add_kernel_node},
    {CALL(cuFuncSetCacheConfig), on_function_first},
    {CALL(cuKernelSetCacheConfig), on_function_first},
    {0},
};
