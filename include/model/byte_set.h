// Sets of bytes in buffers, and maps from bytes to numbers.
#pragma once

#include "model/buffer.h"

#include <glib.h>

// A range may begin before its buffer or end after it, where an access has run over.
typedef struct {
    uint64_t buffer;
    int64_t first;
    int64_t end;
} ByteRange;

// Of ByteRange. Once it is tidy, they are in order, and no two overlap or adjoin. All but the first three functions
// take tidy sets and give tidy ones, which the caller frees.
typedef GArray ByteSet;

ByteSet *byte_set_new(void);
// Appends a range for each row of the view. `shaped` is the view's buffer, and `buffer` is the index that the ranges
// get.
void byte_set_add_view(ByteSet *set, View view, const Buffer *shaped, uint32_t buffer);
ByteSet *byte_set_tidy(ByteSet *set);

// Changes `set` in place.
void byte_set_join(ByteSet *set, const ByteSet *other);
ByteSet *byte_set_common(const ByteSet *a, const ByteSet *b);
ByteSet *byte_set_without(const ByteSet *set, const ByteSet *other);
bool byte_sets_meet(const ByteSet *a, const ByteSet *b);
uint64_t byte_set_count(const ByteSet *set);

static inline ByteRange *byte_range_at(const ByteSet *set, uint32_t index) {
    return &g_array_index(set, ByteRange, index);
}

// Whether the ranges are the rows of the box from their first element to their last, which `view` then is.
bool byte_ranges_are_view(const Buffer *buffer, const ByteRange *ranges, uint32_t count, View *view);
// As a view of that buffer where one has just these bytes, and else as "bytes 3..9 of x". The caller frees it.
char *byte_ranges_text(const Buffer *buffer, const ByteRange *ranges, uint32_t count);

// Each byte has a number, which is NONE at first.
typedef struct ByteMap ByteMap;
typedef void ByteVisitor(void *context, ByteRange part, uint32_t number);

ByteMap *byte_map_new(void);
void byte_map_free(ByteMap *map);
void byte_map_set(ByteMap *map, ByteRange range, uint32_t number);
// Visits the parts of the range in order.
void byte_map_visit(const ByteMap *map, ByteRange range, ByteVisitor *visit, void *context);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ByteSet, g_array_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ByteMap, byte_map_free)
