// Keeps the bytes that a run leaves in the buffers that it may write, and in graph memory that it does not free.
#include "child.h"

#include <string.h>

typedef struct {
    uint32_t index;
    Buffer buffer;
    uint8_t *bytes;
} SavedBuffer;

struct Snapshot {
    GArray *kept;
};

static void kept_clear(gpointer kept) {
    g_free(((SavedBuffer *)kept)->bytes);
}

static uint8_t *download(const Runner *runner, uint32_t index) {
    const Build *build = runner->exec->current;
    const Buffer *buffer = plan_buffer(build->plan, index);
    return buffers_copy_array(runner->buffers, index, ARRAY_TO_MIRROR)
               ? buffer_download(runner->device, buffer, build->addresses[index], 0, buffer_bytes(buffer))
               : NULL;
}

Snapshot *snapshot_new(const Runner *runner) {
    const Plan *plan = runner->exec->current->plan;
    g_autoptr(Snapshot) snapshot = g_new(Snapshot, 1);
    snapshot->kept = g_array_new(false, false, sizeof(SavedBuffer));
    g_array_set_clear_func(snapshot->kept, kept_clear);
    g_autofree bool *is_wanted = find_unfreed(runner->exec);
    initial_state_mark_reset(runner->initial, is_wanted);
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        if (!is_wanted[i])
            continue;
        const SavedBuffer kept = {i, *plan_buffer(plan, i), download(runner, i)};
        if (!kept.bytes)
            return NULL;
        g_array_append_val(snapshot->kept, kept);
    }
    return g_steal_pointer(&snapshot);
}

void snapshot_free(Snapshot *snapshot) {
    if (snapshot)
        g_array_unref(snapshot->kept);
    g_free(snapshot);
}

uint32_t snapshot_buffer_count(const Snapshot *snapshot) {
    return snapshot->kept->len;
}

static bool compare(const SavedBuffer *kept, const Runner *runner, uint32_t index, bool *is_same) {
    g_autofree uint8_t *bytes = download(runner, index);
    *is_same = bytes && memcmp(bytes, kept->bytes, buffer_bytes(&kept->buffer)) == 0;
    return bytes;
}

// Another plan has other names for its graph memory and mostly the same order, so any with these bytes will do.
static bool find_again(const SavedBuffer *kept, const Runner *runner, const bool *is_unfreed, bool *is_found) {
    const Plan *plan = runner->exec->current->plan;
    if (kept->buffer.memory != MEMORY_GRAPH)
        return compare(kept, runner, plan_find_buffer(plan, kept->buffer.name), is_found);
    *is_found = false;
    for (uint32_t i = 0; i < plan->buffers->len && !*is_found; i++) {
        const uint32_t index = (kept->index + i) % plan->buffers->len;
        if (is_unfreed[index] && buffer_bytes(plan_buffer(plan, index)) == buffer_bytes(&kept->buffer) &&
            !compare(kept, runner, index, is_found))
            return false;
    }
    return true;
}

bool snapshot_keep_steady(Snapshot *snapshot, const Runner *runner) {
    for (uint32_t i = snapshot->kept->len; i-- > 0;) {
        const SavedBuffer *kept = &g_array_index(snapshot->kept, SavedBuffer, i);
        bool is_same;
        if (!compare(kept, runner, kept->index, &is_same))
            return false;
        if (!is_same)
            g_array_remove_index(snapshot->kept, i);
    }
    return true;
}

bool snapshot_compare(const Snapshot *snapshot, const Runner *runner, const char **name) {
    g_autofree bool *is_unfreed = find_unfreed(runner->exec);
    *name = NULL;
    for (uint32_t i = 0; i < snapshot->kept->len && !*name; i++) {
        const SavedBuffer *kept = &g_array_index(snapshot->kept, SavedBuffer, i);
        bool is_found;
        if (!find_again(kept, runner, is_unfreed, &is_found))
            return false;
        *name = is_found ? NULL : kept->buffer.name;
    }
    return true;
}
