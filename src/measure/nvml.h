// The few calls of NVML that are used. Its library comes with the driver, but its header not with every toolkit.
#pragma once

#include <cuda.h>

typedef struct NvmlDevice NvmlDevice;

typedef struct {
    unsigned id;
    unsigned long long memory;
    unsigned instances[2];
} NvmlProcess;

// A row has a call's name and its parameters. Each returns an nvmlReturn_t.
// clang-format off
#define NVML_FUNCTIONS(X) \
    X(nvmlInit_v2, void) \
    X(nvmlDeviceGetHandleByUUID, const char *uuid, NvmlDevice **device) \
    X(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, NvmlDevice *instance, NvmlDevice **device) \
    X(nvmlDeviceGetCurrentClocksThrottleReasons, NvmlDevice *device, unsigned long long *reasons) \
    X(nvmlDeviceGetClockInfo, NvmlDevice *device, int clock, unsigned *mhz) \
    X(nvmlDeviceGetMaxClockInfo, NvmlDevice *device, int clock, unsigned *mhz) \
    X(nvmlDeviceGetComputeRunningProcesses_v3, NvmlDevice *device, unsigned *count, NvmlProcess *processes)
// clang-format on
#define NVML_FIELD(function, ...) int (*(function))(__VA_ARGS__);

typedef struct {
    NVML_FUNCTIONS(NVML_FIELD)
} Nvml;

enum { NVML_SUCCESS = 0, NVML_CLOCK_SM = 1 };

// NULL if this machine has none.
const Nvml *nvml_open(void);
// The GPU, or under MIG the instance. NULL if NVML does not know it.
NvmlDevice *nvml_find(const Nvml *nvml, const CUuuid *uuid);
