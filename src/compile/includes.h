// The headers that NVRTC says it has read, and what else could change which files it reads next time.
#pragma once

#include "module.h"

typedef struct {
    GPtrArray *own;     // paths of the user's headers, as NVRTC spells them
    GPtrArray *toolkit; // paths of the CUDA Toolkit's
} Includes;

Includes *includes_new(void);
void includes_free(Includes *includes);
void includes_add(Includes *includes, const char *path);

// The paths of all files that `#include "name"` could mean, anywhere in the module's own source and headers.
// `includes` is NULL before the first compile.
GPtrArray *includes_find(const Includes *includes, const Module *module, const char *name);

// Adds the headers' state to a cache key, and the text of the user's to the scan. The key also changes when a new file
// could hide a header.
void includes_read(const Includes *includes, const Module *module, GChecksum *key, Scan *scan);
// Whether all are files that have not been written since that time.
bool includes_are_older(const Includes *includes, struct timespec time);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Includes, includes_free)
