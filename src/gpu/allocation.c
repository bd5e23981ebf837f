// Allocates and frees one piece of memory of any kind, with its guards.
#include "memory.h"

#include "data/data.h"

#include <inttypes.h>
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
        // Managed memory counts against the GPU, since more of it than the GPU has can hang it.
        const int side = is_on_host(buffer->memory) ? HOST : GPU;
        const bool has_mirror = buffer->memory == MEMORY_ARRAY;
        const uint64_t bytes = buffer->alias ? 0 : buffer_bytes(buffer) * (has_mirror ? 2 : 1);
        const uint64_t total = taken[side] + bytes;
        if (total > room[side]) {
            g_autofree char *rest = g_strdup_printf(", %s with the buffers before it", format_bytes(total).text);
            Diagnostic *error =
                diag_error(device->diags, DIAG_LIMIT, buffer->place, "'%s' takes %s%s, and %s has %s of memory",
                           buffer->name, format_bytes(bytes).text, taken[side] ? rest : "",
                           side == GPU ? "the GPU" : "this machine", format_bytes(room[side]).text);
            if (has_mirror)
                diag_help(error, "a CUDA array takes twice its size, since a copy is kept in plain device memory");
            return false;
        }
        // Graph memory is reused once it is freed.
        if (buffer->memory != MEMORY_GRAPH)
            taken[side] = total;
    }
    return true;
}

static uint8_t *try_malloc(const Buffer *buffer, uint64_t size, Diagnostics *diags) {
    uint8_t *bytes = size <= host_memory_bytes() ? g_try_malloc(size) : NULL;
    if (!bytes)
        diag_error(diags, DIAG_LIMIT, buffer->place, "this machine has no room for the %s of '%s'",
                   format_bytes(buffer_bytes(buffer)).text, buffer->name);
    return bytes;
}

uint8_t *buffer_room(const Buffer *buffer, uint64_t first, uint64_t end, Diagnostics *diags) {
    uint8_t *bytes = try_malloc(buffer, buffer_bytes(buffer), diags);
    if (bytes)
        data_map_pages(bytes + first, end - first);
    return bytes;
}

static CUdeviceptr allocate(Device *device, const Buffer *buffer, uint64_t bytes) {
    CUdeviceptr address = 0;
    void *host = NULL;
    if (buffer->memory == MEMORY_PAGEABLE)
        return (uintptr_t)try_malloc(buffer, bytes, device->diags);
    if (buffer->memory == MEMORY_PINNED && CALL(device, cuMemHostAlloc, &host, bytes, CU_MEMHOSTALLOC_DEVICEMAP))
        return (uintptr_t)host;
    if (buffer->memory == MEMORY_MANAGED && CALL(device, cuMemAllocManaged, &address, bytes, CU_MEM_ATTACH_GLOBAL))
        return address;
    if ((buffer->memory == MEMORY_DEVICE || buffer->memory == MEMORY_ARRAY) &&
        CALL(device, cuMemAlloc, &address, bytes))
        return address;
    diag_help(device_report(device, buffer->place, "buffer", buffer->name), "it takes %s", format_bytes(bytes).text);
    return 0;
}

static bool borrow_variable(Device *device, const Plan *plan, const Buffer *buffer, Allocation *allocation) {
    const Symbol *symbol = plan_symbol(plan, buffer->symbol);
    Variable variable;
    if (!modules_variable(device->modules, plan_module(plan, symbol->module), symbol->variable, &variable))
        return false;
    if (!variable.address)
        return device_fail(device, buffer->place, "variable", symbol->name);
    if (buffer_bytes(buffer) > variable.size) {
        diag_error(device->diags, DIAG_BOUNDS, buffer->place,
                   "'%s' has %" PRIu64 " bytes, and the variable '%s' only %zu", buffer->name, buffer_bytes(buffer),
                   symbol->name, variable.size);
        return false;
    }
    allocation->address = variable.address;
    allocation->loaded = variable.loaded;
    return true;
}

Allocation *allocation_new(Device *device, const Plan *plan, uint32_t index) {
    const Buffer *buffer = plan_buffer(plan, index);
    Allocation allocation = {buffer->memory, buffer->address, buffer->address || buffer->symbol != NONE};
    if (buffer->symbol != NONE && !borrow_variable(device, plan, buffer, &allocation))
        return NULL;
    if (!allocation.is_borrowed) {
        allocation.guard_bytes = guard_bytes(buffer);
        allocation.guard_pattern = guard_pattern(buffer, index);
        const CUdeviceptr start = allocate(device, buffer, buffer_bytes(buffer) + 2ULL * allocation.guard_bytes);
        allocation.address = start ? start + allocation.guard_bytes : 0;
    }
    Allocation *made = allocation.address ? g_rc_box_dup(sizeof allocation, &allocation) : NULL;
    if (made && buffer->memory == MEMORY_ARRAY) {
        made->descriptors = device->descriptors;
        made->array = array_new(device, buffer);
        if (!made->array)
            g_clear_pointer(&made, allocation_unref);
    }
    return made;
}

Allocation *allocation_ref(Allocation *allocation) {
    return g_rc_box_acquire(allocation);
}

static void release(gpointer data) {
    const Allocation *allocation = data;
    const CUdeviceptr start = allocation->address - allocation->guard_bytes;
    if (allocation->array) {
        descriptors_forget_array(allocation->descriptors, allocation->array);
        driver.cuArrayDestroy(allocation->array);
    }
    if (allocation->is_borrowed)
        return;
    if (allocation->memory == MEMORY_PAGEABLE)
        g_free((void *)(uintptr_t)start);
    else if (allocation->memory == MEMORY_PINNED)
        driver.cuMemFreeHost((void *)(uintptr_t)start);
    else
        driver.cuMemFree(start);
}

void allocation_unref(Allocation *allocation) {
    if (allocation)
        g_rc_box_release_full(allocation, release);
}
