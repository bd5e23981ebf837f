// Gives each declared buffer its memory, and copies buffers to the host.
#include "memory.h"

#include <string.h>

// The allocation that the buffer takes over from `earlier`, or NULL. `next` is how far the search in that has got.
static Allocation *share(const Buffers *earlier, const Plan *plan, const Buffer *buffer, uint32_t *next) {
    // Both plans have their buffers in the order of their names.
    while (earlier && *next < earlier->count && strcmp(plan_buffer(earlier->plan, *next)->name, buffer->name) < 0)
        ++*next;
    if (!earlier || *next == earlier->count || earlier->allocations[*next]->is_borrowed ||
        !buffer_keeps_address(earlier->plan, plan_buffer(earlier->plan, *next), plan, buffer))
        return NULL;
    return allocation_ref(earlier->allocations[*next]);
}

Buffers *buffers_new(Device *device, const Plan *plan, const Buffers *earlier) {
    const uint32_t count = plan_declared_buffers(plan);
    g_autoptr(Buffers) buffers = g_new(Buffers, 1);
    *buffers = (Buffers){device,
                         plan,
                         count,
                         g_new0(CUdeviceptr, count),
                         ARENA_NEW(device->arena, uint8_t *, count),
                         g_new0(Allocation *, count),
                         g_new0(CUarray, count)};
    if (!placements_map(device->placements, plan) || !device_configure(device, plan))
        return NULL;
    for (uint32_t i = 0, next = 0; i < count; i++) {
        const Buffer *buffer = plan_buffer(plan, i);
        Allocation *allocation = share(earlier, plan, buffer, &next);
        buffers->allocations[i] = allocation ? allocation : allocation_new(device, plan, i);
        if (!buffers->allocations[i])
            return NULL;
        buffers->addresses[i] = buffers->allocations[i]->address;
        buffers->arrays[i] = buffers->allocations[i]->array;
        if (buffer->memory != MEMORY_DEVICE && buffer->memory != MEMORY_ARRAY)
            buffers->host_bytes[i] = (uint8_t *)(uintptr_t)buffers->addresses[i];
    }
    return g_steal_pointer(&buffers);
}

void buffers_free(Buffers *buffers) {
    if (!buffers)
        return;
    for (uint32_t i = 0; i < buffers->count; i++)
        allocation_unref(buffers->allocations[i]);
    g_free(buffers->allocations);
    g_free(buffers->addresses);
    g_free(buffers->arrays);
    g_free(buffers);
}

bool buffer_queue_copy(Device *device, const Buffer *buffer, CUdeviceptr to, CUdeviceptr from, uint64_t bytes) {
    return CALL(device, cuMemcpyAsync, to, from, bytes, device_stream(device, 0)) ||
           device_fail(device, buffer->place, "buffer", buffer->name);
}

uint8_t *buffer_download(Device *device, const Buffer *buffer, CUdeviceptr address, uint64_t first, uint64_t end) {
    g_autofree uint8_t *bytes = buffer_room(buffer, first, end, device->diags);
    if (bytes && is_on_host(buffer->memory))
        memcpy(bytes + first, (const uint8_t *)(uintptr_t)address + first, end - first);
    else if (bytes && first < end &&
             !(buffer_queue_copy(device, buffer, (uintptr_t)bytes + first, address + first, end - first) &&
               device_wait(device)))
        return NULL;
    return g_steal_pointer(&bytes);
}
