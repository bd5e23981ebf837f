// The driver and CUPTI, as the program has them loaded.
#pragma once

#include "capture/record.h"

#include <cupti_callbacks.h>

// clang-format off
#define DRIVER_FUNCTIONS(X) \
    X(cuCtxGetDevice) X(cuCtxPopCurrent) X(cuCtxPushCurrent) X(cuDeviceGetAttribute) X(cuDeviceGetName) \
    X(cuDeviceGetUuid_v2) X(cuEventQuery) X(cuFuncGetAttribute) X(cuFuncGetModule) X(cuFuncGetName) \
    X(cuFuncGetParamInfo) X(cuGetErrorName) X(cuGraphBatchMemOpNodeGetParams) X(cuGraphChildGraphNodeGetGraph) \
    X(cuGraphEventRecordNodeGetEvent) X(cuGraphEventWaitNodeGetEvent) X(cuGraphGetNodes) \
    X(cuGraphKernelNodeGetAttribute) X(cuGraphKernelNodeGetParams) X(cuGraphMemAllocNodeGetParams) \
    X(cuGraphMemFreeNodeGetParams) X(cuGraphMemcpyNodeGetParams) X(cuGraphMemsetNodeGetParams) \
    X(cuGraphNodeGetDependencies_v2) X(cuGraphNodeGetType) X(cuKernelGetFunction) X(cuLaunchKernel) \
    X(cuLibraryGetModule) X(cuMemAlloc) X(cuMemFree) X(cuMemcpyAsync) X(cuModuleGetFunction) \
    X(cuModuleGetFunctionCount) X(cuModuleGetGlobal) X(cuModuleLoadData) X(cuModuleUnload) \
    X(cuPointerGetAttributes) X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamGetCtx) X(cuStreamIsCapturing) \
    X(cuStreamQuery) X(cuStreamSynchronize) X(cuThreadExchangeStreamCaptureMode) \
    X(cuArray3DGetDescriptor) X(cuCtxGetDevResource) X(cuCtxGetLimit) X(cuCtxFromGreenCtx) \
    X(cuDeviceGetDevResource) X(cuMemcpy3DAsync) X(cuMemHostGetDevicePointer) X(cuMemHostGetFlags) \
    X(cuMemHostRegister) X(cuMemRangeGetAttribute) X(cuMemsetD8Async) X(cuStreamGetCaptureInfo_v3) \
    X(cuStreamGetGreenCtx) X(cuStreamWriteValue32) X(cuSurfObjectCreate) X(cuSurfObjectDestroy) \
    X(cuTexObjectCreate) X(cuTexObjectDestroy)
#define CUPTI_FUNCTIONS(X) X(cuptiEnableCallback) X(cuptiEnableDomain) X(cuptiGetResultString) X(cuptiSubscribe)
// clang-format on

typedef struct {
#define FIELD(function) __typeof__(function) *(function);
    DRIVER_FUNCTIONS(FIELD)
    CUPTI_FUNCTIONS(FIELD)
#undef FIELD
} HostDriver;

extern HostDriver driver;

// Fills `driver`. Returns NULL, or the loader's own message.
const char *driver_open(void);
ErrorName driver_error_name(CUresult result);
// The function that a CUfunction or a CUkernel stands for in the current context, or NULL.
CUfunction driver_function(CUfunction handle, CUmodule *module);
