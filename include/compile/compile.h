// Modules: CUDA source, code that is already built, host functions, and the signatures of all these.
//
// Name every module and all that is wanted from it, build once, then look things up. Needs no GPU.
#pragma once

#include "base/dtype.h"

typedef enum {
    MODULE_CUDA,
    MODULE_PTX,
    MODULE_BINARY,        // a cubin, a fatbin, an object file, an archive or an executable
    MODULE_SHARED_OBJECT, // this and the next hold host functions
    MODULE_C,
} ModuleKind;

typedef enum { COMPILER_EITHER, COMPILER_NVRTC, COMPILER_NVCC } CompilerChoice;

typedef struct {
    const char *name;
    ModuleKind kind;
    const char *path;           // NULL for inline source
    const char *source;         // NULL for a file
    const char *directory;      // where inline source finds its includes, and what paths in options start from
    const char *const *options; // defines are among them, as -DNAME=TEXT; ends with NULL
    Place place;                // of the scalar that holds the path or the source
    Place options_place;
    const char *const *libraries; // names and paths of what its host code links; NULL, or ends with NULL
    CompilerChoice compiler;
} ModuleSpec;

typedef enum {
    PARAMETER_NUMBER, // of `dtype`
    PARAMETER_BOOL,
    PARAMETER_POINTER, // to `dtype` if `has_dtype`; not so for void, char, structs, vectors and pointers
    PARAMETER_GRAPH,   // cudaGraphExec_t
    PARAMETER_OPAQUE,  // a struct, or an enum in an image: only its size is known
    PARAMETER_UNKNOWN, // no signature says what it is: only its size is known
} ParameterKind;

typedef enum { AGGREGATE_NONE, AGGREGATE_STRUCT, AGGREGATE_UNION, AGGREGATE_ARRAY, AGGREGATE_BIT_FIELD } Aggregate;

// What a 64-bit integer is meant for, which only the name of its typedef tells.
typedef enum { HANDLE_NONE, HANDLE_TEXTURE, HANDLE_SURFACE } HandleType;

#define TENSOR_MAP_TYPE "CUtensorMap_st"

typedef struct Field Field;

// The type of a parameter, or of a field in one.
typedef struct {
    ParameterKind kind;
    DType dtype;
    bool has_dtype;
    bool is_const; // of what a pointer points to
    uint32_t size;
    const char *spelling;  // "const float *"; NULL for PARAMETER_UNKNOWN
    bool is_pointer_table; // it points to pointers through which the kernel can write
    bool is_vector;        // it points to a type such as float2, whose lanes are of `dtype`
    bool lacks_layout;     // the compiler was asked for its layout, and gave none that fits
    Aggregate aggregate;   // none unless the compiler was asked for layouts
    uint32_t field_count;
    const Field *fields;    // an array has one, which stands for each of its `field_count` elements
    HandleType handle_type; // none unless the compiler was asked for layouts
} Parameter;

struct Field {
    const char *name; // NULL for an element, a base class or an anonymous union
    uint32_t offset;
    Parameter type;
};

typedef struct {
    const char *symbol;
    uint64_t size;
    uint32_t image;   // which of its module's images has it
    bool is_constant; // __constant__, which no kernel can write
} VariableInfo;

typedef struct {
    const VariableInfo *variable;
    bool may_write;
} VariableUse;

// Whether a kernel calls cudaGridDependencySynchronize. Only its PTX can tell.
typedef enum { GRID_WAIT_UNKNOWN, GRID_WAIT_NEVER, GRID_WAIT_CALLED } GridWait;

// The instructions by which a kernel goes through a descriptor. Only its PTX can tell.
typedef enum {
    USES_KNOWN = 1,
    USES_TENSOR_LOAD = 2,
    USES_TENSOR_STORE = 4,
    USES_SURFACE_LOAD = 8,
    USES_SURFACE_STORE = 16
} DescriptorUse;

// What is known of a kernel. A library call has one too, whose parameters are those after its stream.
typedef struct {
    const char *symbol; // as the driver knows it
    uint32_t image;     // which of its module's images has it
    uint32_t parameter_count;
    const Parameter *parameters;
    bool launches_graphs;         // it calls cudaGraphLaunch, itself or through others
    bool updates_graphs;          // likewise cudaGraphKernelNodeSetParam or one of its kin
    bool uses_device_runtime;     // it calls these or any other function that the driver links in
    uint32_t required_cluster[3]; // from __cluster_dims__, else zeros
    uint32_t most_threads;        // from __launch_bounds__, else 0
    GridWait grid_wait;
    uint32_t descriptor_uses; // of DescriptorUse
    uint32_t use_count;       // of the variables that its code names; without PTX, all of the module's
    const VariableUse *uses;
} KernelInfo;

typedef void HostFunction(void **args);

struct CUstream_st;

enum { CALL_PROBLEM_BYTES = 512 };

// Calls a function that queues work on a stream. If that fails, `problem` gets what it did: "threw ...".
typedef void LibraryCall(struct CUstream_st *stream, void **args, char problem[CALL_PROBLEM_BYTES]);

// Device code that is loaded into a context as one CUmodule. A binary has one for each file that it was built from.
typedef struct {
    GPtrArray *codes; // GBytes: cubins, or PTX with a NUL after it. There are several only if it needs linking
    bool needs_linking;
    bool needs_device_runtime;
    GPtrArray *variables; // VariableInfo, without those that compilers and the toolkit's headers add for their own use
    const char *misfit;   // why it cannot run on the target, or NULL
    // Set where the module's host code loads the image through the CUDA runtime. It loads it, and returns one kernel.
    struct CUfunc_st *(*load_by_runtime)(void);
} DeviceImage;

// Where the code is to run.
typedef struct {
    const char *gpu;    // such as "sm_90"; NULL without one, and then what is compiled for stands in
    int driver_version; // or 0
    bool is_arch_given; // by the user
    bool is_judged;     // whether images get their `misfit`
} Target;

typedef struct Compiler Compiler;
typedef struct Module Module;

Compiler *compiler_new(Diagnostics *diags);
// Frees its modules and all that they returned.
void compiler_free(Compiler *compiler);

// Comes before the first build, if at all.
void compiler_set_target(Compiler *compiler, Target target);

// Specs that differ in name and places alone give the same module. The spec is copied.
Module *compiler_module(Compiler *compiler, const ModuleSpec *spec);
// Names are C++, such as "ops::swish<__half, 4>", or mangled. Wanting what the module lacks is no error.
// Variables need no asking, since NVRTC keeps them all.
// With `needs_layouts`, the fields of the structs that it takes are found too, which takes a second compile.
void module_want_kernel(Module *module, const char *name, bool needs_layouts);
void module_want_call(Module *module, const char *name, bool needs_layouts);
void module_want_host_function(Module *module, const char *name);
// Compiles or reads each device module for `arch`, such as "sm_90", and reports errors. Host modules are checked as
// far as they can be without a compiler and without running anything.
void compiler_build(Compiler *compiler, const char *arch);
// Replaces the modules that have relocatable device code with ones whose images are linked with what they need from the
// others. An item may be NULL.
void modules_link(Module **modules, uint32_t count);
// Builds and opens the host modules, which runs their code.
void compiler_open_host_modules(Compiler *compiler);
// The statics of host modules may hold CUDA handles, and so must end before the context does.
void compiler_close_host_modules(Compiler *compiler);

// Appends the path of each file that the modules include, for the array to free. The headers of C source are only known
// to the C preprocessor, which executes nothing from the module.
void compiler_list_headers(const Compiler *compiler, bool may_run_preprocessor, GPtrArray *paths);

// A module that failed has had its error, so what it lacks needs no other.
bool module_failed(const Module *module);
// True if only loading the module can tell whether it has that name. The name is then taken to be there.
bool module_is_guessing(const Module *module, const char *name);
// NULL if the module has none. Where the name exists and cannot be used, as with overloads or a bad template argument,
// the reason goes to `why`, unless that is NULL.
const KernelInfo *module_kernel(const Module *module, const char *name, const char **why);
const KernelInfo *module_call(const Module *module, const char *name, const char **why);
const VariableInfo *module_variable(const Module *module, const char *name, const char **why);
// Once the module is open.
LibraryCall *module_call_entry(const Module *module, const char *name);
// For a module that is not open: the shared object that has its host code, or the call of that name unless that is
// NULL. C source is compiled for this, and nothing is run. NULL if it has none, or after a report.
GBytes *module_host_object(Module *module, const char *call);
// The symbol of a LibraryCall in that shared object, for the caller to free.
char *module_call_symbol(const Module *module, const char *name);
// Before the module is open, whether it may have the function; after that, whether it does.
bool module_has_host_function(const Module *module, const char *name);
HostFunction *module_host_function(const Module *module, const char *name);

typedef enum { SYMBOL_KERNEL, SYMBOL_HOST_FUNCTION, SYMBOL_VARIABLE, SYMBOL_CALL } SymbolKind;

// Offers the module's names of that kind to the suggestion.
void module_suggest(const Module *module, SymbolKind kind, Suggestion *suggestion);
// NULL if it has no such image. One that has been built again for more names gives its latest.
const DeviceImage *module_image(const Module *module, uint32_t index);
// Whether the file starts as something that MODULE_BINARY stands for.
bool file_is_binary(const char *path);
// Whether an item of `libraries` is a file, and not a name for the linker to look for.
bool library_is_path(const char *library);
// The paths of what would be used, for the caller to free, or NULL. The first is that of libcudadevrt.a.
char *toolkit_device_runtime(void);
char *toolkit_nvrtc_path(void);
char *toolkit_nvcc_path(void);
char *host_compiler_path(void);

// "ops::scale<float>", with no parameters, from a mangled name; the caller frees it. Other names come back unchanged.
char *demangle(const char *symbol);

// The names under which to try a library of the CUDA Toolkit, for library_open. `sonames` ends with NULL.
GPtrArray *toolkit_library_names(const char *const *sonames);
#define CUPTI_SONAMES ((const char *const[]){"libcupti.so.13", "libcupti.so.12", NULL})
#define SANITIZER_SONAMES ((const char *const[]){"libsanitizer-public.so", NULL})

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Compiler, compiler_free)
