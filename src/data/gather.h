// Elements that lie apart, brought together.
#pragma once

#include "model/view.h"

#include <stddef.h>

// Copies `count` elements of `size` bytes, from the box's `first` on. The box may have any strides.
void gather(const Box *box, const uint8_t *bytes, size_t size, uint64_t first, uint64_t count, uint8_t *out);
