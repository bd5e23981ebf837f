// Finds the code of CUDA source in the cache, and keeps it there.
#include "cache.h"
#include "cuda_job.h"
#include "inputs.h"
#include "nvcc.h"
#include "toolkit.h"

// The cache has two entries for a module. The first is found by the source and its options, and lists what the last
// compile read: the toolkit's library and folders, the user's headers, and the toolkit's headers. It also says whether
// nvcc made it.
#define MANIFEST_TYPE "(aayaayaayb)"
// The second is found by the state of all those files too. It has the answers to the questions, the image, the PTX and
// the log.
#define CODE_TYPE "(a(ayayay)ayayay)"

static GChecksum *source_key(const CudaJob *job, const char *kind) {
    const Module *module = job->module;
    GChecksum *key = cache_key_new(kind);
    cache_key_add(key, module->source_path);
    cache_key_add(key, g_bytes_get_data(module->contents, NULL));
    g_autofree char *settings =
        g_strdup_printf("%s %d %d %d %u %s", job->arch, job->request.may_lower_arch, module->spec.compiler,
                        module->is_debug, module->first_line, module->line_path ? module->line_path : "");
    cache_key_add(key, settings);
    for (const char *const *library = module->spec.libraries; *library; library++)
        cache_key_add(key, *library);
    // Calls decide the compiler, so a file that has them does not share a manifest with one that has none.
    cache_key_add(key, g_hash_table_size(module->calls) ? "calls" : "");
    for (uint32_t i = 0; i < module->options->len; i++)
        cache_key_add(key, module->options->pdata[i]);
    toolkit_add_to_key(key);
    return key;
}

bool cuda_job_read_sources(CudaJob *job, const Includes *includes, const GPtrArray *toolkit_paths) {
    const Module *module = job->module;
    g_clear_pointer(&job->key, g_checksum_free);
    scan_free(job->scan);
    job->key = source_key(job, "code");
    job->scan = scan_new();
    scan_add(job->scan, module->contents);
    scan_add_definitions(job->scan, module->options);
    if (includes)
        includes_read(includes, module, job->key, job->scan);
    if (job->uses_nvcc)
        nvcc_add_to_key(job->key);
    for (uint32_t i = 0; i < toolkit_paths->len; i++)
        cache_key_add_stamp(job->key, toolkit_paths->pdata[i]);

    const bool has_unread_headers =
        !includes && (job->scan->includes_by_quotes || options_name_headers(module->options));
    bool has_more = false;
    for (uint32_t i = 0; i < job->questions->len; i++) {
        NameQuery *question = &g_array_index(job->questions, NameQuery, i);
        has_more |= cuda_job_weigh_question(job, question, has_unread_headers);
        if (question->is_relevant) {
            cache_key_add(job->key, question->is_call ? "call" : "kernel");
            cache_key_add(job->key, question->name);
        }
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

// A copy, so that the driver gets it aligned, with a NUL after it.
static GBytes *bytes_from_variant(GVariant *code, size_t index) {
    g_autoptr(GVariant) bytes = g_variant_get_child_value(code, index);
    const size_t size = g_variant_get_size(bytes);
    char *copy = g_malloc0(size + 1);
    g_variant_store(bytes, copy);
    return g_bytes_new_take(copy, size);
}

const GPtrArray *cuda_job_toolkit_paths(const CudaJob *job) {
    static const GPtrArray NO_PATHS = {0};
    return job->uses_nvcc ? &NO_PATHS : toolkit_open()->paths;
}

static void store_entries(const CudaJob *job) {
    const ProgramResult *result = &job->result;
    GVariantBuilder answers;
    g_variant_builder_init(&answers, G_VARIANT_TYPE("a(ayayay)"));
    for (uint32_t i = 0; i < job->questions->len; i++) {
        const NameQuery *question = &g_array_index(job->questions, NameQuery, i);
        if (question->is_relevant)
            g_variant_builder_add(&answers, "(^ay^ay^ay)", or_empty(question->symbol), or_empty(question->probe),
                                  or_empty(question->why));
    }
    cache_store(job->key,
                g_variant_new("(a(ayayay)@ay@ay^ay)", &answers,
                              g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, result->image, true),
                              g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, result->ptx, true), result->log));
    g_autoptr(GChecksum) key = source_key(job, "manifest");
    cache_store(key, g_variant_new("(@aay@aay@aayb)", paths_to_variant(cuda_job_toolkit_paths(job)),
                                   paths_to_variant(result->includes->own), paths_to_variant(result->includes->toolkit),
                                   job->uses_nvcc));
}

bool cuda_job_load(CudaJob *job) {
    g_autoptr(GChecksum) key = source_key(job, "manifest");
    g_autoptr(GVariant) manifest = cache_load(key, MANIFEST_TYPE);
    g_autoptr(GPtrArray) toolkit_paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Includes) includes = manifest ? includes_new() : NULL;
    if (manifest) {
        paths_from_variant(manifest, 0, toolkit_paths);
        paths_from_variant(manifest, 1, includes->own);
        paths_from_variant(manifest, 2, includes->toolkit);
        gboolean is_from_nvcc = false;
        g_variant_get_child(manifest, 3, "b", &is_from_nvcc);
        job->uses_nvcc = is_from_nvcc;
    }
    cuda_job_read_sources(job, includes, toolkit_paths);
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
    g_variant_get_child(code, 3, "^ay", &job->result.log);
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

void cuda_job_store(const CudaJob *job, struct timespec start) {
    // A header that was saved during the compile may not be the one that the key stands for.
    if (job->result.includes && !has_unlisted_inputs(job->scan) && includes_are_older(job->result.includes, start))
        store_entries(job);
}
