#include "stub.h"

#include <stdio.h>
#include <string.h>

CUresult cuInit(unsigned flags) {
    ENTER();
    stub_inject();
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
    *version = stub_setting("STUB_VERSION", 13000);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    ENTER();
    *count = 1;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    ENTER();
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    ENTER();
    snprintf(name, (size_t)size, "Stub");
    return CUDA_SUCCESS;
}

// An attribute that is not listed is 1.
static int attribute_value(CUdevice_attribute attribute) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return stub_setting("STUB_MAJOR", 9);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return 0;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        return stub_setting("STUB_SMS", 1);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        return stub_setting("STUB_SHARED", 227 << 10);
    case CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE:
    case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH:
    case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH:
    case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT:
    case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH:
        return 1 << 20;
    case CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT:
        return 4;
    default:
        return 1;
    }
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    ENTER();
    *value = (int)attribute == stub_setting("STUB_LACKS", 0) ? 0 : attribute_value(attribute);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
    ENTER();
    memset(uuid, 1, sizeof *uuid);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER();
    *context = (CUcontext)1;
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent stop) {
    ENTER();
    *milliseconds = 1;
    return CUDA_SUCCESS;
}

// clang-format off
SUCCEEDS(cuDevicePrimaryCtxRelease, (CUdevice device))
SUCCEEDS(cuCtxGetCurrent, (CUcontext *context))
SUCCEEDS(cuCtxSetCurrent, (CUcontext context))
SUCCEEDS(cuFuncSetAttribute, (CUfunction function, CUfunction_attribute attribute, int value))
SUCCEEDS(cuLaunchKernel, (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                          unsigned bz, unsigned shared, CUstream stream, void **arguments, void **extra))
CREATES(cuStreamCreate, (CUstream *stream, unsigned flags), stream)
DESTROYS(cuStreamDestroy, CUstream)
SUCCEEDS(cuStreamSynchronize, (CUstream stream))
SUCCEEDS(cuStreamQuery, (CUstream stream))
SUCCEEDS(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags))
CREATES(cuEventCreate, (CUevent *event, unsigned flags), event)
DESTROYS(cuEventDestroy, CUevent)
SUCCEEDS(cuEventRecord, (CUevent event, CUstream stream))
CREATES(cuImportExternalSemaphore, (CUexternalSemaphore *semaphore, const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC *from),
        semaphore)
DESTROYS(cuDestroyExternalSemaphore, CUexternalSemaphore)
// clang-format on
