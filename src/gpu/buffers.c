#include "allocation.h"
#include "placed.h"

#include "base/terminal.h"
#include "data/data.h"

#include <string.h>

// How one buffer gets its initial data back: from a pattern, or from a copy on the GPU or on the host.
typedef struct {
    uint32_t buffer;
    uint32_t pattern;
    CUdeviceptr device_copy;
    uint8_t *host_copy;
} Reset;

static void reset_clear(gpointer data) {
    const Reset *reset = data;
    if (reset->device_copy)
        driver.cuMemFree(reset->device_copy);
    g_free(reset->host_copy);
}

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
    uint32_t count = 0;
    while (count < plan->buffers->len && plan_buffer(plan, count)->memory != MEMORY_GRAPH)
        count++;
    g_autoptr(Buffers) buffers = g_new(Buffers, 1);
    *buffers = (Buffers){device,
                         plan,
                         count,
                         g_new0(CUdeviceptr, count),
                         ARENA_NEW(device->arena, uint8_t *, count),
                         g_new0(Allocation *, count),
                         g_array_new(false, true, sizeof(Reset))};
    g_array_set_clear_func(buffers->resets, reset_clear);
    if (!placements_map(device->placements, plan))
        return NULL;
    for (uint32_t i = 0, next = 0; i < count; i++) {
        const Buffer *buffer = plan_buffer(plan, i);
        Allocation *allocation = share(earlier, plan, buffer, &next);
        buffers->allocations[i] = allocation ? allocation : allocation_new(device, plan, buffer);
        if (!buffers->allocations[i])
            return NULL;
        buffers->addresses[i] = buffers->allocations[i]->address;
        if (buffer->memory != MEMORY_DEVICE)
            buffers->host_bytes[i] = (uint8_t *)(uintptr_t)buffers->addresses[i];
    }
    return g_steal_pointer(&buffers);
}

void buffers_free(Buffers *buffers) {
    if (!buffers)
        return;
    g_array_unref(buffers->resets);
    for (uint32_t i = 0; i < buffers->count; i++)
        allocation_unref(buffers->allocations[i]);
    g_free(buffers->allocations);
    g_free(buffers->addresses);
    g_free(buffers);
}

static bool is_on_host(const Buffer *buffer) {
    return buffer->memory == MEMORY_PINNED || buffer->memory == MEMORY_PAGEABLE;
}

// Whether a memset on the GPU can write the buffer's `init`.
static bool find_pattern(const Buffer *buffer, uint32_t *pattern) {
    uint8_t element[8] = {0};
    if (is_on_host(buffer) || !data_constant(buffer, element))
        return false;
    memcpy(pattern, element, sizeof *pattern);
    return dtype_size(buffer->dtype) < 8 || memcmp(element, element + 4, 4) == 0;
}

static bool write_pattern(Device *device, const Buffer *buffer, CUdeviceptr address, uint32_t pattern) {
    CUstream stream = device_stream(device, 0);
    const uint64_t bytes = buffer_bytes(buffer);
    const uint32_t size = dtype_size(buffer->dtype);
    return (size == 1   ? CALL(device, cuMemsetD8Async, address, (uint8_t)pattern, bytes, stream)
            : size == 2 ? CALL(device, cuMemsetD16Async, address, (uint16_t)pattern, bytes / 2, stream)
                        : CALL(device, cuMemsetD32Async, address, pattern, bytes / 4, stream)) ||
           device_fail(device, buffer->place, "buffer", buffer->name);
}

static bool queue_copy(Device *device, const Buffer *buffer, CUdeviceptr to, CUdeviceptr from, uint64_t bytes) {
    return CALL(device, cuMemcpyAsync, to, from, bytes, device_stream(device, 0)) ||
           device_fail(device, buffer->place, "buffer", buffer->name);
}

// Room for the whole buffer, of which that range is about to be written.
static uint8_t *room_to_write(const Buffer *buffer, uint64_t first, uint64_t end, Diagnostics *diags) {
    uint8_t *bytes = host_room(buffer, diags);
    if (bytes)
        data_map_pages(bytes + first, end - first);
    return bytes;
}

static uint8_t *make_initial(const Buffer *buffer, Diagnostics *diags) {
    g_autofree uint8_t *bytes = room_to_write(buffer, 0, buffer_bytes(buffer), diags);
    return bytes && data_fill(buffer, bytes, diags) ? g_steal_pointer(&bytes) : NULL;
}

static bool fill(const Buffers *buffers, uint32_t index) {
    Device *device = buffers->device;
    const Buffer *buffer = plan_buffer(buffers->plan, index);
    const CUdeviceptr address = buffers->addresses[index];
    uint32_t pattern;
    if (buffer->init.kind == CONTENTS_NONE && buffer->symbol != NONE)
        return queue_copy(device, buffer, address, (uintptr_t)buffers->allocations[index]->loaded,
                          buffer_bytes(buffer));
    if (find_pattern(buffer, &pattern))
        return write_pattern(device, buffer, address, pattern);
    if (is_on_host(buffer))
        return data_fill(buffer, buffers->host_bytes[index], device->diags);
    g_autofree uint8_t *bytes = make_initial(buffer, device->diags);
    return bytes && queue_copy(device, buffer, address, (uintptr_t)bytes, buffer_bytes(buffer)) && device_wait(device);
}

bool buffers_fill(Buffers *buffers) {
    g_array_set_size(buffers->resets, 0);
    for (uint32_t i = 0; i < buffers->count; i++) {
        progress_show("filling buffers", (double)i / buffers->count);
        if (!fill(buffers, i))
            return false;
    }
    return device_wait(buffers->device);
}

static bool keep_copy(const Buffers *buffers, Reset *reset) {
    Device *device = buffers->device;
    const Buffer *buffer = plan_buffer(buffers->plan, reset->buffer);
    const CUdeviceptr address = buffers->addresses[reset->buffer];
    CUdeviceptr copy;
    if (!is_on_host(buffer) && CALL(device, cuMemAlloc, &copy, buffer_bytes(buffer))) {
        reset->device_copy = copy;
        return queue_copy(device, buffer, copy, address, buffer_bytes(buffer));
    }
    if (!is_on_host(buffer) && device->failure != CUDA_ERROR_OUT_OF_MEMORY)
        return device_fail(device, buffer->place, "buffer", buffer->name);
    reset->host_copy = buffer_download(device, buffer, address, 0, buffer_bytes(buffer));
    return reset->host_copy;
}

bool buffers_keep_initial(Buffers *buffers, const bool *is_written) {
    for (uint32_t i = 0; i < buffers->count; i++) {
        if (!is_written[i])
            continue;
        Reset reset = {i};
        const bool is_pattern =
            buffers->plan->setup == NONE && find_pattern(plan_buffer(buffers->plan, i), &reset.pattern);
        const bool ok = is_pattern || keep_copy(buffers, &reset);
        g_array_append_val(buffers->resets, reset);
        if (!ok)
            return false;
    }
    return device_wait(buffers->device);
}

void buffers_mark_written(const Buffers *buffers, bool *is_written) {
    for (uint32_t i = 0; i < buffers->resets->len; i++)
        is_written[g_array_index(buffers->resets, Reset, i).buffer] = true;
}

static bool put_back(const Buffers *buffers, const Reset *reset) {
    const Buffer *buffer = plan_buffer(buffers->plan, reset->buffer);
    const CUdeviceptr address = buffers->addresses[reset->buffer];
    if (is_on_host(buffer)) {
        memcpy(buffers->host_bytes[reset->buffer], reset->host_copy, buffer_bytes(buffer));
        return true;
    }
    const CUdeviceptr copy = reset->device_copy ? reset->device_copy : (uintptr_t)reset->host_copy;
    return copy ? queue_copy(buffers->device, buffer, address, copy, buffer_bytes(buffer))
                : write_pattern(buffers->device, buffer, address, reset->pattern);
}

bool buffers_reset(Buffers *buffers) {
    for (uint32_t i = 0; i < buffers->resets->len; i++)
        if (!put_back(buffers, &g_array_index(buffers->resets, Reset, i)))
            return false;
    return true;
}

uint8_t *buffer_download(Device *device, const Buffer *buffer, CUdeviceptr address, uint64_t first, uint64_t end) {
    g_autofree uint8_t *bytes = room_to_write(buffer, first, end, device->diags);
    if (bytes && is_on_host(buffer))
        memcpy(bytes + first, (const uint8_t *)(uintptr_t)address + first, end - first);
    else if (bytes && first < end &&
             !(queue_copy(device, buffer, (uintptr_t)bytes + first, address + first, end - first) &&
               device_wait(device)))
        return NULL;
    return g_steal_pointer(&bytes);
}

uint8_t *buffers_download_initial(const Buffers *buffers, uint32_t index) {
    const Buffer *buffer = plan_buffer(buffers->plan, index);
    CUdeviceptr address = buffers->addresses[index];
    for (uint32_t i = 0; i < buffers->resets->len; i++) {
        const Reset *reset = &g_array_index(buffers->resets, Reset, i);
        if (reset->buffer == index)
            address = reset->device_copy ? reset->device_copy : (uintptr_t)reset->host_copy;
    }
    return address ? buffer_download(buffers->device, buffer, address, 0, buffer_bytes(buffer))
                   : make_initial(buffer, buffers->device->diags);
}
