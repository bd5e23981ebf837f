// Random data in which each element is a function of the seed, the buffer's name and its index.
#pragma once

#include "model/buffer.h"

typedef struct {
    bool is_normal;
    DType dtype;
    uint64_t key;
    Number low;      // or the mean
    Number high;     // or the standard deviation
    double smallest; // what a real is held between before it is rounded to the dtype
    double largest;
} Generator;

// Reports parameters that make no sense, or that the dtype cannot serve.
bool generator_start(Generator *generator, const Contents *contents, const char *name, DType dtype, Diagnostics *diags);
// Up to BLOCK_LANES elements, from an even `first`.
void generator_read(const Generator *generator, uint64_t first, size_t count, uint8_t *elements);
