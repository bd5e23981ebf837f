// Reads the recorded data: for addresses that a replay cannot keep, and for what the launch changed.
#include "draft.h"

#include "base/terminal.h"

#include <string.h>

// Unchanged bytes between two changes are checked with them, up to LONGEST_GAP.
enum { WORD = sizeof(uint64_t), LONGEST_GAP = CHUNK_BYTES / 2, MOST_LINKS = 10000 };

// The areas whose addresses differ in a replay.
typedef struct {
    GPtrArray *areas; // by address
    uint64_t low;
    uint64_t high;
} Movable;

static int compare_areas(const void *left, const void *right) {
    const uint64_t a = (*(const Area *const *)left)->address;
    const uint64_t b = (*(const Area *const *)right)->address;
    return (a > b) - (a < b);
}

static Movable movable_new(const Draft *draft) {
    Movable movable = {g_ptr_array_new(), UINT64_MAX, 0};
    for (uint32_t i = 0; i < draft->areas->len; i++) {
        Area *area = draft->areas->pdata[i];
        if (area->kind == REGION_DEVICE || area->kind == REGION_PAGEABLE)
            continue;
        g_ptr_array_add(movable.areas, area);
        movable.low = MIN(movable.low, area->address);
        movable.high = MAX(movable.high, area->address + area->size);
    }
    g_ptr_array_sort(movable.areas, compare_areas);
    return movable;
}

static Area *movable_find(const Movable *movable, uint64_t address) {
    if (address < movable->low || address >= movable->high)
        return NULL;
    Area *const *areas = (Area *const *)movable->areas->pdata;
    uint32_t low = 0;
    for (uint32_t high = movable->areas->len; high - low > 1;) {
        const uint32_t middle = low + (high - low) / 2;
        *(address < areas[middle]->address ? &high : &low) = middle;
    }
    return address - areas[low]->address < areas[low]->size ? areas[low] : NULL;
}

static void add_link(Draft *draft, Area *area, uint64_t offset, Area *target, uint64_t address) {
    if (target->kind == REGION_GRAPH) {
        draft_warn(draft, area->name, "this seems to hold the address of an alloc node, which may differ in a replay");
    } else if (area->kind == REGION_PAGEABLE || draft->links->len == MOST_LINKS) {
        draft_warn(draft, area->name, "this holds addresses of buffers that a replay puts elsewhere");
    } else {
        const Link link = {area, offset, target, address - target->address};
        g_array_append_val(draft->links, link);
        area->is_used = target->is_used = true;
    }
}

static void find_links_in(Draft *draft, const Movable *movable, Area *area) {
    const uint64_t start = area_region_offset(area);
    const uint8_t *bytes = recording_before(draft->recording, area->region) + start;
    for (uint64_t chunk = 0; chunk < area->size; chunk += CHUNK_BYTES) {
        if (!(recording_flags(draft->recording, area->region, start + chunk, 1) & CHUNK_NONZERO))
            continue;
        progress_show(area->name, (double)chunk / (double)area->size);
        for (uint64_t at = chunk + -area->address % WORD; at < chunk + CHUNK_BYTES && at + WORD <= area->size;
             at += WORD) {
            Area *target = movable_find(movable, word_at(bytes + at));
            if (target)
                add_link(draft, area, at, target, word_at(bytes + at));
        }
    }
}

void links_find(Draft *draft) {
    const Movable movable = movable_new(draft);
    for (uint32_t i = 0; movable.areas->len && i < draft->areas->len; i++) {
        Area *area = draft->areas->pdata[i];
        if (area->region && !area->region->holds_code)
            find_links_in(draft, &movable, area);
    }
    g_ptr_array_unref(movable.areas);
}

// Goes through one area, a word at a time.
typedef struct {
    Draft *draft;
    const Movable *movable;
    Area *area;
    uint32_t next_anchor;
    uint64_t end;  // of the last change
    bool may_join; // there is a last change, and no address since
} Scan;

static int compare_offsets(const void *left, const void *right) {
    const uint64_t a = *(const uint64_t *)left;
    const uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static bool passes_anchor(Scan *scan, uint64_t end) {
    const GArray *anchors = scan->area->anchors;
    const uint32_t first = scan->next_anchor;
    while (scan->next_anchor < anchors->len && g_array_index(anchors, uint64_t, scan->next_anchor) < end)
        scan->next_anchor++;
    return scan->next_anchor > first;
}

static void add_change(Scan *scan, uint64_t offset, uint64_t end) {
    GArray *changes = scan->draft->changes;
    const uint64_t row = scan->area->row_bytes;
    if (row) {
        offset = MAX(offset / row * row, scan->end);
        end = (end + row - 1) / row * row;
    }
    if (offset >= end)
        return;
    const bool is_near = scan->may_join && offset - scan->end <= LONGEST_GAP;
    if (!passes_anchor(scan, end) && is_near) {
        Change *last = &g_array_index(changes, Change, changes->len - 1);
        last->size = end - last->offset;
    } else {
        const Change change = {scan->area, offset, end - offset, is_near};
        g_array_append_val(changes, change);
    }
    scan->end = end;
    scan->may_join = scan->area->is_used = true;
}

static void scan_chunk(Scan *scan, uint64_t offset, uint64_t size) {
    const Recording *recording = scan->draft->recording;
    const uint64_t start = area_region_offset(scan->area) + offset;
    const uint8_t *before = recording_before(recording, scan->area->region) + start;
    g_autofree uint8_t *after = recording_after(recording, scan->area->region, start, size);
    for (uint64_t at = 0; at < size; at += WORD) {
        const uint64_t length = MIN(WORD, size - at);
        const bool has_changed =
            length == WORD ? word_at(before + at) != word_at(after + at) : memcmp(before + at, after + at, length) != 0;
        if (length == WORD && movable_find(scan->movable, word_at(after + at))) {
            scan->may_join = false;
            scan->draft->address_bytes += has_changed ? WORD : 0;
        } else if (has_changed) {
            add_change(scan, offset + at, offset + at + length);
        }
    }
}

void changes_find(Draft *draft) {
    const Movable movable = movable_new(draft);
    for (uint32_t i = 0; i < draft->areas->len; i++) {
        Area *area = draft->areas->pdata[i];
        Scan scan = {draft, &movable, area};
        g_array_sort(area->anchors, compare_offsets);
        for (uint64_t offset = 0; area->region && offset < area->size; offset += CHUNK_BYTES) {
            if (!(recording_flags(draft->recording, area->region, area_region_offset(area) + offset, 1) &
                  CHUNK_CHANGED))
                continue;
            progress_show(area->name, (double)offset / (double)area->size);
            scan_chunk(&scan, offset, MIN(CHUNK_BYTES, area->size - offset));
        }
    }
    g_ptr_array_unref(movable.areas);
}

static bool holds_link(const Draft *draft, const Area *area) {
    for (uint32_t i = 0; i < draft->links->len; i++)
        if (g_array_index(draft->links, Link, i).area == area)
            return true;
    return false;
}

void changes_assume_rewritten(Draft *draft) {
    for (uint32_t i = 0; i < draft->areas->len; i++) {
        const Area *area = draft->areas->pdata[i];
        // What did change there are addresses, which a replay has others for.
        if (area->has_file && !holds_link(draft, area) &&
            !(recording_flags(draft->recording, area->region, area_region_offset(area), area->size) & CHUNK_CHANGED))
            g_array_append_val(draft->changes, ((Change){area, 0, area->size}));
    }
}
