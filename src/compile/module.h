// A module, and the steps that build each kind.
#pragma once

#include "inventory.h"

#include <glib.h>
#include <stdbool.h>

// Guesses which names C or CUDA source declares, without compiling it. Conditions and macros are not evaluated, so
// these are hints, which only save compiles and bring errors forward.
typedef struct {
    GHashTable *names;     // every identifier
    GHashTable *functions; // those that look as if they were declared outside any braces
    GHashTable *kernels;   // those that look as if they were declared __global__
    bool pastes_names;
    bool has_c_linkage;
    bool includes_by_quotes; // or by a macro
} Scan;

Scan *scan_new(void);
void scan_free(Scan *scan);
void scan_add(Scan *scan, const char *text, size_t size);
// Adds the text of each -D among normalized options.
void scan_add_definitions(Scan *scan, const GPtrArray *options);

static inline bool scan_has(const Scan *scan, const char *identifier) {
    return g_hash_table_contains(scan->names, identifier);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scan, scan_free)

struct Module {
    ModuleSpec spec;
    bool has_failed;
    bool is_built;
    GBytes *contents;    // of its file or inline source, with a NUL after them
    char *source_path;   // for inline source, a made-up name in its directory
    GPtrArray *options;  // normalized
    GHashTable *kernels; // the names wanted

    GPtrArray *headers; // the paths of those that CUDA source includes
    GBytes *image;
    Inventory *inventory;

    Scan *scan;            // of C source
    GHashTable *functions; // that a shared object defines
    void *library;
    int library_file; // in memory, for what was built from C; else -1
};

// CUDA source. A job runs on any thread, and is then finished, which reports its errors and frees it.
typedef struct CudaJob CudaJob;

CudaJob *cuda_job_new(Module *module, const char *arch);
void cuda_job_run(CudaJob *job);
void cuda_job_finish(CudaJob *job, Diagnostics *diags);

// The first two return whether the module is usable.
bool host_check(Module *module, Diagnostics *diags);
bool host_open(Module *module, Diagnostics *diags);
void host_close(Module *module);
// Appends the paths of what the C compiler reads besides the module's source. Only the preprocessor runs.
void host_list_inputs(const Module *module, GPtrArray *paths);
