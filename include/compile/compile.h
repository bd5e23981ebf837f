// Modules: NVRTC, images that are loaded as they are, host functions, and the signatures of their kernels.
//
// Name every module and all that is wanted from it, build once, then look things up. Needs no GPU.
#pragma once

#include "base/dtype.h"

typedef enum {
    MODULE_CUDA,
    MODULE_PTX,
    MODULE_CUBIN,
    MODULE_FATBIN,
    MODULE_C, // this and the next hold host functions
    MODULE_SHARED_OBJECT,
} ModuleKind;

typedef struct {
    const char *name;
    ModuleKind kind;
    const char *path;           // NULL for inline source
    const char *source;         // NULL for a file
    const char *directory;      // where inline source finds its includes, and what paths in options start from
    const char *const *options; // defines are among them, as -DNAME=TEXT; ends with NULL
    Place place;                // of the scalar that holds the path or the source
    Place options_place;
} ModuleSpec;

typedef enum {
    PARAMETER_NUMBER, // of `dtype`
    PARAMETER_BOOL,
    PARAMETER_POINTER, // to `dtype` if `has_dtype`; not so for void, char, structs, vectors and pointers
    PARAMETER_GRAPH,   // cudaGraphExec_t
    PARAMETER_OPAQUE,  // a struct, or an enum in an image: only its size is known
    PARAMETER_UNKNOWN, // no signature says what it is: only its size is known
} ParameterKind;

typedef struct {
    ParameterKind kind;
    DType dtype;
    bool has_dtype;
    bool is_const; // of what a pointer points to
    uint32_t size;
    const char *spelling;  // "const float *"; NULL for PARAMETER_UNKNOWN
    bool is_pointer_table; // it points to pointers through which the kernel can write
} Parameter;

typedef struct {
    const char *symbol;
    uint64_t size;    // 0 where the image cannot be read without a driver
    bool is_constant; // __constant__, which no kernel can write
} VariableInfo;

typedef struct {
    const VariableInfo *variable;
    bool may_write;
} VariableUse;

// Whether a kernel calls cudaGridDependencySynchronize. Only its PTX can tell.
typedef enum { GRID_WAIT_UNKNOWN, GRID_WAIT_NEVER, GRID_WAIT_CALLED } GridWait;

typedef struct {
    const char *symbol;  // as the driver knows it
    bool has_parameters; // false where the image cannot be read without a driver
    uint32_t parameter_count;
    const Parameter *parameters;
    bool launches_graphs;         // it calls cudaGraphLaunch, itself or through others
    bool updates_graphs;          // likewise cudaGraphKernelNodeSetParam or one of its kin
    bool uses_device_runtime;     // it calls these or any other function that the driver links in
    uint32_t required_cluster[3]; // from __cluster_dims__, else zeros
    uint32_t most_threads;        // from __launch_bounds__, else 0
    GridWait grid_wait;
    uint32_t use_count; // of the variables that its code names; without PTX, all of the module's
    const VariableUse *uses;
} KernelInfo;

typedef void HostFunction(void **args);

typedef struct Compiler Compiler;
typedef struct Module Module;

Compiler *compiler_new(Diagnostics *diags);
// Frees its modules and all that they returned.
void compiler_free(Compiler *compiler);

// Specs that differ in name and places alone give the same module. The spec is copied.
Module *compiler_module(Compiler *compiler, const ModuleSpec *spec);
// Names are C++, such as "ops::swish<__half, 4>", or mangled. Wanting what the module lacks is no error.
// Variables need no asking, since NVRTC keeps them all.
void module_want_kernel(Module *module, const char *name);
// Compiles or reads each device module for `arch`, such as "sm_90", and reports errors. Host modules are checked as
// far as they can be without a compiler and without running anything.
void compiler_build(Compiler *compiler, const char *arch);
// Builds and opens the host modules, which runs their code.
void compiler_open_host_modules(Compiler *compiler);

// Appends the path of each file that the modules include, for the array to free. The headers of C source are only known
// to the C preprocessor, which executes nothing from the module.
void compiler_list_headers(const Compiler *compiler, bool may_run_preprocessor, GPtrArray *paths);

// A module that failed has had its error, so what it lacks needs no other.
bool module_failed(const Module *module);
// True if only loading the module can tell whether it has that name. The name is then taken to be there.
bool module_is_guessing(const Module *module, const char *name);
// NULL if it has none. Then `why`, if not NULL, is set to NULL or to a reason, such as overloads or a bad template
// argument, where the name exists and cannot be used.
const KernelInfo *module_kernel(const Module *module, const char *name, const char **why);
const VariableInfo *module_variable(const Module *module, const char *name);
// Its VariableInfos, without those that compilers and the toolkit's headers add for their own use.
const GPtrArray *module_variables(const Module *module);
// Before the module is open, whether it may have the function; after that, whether it does.
bool module_has_host_function(const Module *module, const char *name);
HostFunction *module_host_function(const Module *module, const char *name);
// Offers the names of its kernels or host functions, or else of its variables.
void module_suggest(const Module *module, bool variables, Suggestion *suggestion);
// For cuModuleLoadData; PTX ends with a NUL.
const uint8_t *module_image(const Module *module);

// "ops::scale<float>", with no parameters, from a mangled name; the caller frees it. Other names come back unchanged.
char *demangle(const char *symbol);

// The names under which to try a library of the CUDA Toolkit, for library_open. `sonames` ends with NULL.
GPtrArray *toolkit_library_names(const char *const *sonames);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Compiler, compiler_free)
