// Takes what a compiler made of CUDA source into its module, or reports why it made nothing.
#include "cuda_job.h"
#include "inputs.h"
#include "log.h"
#include "nvcc.h"
#include "toolkit.h"

#include "base/elf_file.h"

static void report_target(const CudaJob *job, Diagnostics *diags) {
    const Toolkit *toolkit = toolkit_open();
    g_autoptr(GArray) known = program_known_archs();
    g_autoptr(GString) list = g_string_new(NULL);
    for (uint32_t i = 0; i < known->len; i++)
        g_string_append_printf(list, "%ssm_%d", i ? ", " : "", g_array_index(known, int, i));
    const char *own = options_find(job->module->options, OPTION_ARCH);
    g_autofree char *plain = g_strdup_printf("sm_%u", arch_parse(job->arch).number);
    diag_help(diag_error(diags, DIAG_BAD_VALUE, own ? job->module->spec.options_place : NOWHERE,
                         "NVRTC %d.%d cannot compile for '%s'", toolkit->major, toolkit->minor,
                         own || arch_parse(job->arch).suffix != 'a' ? job->arch : plain),
              "it knows %s", list->str);
}

static void report_need_of_nvcc(const CudaJob *job, Diagnostics *diags) {
    const ModuleSpec *spec = &job->module->spec;
    g_autofree char *refusal = nvcc_refusal(job->module);
    if (refusal) {
        diag_help(diag_error(diags, DIAG_COMPILE, spec->options_place, "%s", refusal),
                  "run nvcc yourself to use it, and name what that builds as the module");
        return;
    }
    const LogError *cause = job->result.errors ? job->result.errors->pdata[0] : NULL;
    diag_help(diag_error(diags, DIAG_NO_GPU, spec->place, "the module '%s' needs nvcc, which is not found; %s%s",
                         spec->name,
                         cause                             ? "NVRTC says: "
                         : spec->compiler == COMPILER_NVCC ? "it has 'compiler: nvcc'"
                                                           : "it has host code",
                         cause ? cause->message : ""),
              "install the CUDA Toolkit's nvcc and a C++ compiler, and set CUDA_HOME or PATH");
}

static void report_failure(const CudaJob *job, Diagnostics *diags) {
    const Module *module = job->module;
    if (job->needs_nvcc) {
        report_need_of_nvcc(job, diags);
        return;
    }
    if (!job->result.errors) {
        diag_help(diag_error(diags, DIAG_NO_GPU, NOWHERE, "CUDA source needs NVRTC: %s", toolkit_open()->error),
                  "install the CUDA Toolkit 12 or 13, or its package cuda-nvrtc, and set CUDA_HOME to its folder");
        return;
    }
    log_add_hints(job->result.errors, &module->spec, diags);
    const LogError *first = job->result.errors->pdata[0];
    if (log_shows_unknown_target(job->result.errors))
        report_target(job, diags);
    else if (!first->path && g_str_has_prefix(first->message, "nvrtc: error: failed to open"))
        diag_error(diags, DIAG_NO_GPU, NOWHERE, "%s", first->message);
    else if (!first->path && g_str_has_prefix(first->message, "nvrtc: ") && module->options->len)
        diag_help(diag_error(diags, DIAG_COMPILE, module->spec.options_place, "%s", first->message),
                  "NVRTC takes only some of nvcc's options");
    else
        log_report(job->result.errors, module, module->source_path, diags);
}

// Warnings in the toolkit's and the system's headers are not the user's to mend.
static void report_warnings(const CudaJob *job, Diagnostics *diags) {
    const Module *module = job->module;
    const Includes *includes = job->result.includes;
    g_autoptr(GPtrArray) warnings = log_read(job->result.log, LOG_WARNINGS);
    for (uint32_t i = warnings->len; i-- > 0;) {
        const LogError *warning = warnings->pdata[i];
        if (warning->line && g_strcmp0(warning->path, module->source_path) != 0 &&
            g_strcmp0(warning->path, module->line_path) != 0 &&
            !(includes && g_ptr_array_find_with_equal_func(includes->own, warning->path, g_str_equal, NULL)))
            g_ptr_array_remove_index(warnings, i);
    }
    log_report(warnings, module, module->source_path, module->line_path ? diags : NULL);
}

// A cubin for another GPU gives way to its PTX, as it would in a fatbin.
static const char *read_result(const CudaJob *job) {
    const ProgramResult *result = &job->result;
    const bool needs_ptx = g_bytes_get_size(result->ptx) && !arch_runs_on(arch_parse(job->arch), false, job->gpu) &&
                           arch_runs_on(arch_parse(job->arch), true, job->gpu);
    const char *problem = module_read_images(job->module, needs_ptx ? result->ptx : result->image, true, job->gpu);
    Inventory *own = find_own_image(job->module->images);
    if (problem || !own)
        return problem ? problem : "it holds neither a cubin nor PTX";
    if (!own->ptx)
        inventory_add_ptx(own, result->ptx);
    return NULL;
}

static bool adopt_image(const CudaJob *job, Diagnostics *diags) {
    Module *module = job->module;
    const char *problem = read_result(job);
    if (problem) {
        diag_help(diag_error(diags, DIAG_COMPILE, module->spec.place, "%s gave no usable code for module '%s': %s",
                             job->uses_nvcc ? "nvcc" : "NVRTC", module->spec.name, problem),
                  "options such as -dlto stop it before it makes any");
        return false;
    }
    Inventory *inventory = find_own_image(module->images);
    g_clear_pointer(&module->host_code, g_bytes_unref);
    if (job->uses_nvcc && elf_has_magic(g_bytes_get_data(job->result.image, NULL), g_bytes_get_size(job->result.image)))
        module->host_code = g_bytes_ref(job->result.image);
    report_warnings(job, diags);
    for (uint32_t i = 0; job->result.includes && i < job->result.includes->own->len; i++)
        g_ptr_array_add(module->headers, g_strdup(job->result.includes->own->pdata[i]));
    for (uint32_t i = 0; job->result.includes && i < job->result.includes->toolkit->len; i++)
        g_ptr_array_add(module->headers, g_strdup(job->result.includes->toolkit->pdata[i]));
    for (uint32_t i = 0; i < job->questions->len; i++) {
        const NameQuery *question = &g_array_index(job->questions, NameQuery, i);
        g_autofree char *key = call_key(question->name);
        if (question->is_relevant && question->is_call)
            inventory_learn_call(inventory, key, or_empty(question->probe), or_empty(question->why));
        else if (question->is_relevant)
            inventory_learn(inventory, question->name, or_empty(question->symbol), or_empty(question->probe),
                            or_empty(question->why));
    }
    return true;
}

void cuda_job_finish(CudaJob *job, Diagnostics *diags) {
    Module *module = job->module;
    const bool has_code = job->result.image && !job->needs_nvcc;
    module->has_failed = !has_code || !adopt_image(job, module->is_debug ? NULL : diags);
    if (!has_code)
        report_failure(job, module->is_debug ? NULL : diags);
    g_free(job->arch);
    program_result_clear(&job->result);
    g_checksum_free(job->key);
    g_array_unref(job->questions);
    scan_free(job->scan);
    g_free(job);
}
