// Guesses which names C or CUDA source declares, without compiling it. Conditions and macros are not evaluated, so
// these are hints, which only save compiles and bring errors forward.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    GHashTable *names;       // every identifier
    GHashTable *functions;   // those that look as if they were declared outside any braces
    GHashTable *kernels;     // those that look as if they were declared __global__
    bool pastes_names;       // with ##
    bool has_c_linkage;      // it has extern "C"
    bool includes_by_quotes; // or by a macro
} Scan;

Scan *scan_new(void);
void scan_free(Scan *scan);
void scan_add(Scan *scan, GBytes *text);
// Adds the text of each -D among normalized options.
void scan_add_definitions(Scan *scan, const GPtrArray *options);

static inline bool scan_has(const Scan *scan, const char *identifier) {
    return g_hash_table_contains(scan->names, identifier);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scan, scan_free)
