// Checksums of memory that the GPU can read, to tell whether it has changed without keeping a copy.
#pragma once

#include "gpu/device.h"

typedef struct {
    CUdeviceptr address;
    uint64_t bytes;
} AddressRange;

// One for each range, by a single kernel on stream 0, which is waited for. The caller frees them. NULL after a report.
uint64_t *checksums_take(Device *device, const Plan *plan, const AddressRange *ranges, uint32_t count);
