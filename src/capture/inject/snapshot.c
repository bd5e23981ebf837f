// Copies regions of memory to files, a chunk at a time, and skips chunks that are zero or unchanged.
#include "memory.h"

#include "driver.h"
#include "folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

// Finds zeros on the GPU, where an allocator's arena of many gigabytes takes milliseconds to read.

// Loading and freeing wait for the whole GPU, so a region that is quickly copied is not scanned.
enum { LEAST_SCANNED_BYTES = 256 << 20, THREADS = 256, LOAD_BYTES = 16 };

// One block a chunk: is_zero[block] = whether all of its words are 0.
static const char KERNEL[] = ".version 7.0\n"
                             ".target sm_52\n"
                             ".address_size 64\n"
                             ".entry scan(.param .u64 data, .param .u64 chunk_bytes, .param .u64 is_zero) {\n"
                             "    .reg .u32 block, thread, threads, flag;\n"
                             "    .reg .u64 at, end, size, step, low, high, seen, out;\n"
                             "    .reg .pred more, zero;\n"
                             "    mov.u32 block, %ctaid.x;\n"
                             "    mov.u32 thread, %tid.x;\n"
                             "    mov.u32 threads, %ntid.x;\n"
                             "    ld.param.u64 at, [data];\n"
                             "    ld.param.u64 size, [chunk_bytes];\n"
                             "    cvt.u64.u32 out, block;\n"
                             "    mad.lo.u64 at, out, size, at;\n"
                             "    add.u64 end, at, size;\n"
                             "    mad.wide.u32 at, thread, 16, at;\n"
                             "    mul.wide.u32 step, threads, 16;\n"
                             "    mov.u64 seen, 0;\n"
                             "next:\n"
                             "    ld.global.v2.u64 {low, high}, [at];\n"
                             "    or.b64 seen, seen, low;\n"
                             "    or.b64 seen, seen, high;\n"
                             "    add.u64 at, at, step;\n"
                             "    setp.lt.u64 more, at, end;\n"
                             "    @more bra next;\n"
                             "    setp.eq.u64 zero, seen, 0;\n"
                             "    bar.red.and.pred zero, 0, zero;\n"
                             "    selp.u32 flag, 1, 0, zero;\n"
                             "    ld.param.u64 at, [is_zero];\n"
                             "    add.u64 out, out, at;\n"
                             "    st.global.u8 [out], flag;\n"
                             "    ret;\n"
                             "}\n";

static bool scan(CUmodule module, uint64_t address, uint32_t chunks, uint8_t *is_zero, CUstream stream) {
    CUfunction function = NULL;
    CUdeviceptr flags = 0;
    if (driver.cuModuleGetFunction(&function, module, "scan") || driver.cuMemAlloc(&flags, chunks))
        return false;
    uint64_t chunk_bytes = CHUNK_BYTES;
    void *arguments[] = {&address, &chunk_bytes, &flags};
    const bool is_done = !driver.cuLaunchKernel(function, chunks, 1, 1, THREADS, 1, 1, 0, stream, arguments, NULL) &&
                         !driver.cuMemcpyAsync((uintptr_t)is_zero, flags, chunks, stream) &&
                         !driver.cuStreamSynchronize(stream);
    driver.cuMemFree(flags);
    return is_done;
}

// A byte for each chunk of the region, 1 where it is known to be all zero. The caller frees it.
static uint8_t *zero_scan(const RecordRegion *region, CUstream stream) {
    uint8_t *is_zero = allocate(chunk_count(region->size));
    CUmodule module = NULL;
    if (region->kind != REGION_DEVICE || region->is_foreign || region->size < LEAST_SCANNED_BYTES ||
        region->address % LOAD_BYTES || driver.cuModuleLoadData(&module, KERNEL))
        return is_zero;
    if (!scan(module, region->address, (uint32_t)(region->size / CHUNK_BYTES), is_zero, stream))
        memset(is_zero, 0, chunk_count(region->size));
    driver.cuModuleUnload(module);
    return is_zero;
}

enum { CHUNKS_PER_REPORT = 64 };

// One region on its way to a file.
typedef struct {
    MemoryDump *snapshot;
    uint32_t index;
    RecordRegion region;
    bool is_after;
    int before; // descriptors
    int after;
    uint8_t *now; // a chunk each
    uint8_t *then;
} Transfer;

static bool fail_on_file(MemoryDump *snapshot) {
    snprintf(snapshot->failure, sizeof snapshot->failure, "cannot write its data: %s", strerror(errno));
    return false;
}

static bool fetch(Transfer *transfer, uint64_t address, size_t size) {
    MemoryDump *snapshot = transfer->snapshot;
    const char *error = NULL;
    if (transfer->region.kind == REGION_PAGEABLE) {
        // Unlike memcpy, this survives a graph whose memory the program has freed.
        const struct iovec to = {transfer->now, size};
        const struct iovec from = {(void *)address, size};
        error = process_vm_readv(getpid(), &to, 1, &from, 1, 0) == (ssize_t)size ? NULL : strerror(errno);
    } else {
        CUresult result = driver.cuMemcpyAsync((uintptr_t)transfer->now, address, size, snapshot->stream);
        result = result ? result : driver.cuStreamSynchronize(snapshot->stream);
        error = result ? driver_error_name(result) : NULL;
    }
    if (error)
        snprintf(snapshot->failure, sizeof snapshot->failure, "cannot read memory at 0x%" PRIx64 ": %s", address,
                 error);
    return !error;
}

static bool keep_initial(Transfer *transfer, uint64_t offset, size_t size, uint8_t *flags) {
    Memory *memory = transfer->snapshot->memory;
    FoundRegion *region = memory_region(memory, transfer->index);
    const bool is_zero = bytes_are_zero(transfer->now, size);
    if (region->loaded ? memcmp(transfer->now, region->loaded + offset, size) != 0 : !is_zero)
        region->record.is_as_loaded = false;
    if (is_zero)
        return true;
    *flags |= CHUNK_NONZERO;
    if (!transfer->region.holds_code)
        memory_scan_data(memory, transfer->now, size, transfer->region.address + offset);
    return file_write_at(transfer->before, transfer->now, size, offset);
}

static bool keep_if_changed(Transfer *transfer, uint64_t offset, size_t size, uint8_t *flags) {
    if (!(*flags & CHUNK_NONZERO))
        memset(transfer->then, 0, size);
    else if (pread(transfer->before, transfer->then, size, (off_t)offset) != (ssize_t)size)
        return false;
    if (memcmp(transfer->now, transfer->then, size) == 0)
        return true;
    *flags |= CHUNK_CHANGED;
    return file_write_at(transfer->after, transfer->now, size, offset);
}

static void report_progress(const Transfer *transfer, uint64_t offset) {
    const Memory *memory = transfer->snapshot->memory;
    RecordProgress progress = {.graph = transfer->snapshot->graph, .done = offset};
    for (size_t i = 0; i < memory_count(memory); i++) {
        const uint64_t size = memory_region(memory, i)->record.size;
        progress.total += 2 * size;
        progress.done += size * ((i < transfer->index) + transfer->is_after);
    }
    folder_write(RECORD_PROGRESS, &progress, sizeof progress);
}

static bool transfer_chunks(Transfer *transfer) {
    MemoryDump *snapshot = transfer->snapshot;
    const RecordRegion *region = &transfer->region;
    uint8_t *flags = SLICE_AT(snapshot->record, region->chunks, uint8_t);
    uint8_t *is_zero = zero_scan(region, snapshot->stream);
    bool ok = true;
    for (uint64_t chunk = 0, fetched = 0; ok && chunk < region->chunks.size; chunk++) {
        if (is_zero[chunk] && !flags[chunk])
            continue;
        const uint64_t offset = chunk * CHUNK_BYTES;
        const size_t size = chunk_size(region->size, chunk);
        if (size == CHUNK_BYTES && fetched++ % CHUNKS_PER_REPORT == 0)
            report_progress(transfer, offset);
        ok = fetch(transfer, region->address + offset, size);
        if (ok && !(transfer->is_after ? keep_if_changed : keep_initial)(transfer, offset, size, &flags[chunk]))
            ok = fail_on_file(snapshot);
    }
    free(is_zero);
    return ok;
}

static int open_data(FileName name, uint64_t size) {
    const int file = folder_open_file(name.text, O_RDWR | O_CREAT);
    if (file < 0 || ftruncate(file, (off_t)size) == 0)
        return file;
    close(file);
    return -1;
}

static bool transfer_region(MemoryDump *snapshot, uint32_t index, bool is_after) {
    RecordRegion *region = &memory_region(snapshot->memory, index)->record;
    if (!region->chunks.size)
        region->chunks = blob_add(snapshot->record, NULL, chunk_count(region->size));
    Transfer transfer = {
        .snapshot = snapshot,
        .index = index,
        .region = *region,
        .before = open_data(graph_file(snapshot->graph, RECORD_BEFORE, index), region->size),
        .after = open_data(graph_file(snapshot->graph, RECORD_AFTER, index), region->size),
        .is_after = is_after,
        .now = allocate(chunk_size(region->size, 0)),
        .then = allocate(chunk_size(region->size, 0)),
    };
    const bool is_open = transfer.before >= 0 && transfer.after >= 0;
    const bool ok = is_open ? transfer_chunks(&transfer) : fail_on_file(snapshot);
    if (transfer.before >= 0)
        close(transfer.before);
    if (transfer.after >= 0)
        close(transfer.after);
    free(transfer.now);
    free(transfer.then);
    return ok;
}

bool snapshot_take(MemoryDump *snapshot, bool is_after) {
    for (uint32_t i = 0; i < memory_count(snapshot->memory); i++)
        if (!memory_region(snapshot->memory, i)->is_freed && !transfer_region(snapshot, i, is_after))
            return false;
    return true;
}
