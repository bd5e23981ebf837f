// Asks NVML about clocks and other processes on the GPU.
#include "quality.h"

#include "nvml.h"

enum { MOST_PROCESSES = 256 };
// Bits of nvmlClocksThrottleReasons.
enum { THROTTLE_POWER = 0x4 | 0x80, THROTTLE_HEAT = 0x20 | 0x40, THROTTLE_HARDWARE = 0x8 };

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
    const Nvml *nvml = nvml_open();
    NvmlDevice *gpu = nvml_find(nvml, &device->uuid);
    if (!gpu)
        return;
    // A MIG instance has processes of its own, and the clock of its GPU.
    NvmlDevice *whole = NULL;
    look_at_clock(health, nvml,
                  nvml->nvmlDeviceGetDeviceHandleFromMigDeviceHandle(gpu, &whole) == NVML_SUCCESS ? whole : gpu);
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
