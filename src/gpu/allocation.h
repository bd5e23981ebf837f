// One piece of memory, of any kind, that several Buffers may share.
#pragma once

#include "gpu/buffers.h"

struct Allocation {
    MemoryKind memory;
    CUdeviceptr address;
    bool is_borrowed;      // a module's variable, or placed memory
    const uint8_t *loaded; // a variable's first contents
    uint32_t guard_bytes;  // before it and after it; see guards.h
    uint32_t guard_pattern;
};

// NULL after a report.
Allocation *allocation_new(Device *device, const Plan *plan, uint32_t index);
Allocation *allocation_ref(Allocation *allocation);
void allocation_unref(Allocation *allocation);

static inline bool is_on_host(MemoryKind memory) {
    return memory == MEMORY_PINNED || memory == MEMORY_PAGEABLE;
}

// Room for the whole buffer in ordinary memory, or NULL after a report.
uint8_t *host_room(const Buffer *buffer, Diagnostics *diags);
