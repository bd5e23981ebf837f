// Results of compiling, kept under the XDG cache folder. Any failure is a miss, and no error.
#pragma once

#include <glib.h>

// A key is a checksum of all that the result depends on.
GChecksum *cache_key_new(const char *kind);
// `text` may be NULL.
void cache_key_add(GChecksum *key, const char *text);
// Adds what changes when the file is replaced, for files too large to read each time.
void cache_key_add_stamp(GChecksum *key, const char *path);

// The entry as a value of that GVariant type, or NULL for a miss. Both functions close the key to additions.
GVariant *cache_load(GChecksum *key, const char *type);
// Takes over a floating value, and keeps the cache within its size.
void cache_store(GChecksum *key, GVariant *value);
