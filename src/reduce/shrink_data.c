// Leaves out buffers and modules, and then all bytes of data that the failure does not need.
#include "reducer.h"

#include <string.h>

// No range is split below this, or once it has been needed together with its other half so many times running.
enum { LEAST_RANGE_BYTES = 256, MOST_DENSE_SPLITS = 2, WINDOW_GROWTH = 16, MOST_RANGES_APART = 32 };

static void drop_buffer(Cut *cut, uint32_t slot) {
    cut->is_dropped[slot] = true;
}

ByteSet *drop_unreachable(const Reducer *reducer, Cut *cut) {
    g_autofree bool *is_target = g_new0(bool, cut->dumps->len + 1);
    for (uint32_t count = UINT32_MAX;;) {
        for (uint32_t slot = 0; slot < cut->dumps->len; slot++)
            cut->is_dropped[slot] = !is_target[slot];
        g_autoptr(Plan) plan = cut_plan(reducer, cut);
        g_autoptr(ByteSet) pointers = find_pointers(reducer, cut, plan, is_target);
        bool has_more = false;
        for (uint32_t slot = 0; slot < cut->dumps->len; slot++)
            has_more |= is_target[slot] && cut->is_dropped[slot];
        if (!has_more || plan->buffers->len == count)
            return g_steal_pointer(&pointers);
        count = plan->buffers->len;
    }
}

// Gives the words of data that are pointers. Those are never zeroed, since a null pointer would be a new fault that
// looks like the old one.
static ByteSet *shrink_buffers(Reducer *reducer) {
    Cut candidate = cut_copy(reducer, &reducer->best);
    ByteSet *pointers = drop_unreachable(reducer, &candidate);
    g_autoptr(GArray) items = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t slot = 0; slot < candidate.dumps->len; slot++)
        g_array_append_vals(items, &slot, candidate.is_dropped[slot]);
    candidate.drops_modules = true;
    if (try_cut(reducer, &candidate))
        return pointers;
    leave_out_items(reducer, items, drop_buffer);
    candidate = cut_copy(reducer, &reducer->best);
    candidate.drops_modules = true;
    try_cut(reducer, &candidate);
    return pointers;
}

// Takes over `kept`.
static bool try_keeping(Reducer *reducer, ByteSet *kept, const ByteSet *pointers) {
    Cut candidate = cut_copy(reducer, &reducer->best);
    g_clear_pointer(&candidate.kept, g_array_unref);
    byte_set_join(kept, pointers);
    candidate.kept = kept;
    return try_cut(reducer, &candidate);
}

// Up to so many bytes from each address that a node is given.
static ByteSet *windows_of(const Reducer *reducer, const Plan *plan, const ByteSet *all, int64_t size) {
    g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        node_accesses(plan, plan_node(plan, i), accesses);
    g_autoptr(ByteSet) windows = byte_set_new();
    for (uint32_t i = 0; i < accesses->len; i++) {
        const View view = g_array_index(accesses, Access, i).view;
        const Buffer *buffer = plan_buffer(plan, view.buffer);
        const int64_t first = (int64_t)(view.first * dtype_size(buffer->dtype));
        g_array_append_val(windows, ((ByteRange){buffer_slot(reducer, buffer), first, first + size}));
    }
    return byte_set_common(byte_set_tidy(windows), all);
}

// Guesses that take one trial each: nothing, what the nodes are seen to read, and ever more after each pointer.
static void guess_needed(Reducer *reducer, const Plan *plan, const ByteSet *all, const ByteSet *pointers) {
    if (try_keeping(reducer, byte_set_new(), pointers))
        return;
    g_autoptr(ByteSet) reads = byte_set_new();
    g_autoptr(ByteSet) writes = byte_set_new();
    const bool may_end = reducer->culprit.id.node == NONE || !symptom_ends_run(reducer->symptom.kind);
    if (may_end && search_goes_on(reducer) && !cut_observe(reducer, &reducer->best, reads, writes) &&
        try_keeping(reducer, byte_set_common(reads, all), pointers))
        return;
    uint64_t before = 0;
    for (int64_t size = LEAST_RANGE_BYTES; search_goes_on(reducer); size *= WINDOW_GROWTH) {
        g_autoptr(ByteSet) windows = windows_of(reducer, plan, all, size);
        const uint64_t count = byte_set_count(windows);
        if (count == before || count == byte_set_count(all) ||
            try_keeping(reducer, g_steal_pointer(&windows), pointers))
            return;
        before = count;
    }
}

typedef struct {
    ByteRange range;
    uint32_t dense_splits;
} Suspect;

// Whether the failure stays with zeros in these ranges.
static bool try_zeroing(Reducer *reducer, const ByteRange *ranges, uint32_t count, const ByteSet *pointers) {
    g_autoptr(ByteSet) part = g_array_append_vals(byte_set_new(), ranges, count);
    return try_keeping(reducer, byte_set_without(reducer->best.kept, part), pointers);
}

// Appends those of the ranges that are needed. All of them together are known to be.
static void find_needed(Reducer *reducer, const ByteRange *ranges, uint32_t count, const ByteSet *pointers,
                        GArray *needed) {
    if (count == 1 || !search_goes_on(reducer)) {
        g_array_append_val(needed, (Suspect){*ranges});
        return;
    }
    const uint32_t half = count / 2;
    const bool is_front_needed = !try_zeroing(reducer, ranges, half, pointers);
    const bool is_back_needed = !is_front_needed || !try_zeroing(reducer, ranges + half, count - half, pointers);
    // Where many ranges are all needed, as the rows of a matrix are, trying each would take long and gain nothing.
    if (is_front_needed && is_back_needed && count > MOST_RANGES_APART)
        return;
    if (is_front_needed)
        find_needed(reducer, ranges, half, pointers, needed);
    if (is_back_needed)
        find_needed(reducer, ranges + half, count - half, pointers, needed);
}

DEFINE_ORDER(compare_sizes, Suspect, item->range.end - item->range.first)

// Halves the largest range that is needed, again and again.
static void bisect_ranges(Reducer *reducer, GArray *needed, const bool *can_split, const ByteSet *pointers) {
    while (needed->len && search_goes_on(reducer)) {
        g_array_sort(needed, compare_sizes);
        const Suspect whole = g_array_index(needed, Suspect, needed->len - 1);
        g_array_set_size(needed, needed->len - 1);
        const int64_t size = whole.range.end - whole.range.first;
        if (size <= LEAST_RANGE_BYTES || whole.dense_splits == MOST_DENSE_SPLITS || !can_split[whole.range.buffer])
            continue;
        const int64_t middle = (whole.range.first + size / 2 + 15) / 16 * 16;
        const ByteRange halves[] = {{whole.range.buffer, middle, whole.range.end},
                                    {whole.range.buffer, whole.range.first, middle}};
        const bool is_back_needed = !try_zeroing(reducer, &halves[0], 1, pointers);
        const bool is_front_needed = !is_back_needed || !try_zeroing(reducer, &halves[1], 1, pointers);
        const uint32_t dense_splits = is_back_needed && is_front_needed ? whole.dense_splits + 1 : 0;
        g_array_append_vals(needed, &(Suspect){halves[0], dense_splits}, is_back_needed);
        g_array_append_vals(needed, &(Suspect){halves[1], dense_splits}, is_front_needed);
    }
}

static void add_stage_data(const Reducer *reducer, uint32_t updates, ByteSet *all) {
    g_autoptr(Plan) plan = cut_stage_plan(reducer, &reducer->best, updates);
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        const Buffer *buffer = plan_buffer(plan, i);
        if (buffer_has_data(reducer, &reducer->best, buffer))
            g_array_append_val(all, ((ByteRange){buffer_slot(reducer, buffer), 0, (int64_t)buffer_bytes(buffer)}));
    }
}

void shrink_data(Reducer *reducer) {
    g_autoptr(ByteSet) pointers = shrink_buffers(reducer);
    g_autoptr(Plan) plan = cut_plan(reducer, &reducer->best);
    g_autoptr(ByteSet) all = byte_set_new();
    g_autofree bool *can_split = g_new0(bool, reducer->best.dumps->len + 1);
    for (uint32_t updates = 0; updates <= reducer->best.update_count; updates++)
        add_stage_data(reducer, updates, all);
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        const Buffer *buffer = plan_buffer(plan, i);
        const uint32_t slot = buffer_slot(reducer, buffer);
        can_split[slot] =
            !reducer->best.update_count && (buffer->init.kind == CONTENTS_FILE || reducer->best.dumps->pdata[slot]);
    }
    if (!byte_set_tidy(all)->len)
        return;
    guess_needed(reducer, plan, all, pointers);
    if (!reducer->best.kept)
        reducer->best.kept = g_array_copy(all);
    g_autoptr(ByteSet) ranges = byte_set_without(reducer->best.kept, pointers);
    g_autoptr(GArray) needed = g_array_new(false, false, sizeof(Suspect));
    if (ranges->len)
        find_needed(reducer, byte_range_at(ranges, 0), ranges->len, pointers, needed);
    bisect_ranges(reducer, needed, can_split, pointers);
}
