// What can be told of C or CUDA source without compiling it. Conditions and macros are not evaluated, so it sees
// more than the compiler does, and all but the checksum are hints.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    GHashTable *names;     // every identifier
    GHashTable *functions; // those that look as if they were declared outside any braces
    GHashTable *kernels;   // those that look as if they were declared __global__
    GHashTable *headers;   // the includes that were found, as written
    bool pastes_names;
    bool has_c_linkage;
    bool is_incomplete; // a macro names an include, so the checksum may miss a file
} Scan;

// Reads `text` and the headers that it includes from beside `path` or through the normalized `options`, and adds all
// of that to `key`.
Scan *scan_source(const char *path, GBytes *text, const GPtrArray *options, GChecksum *key);
void scan_free(Scan *scan);
bool scan_may_declare(const Scan *scan, const char *identifier);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scan, scan_free)
