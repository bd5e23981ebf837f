// Shapes, and boxes of elements within them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MOST_RANK = 8 };

// Row-major, with at least one dimension.
typedef struct {
    uint32_t rank;
    uint64_t extent[MOST_RANK];
} Shape;

// A box in a buffer, given by the flat indexes of its first element and of the one after its last.
typedef struct {
    uint32_t buffer;
    uint8_t fixed; // a bit for each dimension that one index, not a range, has used up
    uint64_t first;
    uint64_t end; // equal to `first` when empty
} View;

// A view spelt out, in elements.
typedef struct {
    uint32_t rank;
    uint64_t first;
    uint64_t low[MOST_RANK];
    uint64_t extent[MOST_RANK];
    uint64_t stride[MOST_RANK];
} Box;

uint64_t shape_count(const Shape *shape);

View view_whole(uint32_t buffer, const Shape *shape);
Box view_box(View view, const Shape *shape);
uint64_t view_count(View view, const Shape *shape);
bool view_is_contiguous(View view, const Shape *shape);
// What is left once the fixed dimensions are dropped. One element has rank 0.
Shape view_shape(View view, const Shape *shape);

// The same elements in the fewest dimensions, the last with stride 1. `low` is not kept.
Box box_merged(Box box);
// A merged box of elements of `size` bytes, counted in elements of `new_size`. False if its rows are no whole number of
// those, or are not aligned for them.
bool box_recast(Box *box, uint32_t size, uint32_t new_size);
uint64_t box_count(const Box *box);
// The flat index in the buffer of the box's k-th element.
uint64_t box_element(const Box *box, uint64_t k);
