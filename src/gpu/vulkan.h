// Timeline semaphores of the Vulkan device that is the same GPU.
#pragma once

#include "gpu/device.h"

typedef struct Vulkan Vulkan;
typedef struct VulkanSemaphore VulkanSemaphore;

typedef enum { TIMELINE_REACHED, TIMELINE_WAITING, TIMELINE_FAILED } TimelineState;

// NULL after a report, at `place`, of what is missing.
Vulkan *vulkan_open(const CUuuid *uuid, Place place, Diagnostics *diags);
// Also destroys its timelines.
void vulkan_close(Vulkan *vulkan);

// It starts at 0. `fd` gets a descriptor for CUDA to import. NULL after a report.
VulkanSemaphore *vulkan_create(Vulkan *vulkan, Place place, int *fd);
bool vulkan_signal(const VulkanSemaphore *timeline, uint64_t value);
TimelineState vulkan_wait(const VulkanSemaphore *timeline, uint64_t value, uint64_t nanoseconds);
