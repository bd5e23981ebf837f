// The memory behind buffers: allocations that several Buffers may share, their guards, and checksums.
#pragma once

#include "device_private.h"

#include "gpu/buffers.h"

typedef struct {
    CUdeviceptr address;
    uint64_t bytes;
} AddressRange;

// A checksum of each range, which the GPU must be able to read. One kernel on stream 0 takes them all, and is waited
// for. The caller frees them. NULL after a report.
uint64_t *checksums_take(Device *device, const Plan *plan, const AddressRange *ranges, uint32_t count);

struct Allocation {
    MemoryKind memory;
    CUdeviceptr address;
    bool is_borrowed;      // a module's variable, or placed memory
    const uint8_t *loaded; // a variable's first contents
    uint32_t guard_bytes;  // before it and after it
    uint32_t guard_pattern;
    CUarray array;
    Descriptors *descriptors; // which may hold textures of the array
};

// NULL after a report.
Allocation *allocation_new(Device *device, const Plan *plan, uint32_t index);
CUarray array_new(Device *device, const Buffer *buffer);
Allocation *allocation_ref(Allocation *allocation);
void allocation_unref(Allocation *allocation);

static inline bool is_on_host(MemoryKind memory) {
    return memory == MEMORY_PINNED || memory == MEMORY_PAGEABLE;
}

// Guard bytes: a known pattern before and after each buffer that the tool allocates, which shows a write that strays.

// How many go on each side. Under compute-sanitizer there are none, since they would hide short overruns from it.
uint32_t guard_bytes(const Buffer *buffer);

typedef enum { GUARD_BEFORE, GUARD_AFTER, GUARD_SIDE_COUNT } GuardSide;

AddressRange guard_range(const Buffer *buffer, const Allocation *allocation, GuardSide side);
// Comes before the buffer's own data is written, since it may overwrite the last bytes of that. On the GPU it is queued
// on stream 0.
bool guards_fill(Device *device, const Buffer *buffer, const Allocation *allocation);
// Reads one side, and reports an overrun if it has been written to. False only if it could not be read.
bool guard_check(const Buffers *buffers, uint32_t index, GuardSide side, const char *when);

// Memory at the addresses that buffers ask for. It lasts as long as the context.
Placements *placements_new(Device *device);
void placements_free(Placements *placements);
// Backs every buffer of the plan that has an `address`. The sooner this is done, the likelier they are free.
bool placements_map(Placements *placements, const Plan *plan);
