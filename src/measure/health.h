// What else goes on in the GPU while it is sampled, as far as NVML tells.
#pragma once

#include "gpu/device.h"

// The worst of all looks. Start with zeros.
typedef struct {
    uint64_t throttle_reasons;
    uint32_t clock_mhz; // while throttled
    uint32_t top_clock_mhz;
    uint32_t other_processes;
} Health;

// The first look takes tens of milliseconds. Without NVML it finds nothing.
void health_look(Health *health, const Device *device);
void health_advise(const Health *health, Timing *timing, Arena *arena);
