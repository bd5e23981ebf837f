// The kernels and variables of a cubin. One that is damaged has none.
#pragma once

#include "blob.h"

typedef struct {
    const char *name;
    const uint8_t *contents; // a kernel's code or a variable's first value; NULL for zeros
    uint64_t size;
    bool holds_code; // the loader puts the addresses of functions in it
} CubinSymbol;

// Arrays of CubinSymbol.
Blob cubin_kernels(const Blob *cubin);
Blob cubin_variables(const Blob *cubin);
