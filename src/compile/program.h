// One run of NVRTC.
#pragma once

#include "module.h"

// The headers that NVRTC says it has read, and what else could change which files it reads next time.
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

// A kernel's name, put to the compiler as an expression.
typedef struct {
    const char *name;
    bool is_relevant; // the source may declare it, so its answer is a part of the cache entry
    bool is_asked;
    bool needs_probe;
    char *symbol;
    char *probe;
    char *why;
    bool is_refused;
} NameQuery;

typedef struct {
    GBytes *image;      // if it compiled
    GBytes *ptx;        // likewise
    Includes *includes; // likewise, unless NVRTC could not list them
    GPtrArray *errors;  // of LogError, if it did not compile
} ProgramResult;

void program_result_clear(ProgramResult *result);

// Fills in the answers to the questions that are asked. A name that is refused is not asked again.
ProgramResult program_compile(const Module *module, const char *arch, GArray *questions);
