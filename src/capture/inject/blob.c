// Growing byte arrays on libc alone.
#include "blob.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *require(void *memory) {
    if (memory)
        return memory;
    fputs("cugraphrun capture: out of memory\n", stderr);
    abort();
}

void *allocate(size_t size) {
    return require(calloc(size ? size : 1, 1));
}

Slice blob_add(Blob *blob, const void *data, size_t size) {
    const size_t padded = (size + 7) & ~(size_t)7;
    if (!blob->bytes || blob->size + padded > blob->capacity) {
        blob->capacity = 2 * (blob->size + padded) + 64;
        blob->bytes = require(realloc(blob->bytes, blob->capacity));
    }
    const Slice slice = {blob->size, size};
    memset(blob->bytes + blob->size, 0, padded);
    if (data)
        memcpy(blob->bytes + blob->size, data, size);
    blob->size += padded;
    return slice;
}

Slice blob_add_text(Blob *blob, const char *text) {
    return blob_add(blob, text, strlen(text) + 1);
}

void blob_free(Blob *blob) {
    free(blob->bytes);
    *blob = (Blob){0};
}
