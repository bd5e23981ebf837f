// Compiles a module with NVRTC, again if a name or a header has to be settled first, and collects the results.
#include "program.h"

#include "inputs.h"
#include "log.h"
#include "signature.h"
#include "toolkit.h"

#include "base/output.h"
#include "base/temporary.h"

#include <jansson.h>
#include <string.h>

// NVRTC turns each name expression into a line of NAME_MAP with this pragma.
#define NAME_PRAGMA "nv_mangled_name "

static char *address_expression(const NameQuery *question) {
    return g_strconcat("&", question->name, NULL);
}

static char *probe_expression(const NameQuery *question) {
    return g_strconcat("&" SIGNATURE_PROBE "<" SIGNATURE_WITHOUT_ENUMS "<decltype(&", question->name, ")>::type>",
                       NULL);
}

// NVRTC cannot read a file that starts with a byte order mark, so it gets such a header from memory. There it is found
// by the name that the source wrote, which is one of the tails of the path that NVRTC complained of.
typedef struct {
    GHashTable *paths; // by name; NULL for a name that several files have
    bool has_changed;
} MarkedHeaders;

static void find_marked_headers(MarkedHeaders *marked, const GPtrArray *errors) {
    for (uint32_t i = 0; i < errors->len; i++) {
        const LogError *error = errors->pdata[i];
        if (error->line != 1 || !error->line_text || !g_str_has_prefix(error->line_text, BYTE_ORDER_MARK))
            continue;
        for (const char *tail = error->path; tail; tail = strchr(tail + 1, '/')) {
            const char *name = tail == error->path ? tail : tail + 1;
            if (!g_hash_table_contains(marked->paths, name))
                marked->has_changed = g_hash_table_insert(marked->paths, g_strdup(name), g_strdup(error->path));
        }
    }
}

// A header in memory would hide every other file of its name.
static void drop_ambiguous_names(MarkedHeaders *marked, const Includes *includes, const Module *module) {
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, marked->paths);
    for (gpointer name, path; g_hash_table_iter_next(&iterator, &name, &path);) {
        g_autofree char *identity = path ? file_identity(path) : NULL;
        g_autoptr(GPtrArray) namesakes = includes_find(includes, module, name);
        for (uint32_t i = 0; identity && i < namesakes->len; i++) {
            g_autofree char *other = file_identity(namesakes->pdata[i]);
            if (strcmp(identity, other) != 0) {
                g_hash_table_iter_replace(&iterator, NULL);
                marked->has_changed = true;
            }
        }
    }
}

// What NVRTC is given besides the source.
typedef struct {
    GPtrArray *names; // of headers in memory
    GPtrArray *texts;
    GPtrArray *options;
} ProgramInputs;

static void add_marked_headers(const MarkedHeaders *marked, const ProgramInputs *extras) {
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, marked->paths);
    for (gpointer name, path; g_hash_table_iter_next(&iterator, &name, &path);) {
        g_autoptr(GBytes) bytes = path ? file_read_text(path, NULL) : NULL;
        if (!bytes)
            continue;
        g_autofree char *quoted = c_string(path);
        g_autofree char *folder = g_path_get_dirname(path);
        g_ptr_array_add(extras->names, name);
        g_ptr_array_add(extras->texts,
                        g_strdup_printf("#line 1 %s\n%s", quoted, (const char *)g_bytes_get_data(bytes, NULL)));
        g_ptr_array_add(extras->options, g_strconcat("-I", folder, NULL));
    }
}

// A supplied header would hide the user's own of the same name.
static void add_supplied_headers(const Module *module, const Includes *known, const ProgramInputs *extras) {
    for (const SuppliedHeader *header = SUPPLIED_HEADERS; header->name; header++) {
        g_autoptr(GPtrArray) own = includes_find(known, module, header->name);
        if (!own->len) {
            g_ptr_array_add(extras->names, (char *)header->name);
            g_ptr_array_add(extras->texts, g_strdup(header->text));
        }
    }
}

// NVRTC has no -M. Its time trace, from CUDA 12.8 on, has an event for each header that it read.
static Includes *read_time_trace(const char *path, const MarkedHeaders *marked, const ProgramInputs *extras) {
    json_auto_t *trace = json_load_file(path, 0, NULL);
    const json_t *events = json_object_get(trace, "traceEvents");
    g_autoptr(Includes) includes = includes_new();
    bool has_prelude = false;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const char *kind = NULL;
        const char *name = NULL;
        if (json_unpack(json_array_get(events, i), "{ss s{ss}}", "name", &kind, "args", "detail", &name) != 0 ||
            strcmp(kind, "Processing Header File") != 0)
            continue;
        has_prelude |= strcmp(name, PRELUDE_HEADER) == 0;
        if (g_hash_table_lookup(marked->paths, name))
            includes_add(includes, g_hash_table_lookup(marked->paths, name));
        else if (!g_str_has_prefix(name, "__nv_") &&
                 !g_ptr_array_find_with_equal_func(extras->names, name, g_str_equal, NULL))
            includes_add(includes, name);
    }
    // Every compile reads the prelude, so a trace without it does not list headers in the way that is expected here.
    return has_prelude ? g_steal_pointer(&includes) : NULL;
}

static void ask(const Toolkit *toolkit, nvrtcProgram program, const NameQuery *question) {
    g_autofree char *address = address_expression(question);
    g_autofree char *probe = probe_expression(question);
    toolkit->nvrtcAddNameExpression(program, address);
    if (question->needs_probe)
        toolkit->nvrtcAddNameExpression(program, probe);
}

static void read_lowered_name(const Toolkit *toolkit, nvrtcProgram program, const char *expression, char **symbol) {
    const char *lowered = NULL;
    g_clear_pointer(symbol, g_free);
    if (toolkit->nvrtcGetLoweredName(program, expression, &lowered) == NVRTC_SUCCESS)
        *symbol = g_strdup(lowered);
}

static void read_answer(const Toolkit *toolkit, nvrtcProgram program, NameQuery *question) {
    g_autofree char *address = address_expression(question);
    g_autofree char *probe = probe_expression(question);
    read_lowered_name(toolkit, program, address, &question->symbol);
    read_lowered_name(toolkit, program, probe, &question->probe);
}

GArray *program_known_archs(void) {
    int count = 0;
    toolkit_open()->nvrtcGetNumSupportedArchs(&count);
    GArray *known = g_array_set_size(g_array_new(false, true, sizeof(int)), (guint)count);
    toolkit_open()->nvrtcGetSupportedArchs(&g_array_index(known, int, 0));
    return known;
}

bool request_asks_for_call(const ProgramRequest *request) {
    for (uint32_t i = 0; i < request->questions->len; i++) {
        const NameQuery *question = &g_array_index(request->questions, NameQuery, i);
        if (question->is_call && question->is_asked)
            return true;
    }
    return false;
}

char *program_arch(const ProgramRequest *request, const int *known, uint32_t count) {
    const int wanted = (int)arch_parse(request->arch).number;
    int newest = 0;
    for (uint32_t i = 0; i < count; i++)
        newest = known[i] <= wanted ? MAX(newest, known[i]) : newest;
    if (request->may_lower_arch && newest && newest != wanted)
        return g_strdup_printf("compute_%d", newest);
    const char *number = after_prefix(request->arch, "sm_");
    return number && request->module->is_debug ? g_strconcat("compute_", number, NULL) : g_strdup(request->arch);
}

const char *const *options_line_information(const Module *module) {
    static const char *const NO_OPTIONS[] = {NULL};
    static const char *const FOR_LINES[] = {"-lineinfo", NULL};
    // -G defines this macro, under which a struct could have other fields than it has in the code that runs.
    static const char *const FOR_LAYOUTS[] = {"-G", "-U__CUDACC_DEBUG__", NULL};
    if (options_find(module->options, "-G") || options_find(module->options, "--device-debug"))
        return NO_OPTIONS;
    if (module->is_debug)
        return FOR_LAYOUTS;
    const bool has_own = options_find(module->options, "-lineinfo") || options_find(module->options, "--generate-line");
    return module->line_path && !has_own ? FOR_LINES : NO_OPTIONS;
}

char *program_source(const Module *module) {
    const char *text = module->contents ? g_bytes_get_data(module->contents, NULL) : "";
    g_autofree char *path = module->line_path ? c_string(module->line_path) : NULL;
    return path ? g_strdup_printf("#line %u %s\n%s", module->first_line, path, text) : g_strdup(text);
}

// NVRTC does not get --brief-diagnostics, since errors are told apart by the lines of source that they quote. Nor does
// it get nvcc's options for what it does anyway, or those for the target and -rdc, which `run` sets.
static bool is_left_out(const char *option) {
    return matches("-brief-diag|^(-O[0-3]|-g|-m64|--?expt-relaxed-constexpr)$|^(" OPTION_ARCH "|" OPTION_GENCODE
                   "|" OPTION_RELOCATABLE ")",
                   option);
}

static nvrtcResult run(const Toolkit *toolkit, nvrtcProgram program, const ProgramRequest *request,
                       GPtrArray *extra_options) {
    const Module *module = request->module;
    g_autoptr(GArray) known = program_known_archs();
    g_autofree char *arch = program_arch(request, &g_array_index(known, int, 0), known->len);
    g_autofree char *target = g_strconcat(OPTION_ARCH, arch, NULL);
    g_autoptr(GPtrArray) options = g_ptr_array_new();
    g_ptr_array_add(options, OPTION_PRE_INCLUDE PRELUDE_HEADER);
    // Otherwise any plain function is an error, even one that <cuda.h> only declares.
    g_ptr_array_add(options, "--device-as-default-execution-space");
    for (uint32_t i = 0; i < module->options->len; i++)
        if (!is_left_out(module->options->pdata[i]))
            g_ptr_array_add(options, module->options->pdata[i]);
    g_ptr_array_add(options, target);
    for (const char *const *option = options_line_information(module); *option; option++)
        g_ptr_array_add(options, (char *)*option);
    // --extensible-whole-program declares the device runtime, such as cudaGraphLaunch, for the driver to link.
    g_ptr_array_add(options, request->is_relocatable ? OPTION_RELOCATABLE "true" : "--extensible-whole-program");
    g_ptr_array_extend(options, extra_options, NULL, NULL);
    g_ptr_array_extend(options, toolkit->options, NULL, NULL);
    return toolkit->nvrtcCompileProgram(program, (int)options->len, (const char *const *)options->pdata);
}

// NULL if the program has no such output. A NUL follows the bytes.
static GBytes *read_output(nvrtcProgram program, __typeof__(nvrtcGetPTXSize) *get_size, __typeof__(nvrtcGetPTX) *get) {
    size_t size = 0;
    if (get_size(program, &size) != NVRTC_SUCCESS || !size)
        return NULL;
    char *bytes = g_malloc0(size + 1);
    get(program, bytes);
    return g_bytes_new_take(bytes, size);
}

// A virtual architecture, such as compute_90, gives PTX alone.
static void read_code(const Toolkit *toolkit, nvrtcProgram program, ProgramResult *result) {
    result->ptx = read_output(program, toolkit->nvrtcGetPTXSize, toolkit->nvrtcGetPTX);
    result->image = read_output(program, toolkit->nvrtcGetCUBINSize, toolkit->nvrtcGetCUBIN);
    if (!result->ptx)
        result->ptx = g_bytes_new_static("", 0);
    if (!result->image)
        result->image = g_bytes_ref(result->ptx);
}

static char *read_log(const Toolkit *toolkit, nvrtcProgram program) {
    size_t size = 0;
    toolkit->nvrtcGetProgramLogSize(program, &size);
    char *log = g_malloc0(size + 1);
    toolkit->nvrtcGetProgramLog(program, log);
    return log;
}

// NULL where the error only says that the module has no such name. An error within the template arguments, or about
// the name as a whole, means that the name exists.
static char *explain(const NameQuery *question, const char *message, bool is_in_arguments) {
    const bool fits_nothing =
        strstr(message, "instance of function template") || strstr(message, "instance of overloaded");
    if (fits_nothing && question->is_call)
        return g_strdup("it must be one function, not an overload or a template, that takes a cudaStream_t first");
    if (fits_nothing)
        return g_strdup(strchr(question->name, '<') ? "the template arguments fit no kernel of that name, or several"
                                                    : "it is a template, and needs its arguments: NAME<...>");
    if (strstr(message, "non-__global__"))
        return g_strdup("it is not a __global__ function");
    return is_in_arguments ? g_strdup(message) : NULL;
}

void question_refuse(NameQuery *question, const char *message, bool is_in_arguments) {
    g_free(question->why);
    question->why = explain(question, message, is_in_arguments);
    question->is_refused = true;
    question->is_asked = false;
}

// False if the error is not about this question.
static bool refuse(NameQuery *question, const LogError *error) {
    const char *pragma = error->line_text ? strstr(error->line_text, NAME_PRAGMA) : NULL;
    if (!pragma || strcmp(error->path, NAME_MAP) != 0)
        return false;
    const char *expression = pragma + strlen(NAME_PRAGMA);
    g_autofree char *address = address_expression(question);
    g_autofree char *probe = probe_expression(question);
    if (strcmp(expression, address) != 0 && strcmp(expression, probe) != 0)
        return false;
    const char *arguments = strchr(g_strrstr(expression, address), '<');
    question_refuse(question, error->message, arguments && error->column - 1 > arguments - error->line_text);
    return true;
}

static bool refuse_questions(GArray *questions, const GPtrArray *errors) {
    bool has_refused = false;
    for (uint32_t i = 0; i < questions->len; i++) {
        NameQuery *question = &g_array_index(questions, NameQuery, i);
        for (uint32_t k = 0; question->is_asked && k < errors->len; k++)
            has_refused |= refuse(question, errors->pdata[k]);
    }
    return has_refused;
}

void program_result_clear(ProgramResult *result) {
    g_bytes_unref(result->image);
    g_bytes_unref(result->ptx);
    includes_free(result->includes);
    g_free(result->log);
    g_clear_pointer(&result->errors, g_ptr_array_unref);
    *result = (ProgramResult){0};
}

static ProgramResult compile_once(const ProgramRequest *request, const MarkedHeaders *marked, const Includes *known,
                                  bool is_traced) {
    const Module *module = request->module;
    GArray *questions = request->questions;
    g_autofree char *source =
        module->spec.path ? g_strdup(g_bytes_get_data(module->contents, NULL)) : program_source(module);
    const Toolkit *toolkit = toolkit_open();
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) options = g_ptr_array_new_with_free_func(g_free);
    const ProgramInputs extras = {names, texts, options};
    add_marked_headers(marked, &extras);
    add_supplied_headers(module, known, &extras);
    g_autoptr(Temporary) folder = is_traced ? temporary_folder() : NULL;
    g_autofree char *trace = folder ? temporary_file_path(folder, "trace.json") : NULL;
    if (trace)
        g_ptr_array_add(options, g_strconcat("--fdevice-time-trace=", temporary_path(folder), "/trace", NULL));

    nvrtcProgram program = NULL;
    toolkit->nvrtcCreateProgram(&program, source, module->source_path, (int)names->len,
                                (const char *const *)texts->pdata, (const char *const *)names->pdata);
    for (uint32_t i = 0; i < questions->len; i++) {
        if (g_array_index(questions, NameQuery, i).is_asked)
            ask(toolkit, program, &g_array_index(questions, NameQuery, i));
    }
    ProgramResult result = {0};
    const nvrtcResult status = run(toolkit, program, request, options);
    result.log = read_log(toolkit, program);
    if (status == NVRTC_SUCCESS) {
        read_code(toolkit, program, &result);
        result.includes = trace ? read_time_trace(trace, marked, &extras) : NULL;
        for (uint32_t i = 0; i < questions->len; i++)
            read_answer(toolkit, program, &g_array_index(questions, NameQuery, i));
    } else {
        result.errors = log_read(*result.log ? result.log : toolkit->nvrtcGetErrorString(status), LOG_ERRORS);
    }
    toolkit->nvrtcDestroyProgram(&program);
    return result;
}

typedef struct {
    const ProgramRequest *request;
    const MarkedHeaders *marked;
    const Includes *known;
    ProgramResult result;
} TracedCompile;

static gpointer compile_traced(gpointer data) {
    TracedCompile *compile = data;
    compile->result = compile_once(compile->request, compile->marked, compile->known, true);
    return NULL;
}

// A compile that fails leaves its time trace open in its thread. A later one there may then abort, or write a file
// called .json. So each traced compile has a thread of its own, and source that can have no headers is not traced.
static ProgramResult compile_and_list(const ProgramRequest *request, const MarkedHeaders *marked,
                                      const Includes *known) {
    const Module *module = request->module;
    const Toolkit *toolkit = toolkit_open();
    const bool has_headers = options_find(module->options, OPTION_PRE_INCLUDE) ||
                             matches("include|import|\\\\\\r?\\n", g_bytes_get_data(module->contents, NULL));
    if (has_headers && toolkit->major * 100 + toolkit->minor >= 1208) {
        TracedCompile compile = {request, marked, known};
        g_thread_join(g_thread_new("nvrtc", compile_traced, &compile));
        return compile.result;
    }
    ProgramResult result = compile_once(request, marked, known, false);
    result.includes = result.image && !has_headers ? includes_new() : NULL;
    return result;
}

// Whether a header that was supplied has a namesake in a folder that only the compile has shown to matter.
static bool hid_own_header(const Module *module, const Includes *known, const Includes *found) {
    bool did = false;
    for (const SuppliedHeader *header = SUPPLIED_HEADERS; header->name && !did && !known && found; header++) {
        g_autoptr(GPtrArray) before = includes_find(NULL, module, header->name);
        g_autoptr(GPtrArray) now = includes_find(found, module, header->name);
        did = now->len && !before->len;
    }
    return did;
}

ProgramResult program_compile(const ProgramRequest *request) {
    const Module *module = request->module;
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(Includes) known = NULL;
    MarkedHeaders marked = {paths};
    // Each round but the last settles a question or a header.
    for (;;) {
        ProgramResult result = compile_and_list(request, &marked, known);
        marked.has_changed = false;
        if (result.errors)
            find_marked_headers(&marked, result.errors);
        drop_ambiguous_names(&marked, result.includes, module);
        if (hid_own_header(module, known, result.includes))
            known = g_steal_pointer(&result.includes);
        else if (!marked.has_changed && !(result.errors && refuse_questions(request->questions, result.errors)))
            return result;
        program_result_clear(&result);
    }
}
