// The few calls of NVML that are used. Its library comes with the driver, but its header not with every toolkit.
#pragma once

#include <cuda.h>

typedef struct NvmlDevice NvmlDevice;

typedef struct {
    unsigned id;
    unsigned long long memory;
    unsigned instances[2];
} NvmlProcess;

typedef struct {
    int (*nvmlInit_v2)(void);
    int (*nvmlDeviceGetHandleByUUID)(const char *uuid, NvmlDevice **device);
    int (*nvmlDeviceGetDeviceHandleFromMigDeviceHandle)(NvmlDevice *instance, NvmlDevice **device);
    int (*nvmlDeviceGetCurrentClocksThrottleReasons)(NvmlDevice *device, unsigned long long *reasons);
    int (*nvmlDeviceGetClockInfo)(NvmlDevice *device, int clock, unsigned *mhz);
    int (*nvmlDeviceGetMaxClockInfo)(NvmlDevice *device, int clock, unsigned *mhz);
    int (*nvmlDeviceGetComputeRunningProcesses_v3)(NvmlDevice *device, unsigned *count, NvmlProcess *processes);
} Nvml;

enum { NVML_SUCCESS = 0, NVML_CLOCK_SM = 1 };

// NULL if this machine has none.
const Nvml *nvml_open(void);
// The GPU, or under MIG the instance. NULL if NVML does not know it.
NvmlDevice *nvml_find(const Nvml *nvml, const CUuuid *uuid);
