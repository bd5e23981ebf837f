// What can be told of C or CUDA source without compiling it. Conditions and macros are not evaluated, so it sees
// more than the compiler does, and all but the digest are hints.
#pragma once

#include "compile/compile.h"

typedef struct {
    GHashTable *names;     // every identifier
    GHashTable *functions; // those that look as if they were declared outside any braces
    GHashTable *kernels;   // those that look as if they were declared __global__
    GHashTable *headers;   // includes that were found, as written, to the file's real path, or to "" if several
    bool pastes_names;
    bool has_c_linkage;
    bool is_incomplete; // a macro names an include, so a file may have been missed
    char *digest;       // of the options, the source and the headers
} Scan;

// Reads the source and the headers that it includes from beside it or through its options.
Scan *scan_module(const Module *module);
void scan_free(Scan *scan);
bool scan_may_declare(const Scan *scan, const char *identifier);
// Whether the digest stands for what was just compiled: not if a file was missed, or has been saved since.
bool scan_is_current(const Scan *scan, const Module *module);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scan, scan_free)
