// Runs NVRTC once and collects its results.
#include "program.h"

#include "inputs.h"
#include "log.h"
#include "signature.h"
#include "toolkit.h"

#include "base/output.h"
#include "base/temporary.h"

#include <jansson.h>
#include <string.h>

// The file that NVRTC makes of name expressions, a line for each.
#define NAME_MAP "__nv_name_map"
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
        g_autofree char *quoted = g_strescape(path, NULL);
        g_autofree char *folder = g_path_get_dirname(path);
        g_ptr_array_add(extras->names, name);
        g_ptr_array_add(extras->texts,
                        g_strdup_printf("#line 1 \"%s\"\n%s", quoted, (const char *)g_bytes_get_data(bytes, NULL)));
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

static bool is_relocatable(const GPtrArray *options) {
    return options_find(options, "-rdc=true") || options_find(options, "--relocatable-device-code=true") ||
           options_find(options, "-dc") || options_find(options, "--device-c");
}

static nvrtcResult run(const Toolkit *toolkit, nvrtcProgram program, const Module *module, const char *arch,
                       GPtrArray *extra_options) {
    g_autofree char *target = g_strconcat(OPTION_ARCH, arch, NULL);
    g_autoptr(GPtrArray) options = g_ptr_array_new();
    g_ptr_array_add(options, OPTION_PRE_INCLUDE PRELUDE_HEADER);
    // Otherwise any plain function is an error, even one that <cuda.h> only declares.
    g_ptr_array_add(options, "--device-as-default-execution-space");
    // Errors are told from each other by the lines of source that they quote.
    for (uint32_t i = 0; i < module->options->len; i++) {
        if (!strstr(module->options->pdata[i], "-brief-diag"))
            g_ptr_array_add(options, module->options->pdata[i]);
    }
    if (!options_find(options, OPTION_ARCH))
        g_ptr_array_add(options, target);
    // This declares the device runtime, such as cudaGraphLaunch, and leaves it for the driver to link.
    if (!is_relocatable(options))
        g_ptr_array_add(options, "--extensible-whole-program");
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

static GPtrArray *read_errors(const Toolkit *toolkit, nvrtcProgram program, nvrtcResult status) {
    size_t size = 0;
    toolkit->nvrtcGetProgramLogSize(program, &size);
    g_autofree char *log = g_malloc0(size + 1);
    toolkit->nvrtcGetProgramLog(program, log);
    return log_read_nvrtc(*log ? log : toolkit->nvrtcGetErrorString(status));
}

// NULL where the error only says that the module has no such name. An error within the template arguments, or about
// the name as a whole, means that the name exists.
static char *explain(const NameQuery *question, const LogError *error, bool is_in_arguments) {
    if (strstr(error->message, "instance of function template") || strstr(error->message, "instance of overloaded"))
        return g_strdup(strchr(question->name, '<') ? "the template arguments fit no kernel of that name, or several"
                                                    : "it is a template, and needs its arguments: NAME<...>");
    if (strstr(error->message, "non-__global__"))
        return g_strdup("it is not a __global__ function");
    return is_in_arguments ? g_strdup(error->message) : NULL;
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
    question->why = explain(question, error, arguments && error->column - 1 > arguments - error->line_text);
    question->is_refused = true;
    question->is_asked = false;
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
    g_clear_pointer(&result->errors, g_ptr_array_unref);
    *result = (ProgramResult){0};
}

static ProgramResult compile_once(const Module *module, const char *arch, GArray *questions,
                                  const MarkedHeaders *marked, const Includes *known) {
    const Toolkit *toolkit = toolkit_open();
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) options = g_ptr_array_new_with_free_func(g_free);
    const ProgramInputs extras = {names, texts, options};
    add_marked_headers(marked, &extras);
    add_supplied_headers(module, known, &extras);
    g_autoptr(Temporary) folder = toolkit->major * 100 + toolkit->minor >= 1208 ? temporary_folder() : NULL;
    g_autoptr(Temporary) trace = folder ? temporary_in(folder, "trace.json") : NULL;
    if (trace)
        g_ptr_array_add(options, g_strconcat("--fdevice-time-trace=", temporary_path(folder), "/trace", NULL));

    nvrtcProgram program = NULL;
    toolkit->nvrtcCreateProgram(&program, g_bytes_get_data(module->contents, NULL), module->source_path,
                                (int)names->len, (const char *const *)texts->pdata, (const char *const *)names->pdata);
    for (uint32_t i = 0; i < questions->len; i++) {
        if (g_array_index(questions, NameQuery, i).is_asked)
            ask(toolkit, program, &g_array_index(questions, NameQuery, i));
    }
    ProgramResult result = {0};
    const nvrtcResult status = run(toolkit, program, module, arch, options);
    if (status == NVRTC_SUCCESS) {
        read_code(toolkit, program, &result);
        result.includes = trace ? read_time_trace(temporary_path(trace), marked, &extras) : NULL;
        for (uint32_t i = 0; i < questions->len; i++)
            read_answer(toolkit, program, &g_array_index(questions, NameQuery, i));
    } else {
        result.errors = read_errors(toolkit, program, status);
    }
    toolkit->nvrtcDestroyProgram(&program);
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

ProgramResult program_compile(const Module *module, const char *arch, GArray *questions) {
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(Includes) known = NULL;
    MarkedHeaders marked = {paths};
    // Each round but the last settles a question or a header.
    for (;;) {
        ProgramResult result = compile_once(module, arch, questions, &marked, known);
        marked.has_changed = false;
        if (result.errors)
            find_marked_headers(&marked, result.errors);
        drop_ambiguous_names(&marked, result.includes, module);
        if (hid_own_header(module, known, result.includes))
            known = g_steal_pointer(&result.includes);
        else if (!marked.has_changed && !(result.errors && refuse_questions(questions, result.errors)))
            return result;
        program_result_clear(&result);
    }
}
