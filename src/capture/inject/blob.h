// The library's two containers, since it cannot use GLib's: growing bytes and a search tree.
#pragma once

#include "capture/record.h"

#include <stddef.h>

// A record in the making, or an array of structs.
typedef struct {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
} Blob;

// Appends at a multiple of 8; zeros if `data` is NULL. Pointers into the blob do not survive it, slices do.
Slice blob_add(Blob *blob, const void *data, size_t size);
Slice blob_add_text(Blob *blob, const char *text);
void blob_free(Blob *blob);

// Zeroed. Running out of memory is fatal.
void *allocate(size_t size);

// A search tree of structs that each start with a key of 64 bits. A zeroed one is empty.
typedef struct {
    void *root;
} Index;

// NULL if there is none.
void *index_find(const Index *index, uint64_t key);
// The one that is there, or else a new one of that size, which is zero but for its key.
void *index_add(Index *index, uint64_t key, size_t size);
void index_remove(Index *index, uint64_t key);

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define SLICE_AT(blob, slice, type) ((type *)((blob)->bytes + (slice).offset))
#define SLICE_COUNT(slice, type) ((slice).size / sizeof(type))

// For a blob that is an array of `type`, whose size must be a multiple of 8.
#define BLOB_EACH(blob, type, item)                                                                                    \
    for (__typeof__(type) *(item) = (type *)(blob)->bytes; (item) && (uint8_t *)(item) < (blob)->bytes + (blob)->size; \
         (item)++)
// The last item takes its place, and BLOB_EACH then passes over that one.
#define BLOB_REMOVE(blob, item)                                                                                        \
    ((blob)->size -= sizeof *(item), *(item) = *(__typeof__(item))((blob)->bytes + (blob)->size))
