// NVML and NVTX.
#include "stub.h"

#include <string.h>

#include <stdio.h>
#define NVTX_NO_IMPL
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

static int push_range(const char *name) {
    char line[64];
    snprintf(line, sizeof line, "range %s", name);
    return (int)stub_enter(line);
}

static int pop_range(void) {
    return (int)stub_enter("end of range");
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable functions;
    unsigned count;
    callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &functions, &count);
    *functions[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push_range;
    *functions[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop_range;
    return 1;
}
#endif

#define NVML(function, parameters, effect)                                                                             \
    CUresult function parameters;                                                                                      \
    CUresult function parameters {                                                                                     \
        ENTER();                                                                                                       \
        (effect);                                                                                                      \
        return CUDA_SUCCESS;                                                                                           \
    }

CUresult nvmlDeviceGetHandleByUUID(const char *uuid, void **device);
CUresult nvmlDeviceGetHandleByUUID(const char *uuid, void **device) {
    ENTER();
    *device = stub_scratch;
    return strncmp(uuid, stub_setting("STUB_MIG", 0) ? "MIG-" : "GPU-", 4) == 0 ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

// clang-format off
NVML(nvmlInit_v2, (void), (void)0)
NVML(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, (void *instance, void **device), *device = stub_scratch)
NVML(nvmlDeviceGetCurrentClocksThrottleReasons, (void *device, unsigned long long *reasons),
     *reasons = (unsigned)stub_setting("STUB_THROTTLE", 0))
NVML(nvmlDeviceGetClockInfo, (void *device, int clock, unsigned *mhz), *mhz = 1200)
NVML(nvmlDeviceGetMaxClockInfo, (void *device, int clock, unsigned *mhz), *mhz = 2000)
NVML(nvmlDeviceGetComputeRunningProcesses_v3, (void *device, unsigned *count, void *processes),
     *count = (unsigned)stub_setting("STUB_PROCESSES", 1))
// clang-format on
