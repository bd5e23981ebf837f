#include "program.h"

#include "files.h"
#include "log.h"
#include "options.h"
#include "signature.h"
#include "toolkit.h"

#include <string.h>

// The file that NVRTC makes of name expressions, a line for each.
#define NAME_MAP "__nv_name_map"
#define NAME_PRAGMA "nv_mangled_name "

static char *address_expression(const Question *question) {
    return g_strconcat("&", question->name, NULL);
}

static char *probe_expression(const Question *question) {
    return g_strconcat("&" SIGNATURE_PROBE "<" SIGNATURE_WITHOUT_ENUMS "<decltype(&", question->name, ")>::type>",
                       NULL);
}

// NVRTC cannot read a file with a byte order mark, so it gets such a header from memory, and its folder to search.
static void add_marked_headers(const Scan *scan, GPtrArray *names, GPtrArray *texts, GPtrArray *includes) {
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, scan->headers);
    for (gpointer name, path; g_hash_table_iter_next(&iterator, &name, &path);) {
        g_autoptr(GBytes) bytes = file_read(path, NULL);
        const char *text = bytes ? g_bytes_get_data(bytes, NULL) : "";
        if (!g_str_has_prefix(text, BYTE_ORDER_MARK))
            continue;
        g_autofree char *quoted = g_strescape(path, NULL);
        g_autofree char *folder = g_path_get_dirname(path);
        g_ptr_array_add(names, name);
        g_ptr_array_add(texts, g_strdup_printf("#line 1 \"%s\"\n%s", quoted, text + strlen(BYTE_ORDER_MARK)));
        g_ptr_array_add(includes, g_strconcat("-I", folder, NULL));
    }
}

static nvrtcProgram create(const Toolkit *toolkit, const Module *module, const Scan *scan, GPtrArray *includes) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    add_marked_headers(scan, names, texts, includes);
    for (const SuppliedHeader *header = SUPPLIED_HEADERS; header->name; header++) {
        // A supplied header would hide the user's own of the same name.
        if (!g_hash_table_contains(scan->headers, header->name)) {
            g_ptr_array_add(names, (char *)header->name);
            g_ptr_array_add(texts, g_strdup(header->text));
        }
    }
    nvrtcProgram program = NULL;
    toolkit->nvrtcCreateProgram(&program, g_bytes_get_data(module->contents, NULL), module->source_path,
                                (int)names->len, (const char *const *)texts->pdata, (const char *const *)names->pdata);
    return program;
}

static void ask(const Toolkit *toolkit, nvrtcProgram program, const Question *question) {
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

static void read_answer(const Toolkit *toolkit, nvrtcProgram program, Question *question) {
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
                       GPtrArray *includes) {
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
    g_ptr_array_extend(options, includes, NULL, NULL);
    g_ptr_array_extend(options, toolkit->options, NULL, NULL);
    return toolkit->nvrtcCompileProgram(program, (int)options->len, (const char *const *)options->pdata);
}

// A virtual architecture, such as compute_90, gives PTX alone.
static GBytes *read_image(const Toolkit *toolkit, nvrtcProgram program) {
    size_t size = 0;
    const bool is_cubin = toolkit->nvrtcGetCUBINSize(program, &size) == NVRTC_SUCCESS && size;
    if (!is_cubin)
        toolkit->nvrtcGetPTXSize(program, &size);
    char *bytes = g_malloc0(size + 1);
    (is_cubin ? toolkit->nvrtcGetCUBIN : toolkit->nvrtcGetPTX)(program, bytes);
    return g_bytes_new_take(bytes, size);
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
static char *explain(const Question *question, const LogError *error, bool is_in_arguments) {
    if (strstr(error->message, "instance of function template") || strstr(error->message, "instance of overloaded"))
        return g_strdup(strchr(question->name, '<') ? "the template arguments fit no kernel of that name, or several"
                                                    : "it is a template, and needs its arguments: NAME<...>");
    if (strstr(error->message, "non-__global__"))
        return g_strdup("it is not a __global__ function");
    return is_in_arguments ? g_strdup(error->message) : NULL;
}

// False if the error is not about this question.
static bool refuse(Question *question, const LogError *error) {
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
        Question *question = &g_array_index(questions, Question, i);
        for (uint32_t k = 0; question->is_asked && k < errors->len; k++)
            has_refused |= refuse(question, errors->pdata[k]);
    }
    return has_refused;
}

ProgramResult program_compile(const Module *module, const Scan *scan, const char *arch, GArray *questions) {
    const Toolkit *toolkit = toolkit_open();
    g_autoptr(GPtrArray) includes = g_ptr_array_new_with_free_func(g_free);
    nvrtcProgram program = create(toolkit, module, scan, includes);
    for (uint32_t i = 0; i < questions->len; i++) {
        if (g_array_index(questions, Question, i).is_asked)
            ask(toolkit, program, &g_array_index(questions, Question, i));
    }
    ProgramResult result = {0};
    const nvrtcResult status = run(toolkit, program, module, arch, includes);
    if (status == NVRTC_SUCCESS) {
        result.image = read_image(toolkit, program);
        for (uint32_t i = 0; i < questions->len; i++)
            read_answer(toolkit, program, &g_array_index(questions, Question, i));
    } else {
        result.errors = read_errors(toolkit, program, status);
        if (refuse_questions(questions, result.errors))
            g_clear_pointer(&result.errors, g_ptr_array_unref);
    }
    toolkit->nvrtcDestroyProgram(&program);
    return result;
}
