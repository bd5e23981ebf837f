// Compiles CUDA source with nvcc, for what NVRTC cannot: host code, host headers and library calls.
#pragma once

#include "program.h"

typedef struct {
    char *path;
    GArray *archs; // int: the targets that it knows
} Nvcc;

// The nvcc that suits the driver and the GPU best, or NULL. It is looked for once.
const Nvcc *nvcc_find(void);
// Adds what decides which nvcc and host compiler would run, and what they would read, without running them.
void nvcc_add_to_key(GChecksum *key);
// As program_compile. The options must have passed nvcc_refusal.
ProgramResult nvcc_compile(const ProgramRequest *request);
// Of the images that a compile gave, the one of the module's own source. nvcc's may come with those of libraries.
Inventory *find_own_image(const GPtrArray *inventories);

// nvcc hands its options to a shell and to other programs, so it gets only those that are known to run nothing. This
// returns NULL, or a sentence on the first option or library that it will not get. The caller frees it.
char *nvcc_refusal(const Module *module);

typedef struct {
    GPtrArray *compile; // words for nvcc
    GPtrArray *link;    // likewise
    GString *response;  // the text of a response file for the host compiler, which no shell sees
    GString *includes;  // directives that go before the source
} NvccOptions;

NvccOptions nvcc_options(const Module *module);
void nvcc_options_clear(NvccOptions *options);
// Where libraries are looked for, to link and to load. False if its name is one that nvcc must not get.
bool nvcc_add_library_folder(const NvccOptions *options, const char *folder);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NvccOptions, nvcc_options_clear)

// The user's source with the probes and wrappers around it. Question k, counted from 1, is line k of NAME_MAP. The
// caller frees this text and the next three.
char *nvcc_source(const ProgramRequest *request, const char *includes, bool has_host_code);
// A text that is in the symbol of that probe for this question, and in no other symbol.
char *probe_mark(const char *probe, const NameQuery *question);
// The name under which an inventory knows a library call, which is no kernel's.
char *call_key(const char *name);
// The symbol of the LibraryCall that wraps the function of that name.
char *call_entry_symbol(const char *name);

// An empty kernel that marks the image of the module's own source, and the function behind its `load_by_runtime`.
#define ANCHOR_KERNEL "cugraphrun_signature_anchor"
#define LOADER_SYMBOL "cugraphrun_load"
