// The memory behind the buffers that a plan declares.
#pragma once

#include "gpu/device.h"

typedef struct Allocation Allocation;

// The tables go by buffer, and end before graph memory.
typedef struct {
    Device *device;
    const Plan *plan;
    uint32_t count;
    CUdeviceptr *addresses;
    uint8_t **host_bytes; // NULL where the host cannot reach it; the table lasts as long as the context
    Allocation **allocations;
    CUarray *arrays; // NULL for other memory. The address of an array is that of its mirror in plain device memory
} Buffers;

// Reports buffers that cannot fit this GPU or this machine. Needs no context.
bool buffers_fit(const Device *device, const Plan *plan);
// Reserves the fixed addresses of all plans that a context will hold, at once. Driver 580 refuses those of a second
// capture if they are asked for only after the first has been loaded and run.
bool buffers_reserve_addresses(Device *device, const Plan *const *plans, uint32_t count);
// Whether the fixed addresses of the two plans' buffers keep them from being allocated at the same time.
bool buffers_want_same_addresses(const Plan *plan, const Plan *other);
// Shares with `earlier`, which may be NULL, each buffer that keeps its address. NULL after a report.
Buffers *buffers_new(Device *device, const Plan *plan, const Buffers *earlier);
void buffers_free(Buffers *buffers);

// The four bytes that repeat in the guards before and after a buffer. `index` is the buffer's in its plan.
uint32_t guard_pattern(const Buffer *buffer, uint32_t index);
// Finds out whether the guards of a buffer that has them were written to, without reporting that. False after a report,
// if they cannot be read.
bool buffer_is_overrun(const Buffers *buffers, uint32_t index, bool *is_overrun);

CUDA_ARRAY3D_DESCRIPTOR array_description(const Buffer *buffer);

typedef enum { ARRAY_FROM_MIRROR, ARRAY_TO_MIRROR } ArrayCopy;

// Queues that copy on stream 0, or does nothing if the buffer is no CUDA array. False after a report.
bool buffers_copy_array(const Buffers *buffers, uint32_t index, ArrayCopy direction);

// Queues a copy on stream 0. False after a report, which names the buffer.
bool buffer_queue_copy(Device *device, const Buffer *buffer, CUdeviceptr to, CUdeviceptr from, uint64_t bytes);
// Room on the host for the whole buffer, of which that range of bytes is about to be written. NULL after a report.
uint8_t *buffer_room(const Buffer *buffer, uint64_t first, uint64_t end, Diagnostics *diags);

// A copy on the host, for the caller to free, of which only the bytes from `first` to below `end` are filled.
uint8_t *buffer_download(Device *device, const Buffer *buffer, CUdeviceptr address, uint64_t first, uint64_t end);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Buffers, buffers_free)
