// The kernels and variables of one device image, and how names find them.
#pragma once

#include "base/arena.h"
#include "token.h"

#include "compile/compile.h"

typedef struct RoutineCall RoutineCall;

// A kernel, a device function, or a function that the image calls and lacks.
typedef struct {
    KernelInfo info;
    Parameter *parameters; // those of `info`
    bool is_kernel;
    bool is_defined;
    bool is_typed;
    const RoutineCall *callers;
    GSList *callees; // Routine
    Token body;      // in PTX, from the opening brace to the closing one
} Routine;

typedef struct Inventory {
    Arena *arena;
    bool is_opaque;
    GHashTable *routines;     // by symbol
    GHashTable *variables;    // by symbol
    GPtrArray *own_variables; // VariableInfo: those that the source declares
    bool is_ptx;
    GBytes *ptx;              // that a cubin was made from, or NULL
    struct Inventory *of_ptx; // once it is needed
    GHashTable *kernel_answers;
    GHashTable *variable_answers;
} Inventory;

Inventory *inventory_new(void);
void inventory_free(Inventory *inventory);

// Each returns NULL, or what is wrong with the image. image_read tells the three forms apart by their contents, as
// the driver does, and is the one to call.
const char *image_read(Inventory *inventory, GBytes *image, ModuleKind kind, const char *arch);
const char *cubin_read(Inventory *inventory, const uint8_t *bytes, size_t size);
const char *ptx_read(Inventory *inventory, const char *text, size_t size);

// For the readers. The first adds the routine if it is new.
Routine *inventory_routine(Inventory *inventory, const char *symbol);
void inventory_set_parameters(Inventory *inventory, Routine *routine, const GArray *sizes);
void inventory_add_call(Inventory *inventory, Routine *caller, Routine *callee);
void inventory_add_variable(Inventory *inventory, const char *symbol, uint64_t size, bool is_constant);
// Works out what each kernel calls through others.
void inventory_follow_calls(Inventory *inventory);

// Keeps the PTX that the image was compiled from, which tells more of what its kernels do.
void inventory_add_ptx(Inventory *inventory, GBytes *ptx);
// Sets a kernel's `grid_wait` and `uses`.
void inventory_find_effects(Inventory *inventory, Routine *kernel);

// EventRecords what the compiler said of a name: its symbol and its probe's, or why it has none. Any may be "".
void inventory_learn(Inventory *inventory, const char *name, const char *symbol, const char *probe, const char *why);
const KernelInfo *inventory_kernel(Inventory *inventory, const char *name, const char **why);
const VariableInfo *inventory_variable(Inventory *inventory, const char *name);
void inventory_suggest(Inventory *inventory, bool variables, Suggestion *suggestion);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inventory, inventory_free)
