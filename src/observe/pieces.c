// Hands sets of bytes to the helper kernels as lists of pieces, keeps copies of them in the log, and reads marks back.
#include "observer.h"

#include <stdlib.h>

enum {
    PIECE_BYTES = 64 << 10,
    PIECE_THREADS = 256,
    GRANULE_BYTES = 16,
    LOG_CHUNK_BYTES = 256 << 20,
    MARK_BLOCKS = 1024
};

LogMark log_mark(const Tracker *tracker) {
    return (LogMark){tracker->log_chunk, tracker->log_offset, tracker->log_bytes};
}

void log_return(Tracker *tracker, LogMark mark) {
    tracker->log_chunk = mark.chunk;
    tracker->log_offset = mark.offset;
    tracker->log_bytes = mark.bytes;
}

// The room lies as `like` does within a granule.
static bool take_room(Tracker *tracker, uint64_t size, uint64_t like, CUdeviceptr *address) {
    for (;; tracker->log_chunk++, tracker->log_offset = 0) {
        if (tracker->log_chunk == tracker->log_chunks->len) {
            TrackedRegion chunk = {.size = MAX(size + GRANULE_BYTES, LOG_CHUNK_BYTES)};
            if (!tracker_allocate(tracker, chunk.size, &chunk.start))
                return false;
            g_array_append_val(tracker->log_chunks, chunk);
        }
        const TrackedRegion *chunk = &g_array_index(tracker->log_chunks, TrackedRegion, tracker->log_chunk);
        const uint64_t offset = tracker->log_offset + (like - tracker->log_offset) % GRANULE_BYTES;
        if (offset + size > chunk->size)
            continue;
        *address = chunk->start + offset;
        tracker->log_bytes += offset + size - tracker->log_offset;
        tracker->log_offset = offset + size;
        return true;
    }
}

static bool add_pieces(Tracker *tracker, const ByteSet *set, bool is_needed, bool is_written, GArray *list) {
    for (uint32_t i = 0; set && i < set->len; i++) {
        const ByteRange *range = byte_range_at(set, i);
        const TrackedBuffer *buffer = tracked_buffer(tracker, range->buffer);
        const int64_t end = buffer->address ? MIN(range->end, (int64_t)buffer->size) : 0;
        for (int64_t first = MAX(range->first, 0), next; first < end; first = next) {
            next = MIN(first / PIECE_BYTES * PIECE_BYTES + PIECE_BYTES, end);
            Piece piece = {buffer->address + (uint64_t)first, buffer->shadow + (uint64_t)first,
                           .size = (uint64_t)(next - first)};
            if ((is_needed && !take_room(tracker, piece.size, piece.live, &piece.before)) ||
                (is_written && !take_room(tracker, piece.size, piece.live, &piece.after)))
                return false;
            g_array_append_val(list, piece);
        }
    }
    return true;
}

// A copy from pageable memory has taken its bytes when the call returns.
static bool upload_pieces(const Tracker *tracker, const GArray *list, Pieces *pieces) {
    pieces->count = list->len;
    return !list->len || CUDA(tracker->device, cuMemcpyAsync, pieces->address, (uintptr_t)list->data,
                              list->len * sizeof(Piece), device_stream(tracker->device, 0));
}

bool pieces_make(Tracker *tracker, const ByteSet *needed, const ByteSet *written, const ByteSet *bare, Pieces *pieces) {
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(Piece));
    g_autoptr(ByteSet) both = needed && written ? byte_set_common(needed, written) : NULL;
    g_autoptr(ByteSet) only_needed = both ? byte_set_without(needed, both) : NULL;
    g_autoptr(ByteSet) only_written = both ? byte_set_without(written, both) : NULL;
    return add_pieces(tracker, both ? only_needed : needed, true, false, list) &&
           add_pieces(tracker, both ? only_written : written, false, true, list) &&
           add_pieces(tracker, both, true, true, list) && add_pieces(tracker, bare, false, false, list) &&
           take_room(tracker, list->len * sizeof(Piece), 0, &pieces->address) && upload_pieces(tracker, list, pieces);
}

bool pieces_make_everything(Tracker *tracker) {
    g_autoptr(ByteSet) all = byte_set_new();
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(Piece));
    for (uint32_t i = 0; i < tracker->buffers->len; i++)
        g_array_append_val(all, ((ByteRange){i, 0, (int64_t)tracked_buffer(tracker, i)->size}));
    return add_pieces(tracker, all, false, false, list) &&
           tracker_allocate(tracker, list->len * sizeof(Piece), &tracker->everything.address) &&
           upload_pieces(tracker, list, &tracker->everything);
}

static bool launch_helper(const Tracker *tracker, CUfunction function, uint32_t blocks, uint32_t threads,
                          void **arguments) {
    return !blocks || CUDA(tracker->device, cuLaunchKernel, function, blocks, 1, 1, threads, 1, 1, 0,
                           device_stream(tracker->device, 0), arguments, NULL);
}

bool pieces_act(const Tracker *tracker, Pieces pieces, PieceAction action, bool is_second_poison) {
    return launch_helper(
        tracker, tracker->instruments->act_on_pieces, pieces.count, PIECE_THREADS,
        (void *[]){&(CUdeviceptr){tracker->on_device}, &pieces.address, &(int){action}, &(int){is_second_poison}});
}

static bool download(const Tracker *tracker, void *bytes, CUdeviceptr address, uint64_t size) {
    return !size ||
           (CUDA(tracker->device, cuMemcpyAsync, (uintptr_t)bytes, address, size, device_stream(tracker->device, 0)) &&
            device_wait(tracker->device));
}

static bool clear_counts(const Tracker *tracker, size_t bytes) {
    return CUDA(tracker->device, cuMemsetD8Async, tracker->on_device, 0, bytes, device_stream(tracker->device, 0));
}

bool tracker_take_found(const Tracker *tracker, uint32_t *found) {
    return download(tracker, found, tracker->on_device, sizeof *found) &&
           (!*found || clear_counts(tracker, sizeof *found));
}

DEFINE_ORDER(compare_words, ObserveWord, *item)

// Sorted, the starts of one kind come before its ends, and are as many.
static void add_ranges(const Tracker *tracker, const ObserveWord *boundaries, uint32_t count, ByteSet *const *sets) {
    const ObserveWord position_bits = (1ULL << BOUNDARY_END_BIT) - 1;
    for (uint32_t first = 0, runs; first < count; first += 2 * runs) {
        g_autoptr(ByteSet) found = byte_set_new();
        for (runs = 0; !(boundaries[first + runs] >> BOUNDARY_END_BIT & 1);)
            runs++;
        const uint32_t *placed = (const uint32_t *)tracker->placed->data;
        const uint32_t *const last = placed + tracker->placed->len - 1;
        for (uint32_t i = first; i < first + runs; i++) {
            const uint64_t start = boundaries[i] & position_bits;
            while (placed < last && start >= tracked_buffer(tracker, placed[1])->position - PAGE_POSITIONS)
                placed++;
            const int64_t origin = (int64_t)tracked_buffer(tracker, *placed)->position;
            g_array_append_val(found, ((ByteRange){*placed, (int64_t)start - origin,
                                                   (int64_t)(boundaries[i + runs] & position_bits) - origin}));
        }
        byte_set_join(sets[boundaries[first] >> BOUNDARY_KIND_SHIFT], found);
    }
}

bool tracker_take_marks(const Tracker *tracker, ByteSet *const *sets, uint32_t *found, bool *is_scattered) {
    const Instruments *instruments = tracker->instruments;
    void *arguments[] = {&(CUdeviceptr){tracker->on_device}};
    Tracking counts = {0};
    if (!launch_helper(tracker, instruments->list_boundaries, MARK_BLOCKS, PAGE_POSITIONS / 32, arguments) ||
        !launch_helper(tracker, instruments->clear_marks, MARK_BLOCKS, PAGE_POSITIONS / 32, arguments) ||
        !download(tracker, &counts, tracker->on_device, sizeof counts) ||
        !clear_counts(tracker, offsetof(Tracking, region_count)))
        return false;
    *found = counts.found;
    *is_scattered |= counts.boundary_count > MOST_BOUNDARIES;
    const uint32_t count = counts.boundary_count > MOST_BOUNDARIES ? 0 : counts.boundary_count;
    g_autofree ObserveWord *boundaries = g_new(ObserveWord, count + 1);
    if (!download(tracker, boundaries, counts.boundaries, count * sizeof *boundaries))
        return false;
    qsort(boundaries, count, sizeof *boundaries, compare_words);
    add_ranges(tracker, boundaries, count, sets);
    return true;
}
