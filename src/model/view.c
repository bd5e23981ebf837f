// The arithmetic of shapes, views and boxes.
#include "model/view.h"

uint64_t shape_count(const Shape *shape) {
    uint64_t count = 1;
    for (uint32_t d = 0; d < shape->rank; d++)
        count *= shape->extent[d];
    return count;
}

View view_whole(uint32_t buffer, const Shape *shape) {
    return (View){.buffer = buffer, .end = shape_count(shape)};
}

Box view_box(View view, const Shape *shape) {
    Box box = {.rank = shape->rank, .first = view.first};
    const bool is_empty = view.end == view.first;
    uint64_t first = view.first;
    uint64_t last = is_empty ? first : view.end - 1;
    uint64_t stride = 1;
    for (uint32_t d = shape->rank; d-- > 1;) {
        const uint64_t extent = shape->extent[d] ? shape->extent[d] : 1;
        box.low[d] = first % extent;
        box.extent[d] = is_empty ? 0 : last % extent - box.low[d] + 1;
        box.stride[d] = stride;
        first /= extent;
        last /= extent;
        stride *= extent;
    }
    box.low[0] = first;
    box.extent[0] = is_empty ? 0 : last - first + 1;
    box.stride[0] = stride;
    return box;
}

uint64_t view_count(View view, const Shape *shape) {
    if (shape->rank == 1)
        return view.end - view.first;
    const Shape own = view_shape(view, shape);
    return view.end == view.first ? 0 : shape_count(&own);
}

bool view_is_contiguous(View view, const Shape *shape) {
    return view_count(view, shape) == view.end - view.first;
}

Shape view_shape(View view, const Shape *shape) {
    const Box box = view_box(view, shape);
    Shape own = {0};
    for (uint32_t d = 0; d < box.rank; d++)
        if (!(view.fixed & (1U << d)))
            own.extent[own.rank++] = box.extent[d];
    return own;
}

Box box_merged(Box box) {
    Box merged = {.first = box.first};
    for (uint32_t d = 0; d < box.rank; d++) {
        if (box.extent[d] == 0)
            return (Box){.rank = 1, .first = box.first, .stride = {1}};
        if (box.extent[d] == 1 && d + 1 < box.rank)
            continue;
        if (merged.rank && merged.stride[merged.rank - 1] == box.extent[d] * box.stride[d])
            merged.extent[merged.rank - 1] *= box.extent[d];
        else
            merged.extent[merged.rank++] = box.extent[d];
        merged.stride[merged.rank - 1] = box.stride[d];
    }
    return merged;
}

static bool recount(uint64_t *count, uint32_t size, uint32_t new_size) {
    const uint64_t bytes = *count * size;
    *count = bytes / new_size;
    return bytes % new_size == 0;
}

bool box_recast(Box *box, uint32_t size, uint32_t new_size) {
    bool fits = recount(&box->first, size, new_size);
    for (uint32_t d = 0; d < box->rank; d++)
        fits &= recount(d + 1 < box->rank ? &box->stride[d] : &box->extent[d], size, new_size);
    return fits;
}

uint64_t box_count(const Box *box) {
    uint64_t count = 1;
    for (uint32_t d = 0; d < box->rank; d++)
        count *= box->extent[d];
    return count;
}

uint64_t box_element(const Box *box, uint64_t k) {
    uint64_t element = box->first;
    for (uint32_t d = box->rank; d-- > 0;) {
        element += k % box->extent[d] * box->stride[d];
        k /= box->extent[d];
    }
    return element;
}
