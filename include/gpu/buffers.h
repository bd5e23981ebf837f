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
    GArray *resets;
} Buffers;

// Reports buffers that cannot fit this GPU or this machine. Needs no context.
bool buffers_fit(const Device *device, const Plan *plan);
// Shares with `earlier`, which may be NULL, each buffer that keeps its address. NULL after a report.
Buffers *buffers_new(Device *device, const Plan *plan, const Buffers *earlier);
void buffers_free(Buffers *buffers);

// Writes each buffer's `init`.
bool buffers_fill(Buffers *buffers);
// Takes what the buffers hold now as their initial data, and saves those that `is_written` marks.
bool buffers_keep_initial(Buffers *buffers, const bool *is_written);
// Marks those again, in a table that goes by buffer.
void buffers_mark_written(const Buffers *buffers, bool *is_written);
// Puts those back; the GPU's part is queued on stream 0.
bool buffers_reset(Buffers *buffers);

// A copy on the host, for the caller to free, of which only the bytes from `first` to below `end` are filled.
uint8_t *buffer_download(Device *device, const Buffer *buffer, CUdeviceptr address, uint64_t first, uint64_t end);
// Likewise all of a declared buffer's initial data.
uint8_t *buffers_download_initial(const Buffers *buffers, uint32_t index);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Buffers, buffers_free)
