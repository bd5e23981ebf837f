// Results of compiling, kept under the XDG cache folder. Any failure is a miss, and no error.
#pragma once

#include <glib.h>

// A key is a checksum of all that the result depends on.
GChecksum *cache_key_new(const char *kind);
// `text` may be NULL.
void cache_key_add(GChecksum *key, const char *text);
// Adds what changes when the file is replaced, for files too large to read each time.
void cache_key_add_stamp(GChecksum *key, const char *path);

// NULL for a miss. Both close the key to additions.
GBytes *cache_load(GChecksum *key);
void cache_store(GChecksum *key, GBytes *contents);
