// A module, and the steps that build each kind.
#pragma once

#include "inventory.h"

#include "scan.h"

struct Compiler {
    Diagnostics *diags;
    Arena *arena;
    Target target;
    GPtrArray *modules;
    GHashTable *by_spec;
    GPtrArray *inventories; // of every build, since what was returned stays valid when a module is built again
    GHashTable *links;      // by the modules that may be linked with each other: a view of each
};

// Images that were linked are numbered from here, alike in all the modules that share them.
enum { FIRST_LINKED_IMAGE = 1 << 30 };

// A view stands for a module within one set of modules that are linked, and has the linked images in place of that
// module's own. It has only the first three fields.
struct Module {
    Module *unlinked;  // for a view, the module that it is of
    GPtrArray *images; // Inventory
    uint32_t builds;   // how often its images have been read, which tells a view that it is out of date

    Compiler *compiler;
    ModuleSpec spec;
    bool has_failed;
    bool is_built;
    GBytes *contents;    // of its file or inline source, with a NUL after them
    char *source_path;   // for inline source, a made-up name in its directory
    char *line_path;     // the file that debuggers are to show: its own, or the graph file; may be NULL
    uint32_t first_line; // of the source in that file
    GPtrArray *options;  // normalized
    GHashTable *kernels; // the names wanted
    GHashTable *calls;   // likewise, each with the module that wraps it if this is a shared object
    GPtrArray *headers;  // the paths of those that CUDA source includes
    Module *debug;       // the same source under -G, for the layouts of structs; or NULL
    bool is_debug;

    GSList *host_functions_wanted;
    Scan *scan;            // of C source
    GHashTable *functions; // that a shared object defines
    GBytes *host_code;     // the shared object that nvcc made for library calls, until it is opened
    GArray *libraries;     // OpenLibrary, the latest last
};

// The module itself, or the one that a view stands for.
static inline Module *module_unlinked(const Module *module) {
    return module->unlinked ? module->unlinked : (Module *)module;
}

typedef struct {
    void *handle;
    int file; // in memory, for what was built here; else -1
} OpenLibrary;

// Reads the images of a binary, or of what a compiler made, into the module. Returns NULL, or what is wrong.
const char *module_read_images(Module *module, GBytes *file, bool may_be_ptx, uint32_t gpu);
// The mangled names of a shared object's functions that have this C++ name.
GPtrArray *module_functions_named(const Module *module, const char *name);
// Makes the module of source through which a function of a shared object is called, or gives NULL.
Module *shared_call_wrap(Module *module, const char *name);
#define WRAPPED_CALL "cugraphrun_wrapped"

// CUDA source. A job runs on any thread, and is then finished, which reports its errors and frees it.
typedef struct CudaJob CudaJob;

// `arch` is what to compile for, and `gpu` what that must run on.
CudaJob *cuda_job_new(Module *module, const char *arch, uint32_t gpu);
void cuda_job_run(CudaJob *job);
void cuda_job_finish(CudaJob *job, Diagnostics *diags);

// Host code. The first finds its functions without running anything. The first two return whether the module is usable.
bool host_check(Module *module, Diagnostics *diags);
bool host_open(Module *module, Diagnostics *diags);
void host_close(Module *module);
// From the library that was opened last, or NULL.
void *host_symbol(const Module *module, const char *symbol);
// Appends the paths of what the C compiler reads besides the module's source. Only the preprocessor runs.
void host_list_inputs(const Module *module, GPtrArray *paths);
