// What can spoil a set of samples: other work on the GPU, as far as NVML tells, drift and noise.
#pragma once

#include "gpu/device.h"

// The worst that health_look has found so far. Start with zeros.
typedef struct {
    uint64_t throttle_reasons;
    uint32_t clock_mhz; // while throttled
    uint32_t top_clock_mhz;
    uint32_t other_processes;
} Health;

// The first look takes tens of milliseconds. Without NVML it finds nothing.
void health_look(Health *health, const Device *device);
void health_advise(const Health *health, Timing *timing, Arena *arena);

// Widens the interval of each median, so that it says where another process would find that median.
// `spans` are those of `timing`.
void allow_for_drift(Timing *timing, SpanTime *spans);

// Adds to the timing's warnings what is wrong with its samples, and what to do about it.
void advise_on_samples(Timing *timing, Arena *arena);
