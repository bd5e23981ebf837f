// Compiles and launches the kernel that looks for NaNs.
#include "nan.h"

#include "base/embedded.h"

#include <nan_search.h>

enum { CHUNK_ELEMENTS = 64 << 10 };

struct NanSearch {
    Device *device;
    DType untyped;
    CUmodule module;
    CUfunction kernel;
};

DType nan_dtype(const Buffer *buffer, DType untyped) {
    return dtype_is_real(buffer->dtype) ? buffer->dtype : buffer->dtype == DTYPE_U8 ? untyped : DTYPE_COUNT;
}

NanSearch *nan_search_new(Device *device, DType untyped) {
    g_autoptr(NanSearch) search = g_new(NanSearch, 1);
    *search = (NanSearch){device, untyped};
    g_autofree char *source = g_strconcat(EMBEDDED_NAN_SEARCH_H, EMBEDDED_NAN_SEARCH_CU, NULL);
    g_autoptr(GBytes) code = device_compile(device, "find_nan", source, NULL);
    return code && CUDA(device, cuModuleLoadData, &search->module, g_bytes_get_data(code, NULL)) &&
                   CUDA(device, cuModuleGetFunction, &search->kernel, search->module, "find_nan")
               ? g_steal_pointer(&search)
               : NULL;
}

void nan_search_free(NanSearch *search) {
    if (search && search->module)
        driver.cuModuleUnload(search->module);
    g_free(search);
}

// The bytes before the first address at which an element can lie.
static uint64_t padding(CUdeviceptr address, DType dtype) {
    return -address % dtype_size(dtype);
}

static void add_chunks(GArray *chunks, const Buffer *buffer, uint32_t index, DType dtype, CUdeviceptr address) {
    static const uint8_t FRACTION_BITS[DTYPE_COUNT] = {
        [DTYPE_F16] = 10, [DTYPE_BF16] = 7, [DTYPE_F32] = 23, [DTYPE_F64] = 52, [DTYPE_F8E4M3] = 3, [DTYPE_F8E5M2] = 2};
    const uint64_t skipped = MIN(padding(address, dtype), buffer_bytes(buffer));
    NanChunk chunk = {address + skipped,     (buffer_bytes(buffer) - skipped) / dtype_size(dtype),
                      .buffer = index,       (uint8_t)dtype_size(dtype),
                      FRACTION_BITS[dtype],  dtype == DTYPE_F8E4M3,
                      dtype != buffer->dtype};
    for (; chunk.first < chunk.elements; chunk.first = chunk.end) {
        chunk.end = MIN(chunk.first + CHUNK_ELEMENTS, chunk.elements);
        g_array_append_val(chunks, chunk);
    }
}

// The GPU cannot read pageable memory, which goes through `staging`.
static bool copy_pageable(const NanSearch *search, const Build *build, CUdeviceptr staging, bool is_back) {
    for (uint32_t i = 0; i < build->plan->buffers->len; i++) {
        const Buffer *buffer = plan_buffer(build->plan, i);
        if (buffer->memory != MEMORY_PAGEABLE)
            continue;
        const CUdeviceptr ends[] = {staging, build->addresses[i]};
        if (!buffer_queue_copy(search->device, buffer, ends[is_back], ends[!is_back], buffer_bytes(buffer)))
            return false;
        staging += (buffer_bytes(buffer) + 7) / 8 * 8;
    }
    return true;
}

// With a `staging` of 0 it only counts. Returns the bytes that are staged.
static uint64_t list_chunks(const NanSearch *search, const Build *build, CUdeviceptr staging, GArray *chunks) {
    uint64_t staged = 0;
    g_array_set_size(chunks, 0);
    for (uint32_t i = 0; i < build->plan->buffers->len; i++) {
        const Buffer *buffer = plan_buffer(build->plan, i);
        const bool is_staged = buffer->memory == MEMORY_PAGEABLE;
        const DType dtype = nan_dtype(buffer, search->untyped);
        if (dtype != DTYPE_COUNT && build->addresses[i] && !buffer->alias)
            add_chunks(chunks, buffer, i, dtype, is_staged ? staging + staged : build->addresses[i]);
        staged += is_staged ? (buffer_bytes(buffer) + 7) / 8 * 8 : 0;
    }
    return staged;
}

bool nan_search_scan(const NanSearch *search, const Build *build, bool marks, Finding *finding) {
    Device *device = search->device;
    CUstream stream = device_stream(device, 0);
    g_autoptr(GArray) chunks = g_array_new(false, false, sizeof(NanChunk));
    const uint64_t staged = list_chunks(search, build, 0, chunks);
    const uint64_t table_bytes = chunks->len * sizeof(NanChunk);
    NanTally tally = {UINT64_MAX};
    CUdeviceptr table;
    finding->count = 0;
    if (!chunks->len || !CUDA(device, cuMemAlloc, &table, table_bytes + sizeof tally + staged))
        return !chunks->len;
    CUdeviceptr result = table + table_bytes;
    const CUdeviceptr staging = result + sizeof tally;
    list_chunks(search, build, staging, chunks);
    const bool ok = copy_pageable(search, build, staging, false) &&
                    CUDA(device, cuMemcpyAsync, table, (uintptr_t)chunks->data, table_bytes, stream) &&
                    CUDA(device, cuMemcpyAsync, result, (uintptr_t)&tally, sizeof tally, stream) &&
                    CUDA(device, cuLaunchKernel, search->kernel, chunks->len, 1, 1, NAN_THREADS, 1, 1, 0, stream,
                         (void *[]){&table, &result, &(int){marks}}, NULL) &&
                    CUDA(device, cuMemcpyAsync, (uintptr_t)&tally, result, sizeof tally, stream) &&
                    (!marks || copy_pageable(search, build, staging, true)) && device_wait(device);
    driver.cuMemFree(table);
    if (!ok || !tally.count)
        return ok;
    finding->count = tally.count;
    finding->buffer = (uint32_t)(tally.first >> NAN_BUFFER_SHIFT);
    finding->dtype = nan_dtype(plan_buffer(build->plan, finding->buffer), search->untyped);
    finding->offset = padding(build->addresses[finding->buffer], finding->dtype) +
                      tally.first % (1ULL << NAN_BUFFER_SHIFT) * dtype_size(finding->dtype);
    return true;
}
