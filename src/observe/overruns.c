// Holds what a node touched against the views that it was given, or that it states.
#include "observer.h"

#include <string.h>

// More than this of what a node has read is not searched for addresses, and is taken to hold them.
enum { MOST_SEARCHED_BYTES = 64 << 20 };

typedef struct {
    ByteSet *readable;
    ByteSet *writable;
    bool *is_open;   // by buffer: the node has a bare pointer into it, or its name
    bool may_roam;   // its arguments may lead to buffers that they do not name
    bool has_stated; // `reads` or `writes`, which then say all
} Permissions;

static Permissions find_permissions(const NodeObserver *observer, NodeId id) {
    const Tracker *tracker = observer->tracker;
    const Node *node = node_of(observer, id);
    g_auto(PlanWithVariables) plan = plan_with_variables(build_of(observer, id)->plan);
    const Accesses *stated = node_stated(node);
    Permissions may = {byte_set_new(), byte_set_new(), g_new0(bool, tracker->buffers->len + 1),
                       arguments_have(node_arguments(node), ARGUMENT_BYTES), stated};
    g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
    node_accesses(&plan, node, accesses);
    for (uint32_t i = 0; i < accesses->len; i++) {
        const Access *access = &g_array_index(accesses, Access, i);
        bool is_stated = false;
        for (uint32_t k = 0; stated && k < stated->count; k++)
            is_stated |=
                tracker->ids[id.plan][stated->items[k].view.buffer] == tracker->ids[id.plan][access->view.buffer];
        if (access->mode == ACCESS_ADDRESS)
            continue;
        if (!is_stated && access->view.end - access->view.first <= 1) {
            may.is_open[tracker->ids[id.plan][access->view.buffer]] = true;
            may.may_roam |= plan_buffer(&plan, access->view.buffer)->address != 0;
        }
        tracker_add_view(tracker, &plan, id.plan, access->view, may.readable);
        if (!is_stated || access->mode != ACCESS_READ)
            tracker_add_view(tracker, &plan, id.plan, access->view, may.writable);
    }
    byte_set_tidy(may.readable);
    byte_set_tidy(may.writable);
    return may;
}

static void permissions_clear(Permissions *may) {
    g_array_unref(may->readable);
    g_array_unref(may->writable);
    g_free(may->is_open);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Permissions, permissions_clear)

// Opens each buffer that one of the words that the node has read points into.
static bool follow_stored_pointers(const NodeObserver *observer, const ByteSet *read, bool *is_open) {
    const Tracker *tracker = observer->tracker;
    if (byte_set_count(read) > MOST_SEARCHED_BYTES || read->len > MOST_SEARCHED_BYTES / PAGE_POSITIONS) {
        memset(is_open, true, tracker->buffers->len);
        return true;
    }
    for (uint32_t i = 0; i < read->len; i++) {
        const ByteRange *range = byte_range_at(read, i);
        const TrackedBuffer *buffer = tracked_buffer(tracker, range->buffer);
        const int64_t first = (MAX(range->first, 0) + 7) / 8;
        const int64_t count = MIN(range->end, (int64_t)buffer->size) / 8 - first;
        g_autofree uint64_t *words = count > 0 && buffer->address ? g_new(uint64_t, count) : NULL;
        if (words && !(CUDA(tracker->device, cuMemcpyAsync, (uintptr_t)words, buffer->shadow + 8 * (uint64_t)first,
                            8 * (size_t)count, device_stream(tracker->device, 0)) &&
                       device_wait(tracker->device)))
            return false;
        for (int64_t k = 0; words && k < count; k++) {
            const uint32_t target = tracker_find(tracker, words[k], &(uint64_t){0});
            if (target != NONE)
                is_open[target] = true;
        }
    }
    return true;
}

static bool has_view_in(const ByteSet *views, uint64_t buffer) {
    for (uint32_t i = 0; i < views->len; i++)
        if (byte_range_at(views, i)->buffer == buffer)
            return true;
    return false;
}

// Empty if there is none.
static ByteRange first_overrun(const Tracker *tracker, const Permissions *may, const ByteSet *outside) {
    for (uint32_t i = 0; i < outside->len; i++) {
        const ByteRange range = *byte_range_at(outside, i);
        const int64_t size = (int64_t)tracked_buffer(tracker, range.buffer)->size;
        if (!may->is_open[range.buffer] &&
            (!may->may_roam || may->has_stated || has_view_in(may->readable, range.buffer)))
            return range;
        if (range.first < 0)
            return (ByteRange){range.buffer, range.first, MIN(range.end, 0)};
        if (range.end > size)
            return (ByteRange){range.buffer, MAX(range.first, size), range.end};
    }
    return (ByteRange){0};
}

bool find_overrun(const NodeObserver *observer, ByteSet *const *sets, Execution *execution) {
    if (node_of(observer, execution->id)->is_internal)
        return true;
    g_auto(Permissions) may = find_permissions(observer, execution->id);
    g_autoptr(ByteSet) written = g_array_copy(sets[SEEN_WRITE]);
    byte_set_join(written, sets[SEEN_ATOMIC]);
    g_autoptr(ByteSet) bad_writes = byte_set_without(written, may.writable);
    g_autoptr(ByteSet) bad_reads = byte_set_without(sets[SEEN_READ], may.readable);
    for (int pass = 0; pass < 2; pass++) {
        const ByteRange write = first_overrun(observer->tracker, &may, bad_writes);
        execution->overrun_writes = write.first < write.end;
        execution->overrun = execution->overrun_writes ? write : first_overrun(observer->tracker, &may, bad_reads);
        if (pass || may.has_stated || execution->overrun.first == execution->overrun.end)
            break;
        if (!follow_stored_pointers(observer, sets[SEEN_READ], may.is_open))
            return false;
    }
    return true;
}
