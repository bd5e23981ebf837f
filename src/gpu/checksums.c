// Takes checksums of memory with a built-in kernel, to tell whether it has changed without keeping a copy.
#include "memory.h"

#include "base/embedded.h"

enum { CHUNK_BYTES = 256 << 10, BLOCK_THREADS = 256 };

// As the kernel in kernels/builtin.cu reads it.
typedef struct {
    uint64_t address;
    uint64_t bytes;
    uint64_t checksum;
} Chunk;

static bool sum_chunks(Device *device, const Plan *plan, GArray *chunks) {
    CUfunction kernel = modules_builtin(device->modules, plan, CHECKSUM_KERNEL);
    CUstream stream = device_stream(device, 0);
    const size_t bytes = chunks->len * sizeof(Chunk);
    CUdeviceptr table;
    if (!kernel || !CUDA(device, cuMemAlloc, &table, bytes))
        return false;
    const bool ok = CUDA(device, cuMemcpyAsync, table, (uintptr_t)chunks->data, bytes, stream) &&
                    CUDA(device, cuLaunchKernel, kernel, chunks->len, 1, 1, BLOCK_THREADS, 1, 1, 0, stream,
                         (void *[]){&table}, NULL) &&
                    CUDA(device, cuMemcpyAsync, (uintptr_t)chunks->data, table, bytes, stream) && device_wait(device);
    driver.cuMemFree(table);
    return ok;
}

uint64_t *checksums_take(Device *device, const Plan *plan, const AddressRange *ranges, uint32_t count) {
    g_autoptr(GArray) chunks = g_array_new(false, false, sizeof(Chunk));
    for (uint32_t i = 0; i < count; i++)
        for (uint64_t at = 0; at < ranges[i].bytes; at += CHUNK_BYTES)
            g_array_append_val(chunks, ((Chunk){ranges[i].address + at, MIN(ranges[i].bytes - at, CHUNK_BYTES)}));
    if (chunks->len && !sum_chunks(device, plan, chunks))
        return NULL;

    // The odd factor makes the order of the chunks count.
    uint64_t *checksums = g_new0(uint64_t, count + 1);
    for (uint32_t i = 0, next = 0; i < count; i++)
        for (uint64_t at = 0; at < ranges[i].bytes; at += CHUNK_BYTES)
            checksums[i] = checksums[i] * 0x9e3779b97f4a7c15 + g_array_index(chunks, Chunk, next++).checksum;
    return checksums;
}
