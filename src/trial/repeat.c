// Runs a graph under changing conditions until it leaves other bytes, as a graph that is not deterministic will.
#include "child.h"

#include "base/clock.h"

#include <string.h>

static uint32_t find_buffer(const Plan *plan, const char *name) {
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        const Buffer *buffer = plan_buffer(plan, i);
        if (strcmp(buffer->node == NONE ? buffer->name : plan_node(plan, buffer->node)->name, name) == 0)
            return i;
    }
    return NONE;
}

static bool download(const Runner *runner, const TrialRange *range, uint32_t index, uint8_t *bytes) {
    const Build *build = runner->exec->current;
    const Buffer *buffer = plan_buffer(build->plan, index);
    const CUdeviceptr address = build->addresses[index] + range->offset;
    if (buffer->memory == MEMORY_PAGEABLE) {
        memcpy(bytes, (const uint8_t *)(uintptr_t)address, range->size);
        return true;
    }
    return buffers_copy_array(runner->buffers, index, ARRAY_TO_MIRROR) &&
           buffer_queue_copy(runner->device, buffer, (uintptr_t)bytes, address, range->size);
}

// `size` is a multiple of 8.
static uint64_t hash_words(const uint8_t *bytes, uint64_t size) {
    uint64_t hash = 0;
    for (uint64_t at = 0, word; at < size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        hash = ((hash << 29 | hash >> 35) ^ word) * 0x9e3779b97f4a7c15;
    }
    return hash;
}

void repeat_runs(Repeats *repeats, Runner *runner, const TrialRequest *request, const TrialRange *ranges,
                 TrialOutcome *outcome) {
    const size_t count = request->payload_bytes / sizeof *ranges;
    g_autofree uint32_t *buffers = g_new(uint32_t, count + 1);
    repeats->size = 0;
    for (size_t i = 0; i < count; i++) {
        buffers[i] = find_buffer(runner->exec->current->plan, ranges[i].buffer);
        repeats->size += ranges[i].size;
        if (buffers[i] == NONE) {
            diag_error(runner->device->diags, DIAG_UNKNOWN_NAME, NOWHERE, "there is no buffer '%s'", ranges[i].buffer);
            return;
        }
    }
    const uint64_t room = repeats->size / sizeof room * sizeof room + sizeof room;
    repeats->bytes = repeats->bytes ? repeats->bytes : g_malloc0(room);
    const double start = monotonic_us();
    do {
        if (!runner_reset(runner, repeats->runs & 1) || (repeats->runs & 2 && !runner_queue_other_work(runner)) ||
            !runner_run(runner, RUN_PLAIN, 1, &(RunTimes){0}))
            return;
        for (size_t i = 0, at = 0; i < count; at += ranges[i++].size)
            if (!download(runner, &ranges[i], buffers[i], repeats->bytes + at))
                return;
        if (!device_wait(runner->device))
            return;
        const uint64_t hash = hash_words(repeats->bytes, room);
        outcome->has_new_bytes = repeats->runs++ == 0 || hash != repeats->hash;
        repeats->hash = hash;
    } while (++outcome->runs < request->most_runs && !outcome->has_new_bytes &&
             monotonic_us() - start < request->limits.most_us);
}
