// Timeline semaphores of the Vulkan device that is the same GPU.
#pragma once

#include "gpu/device.h"

typedef struct Vulkan Vulkan;
typedef struct Timeline Timeline;

typedef enum { TIMELINE_REACHED, TIMELINE_WAITING, TIMELINE_FAILED } TimelineState;

// NULL after a report, at `place`, of what is missing. `diags` may be NULL.
Vulkan *vulkan_open(const CUuuid *uuid, Place place, Diagnostics *diags);
// Also destroys its timelines.
void vulkan_close(Vulkan *vulkan);

// It starts at 0. `fd` gets a descriptor for CUDA to import. NULL after a report.
Timeline *timeline_new(Vulkan *vulkan, Place place, int *fd);
bool timeline_signal(const Timeline *timeline, uint64_t value);
TimelineState timeline_wait(const Timeline *timeline, uint64_t value, uint64_t nanoseconds);
