// One compile of CUDA source, and how NVRTC does it. nvcc.h has the other compiler.
#pragma once

#include "module.h"

// The headers that a compiler says it has read. For nvcc, `toolkit` has the system's headers and linked libraries too.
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

// A question: the name of a kernel or a library call, put to the compiler as an expression, and the compiler's answer.
typedef struct {
    const char *name;
    bool is_call;
    bool is_relevant; // the source may declare it, so its answer is a part of the cache entry
    bool is_asked;    // the next compile has it
    bool needs_probe; // its own symbol may not spell out its parameters
    char *symbol;
    char *probe;     // the symbol of its probe
    char *why;       // it cannot be used, though it exists; or NULL
    bool is_refused; // asking for it has failed a compile
} NameQuery;

typedef struct {
    const Module *module;
    const char *arch;    // such as sm_90a or compute_80
    bool may_lower_arch; // to the PTX of the newest that the compiler knows
    bool is_relocatable;
    GArray *questions; // NameQuery
} ProgramRequest;

// Whether the compiler is asked for any library call.
bool request_asks_for_call(const ProgramRequest *request);
// The request's `arch` as a compiler that knows these can take it, for the caller to free.
char *program_arch(const ProgramRequest *request, const int *known, uint32_t count);
// The module's source, after a #line that names its place. The caller frees it.
char *program_source(const Module *module);
// The options that add line information, or under `is_debug` all debugging information. They end with NULL.
const char *const *options_line_information(const Module *module);
// Marks a question as one that cannot be asked. `is_in_arguments` says that the error is in its template arguments.
void question_refuse(NameQuery *question, const char *message, bool is_in_arguments);

// The file that errors about questions are in.
#define NAME_MAP "__nv_name_map"

typedef struct {
    GBytes *image;      // NULL if it failed. A cubin or PTX; from nvcc a fatbin, or a shared object for library calls
    GBytes *ptx;        // comes with `image`, and may be empty
    Includes *includes; // comes with `image`, unless the compiler could not list them
    char *log;
    GPtrArray *errors; // of LogError, if it failed
} ProgramResult;

void program_result_clear(ProgramResult *result);

// Fills in the answers to the questions that are asked. A name that is refused is not asked again.
ProgramResult program_compile(const ProgramRequest *request);
// The targets that NVRTC knows, as ints.
GArray *program_known_archs(void);
