// The calls that only --streams makes.
#include "stub.h"

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream) {
    ENTER();
    *address = (CUdeviceptr)stub_scratch;
    return CUDA_SUCCESS;
}

#define MEMSET_2D(function, Type)                                                                                      \
    SUCCEEDS(function, (CUdeviceptr to, size_t pitch, Type value, size_t width, size_t height, CUstream stream))

// clang-format off
SUCCEEDS(cuLaunchKernelEx, (const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra))
SUCCEEDS(cuLaunchHostFunc, (CUstream stream, CUhostFn function, void *data))
SUCCEEDS(cuMemcpy3DAsync, (const CUDA_MEMCPY3D *copy, CUstream stream))
SUCCEEDS(cuStreamBatchMemOp, (CUstream stream, unsigned count, CUstreamBatchMemOpParams *ops, unsigned flags))
MEMSET_2D(cuMemsetD2D8Async, unsigned char)
MEMSET_2D(cuMemsetD2D16Async, unsigned short)
MEMSET_2D(cuMemsetD2D32Async, unsigned)
CREATES(cuMemPoolCreate, (CUmemoryPool *pool, const CUmemPoolProps *properties), pool)
DESTROYS(cuMemPoolDestroy, CUmemoryPool)
SUCCEEDS(cuMemPoolSetAttribute, (CUmemoryPool pool, CUmemPool_attribute attribute, void *value))
SUCCEEDS(cuSignalExternalSemaphoresAsync, (const CUexternalSemaphore *semaphores,
         const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS *params, unsigned count, CUstream stream))
SUCCEEDS(cuWaitExternalSemaphoresAsync, (const CUexternalSemaphore *semaphores,
         const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *params, unsigned count, CUstream stream))
// clang-format on

// A library call needs the CUDA runtime, which does not start on this driver, so nothing is ever captured.
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuCtxSynchronize(void) {
    return stub_enter(__func__);
}
