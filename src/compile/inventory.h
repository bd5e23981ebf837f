// The kernels and variables of one device image, and how names find them.
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "dwarf.h"
#include "token.h"

#include "compile/compile.h"

typedef struct RoutineCall RoutineCall;

// A kernel, a device function, or a function that the image calls and lacks.
typedef struct {
    KernelInfo info;
    Parameter *parameters; // those of `info`
    bool is_kernel;
    bool is_defined;
    bool is_typed; // its parameters' types and its effects have been worked out
    const RoutineCall *callers;
    GSList *callees; // Routine
    bool has_layouts;
    Token body; // in PTX, from the opening brace to the closing one; in a cubin, its machine code
} Routine;

// sm_90a is {90, 'a'}.
typedef struct {
    uint32_t number;
    char suffix;
} Arch;

// Reads the first number in a text, and the letter after it, as in "sm_90a" or "compute_80".
Arch arch_parse(const char *text);
// "sm_90a", or "compute_90a" for PTX.
ShortText arch_format(Arch arch, bool is_ptx);
// Whether a cubin or PTX for `code` runs on that GPU.
bool arch_runs_on(Arch code, bool is_ptx, uint32_t gpu);

typedef enum { LINKAGE_LOCAL, LINKAGE_IMPORTED, LINKAGE_WEAK, LINKAGE_EXPORTED } Linkage;

typedef struct Inventory {
    DeviceImage image;
    Arena *arena;
    uint32_t index; // among its module's
    Arch arch;
    const char *offer;     // the targets that its fatbin has code for, or NULL
    GHashTable *linkages;  // by symbol that is not local: its Linkage
    GHashTable *routines;  // by symbol
    GHashTable *variables; // by symbol
    bool is_ptx;
    GBytes *ptx;                  // that a cubin was made from, or NULL
    struct Inventory *of_ptx;     // read from `ptx` once it is needed
    Dwarf *dwarf;                 // of PTX that was compiled with -G, once it is needed
    GHashTable *kernel_answers;   // by the name that was looked up: what was found
    GHashTable *variable_answers; // likewise
} Inventory;

Inventory *inventory_new(void);
void inventory_free(Inventory *inventory);

// Each returns NULL, or what is wrong with the file. The first appends an Inventory for each image in it, with the code
// that best suits the GPU; it tells the forms apart by their contents. The second takes a cubin or PTX.
const char *images_read(GPtrArray *inventories, GBytes *file, bool may_be_ptx, uint32_t gpu);
const char *inventory_read(Inventory *inventory, GBytes *code);
const char *cubin_read(Inventory *inventory, const uint8_t *bytes, size_t size);
const char *ptx_read(Inventory *inventory, const char *text, size_t size);

// For the readers. The first adds the routine if it is new.
Routine *inventory_routine(Inventory *inventory, const char *symbol);
void inventory_set_parameters(Inventory *inventory, Routine *routine, const GArray *sizes);
void inventory_add_call(Inventory *inventory, Routine *caller, Routine *callee);
void inventory_add_variable(Inventory *inventory, const char *symbol, uint64_t size, bool is_constant);
void inventory_set_linkage(Inventory *inventory, const char *symbol, Linkage linkage);
// Whether the driver or the device runtime defines it.
bool symbol_is_provided(const char *symbol);

// Keeps the PTX that the image was compiled from, which tells more of what its kernels do.
void inventory_add_ptx(Inventory *inventory, GBytes *ptx);
// Sets a kernel's `grid_wait`, `descriptor_uses` and `uses`.
void inventory_find_effects(Inventory *inventory, Routine *kernel);

// Gives the parameters of a kernel their fields, from PTX that was compiled with -G, where its symbol may differ.
// `debug` and `in_debug` are NULL if that PTX lacks the kernel.
void inventory_add_layouts(Inventory *inventory, const KernelInfo *kernel, Inventory *debug,
                           const KernelInfo *in_debug);
// The same kernel in the linked image that its own image went into.
const KernelInfo *inventory_adopt(Inventory *linked, const KernelInfo *kernel);
// Records a library call, by the probe that has its parameters, or why there is none. It is then a kernel called `key`.
void inventory_learn_call(Inventory *inventory, const char *key, const char *probe, const char *why);
// The symbol of a kernel that has this in it, or NULL.
const char *inventory_find_symbol(const Inventory *inventory, const char *part);

// Records what the compiler said of a name: its symbol and its probe's, or why it has none. Any may be "".
void inventory_learn(Inventory *inventory, const char *name, const char *symbol, const char *probe, const char *why);
const KernelInfo *inventory_kernel(Inventory *inventory, const char *name, const char **why);
const VariableInfo *inventory_variable(Inventory *inventory, const char *name);
void inventory_suggest(Inventory *inventory, bool variables, Suggestion *suggestion);
