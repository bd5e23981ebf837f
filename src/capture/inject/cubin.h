// The symbols of a cubin that the driver has loaded, and that is therefore sound.
#pragma once

#include "blob.h"

typedef struct {
    const char *name;
    const uint8_t *contents; // a kernel's code or a variable's first value; NULL for zeros
    uint64_t size;
    bool holds_code; // the loader puts the addresses of functions in it
} CubinSymbol;

// Arrays of CubinSymbol.
Blob cubin_kernels(const uint8_t *bytes);
Blob cubin_variables(const uint8_t *bytes);
