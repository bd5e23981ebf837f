// Builds a module from CUDA source, or takes it from the cache. NVRTC is tried first, and nvcc gets what that cannot
// do.
//
// A name that the source lacks fails the whole compile, so the scan decides which names to put to the compiler. Where
// it guesses wrong, the cost is one more compile.
#include "cuda_job.h"
#include "inputs.h"
#include "log.h"
#include "nvcc.h"
#include "signature.h"
#include "toolkit.h"

#include <string.h>

static void question_clear(gpointer data) {
    NameQuery *question = data;
    g_free(question->symbol);
    g_free(question->probe);
    g_free(question->why);
}

CudaJob *cuda_job_new(Module *module, const char *arch, uint32_t gpu) {
    const Target *target = &module->compiler->target;
    const char *own = options_find(module->options, OPTION_ARCH);
    const bool has_own = own && !matches("^(native|all|all-major)$", own);
    const Arch parsed = arch_parse(arch);
    // From Hopper on, some instructions need the target that is for that GPU alone, such as sm_90a.
    const bool is_specific = parsed.number >= 90 && parsed.number == gpu && !parsed.suffix;
    CudaJob *job = g_new(CudaJob, 1);
    *job = (CudaJob){module, has_own ? g_strdup(own) : g_strconcat(arch, is_specific ? "a" : "", NULL), gpu,
                     .questions = g_array_new(false, true, sizeof(NameQuery))};
    job->request =
        (ProgramRequest){module, job->arch, target->gpu && !target->is_arch_given && !has_own,
                         g_strcmp0(options_find(module->options, OPTION_RELOCATABLE), "true") == 0, job->questions};
    g_array_set_clear_func(job->questions, question_clear);
    return job;
}

// A name with an open bracket, a comment or the like could upset the parsing of the names that follow it.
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

bool cuda_job_weigh_question(const CudaJob *job, NameQuery *question, bool has_unread_headers) {
    const Scan *scan = job->scan;
    const bool uses_nvcc = job->uses_nvcc;
    const bool has_libraries = job->module->spec.libraries[0];
    const char *name = question->name;
    g_autofree char *identifier = name_identifier(name);
    const bool is_template = strchr(name, '<') != NULL;
    const bool looks_declared =
        question->is_call ? scan_has(scan, identifier) : g_hash_table_contains(scan->kernels, identifier);
    // A function may be in a library's header, which is not scanned, and nvcc's other headers are not either.
    const bool is_unscanned_call = question->is_call && has_libraries;
    const bool may_be_declared = scan_has(scan, identifier) || scan->pastes_names || has_unread_headers ||
                                 is_unscanned_call || (uses_nvcc && is_template) ||
                                 (g_str_has_prefix(name, "cub::") && scan_has(scan, "cub"));
    const NameQuery before = *question;
    question->needs_probe =
        is_template || scan->has_c_linkage || has_enums(scan) || has_unread_headers || question->is_call || uses_nvcc;
    question->is_relevant = looks_declared || (question->needs_probe && may_be_declared);
    question->is_asked |=
        question->is_relevant && !question->is_refused && (looks_declared || is_template || is_unscanned_call);
    return question->is_asked && (!before.is_asked || (question->needs_probe && !before.needs_probe));
}

static void add_questions(CudaJob *job, GHashTable *wanted, bool are_calls) {
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(wanted), (GCompareFunc)g_strcmp0);
    for (const GList *link = names; link; link = link->next)
        if (is_expression(link->data))
            g_array_append_vals(job->questions, &(NameQuery){link->data, are_calls}, 1);
}

// Asks for the kernels that need a probe, and that a macro hid from the scan. Returns whether there are any.
static bool ask_for_missed_kernels(CudaJob *job) {
    g_autoptr(GPtrArray) inventories = g_ptr_array_new_with_free_func((GDestroyNotify)inventory_free);
    Inventory *inventory = NULL;
    bool has_missed = false;
    for (uint32_t i = 0; i < job->questions->len; i++) {
        NameQuery *question = &g_array_index(job->questions, NameQuery, i);
        if (!question->is_relevant || question->is_call || question->is_asked || question->is_refused)
            continue;
        // Most compiles have no such question, and their image need not be parsed here.
        if (!inventory) {
            images_read(inventories, job->result.image, true, job->gpu);
            inventory = find_own_image(inventories);
        }
        if (!inventory)
            return false;
        g_autofree char *identifier = name_identifier(question->name);
        const Routine *routine = g_hash_table_lookup(inventory->routines, identifier);
        const bool may_take_enum = has_enums(job->scan) && inventory_kernel(inventory, question->name, NULL);
        if ((routine && routine->is_kernel) || may_take_enum)
            has_missed = question->is_asked = true;
    }
    return has_missed;
}

// NVRTC would take the host code of a whole program for device code, which only linking would show.
static bool goes_to_nvcc(const CudaJob *job) {
    const CompilerChoice choice = job->module->spec.compiler;
    return choice == COMPILER_NVCC ||
           (choice == COMPILER_EITHER &&
            (request_asks_for_call(&job->request) ||
             (job->request.is_relocatable && g_hash_table_contains(job->scan->functions, "main") &&
              !scan_has(job->scan, "__CUDACC_RTC__"))));
}

static bool can_use_nvcc(const CudaJob *job) {
    g_autofree char *refusal = nvcc_refusal(job->module);
    return !refusal && nvcc_find();
}

// A compile lists its headers, which may declare more of the names that are wanted, so this compiles until no question
// is left. Returns false where the source turns out to be for nvcc and not for NVRTC.
static bool compile(CudaJob *job) {
    ProgramResult *result = &job->result;
    for (;;) {
        if (!job->uses_nvcc && goes_to_nvcc(job))
            return false;
        program_result_clear(result);
        *result = job->uses_nvcc ? nvcc_compile(&job->request) : program_compile(&job->request);
        if (result->errors && !job->request.is_relocatable && log_shows_launch(result->errors))
            job->request.is_relocatable = true;
        else if (!result->image || !(cuda_job_read_sources(job, result->includes, cuda_job_toolkit_paths(job)) ||
                                     ask_for_missed_kernels(job)))
            return true;
    }
}

// Where both compilers fail, nvcc's errors count for source with host code, and NVRTC's for the rest.
static void try_nvcc(CudaJob *job, bool is_needed) {
    const GPtrArray *errors = job->result.errors;
    is_needed = is_needed || log_shows_host_code(errors) || g_hash_table_contains(job->scan->functions, "main");
    if (!can_use_nvcc(job)) {
        job->needs_nvcc = is_needed;
        return;
    }
    ProgramResult from_nvrtc = job->result;
    job->result = (ProgramResult){0};
    job->uses_nvcc = true;
    for (uint32_t i = 0; i < job->questions->len; i++) {
        NameQuery *question = &g_array_index(job->questions, NameQuery, i);
        question->is_refused = false;
        g_clear_pointer(&question->why, g_free);
    }
    cuda_job_read_sources(job, from_nvrtc.includes, cuda_job_toolkit_paths(job));
    compile(job);
    job->uses_nvcc = job->result.image || is_needed;
    program_result_clear(job->uses_nvcc ? &from_nvrtc : &job->result);
    if (!job->uses_nvcc)
        job->result = from_nvrtc;
}

void cuda_job_run(CudaJob *job) {
    const bool may_use_nvcc = job->module->spec.compiler != COMPILER_NVRTC;
    add_questions(job, job->module->kernels, false);
    if (may_use_nvcc)
        add_questions(job, job->module->calls, true);
    if (cuda_job_load(job))
        return;
    struct timespec start;
    clock_gettime(CLOCK_REALTIME, &start);
    const ProgramResult *result = &job->result;
    job->uses_nvcc = false;
    if (!goes_to_nvcc(job) && toolkit_open()->error)
        return;
    const bool is_for_nvrtc = compile(job);
    if (!is_for_nvrtc || (!result->image && may_use_nvcc && !log_shows_unknown_target(result->errors)))
        try_nvcc(job, !is_for_nvrtc);
    if (!job->needs_nvcc)
        cuda_job_store(job, start);
}
