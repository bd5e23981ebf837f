// The CUDA driver's calls, from the libcuda that this machine has.
#pragma once

#include "base/diag.h"
#include "base/library.h"

#include <cuda.h>

// clang-format off
#define DRIVER_FUNCTIONS(X) \
    X(cuInit) X(cuGetErrorName) X(cuGetErrorString) \
    X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetAttribute) X(cuDeviceTotalMem) \
    X(cuDeviceGetUuid_v2) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) X(cuCtxSetCurrent) \
    X(cuDeviceGetGraphMemAttribute) X(cuDeviceSetGraphMemAttribute) X(cuDeviceGraphMemTrim) \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuModuleGetGlobal) \
    X(cuFuncGetAttribute) X(cuFuncSetAttribute) X(cuFuncGetModule) X(cuLaunchKernel) \
    X(cuLinkCreate) X(cuLinkAddData) X(cuLinkAddFile) X(cuLinkComplete) X(cuLinkDestroy) \
    X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuCtxSynchronize) X(cuGraphNodeGetType) \
    X(cuMemGetInfo) X(cuMemAlloc) X(cuMemAllocManaged) X(cuMemFree) X(cuMemFreeAsync) X(cuMemHostAlloc) \
    X(cuMemFreeHost) X(cuMemcpyAsync) X(cuMemsetD8Async) X(cuMemsetD16Async) X(cuMemsetD32Async) \
    X(cuMemAddressReserve) X(cuMemAddressFree) X(cuMemCreate) X(cuMemRelease) X(cuMemMap) X(cuMemUnmap) \
    X(cuMemSetAccess) X(cuArray3DCreate) X(cuArrayDestroy) X(cuTensorMapEncodeTiled) X(cuTensorMapEncodeIm2col) \
    X(cuTexObjectCreate) X(cuTexObjectDestroy) X(cuSurfObjectCreate) X(cuSurfObjectDestroy) \
    X(cuCtxSetLimit) X(cuCtxResetPersistingL2Cache) X(cuFuncSetCacheConfig) \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor) X(cuOccupancyMaxActiveClusters) \
    X(cuDeviceGetDevResource) X(cuDevSmResourceSplitByCount) X(cuDevResourceGenerateDesc) \
    X(cuGreenCtxCreate) X(cuGreenCtxDestroy) X(cuCtxFromGreenCtx) X(cuGreenCtxStreamCreate) \
    X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamQuery) X(cuStreamWaitEvent) \
    X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventElapsedTime) \
    X(cuImportExternalSemaphore) X(cuDestroyExternalSemaphore) \
    X(cuLaunchKernelEx) X(cuLaunchHostFunc) X(cuMemcpy3DAsync) X(cuStreamBatchMemOp) \
    X(cuMemsetD2D8Async) X(cuMemsetD2D16Async) X(cuMemsetD2D32Async) \
    X(cuMemPoolCreate) X(cuMemPoolDestroy) X(cuMemPoolSetAttribute) X(cuMemAllocFromPoolAsync) \
    X(cuSignalExternalSemaphoresAsync) X(cuWaitExternalSemaphoresAsync) \
    X(cuGraphCreate) X(cuGraphDestroy) X(cuGraphAddNode_v2) X(cuGraphGetNodes) X(cuGraphChildGraphNodeGetGraph) \
    X(cuGraphConditionalHandleCreate) X(cuGraphKernelNodeSetAttribute) X(cuGraphKernelNodeGetAttribute) \
    X(cuGraphInstantiateWithParams) X(cuGraphExecDestroy) X(cuGraphUpload) X(cuGraphLaunch) \
    X(cuGraphExecUpdate) X(cuGraphExecNodeSetParams) X(cuGraphNodeSetEnabled)
// clang-format on

typedef struct {
    DRIVER_FUNCTIONS(LIBRARY_FIELD)
    int version; // 13000 is 13.0
} Driver;

extern Driver driver;

// Opens and initialises the driver, once. Gives NULL, or what is missing; `help` is then what to do about it.
const char *driver_open(const char **help);
// "CUDA_ERROR_INVALID_VALUE"
const char *driver_error_name(CUresult result);
// Reports that the call failed. `subject`, which may be NULL, is what it was for: "the buffer 'x'".
Diagnostic *driver_report(Diagnostics *diags, const char *call, CUresult result, Place place, const char *subject);
