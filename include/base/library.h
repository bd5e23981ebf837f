// Libraries that are opened when first needed, so that one binary starts anywhere.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *name;
    size_t offset; // of the function pointer in the table
    bool is_optional;
} LibrarySymbol;

// For X-macro lists. Both expand `function` first, since vendors' headers rename calls by macro.
#define LIBRARY_FIELD(function) __typeof__(function) *(function);
#define LIBRARY_SYMBOL(Table, function, optional) {G_STRINGIFY(function), offsetof(Table, function), optional},

// The path of the library that library_open would open, for the caller to free, or NULL.
char *library_locate(const char *const *names);

// Opens the first of `names`, which ends with NULL, and fills `table`. A missing optional symbol is left NULL.
// Returns NULL, or the loader's own message for the caller to free. The library stays open.
char *library_open(const char *const *names, const LibrarySymbol *symbols, size_t count, void *table);
