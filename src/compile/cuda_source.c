// Builds a module from CUDA source, or takes it from the cache.
//
// A name that the source lacks fails the whole compile, so the scan decides which names to put to the compiler. Where
// it guesses wrong, the cost is one more compile.
#include "cache.h"
#include "inputs.h"
#include "log.h"
#include "program.h"
#include "signature.h"
#include "toolkit.h"

#include <string.h>

// The cache has two entries for a module. The first is found by the source and its options, and lists what the last
// compile read: the toolkit's library and folders, the user's headers, and the toolkit's headers.
#define MANIFEST_TYPE "(aayaayaay)"
// The second is found by the state of all those files too. It has the answers to the questions, the image and the PTX.
#define CODE_TYPE "(a(ayayay)ayay)"

struct CudaJob {
    Module *module;
    const char *arch;
    Scan *scan;
    GChecksum *key; // of the code
    GArray *questions;
    ProgramResult result;
};

static void question_clear(gpointer data) {
    NameQuery *question = data;
    g_free(question->symbol);
    g_free(question->probe);
    g_free(question->why);
}

CudaJob *cuda_job_new(Module *module, const char *arch) {
    CudaJob *job = g_new(CudaJob, 1);
    *job = (CudaJob){module, arch, .questions = g_array_new(false, true, sizeof(NameQuery))};
    g_array_set_clear_func(job->questions, question_clear);
    return job;
}

// Anything else could upset the parsing of the names that follow it.
static bool is_expression(const char *name) {
    int depth = 0;
    for (const char *at = name; *at && depth >= 0; at++) {
        depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
        if (!g_ascii_isprint(*at) || strchr(";{}#\"\\", *at))
            return false;
    }
    return depth == 0 && !strstr(name, "//") && !strstr(name, "/*") && !g_str_has_suffix(name, " ");
}

static bool has_enums(const Scan *scan) {
    return scan_has(scan, "enum");
}

// Returns whether the compiler must be asked more than it has been.
static bool weigh_question(NameQuery *question, const Scan *scan, bool has_unread_headers) {
    const char *name = question->name;
    g_autofree char *identifier = name_identifier(name);
    const bool is_template = strchr(name, '<') != NULL;
    const bool looks_declared = g_hash_table_contains(scan->kernels, identifier);
    const bool may_be_declared = scan_has(scan, identifier) || scan->pastes_names || has_unread_headers ||
                                 (g_str_has_prefix(name, "cub::") && scan_has(scan, "cub"));
    const NameQuery before = *question;
    question->needs_probe = is_template || scan->has_c_linkage || has_enums(scan) || has_unread_headers;
    question->is_relevant = looks_declared || (question->needs_probe && may_be_declared);
    question->is_asked |= question->is_relevant && !question->is_refused && (looks_declared || is_template);
    return question->is_asked && (!before.is_asked || (question->needs_probe && !before.needs_probe));
}

static void add_questions(CudaJob *job) {
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(job->module->kernels), (GCompareFunc)g_strcmp0);
    for (const GList *link = names; link; link = link->next)
        if (is_expression(link->data))
            g_array_append_val(job->questions, (NameQuery){link->data});
}

// Asks for the kernels that need a probe, and that a macro hid from the scan. Returns whether there are any.
static bool ask_for_missed_kernels(CudaJob *job) {
    g_autoptr(Inventory) inventory = inventory_new();
    image_read(inventory, job->result.image, MODULE_CUDA, job->arch);
    bool has_missed = false;
    for (uint32_t i = 0; i < job->questions->len; i++) {
        NameQuery *question = &g_array_index(job->questions, NameQuery, i);
        g_autofree char *identifier = name_identifier(question->name);
        const Routine *routine = g_hash_table_lookup(inventory->routines, identifier);
        const bool may_take_enum = has_enums(job->scan) && inventory_kernel(inventory, question->name, NULL);
        if (question->is_relevant && !question->is_asked && !question->is_refused &&
            ((routine && routine->is_kernel) || may_take_enum))
            has_missed = question->is_asked = true;
    }
    return has_missed;
}

static const char *or_empty(const char *text) {
    return text ? text : "";
}

static const char *target_of(const CudaJob *job) {
    const char *own = options_find(job->module->options, OPTION_ARCH);
    return own ? own : job->arch;
}

static GChecksum *source_key(const CudaJob *job, const char *kind) {
    const Module *module = job->module;
    GChecksum *key = cache_key_new(kind);
    cache_key_add(key, module->source_path);
    cache_key_add(key, g_bytes_get_data(module->contents, NULL));
    cache_key_add(key, target_of(job));
    for (uint32_t i = 0; i < module->options->len; i++)
        cache_key_add(key, module->options->pdata[i]);
    toolkit_add_to_key(key);
    return key;
}

// Reads the source and its headers, which may be NULL, and works out from them the questions and the key of the code.
// Returns whether the compiler must be asked more than it has been.
static bool read_sources(CudaJob *job, const Includes *includes, const GPtrArray *toolkit_paths) {
    const Module *module = job->module;
    g_clear_pointer(&job->key, g_checksum_free);
    scan_free(job->scan);
    job->key = source_key(job, "code");
    job->scan = scan_new();
    scan_add(job->scan, g_bytes_get_data(module->contents, NULL), g_bytes_get_size(module->contents));
    scan_add_definitions(job->scan, module->options);
    if (includes)
        includes_read(includes, module, job->key, job->scan);
    for (uint32_t i = 0; i < toolkit_paths->len; i++)
        cache_key_add_stamp(job->key, toolkit_paths->pdata[i]);

    const bool has_unread_headers =
        !includes && (job->scan->includes_by_quotes || options_name_headers(module->options));
    bool has_more = false;
    for (uint32_t i = 0; i < job->questions->len; i++) {
        NameQuery *question = &g_array_index(job->questions, NameQuery, i);
        has_more |= weigh_question(question, job->scan, has_unread_headers);
        if (question->is_relevant)
            cache_key_add(job->key, question->name);
    }
    return has_more;
}

static GVariant *paths_to_variant(const GPtrArray *paths) {
    return g_variant_new_bytestring_array((const char *const *)paths->pdata, paths->len);
}

static void paths_from_variant(GVariant *manifest, size_t index, GPtrArray *paths) {
    GVariantIter *iterator = NULL;
    g_variant_get_child(manifest, index, "aay", &iterator);
    for (char *path; g_variant_iter_next(iterator, "^ay", &path);)
        g_ptr_array_add(paths, path);
    g_variant_iter_free(iterator);
}

// A copy, so that the driver gets it aligned.
static GBytes *bytes_from_variant(GVariant *code, size_t index) {
    g_autoptr(GVariant) bytes = g_variant_get_child_value(code, index);
    return g_bytes_new(g_variant_get_data(bytes), g_variant_get_size(bytes));
}

static void store(const CudaJob *job) {
    const ProgramResult *result = &job->result;
    GVariantBuilder answers;
    g_variant_builder_init(&answers, G_VARIANT_TYPE("a(ayayay)"));
    for (uint32_t i = 0; i < job->questions->len; i++) {
        const NameQuery *question = &g_array_index(job->questions, NameQuery, i);
        if (question->is_relevant)
            g_variant_builder_add(&answers, "(^ay^ay^ay)", or_empty(question->symbol), or_empty(question->probe),
                                  or_empty(question->why));
    }
    cache_store(job->key, g_variant_new("(a(ayayay)@ay@ay)", &answers,
                                        g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, result->image, true),
                                        g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, result->ptx, true)));
    g_autoptr(GChecksum) key = source_key(job, "manifest");
    cache_store(key,
                g_variant_new("(@aay@aay@aay)", paths_to_variant(toolkit_open()->paths),
                              paths_to_variant(result->includes->own), paths_to_variant(result->includes->toolkit)));
}

// After a miss the job still has its questions, by the headers of the last compile if there was one.
static bool load(CudaJob *job) {
    g_autoptr(GChecksum) key = source_key(job, "manifest");
    g_autoptr(GVariant) manifest = cache_load(key, MANIFEST_TYPE);
    g_autoptr(GPtrArray) toolkit_paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Includes) includes = manifest ? includes_new() : NULL;
    if (manifest) {
        paths_from_variant(manifest, 0, toolkit_paths);
        paths_from_variant(manifest, 1, includes->own);
        paths_from_variant(manifest, 2, includes->toolkit);
    }
    read_sources(job, includes, toolkit_paths);
    g_autoptr(GVariant) code = manifest ? cache_load(job->key, CODE_TYPE) : NULL;
    if (!code)
        return false;

    g_autoptr(GVariant) answers = g_variant_get_child_value(code, 0);
    for (uint32_t i = 0, next = 0; i < job->questions->len; i++) {
        NameQuery *question = &g_array_index(job->questions, NameQuery, i);
        if (question->is_relevant)
            g_variant_get_child(answers, next++, "(^ay^ay^ay)", &question->symbol, &question->probe, &question->why);
    }
    job->result = (ProgramResult){bytes_from_variant(code, 1), bytes_from_variant(code, 2), g_steal_pointer(&includes)};
    return true;
}

// With these the code depends on more than the files that were read: on files that are absent, or on the time.
static bool has_unlisted_inputs(const Scan *scan) {
    static const char *const NAMES[] = {"__has_include", "__has_include_next", "__DATE__", "__TIME__", "__TIMESTAMP__"};
    bool has = g_getenv("NVRTC_APPEND_FLAGS");
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++)
        has |= scan_has(scan, NAMES[i]);
    return has;
}

void cuda_job_run(CudaJob *job) {
    add_questions(job);
    if (load(job) || toolkit_open()->error)
        return;
    struct timespec start;
    clock_gettime(CLOCK_REALTIME, &start);
    ProgramResult *result = &job->result;
    do {
        program_result_clear(result);
        *result = program_compile(job->module, job->arch, job->questions);
    } while (result->image &&
             (read_sources(job, result->includes, toolkit_open()->paths) || ask_for_missed_kernels(job)));
    // A header that was saved during the compile may not be the one that the key stands for.
    if (result->includes && !has_unlisted_inputs(job->scan) && includes_are_older(result->includes, start))
        store(job);
}

static void report_target(const CudaJob *job, Diagnostics *diags) {
    const Toolkit *toolkit = toolkit_open();
    int count = 0;
    toolkit->nvrtcGetNumSupportedArchs(&count);
    g_autofree int *known = g_new0(int, count);
    toolkit->nvrtcGetSupportedArchs(known);
    g_autoptr(GString) list = g_string_new(NULL);
    for (int i = 0; i < count; i++)
        g_string_append_printf(list, "%ssm_%d", i ? ", " : "", known[i]);
    const Place place = target_of(job) == job->arch ? NOWHERE : job->module->spec.options_place;
    diag_help(diag_error(diags, DIAG_BAD_VALUE, place, "NVRTC %d.%d cannot compile for '%s'", toolkit->major,
                         toolkit->minor, target_of(job)),
              "it knows %s", list->str);
}

static void report_failure(const CudaJob *job, Diagnostics *diags) {
    const Module *module = job->module;
    if (!job->result.errors) {
        diag_help(diag_error(diags, DIAG_NO_GPU, NOWHERE, "CUDA source needs NVRTC: %s", toolkit_open()->error),
                  "install the CUDA Toolkit 12 or 13, or its package cuda-nvrtc, and set CUDA_HOME to its folder");
        return;
    }
    log_add_hints(job->result.errors, &module->spec, diags);
    const LogError *first = job->result.errors->pdata[0];
    if (!first->path && strstr(first->message, "invalid value for --gpu-architecture"))
        report_target(job, diags);
    else if (!first->path && g_str_has_prefix(first->message, "nvrtc: error: failed to open"))
        diag_error(diags, DIAG_NO_GPU, NOWHERE, "%s", first->message);
    else if (!first->path && g_str_has_prefix(first->message, "nvrtc: ") && module->options->len)
        diag_help(diag_error(diags, DIAG_COMPILE, module->spec.options_place, "%s", first->message),
                  "NVRTC takes only some of nvcc's options; it optimises without -O3");
    else
        log_report(job->result.errors, &module->spec, module->source_path, module->contents, diags);
}

static bool adopt_image(const CudaJob *job, Diagnostics *diags) {
    Module *module = job->module;
    module->image = g_bytes_ref(job->result.image);
    const char *problem = image_read(module->inventory, module->image, MODULE_CUDA, job->arch);
    if (problem) {
        diag_help(diag_error(diags, DIAG_COMPILE, module->spec.place, "NVRTC gave no usable code for module '%s': %s",
                             module->spec.name, problem),
                  "options such as -dlto stop it before it makes any");
        return false;
    }
    inventory_add_ptx(module->inventory, job->result.ptx);
    for (uint32_t i = 0; job->result.includes && i < job->result.includes->own->len; i++)
        g_ptr_array_add(module->headers, g_strdup(job->result.includes->own->pdata[i]));
    for (uint32_t i = 0; job->result.includes && i < job->result.includes->toolkit->len; i++)
        g_ptr_array_add(module->headers, g_strdup(job->result.includes->toolkit->pdata[i]));
    for (uint32_t i = 0; i < job->questions->len; i++) {
        const NameQuery *question = &g_array_index(job->questions, NameQuery, i);
        if (question->is_relevant)
            inventory_learn(module->inventory, question->name, or_empty(question->symbol), or_empty(question->probe),
                            or_empty(question->why));
    }
    return true;
}

void cuda_job_finish(CudaJob *job, Diagnostics *diags) {
    job->module->has_failed = !job->result.image || !adopt_image(job, diags);
    if (!job->result.image)
        report_failure(job, diags);
    program_result_clear(&job->result);
    g_checksum_free(job->key);
    g_array_unref(job->questions);
    scan_free(job->scan);
    g_free(job);
}
