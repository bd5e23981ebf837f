// The cubins that the program has loaded, and their kernels and variables. A damaged cubin has none.
#pragma once

#include "blob.h"

typedef struct {
    const char *name;
    const uint8_t *contents; // a kernel's code or a variable's first value; NULL for zeros
    uint64_t size;
    bool holds_code; // the loader puts the addresses of functions in it
} CubinSymbol;

// Arrays of CubinSymbol. The variables are the program's own.
Blob cubin_kernels(const Blob *cubin);
Blob cubin_variables(const Blob *cubin);

// images.c. CUPTI gives each cubin an id that nothing ties to its CUmodule. So a cubin is bound to the module of the
// call during which it was loaded, and where that is not known it is found by the kernels that it holds.
void images_add(uint32_t id, const char *cubin, size_t size);
void images_remove(uint32_t id);
void images_bind(uint32_t id, CUmodule module);

// A copy of the image of `module`, which holds the kernel `symbol`; empty if there is none. `is_certain` is false if
// another image, with other code under that name, fits as well.
Blob images_find(CUmodule module, const char *symbol, bool *is_certain);
