// Builds a module from CUDA source, or takes it from the cache.
//
// A name that the source lacks fails the whole compile, so the scan decides which names to put to the compiler. Where
// it guesses wrong, the cost is one more compile.
#include "cache.h"
#include "log.h"
#include "names.h"
#include "options.h"
#include "program.h"
#include "toolkit.h"

#include <string.h>

// The toolkit's paths and their stamp, the answers to the questions, and the image.
#define ENTRY_TYPE "(aaysa(ayayay)ay)"

struct CudaJob {
    Module *module;
    const char *arch;
    Scan *scan;
    GArray *questions;
    ProgramResult result;
};

static void question_clear(gpointer data) {
    Question *question = data;
    g_free(question->symbol);
    g_free(question->probe);
    g_free(question->why);
}

CudaJob *cuda_job_new(Module *module, const char *arch) {
    CudaJob *job = g_new(CudaJob, 1);
    *job = (CudaJob){module, arch, .questions = g_array_new(false, true, sizeof(Question))};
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
    return g_hash_table_contains(scan->names, "enum");
}

static void add_question(CudaJob *job, const char *name) {
    const Scan *scan = job->scan;
    g_autofree char *identifier = name_identifier(name);
    const bool is_template = strchr(name, '<') != NULL;
    const bool looks_declared = g_hash_table_contains(scan->kernels, identifier);
    const bool is_in_toolkit = g_str_has_prefix(name, "cub::") && g_hash_table_contains(scan->names, "cub");
    const bool needs_probe = is_template || scan->has_c_linkage || has_enums(scan);
    const bool may_matter = looks_declared || (needs_probe && (is_in_toolkit || scan_may_declare(scan, identifier)));
    if (may_matter && is_expression(name)) {
        const Question question = {name, .is_asked = looks_declared || is_template, .needs_probe = needs_probe};
        g_array_append_val(job->questions, question);
    }
}

static void add_questions(CudaJob *job, GChecksum *key) {
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(job->module->kernels), (GCompareFunc)g_strcmp0);
    for (const GList *link = names; link; link = link->next)
        add_question(job, link->data);
    for (uint32_t i = 0; i < job->questions->len; i++)
        cache_key_add(key, g_array_index(job->questions, Question, i).name);
}

// Asks for the kernels that need a probe, and that a macro hid from the scan. Returns whether there are any.
static bool ask_for_missed_kernels(CudaJob *job) {
    g_autoptr(Inventory) inventory = inventory_new();
    image_read(inventory, job->result.image, MODULE_CUDA, job->arch);
    bool has_missed = false;
    for (uint32_t i = 0; i < job->questions->len; i++) {
        Question *question = &g_array_index(job->questions, Question, i);
        g_autofree char *identifier = name_identifier(question->name);
        const Routine *routine = g_hash_table_lookup(inventory->routines, identifier);
        const bool may_take_enum = has_enums(job->scan) && inventory_kernel(inventory, question->name, NULL);
        if (!question->is_asked && !question->is_refused && ((routine && routine->is_kernel) || may_take_enum))
            has_missed = question->is_asked = true;
    }
    return has_missed;
}

static void compile(CudaJob *job) {
    // Each round but the last settles at least one question.
    do {
        g_clear_pointer(&job->result.image, g_bytes_unref);
        job->result = program_compile(job->module, job->scan, job->arch, job->questions);
    } while (job->result.image ? ask_for_missed_kernels(job) : !job->result.errors);
}

static char *stamp_of(const char *const *paths, size_t count) {
    g_autoptr(GChecksum) stamp = cache_key_new("toolkit");
    for (size_t i = 0; i < count; i++)
        cache_key_add_stamp(stamp, paths[i]);
    return g_strdup(g_checksum_get_string(stamp));
}

static const char *or_empty(const char *text) {
    return text ? text : "";
}

static void store(const CudaJob *job, GChecksum *key) {
    const GPtrArray *toolkit_paths = toolkit_open()->paths;
    const char *const *paths = (const char *const *)toolkit_paths->pdata;
    g_autofree char *stamp = stamp_of(paths, toolkit_paths->len);
    GVariantBuilder answers;
    g_variant_builder_init(&answers, G_VARIANT_TYPE("a(ayayay)"));
    for (uint32_t i = 0; i < job->questions->len; i++) {
        const Question *question = &g_array_index(job->questions, Question, i);
        g_variant_builder_add(&answers, "(^ay^ay^ay)", or_empty(question->symbol), or_empty(question->probe),
                              or_empty(question->why));
    }
    g_autoptr(GVariant) entry = g_variant_ref_sink(
        g_variant_new("(@aaysa(ayayay)@ay)", g_variant_new_bytestring_array(paths, toolkit_paths->len), stamp, &answers,
                      g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, job->result.image, true)));
    g_autoptr(GBytes) bytes = g_variant_get_data_as_bytes(entry);
    cache_store(key, bytes);
}

static bool load(CudaJob *job, GChecksum *key) {
    g_autoptr(GBytes) bytes = cache_load(key);
    if (!bytes)
        return false;
    g_autoptr(GVariant) entry = g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(ENTRY_TYPE), bytes, false));
    g_auto(GStrv) paths = NULL;
    const char *stamp = NULL;
    g_autoptr(GVariant) answers = NULL;
    g_autoptr(GVariant) image = NULL;
    g_variant_get(entry, "(^aay&s@a(ayayay)@ay)", &paths, &stamp, &answers, &image);
    g_autofree char *current = stamp_of((const char *const *)paths, g_strv_length(paths));
    if (strcmp(stamp, current) != 0 || g_variant_n_children(answers) != job->questions->len)
        return false;
    for (uint32_t i = 0; i < job->questions->len; i++) {
        Question *question = &g_array_index(job->questions, Question, i);
        g_variant_get_child(answers, i, "(^ay^ay^ay)", &question->symbol, &question->probe, &question->why);
    }
    // A copy, so that the driver gets it aligned.
    job->result.image = g_bytes_new(g_variant_get_data(image), g_variant_get_size(image));
    return true;
}

static const char *target_of(const CudaJob *job) {
    const char *own = options_find(job->module->options, OPTION_ARCH);
    return own ? own : job->arch;
}

void cuda_job_run(CudaJob *job) {
    job->scan = scan_module(job->module);
    g_autoptr(GChecksum) key = cache_key_new("cuda");
    cache_key_add(key, job->scan->digest);
    cache_key_add(key, target_of(job));
    toolkit_add_to_key(key);
    add_questions(job, key);
    if (load(job, key) || toolkit_open()->error)
        return;
    compile(job);
    if (job->result.image && scan_is_current(job->scan, job->module))
        store(job, key);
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
    for (uint32_t i = 0; i < job->questions->len; i++) {
        const Question *question = &g_array_index(job->questions, Question, i);
        inventory_learn(module->inventory, question->name, or_empty(question->symbol), or_empty(question->probe),
                        or_empty(question->why));
    }
    return true;
}

void cuda_job_finish(CudaJob *job, Diagnostics *diags) {
    job->module->has_failed = !job->result.image || !adopt_image(job, diags);
    if (!job->result.image)
        report_failure(job, diags);
    g_bytes_unref(job->result.image);
    g_clear_pointer(&job->result.errors, g_ptr_array_unref);
    g_array_unref(job->questions);
    scan_free(job->scan);
    g_free(job);
}
