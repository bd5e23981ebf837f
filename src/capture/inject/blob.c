// Growing byte arrays and search trees, on libc alone.
#include "blob.h"

#include "base/macros.h"

#include <search.h>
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

DEFINE_ORDER(compare_keys, uint64_t, *item)

void *index_find(const Index *index, uint64_t key) {
    void *const *found = tfind(&key, &index->root, compare_keys);
    return found ? *found : NULL;
}

void *index_add(Index *index, uint64_t key, size_t size) {
    void *item = index_find(index, key);
    return item ? item
                : *(void **)require(tsearch(memcpy(allocate(size), &key, sizeof key), &index->root, compare_keys));
}

void index_remove(Index *index, uint64_t key) {
    void *item = index_find(index, key);
    tdelete(&key, &index->root, compare_keys);
    free(item);
}

void blob_free(Blob *blob) {
    free(blob->bytes);
    *blob = (Blob){0};
}
