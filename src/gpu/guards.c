// Fills the guard bytes around each buffer, and reports a write that has strayed into them.
#include "memory.h"

#include <string.h>

// The surplus threads of one block overrun a buffer by up to 16 KiB, and a 2D grid by some rows.
enum { LEAST_GUARD_BYTES = 4 << 10, MOST_GUARD_BYTES = 64 << 10 };

uint32_t guard_bytes(const Buffer *buffer) {
    if (buffer->memory == MEMORY_ARRAY || g_getenv("NV_SANITIZER_INJECTION_PORT_BASE"))
        return 0;
    return (uint32_t)MIN((buffer_bytes(buffer) / LEAST_GUARD_BYTES + 1) * LEAST_GUARD_BYTES, MOST_GUARD_BYTES);
}

// Each buffer has its own pattern, or copying one guard to another would change nothing. For reals it is a signalling
// NaN in f64 and a NaN in the other types, whose bits any arithmetic changes. For integers it reads as a modest float
// too.
uint32_t guard_pattern(const Buffer *buffer, uint32_t index) {
    const uint32_t low = 0x81 + index % 126;
    // The only NaNs of both 8-bit types are 0x7f and 0xff.
    if (dtype_is_real(buffer->dtype) && dtype_size(buffer->dtype) == 1)
        return 0xff7f7f7f | (index & 1) << 7 | (index & 2) << 14 | (index & 4) << 21;
    if (dtype_is_real(buffer->dtype))
        return (0xfff1 + index % 5) << 16 | 0xff00 | low;
    return (0xbc + index % 3) << 24 | low * 0x010101;
}

AddressRange guard_range(const Buffer *buffer, const Allocation *allocation, GuardSide side) {
    const CUdeviceptr address = allocation->address;
    return (AddressRange){side == GUARD_BEFORE ? address - allocation->guard_bytes : address + buffer_bytes(buffer),
                          allocation->guard_bytes};
}

// The pattern repeats at addresses that are multiples of 4.
static uint8_t pattern_byte(const Allocation *allocation, CUdeviceptr address) {
    return (uint8_t)(allocation->guard_pattern >> 8 * (address % 4));
}

// A buffer may end within a word. That word is filled whole, and the guard's last bytes one by one.
static bool fill_on_device(Device *device, const Allocation *allocation, AddressRange range) {
    CUstream stream = device_stream(device, 0);
    const CUdeviceptr first = range.address - range.address % 4;
    bool ok = CALL(device, cuMemsetD32Async, first, allocation->guard_pattern, range.bytes / 4, stream);
    for (CUdeviceptr at = first + range.bytes; at < range.address + range.bytes && ok; at++)
        ok = CALL(device, cuMemsetD8Async, at, pattern_byte(allocation, at), 1, stream);
    return ok;
}

bool guards_fill(Device *device, const Buffer *buffer, const Allocation *allocation) {
    for (GuardSide side = 0; side < GUARD_SIDE_COUNT && allocation->guard_bytes; side++) {
        const AddressRange range = guard_range(buffer, allocation, side);
        if (!is_on_host(buffer->memory) && !fill_on_device(device, allocation, range))
            return device_fail(device, buffer->place, "buffer", buffer->name);
        for (CUdeviceptr at = range.address; is_on_host(buffer->memory) && at < range.address + range.bytes; at++)
            *(uint8_t *)(uintptr_t)at = pattern_byte(allocation, at);
    }
    return true;
}

static Diagnostic *report(Diagnostics *diags, const Buffer *buffer, GuardSide side, uint64_t distance, bool fills_guard,
                          const char *when) {
    const uint32_t size = dtype_size(buffer->dtype);
    const uint64_t elements = (distance + size - 1) / size;
    Diagnostic *error =
        diag_error(diags, DIAG_OVERRUN, buffer->place, "a write went %s%s byte%s (%s element%s) %s of '%s'%s",
                   fills_guard ? "at least " : "", format_count(elements * size).text, plural(elements * size),
                   format_count(elements).text, plural(elements),
                   side == GUARD_AFTER ? "past the end" : "before the start", buffer->name, when);
    return side == GUARD_AFTER
               ? diag_help(error, "'threads' is rounded up to whole blocks, so a kernel must test its index")
               : error;
}

// Sets `distance` to that of the farthest byte that has changed, or to 0.
static bool measure_overrun(Device *device, const Buffer *buffer, const Allocation *allocation, GuardSide side,
                            uint64_t *distance) {
    const AddressRange range = guard_range(buffer, allocation, side);
    uint8_t bytes[MOST_GUARD_BYTES];
    if (is_on_host(buffer->memory))
        memcpy(bytes, (const uint8_t *)(uintptr_t)range.address, range.bytes);
    else if (!CUDA(device, cuMemcpyAsync, (uintptr_t)bytes, range.address, range.bytes, device_stream(device, 0)) ||
             !device_wait(device))
        return false;
    for (*distance = range.bytes; *distance; --*distance) {
        const uint64_t offset = side == GUARD_AFTER ? *distance - 1 : range.bytes - *distance;
        if (bytes[offset] != pattern_byte(allocation, range.address + offset))
            break;
    }
    return true;
}

bool guard_check(const Buffers *buffers, uint32_t index, GuardSide side, const char *when) {
    const Buffer *buffer = plan_buffer(buffers->plan, index);
    const Allocation *allocation = buffers->allocations[index];
    uint64_t distance = 0;
    if (!measure_overrun(buffers->device, buffer, allocation, side, &distance))
        return false;
    const bool fills_guard = distance + dtype_size(buffer->dtype) > allocation->guard_bytes;
    if (distance)
        symptoms_add(buffers->device->symptoms, (Symptom){SYMPTOM_OVERRUN, index,
                                                          .diagnostic = report(buffers->device->diags, buffer, side,
                                                                               distance, fills_guard, when)});
    return true;
}

bool buffer_is_overrun(const Buffers *buffers, uint32_t index, bool *is_overrun) {
    uint64_t distance = 0;
    for (GuardSide side = 0; side < GUARD_SIDE_COUNT && !distance; side++)
        if (!measure_overrun(buffers->device, plan_buffer(buffers->plan, index), buffers->allocations[index], side,
                             &distance))
            return false;
    *is_overrun = distance;
    return true;
}
