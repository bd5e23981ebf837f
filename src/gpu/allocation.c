#include "allocation.h"

#include "gpu/modules.h"

#include <unistd.h>

static uint64_t host_memory_bytes(void) {
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

bool buffers_fit(const Device *device, const Plan *plan) {
    enum { GPU, HOST };
    const uint64_t room[] = {[GPU] = device->info.memory_bytes, [HOST] = host_memory_bytes()};
    uint64_t taken[] = {0, 0};
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        const Buffer *buffer = plan_buffer(plan, i);
        // Managed memory beyond the GPU's own can hang it.
        const int side = buffer->memory == MEMORY_PINNED || buffer->memory == MEMORY_PAGEABLE ? HOST : GPU;
        const uint64_t total = taken[side] + buffer_bytes(buffer);
        if (total > room[side]) {
            g_autofree char *rest = g_strdup_printf(", %s with the buffers before it", format_bytes(total).text);
            diag_error(device->diags, DIAG_LIMIT, buffer->place, "'%s' takes %s%s, and %s has %s of memory",
                       buffer->name, format_bytes(buffer_bytes(buffer)).text, taken[side] ? rest : "",
                       side == GPU ? "the GPU" : "this machine", format_bytes(room[side]).text);
            return false;
        }
        // Graph memory is reused once it is freed.
        if (buffer->memory != MEMORY_GRAPH)
            taken[side] = total;
    }
    return true;
}

uint8_t *host_room(const Buffer *buffer, Diagnostics *diags) {
    uint8_t *bytes = buffer_bytes(buffer) <= host_memory_bytes() ? g_try_malloc(buffer_bytes(buffer)) : NULL;
    if (!bytes)
        diag_error(diags, DIAG_LIMIT, buffer->place, "this machine has no room for the %s of '%s'",
                   format_bytes(buffer_bytes(buffer)).text, buffer->name);
    return bytes;
}

static CUdeviceptr allocate(Device *device, const Buffer *buffer) {
    const uint64_t bytes = buffer_bytes(buffer);
    CUdeviceptr address = 0;
    void *host = NULL;
    if (buffer->memory == MEMORY_PAGEABLE)
        return (uintptr_t)host_room(buffer, device->diags);
    if (buffer->memory == MEMORY_PINNED && CALL(device, cuMemHostAlloc, &host, bytes, CU_MEMHOSTALLOC_DEVICEMAP))
        return (uintptr_t)host;
    if (buffer->memory == MEMORY_MANAGED && CALL(device, cuMemAllocManaged, &address, bytes, CU_MEM_ATTACH_GLOBAL))
        return address;
    if (buffer->memory == MEMORY_DEVICE && CALL(device, cuMemAlloc, &address, bytes))
        return address;
    diag_help(device_report(device, buffer->place, "buffer", buffer->name), "it takes %s", format_bytes(bytes).text);
    return 0;
}

Allocation *allocation_new(Device *device, const Plan *plan, const Buffer *buffer) {
    Allocation allocation = {buffer->memory, buffer->address, buffer->address || buffer->symbol != NONE};
    if (buffer->symbol != NONE)
        allocation.address = modules_variable(device->modules, plan, buffer, &allocation.loaded);
    else if (!buffer->address)
        allocation.address = allocate(device, buffer);
    return allocation.address ? g_rc_box_dup(sizeof allocation, &allocation) : NULL;
}

Allocation *allocation_ref(Allocation *allocation) {
    return g_rc_box_acquire(allocation);
}

static void release(gpointer data) {
    const Allocation *allocation = data;
    if (allocation->memory == MEMORY_PAGEABLE)
        g_free((void *)(uintptr_t)allocation->address);
    else if (allocation->memory == MEMORY_PINNED)
        driver.cuMemFreeHost((void *)(uintptr_t)allocation->address);
    else if (!allocation->is_borrowed)
        driver.cuMemFree(allocation->address);
}

void allocation_unref(Allocation *allocation) {
    if (allocation)
        g_rc_box_release_full(allocation, release);
}
