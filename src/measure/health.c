// Asks NVML about clocks and other processes on the GPU.
#include "quality.h"

// NVML's library comes with the driver, but its header not with every toolkit, so the few calls are declared here.
typedef struct NvmlDevice NvmlDevice;

typedef struct {
    unsigned id;
    unsigned long long memory;
    unsigned instances[2];
} NvmlProcess;

typedef struct {
    int (*nvmlInit_v2)(void);
    int (*nvmlDeviceGetHandleByUUID)(const char *uuid, NvmlDevice **device);
    int (*nvmlDeviceGetCurrentClocksThrottleReasons)(NvmlDevice *device, unsigned long long *reasons);
    int (*nvmlDeviceGetClockInfo)(NvmlDevice *device, int clock, unsigned *mhz);
    int (*nvmlDeviceGetMaxClockInfo)(NvmlDevice *device, int clock, unsigned *mhz);
    int (*nvmlDeviceGetComputeRunningProcesses_v3)(NvmlDevice *device, unsigned *count, NvmlProcess *processes);
} Nvml;

enum { NVML_SUCCESS = 0, NVML_CLOCK_SM = 1, MOST_PROCESSES = 256 };
enum { THROTTLE_POWER = 0x4 | 0x80, THROTTLE_HEAT = 0x20 | 0x40, THROTTLE_HARDWARE = 0x8 };

#define SYMBOL(function) LIBRARY_SYMBOL(Nvml, function, false)

static gpointer open_once(gpointer data) {
    static const LibrarySymbol SYMBOLS[] = {SYMBOL(nvmlInit_v2) SYMBOL(nvmlDeviceGetHandleByUUID)
                                                SYMBOL(nvmlDeviceGetCurrentClocksThrottleReasons)
                                                    SYMBOL(nvmlDeviceGetClockInfo) SYMBOL(nvmlDeviceGetMaxClockInfo)
                                                        SYMBOL(nvmlDeviceGetComputeRunningProcesses_v3)};
    Nvml *nvml = data;
    g_autofree char *absent =
        library_open((const char *const[]){"libnvidia-ml.so.1", NULL}, SYMBOLS, G_N_ELEMENTS(SYMBOLS), nvml);
    return !absent && nvml->nvmlInit_v2() == NVML_SUCCESS ? nvml : NULL;
}

static NvmlDevice *find_device(const Nvml *nvml, const CUuuid *uuid) {
    g_autoptr(GString) name = g_string_new("GPU");
    for (size_t i = 0; i < sizeof uuid->bytes; i++)
        g_string_append_printf(name, "%s%02x", i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "",
                               (uint8_t)uuid->bytes[i]);
    NvmlDevice *device;
    return nvml->nvmlDeviceGetHandleByUUID(name->str, &device) == NVML_SUCCESS ? device : NULL;
}

static void look_at_clock(Health *health, const Nvml *nvml, NvmlDevice *gpu) {
    unsigned long long reasons = 0;
    unsigned mhz = 0;
    unsigned top_mhz = 0;
    if (nvml->nvmlDeviceGetCurrentClocksThrottleReasons(gpu, &reasons) != NVML_SUCCESS ||
        !(reasons & (THROTTLE_POWER | THROTTLE_HEAT | THROTTLE_HARDWARE)) ||
        nvml->nvmlDeviceGetClockInfo(gpu, NVML_CLOCK_SM, &mhz) != NVML_SUCCESS ||
        nvml->nvmlDeviceGetMaxClockInfo(gpu, NVML_CLOCK_SM, &top_mhz) != NVML_SUCCESS || mhz >= top_mhz)
        return;
    health->clock_mhz = health->throttle_reasons ? MIN(health->clock_mhz, mhz) : mhz;
    health->top_clock_mhz = top_mhz;
    health->throttle_reasons |= reasons;
}

void health_look(Health *health, const Device *device) {
    static GOnce once = G_ONCE_INIT;
    static Nvml table;
    const Nvml *nvml = g_once(&once, open_once, &table);
    NvmlDevice *gpu = nvml ? find_device(nvml, &device->uuid) : NULL;
    if (!gpu)
        return;
    look_at_clock(health, nvml, gpu);
    // In a container the ids are not those that this process knows, so they are only counted. One is its own.
    NvmlProcess processes[MOST_PROCESSES];
    unsigned count = MOST_PROCESSES;
    if (nvml->nvmlDeviceGetComputeRunningProcesses_v3(gpu, &count, processes) == NVML_SUCCESS && count)
        health->other_processes = MAX(health->other_processes, count - 1);
}

void health_advise(const Health *health, Timing *timing, Arena *arena) {
    const uint64_t reasons = health->throttle_reasons;
    if (reasons)
        g_ptr_array_add(timing->warnings,
                        arena_printf(arena,
                                     "the GPU's clock was throttled by %s, to %u of %u MHz. For times that repeat, "
                                     "lock a clock that it can hold, with 'nvidia-smi -lgc'.",
                                     reasons & THROTTLE_HEAT    ? "heat"
                                     : reasons & THROTTLE_POWER ? "its power limit"
                                                                : "the hardware",
                                     health->clock_mhz, health->top_clock_mhz));
    const uint32_t others = health->other_processes;
    if (others)
        g_ptr_array_add(timing->warnings,
                        arena_printf(arena,
                                     "%u other process%s this GPU open, and any work of theirs takes turns with the "
                                     "graph. 'nvidia-smi' lists them; --device picks another GPU.",
                                     others, others == 1 ? " has" : "es have"));
}
