// Guard bytes: a known pattern before and after each buffer that the tool allocates, which shows a write that strays.
#pragma once

#include "allocation.h"
#include "checksum.h"

// How many go on each side. Under compute-sanitizer there are none, since they would hide short overruns from it.
uint32_t guard_bytes(const Buffer *buffer);
uint32_t guard_pattern(const Buffer *buffer, uint32_t index);

typedef enum { GUARD_BEFORE, GUARD_AFTER, GUARD_SIDE_COUNT } GuardSide;

AddressRange guard_range(const Buffer *buffer, const Allocation *allocation, GuardSide side);
// It goes before the buffer's own data is written. The GPU's part is queued on stream 0.
bool guards_fill(Device *device, const Buffer *buffer, const Allocation *allocation);
// Reads one side, and reports an overrun if it has been written to. False only if it could not be read.
bool guard_check(Device *device, const Buffer *buffer, const Allocation *allocation, GuardSide side, const char *when);
