// Copies regions of memory to files, a chunk at a time, and skips chunks that are zero or unchanged.
#include "snapshot.h"

#include "driver.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

// Checksums, taken on the GPU, tell in milliseconds which chunks of an allocator's arena need copying. But loading
// their kernel waits for the whole GPU, so it is not loaded for a small region that is saved only once.
enum { LEAST_SCANNED_BYTES = 256 << 20, CHUNKS_PER_REPORT = 64 };

// What a region's file holds. Its number is its place among these.
typedef struct {
    RegionKind kind;
    bool is_unreached;
    uint64_t address;
    uint64_t size;
    uint64_t *checksums; // by chunk
} RegionFile;

// One region on its way to a file.
typedef struct {
    MemorySnapshot *snapshot;
    size_t index;
    RecordRegion region;
    uint64_t *saved; // the checksums of what its file holds
    bool is_after;
    int before; // descriptors
    int after;
    uint8_t *now; // a chunk each
    uint8_t *then;
    uint8_t *array; // all of a CUDA array, which cannot be read by its bytes
} Transfer;

bool snapshot_fail(MemorySnapshot *snapshot, const char *what, const char *cause) {
    snprintf(snapshot->failure, sizeof snapshot->failure, "%s: %s", what, cause);
    return false;
}

static bool fail_on_file(MemorySnapshot *snapshot) {
    return snapshot_fail(snapshot, "cannot write its data", strerror(errno));
}

static bool fail_on_memory(MemorySnapshot *snapshot, uint64_t address, const char *cause) {
    snprintf(snapshot->failure, sizeof snapshot->failure, "cannot read memory at 0x%" PRIx64 ": %s", address, cause);
    return false;
}

static uint64_t chunk_size(uint64_t bytes, uint64_t chunk) {
    const uint64_t rest = bytes - chunk * CHUNK_BYTES;
    return rest < CHUNK_BYTES ? rest : CHUNK_BYTES;
}

static CUresult fetch_array(Transfer *transfer) {
    const CUDA_ARRAY3D_DESCRIPTOR *array = &transfer->region.array;
    transfer->array = allocate(transfer->region.size);
    const CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                                .srcArray = (CUarray)transfer->region.address,
                                .dstMemoryType = CU_MEMORYTYPE_HOST,
                                .dstHost = transfer->array,
                                .dstPitch = array_row_bytes(array),
                                .dstHeight = array->Height ? array->Height : 1,
                                .WidthInBytes = array_row_bytes(array),
                                .Height = array->Height ? array->Height : 1,
                                .Depth = array->Depth ? array->Depth : 1};
    return driver.cuMemcpy3DAsync(&copy, transfer->snapshot->stream);
}

// Unlike memcpy, this survives a graph whose memory the program has freed. What cannot be read counts as zeros.
static bool fetch_pageable(Transfer *transfer, uint64_t address, size_t size) {
    const struct iovec to = {transfer->now, size};
    const struct iovec from = {(void *)address, size};
    memset(transfer->now, 0, size);
    errno = EFAULT; // a partial read sets none
    if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) == (ssize_t)size)
        return true;
    if (errno != EFAULT)
        return fail_on_memory(transfer->snapshot, address, strerror(errno));
    memory_region(transfer->snapshot->memory, transfer->index)->record.is_gone = true;
    return true;
}

// Reads one chunk of the region into `now`.
static bool fetch(Transfer *transfer, uint64_t offset, size_t size) {
    MemorySnapshot *snapshot = transfer->snapshot;
    const uint64_t address = transfer->region.address + offset;
    if (transfer->region.kind == REGION_PAGEABLE)
        return fetch_pageable(transfer, address, size);
    CUresult result = transfer->region.kind != REGION_ARRAY
                          ? driver.cuMemcpyAsync((uintptr_t)transfer->now, address, size, snapshot->stream)
                      : transfer->array ? CUDA_SUCCESS
                                        : fetch_array(transfer);
    result = result ? result : driver.cuStreamSynchronize(snapshot->stream);
    if (transfer->array)
        memcpy(transfer->now, transfer->array + offset, size);
    return !result || fail_on_memory(snapshot, address, driver_error_name(result).text);
}

static bool keep_initial(Transfer *transfer, uint64_t offset, size_t size, uint8_t *flags) {
    Memory *memory = transfer->snapshot->memory;
    FoundRegion *region = memory_region(memory, transfer->index);
    const bool is_zero = bytes_are_zero(transfer->now, size);
    if (region->loaded ? memcmp(transfer->now, region->loaded + offset, size) != 0 : !is_zero)
        region->record.is_as_loaded = false;
    if (is_zero && transfer->saved[offset / CHUNK_BYTES] == CHECKSUM_OF_ZEROS)
        return true;
    *flags |= is_zero ? 0 : CHUNK_NONZERO;
    transfer->saved[offset / CHUNK_BYTES] = is_zero ? CHECKSUM_OF_ZEROS : CHECKSUM_UNKNOWN;
    if (!transfer->region.holds_code && transfer->region.kind != REGION_ARRAY)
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
    RecordProgress progress = {.graph = transfer->snapshot->folder.graph, .done = offset};
    for (size_t i = 0; i < memory_count(memory); i++) {
        const uint64_t size = memory_region(memory, i)->record.size;
        progress.total += 2 * size;
        progress.done += size * ((i < transfer->index) + transfer->is_after);
    }
    folder_write(RECORD_PROGRESS, &progress, sizeof progress);
}

// A checksum for each chunk, which is CHECKSUM_UNKNOWN where none is taken. The caller frees them.
static uint64_t *take_checksums(MemorySnapshot *snapshot, const RecordRegion *region) {
    uint64_t *checksums = allocate(chunk_count(region->size) * sizeof *checksums);
    if (region->kind == REGION_DEVICE && !region->is_foreign &&
        (snapshot->will_repeat || snapshot->probes.module || region->size >= LEAST_SCANNED_BYTES))
        probes_take_checksums(&snapshot->probes, region->address, region->size, snapshot->stream, checksums);
    return checksums;
}

static bool transfer_chunks(Transfer *transfer) {
    MemorySnapshot *snapshot = transfer->snapshot;
    const RecordRegion *region = &transfer->region;
    uint8_t *flags = SLICE_AT(snapshot->record, region->chunks, uint8_t);
    uint64_t *checksums = take_checksums(snapshot, region);
    bool ok = true;
    for (uint64_t chunk = 0, fetched = 1; ok && chunk < region->chunks.size; chunk++) {
        if (checksums[chunk] != CHECKSUM_UNKNOWN && checksums[chunk] == transfer->saved[chunk]) {
            flags[chunk] |= checksums[chunk] == CHECKSUM_OF_ZEROS ? 0 : CHUNK_NONZERO;
            continue;
        }
        const uint64_t offset = chunk * CHUNK_BYTES;
        const size_t size = chunk_size(region->size, chunk);
        if (fetched++ % CHUNKS_PER_REPORT == 0)
            report_progress(transfer, offset);
        ok = fetch(transfer, offset, size);
        if (ok && !(transfer->is_after ? keep_if_changed : keep_initial)(transfer, offset, size, &flags[chunk]))
            ok = fail_on_file(snapshot);
        if (!transfer->is_after && flags[chunk] & CHUNK_NONZERO)
            transfer->saved[chunk] = checksums[chunk];
    }
    free(checksums);
    return ok;
}

// A new file may have the name of one that another recorder of this graph has left.
static int open_data(FileName name, uint64_t size, bool is_new) {
    const int file = folder_open_file(name.text, O_RDWR | O_CREAT | (is_new ? O_TRUNC : 0));
    if (file < 0 || ftruncate(file, (off_t)size) == 0)
        return file;
    close(file);
    return -1;
}

// Sets the region's `file`, and returns the checksums of what that holds. A new one holds zeros.
static uint64_t *find_file(MemorySnapshot *snapshot, RecordRegion *region) {
    region->file = 0;
    BLOB_EACH(&snapshot->files, const RegionFile, file) {
        if (file->kind == region->kind && file->address == region->address && file->size == region->size)
            return file->checksums;
        region->file++;
    }
    const RegionFile file = {region->kind, region->is_unreached, region->address, region->size,
                             allocate(chunk_count(region->size) * sizeof(uint64_t))};
    for (uint64_t chunk = 0; chunk < chunk_count(region->size); chunk++)
        file.checksums[chunk] = CHECKSUM_OF_ZEROS;
    blob_add(&snapshot->files, &file, sizeof file);
    return file.checksums;
}

static bool transfer_region(MemorySnapshot *snapshot, size_t index, bool is_after) {
    RecordRegion *region = &memory_region(snapshot->memory, index)->record;
    if (!region->chunks.size)
        region->chunks = blob_add(snapshot->record, NULL, chunk_count(region->size));
    const size_t known = snapshot->files.size;
    uint64_t *saved = find_file(snapshot, region);
    const bool is_new = snapshot->files.size > known;
    Transfer transfer = {
        .snapshot = snapshot,
        .index = index,
        .region = *region,
        .saved = saved,
        .before = open_data(graph_file(snapshot->folder, RECORD_BEFORE, region->file), region->size, is_new),
        .after = open_data(graph_file(snapshot->folder, RECORD_AFTER, region->file), region->size, is_new),
        .is_after = is_after,
        .now = allocate(chunk_size(region->size, 0)),
        .then = allocate(chunk_size(region->size, 0)),
    };
    const bool is_open = transfer.before >= 0 && transfer.after >= 0;
    // The graph of a refused update is never run, and needs no data.
    const bool ok = is_open ? snapshot->folder.is_update || transfer_chunks(&transfer) : fail_on_file(snapshot);
    if (transfer.before >= 0)
        close(transfer.before);
    if (transfer.after >= 0)
        close(transfer.after);
    free(transfer.now);
    free(transfer.then);
    free(transfer.array);
    return ok;
}

bool snapshot_take(MemorySnapshot *snapshot, size_t first, bool is_after) {
    for (size_t i = first; i < memory_count(snapshot->memory); i++)
        if (!(is_after && memory_region(snapshot->memory, i)->is_freed) && !transfer_region(snapshot, i, is_after))
            return false;
    return true;
}

void snapshot_reach_earlier(const MemorySnapshot *snapshot) {
    BLOB_EACH(&snapshot->files, const RegionFile, file) {
        if ((file->kind == REGION_DEVICE || file->kind == REGION_PINNED || file->kind == REGION_MANAGED) &&
            !file->is_unreached)
            memory_reach(snapshot->memory, file->address);
    }
}

void snapshot_clear(MemorySnapshot *snapshot) {
    BLOB_EACH(&snapshot->files, const RegionFile, file) {
        free(file->checksums);
    }
    blob_free(&snapshot->files);
    probes_clear(&snapshot->probes);
}
