// Keeps the modules of a command, builds each once, and answers questions about them.
#include "inputs.h"
#include "log.h"
#include "module.h"
#include "signature.h"
#include "toolkit.h"

#include "base/path.h"

#include <string.h>

static void module_free(gpointer data) {
    Module *module = data;
    host_close(module);
    g_array_unref(module->libraries);
    g_clear_pointer(&module->functions, g_hash_table_unref);
    scan_free(module->scan);
    g_ptr_array_unref(module->images);
    g_hash_table_unref(module->calls);
    g_bytes_unref(module->host_code);
    g_free(module->line_path);
    g_slist_free_full(module->host_functions_wanted, g_free);
    g_bytes_unref(module->contents);
    g_hash_table_unref(module->kernels);
    g_ptr_array_unref(module->options);
    g_ptr_array_unref(module->headers);
    g_free(module->source_path);
    g_free(module);
}

Compiler *compiler_new(Diagnostics *diags) {
    Compiler *compiler = g_new(Compiler, 1);
    *compiler = (Compiler){
        .diags = diags,
        .arena = arena_new(),
        .modules = g_ptr_array_new_with_free_func(module_free),
        .by_spec = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .inventories = g_ptr_array_new_with_free_func((GDestroyNotify)inventory_free),
        .links = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                                       (GDestroyNotify)g_ptr_array_unref),
    };
    return compiler;
}

void compiler_free(Compiler *compiler) {
    if (!compiler)
        return;
    g_ptr_array_unref(compiler->modules);
    g_hash_table_unref(compiler->by_spec);
    g_ptr_array_unref(compiler->inventories);
    g_hash_table_unref(compiler->links);
    arena_free(compiler->arena);
    g_free(compiler);
}

void compiler_set_target(Compiler *compiler, Target target) {
    compiler->target = target;
    compiler->target.gpu = target.gpu ? arena_strdup(compiler->arena, target.gpu) : NULL;
    if (target.gpu)
        toolkit_suit(target.driver_version, arch_parse(target.gpu).number);
}

static const char *directory_of(const ModuleSpec *spec) {
    return spec->directory && *spec->directory ? spec->directory : ".";
}

static void append_field(GString *identity, const char *text) {
    g_string_append_printf(identity, " %zu:%s", text ? strlen(text) : 0, text ? text : "");
}

static char *identity_of(const ModuleSpec *spec) {
    GString *identity = g_string_new(NULL);
    g_string_printf(identity, "%d %d", spec->kind, spec->compiler);
    for (const char *const *library = spec->libraries; library && *library; library++)
        append_field(g_string_append(identity, " -l"), *library);
    append_field(identity, spec->path);
    append_field(identity, spec->source);
    append_field(identity, directory_of(spec));
    for (const char *const *option = spec->options; option && *option; option++)
        append_field(identity, *option);
    return g_string_free(identity, false);
}

static const char *const *copy_words(const char *const *words, Arena *arena) {
    const size_t count = words ? g_strv_length((char **)words) : 0;
    const char **copy = ARENA_NEW(arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        copy[i] = arena_strdup(arena, words[i]);
    return copy;
}

static ModuleSpec copy_spec(const ModuleSpec *spec, Arena *arena) {
    return (ModuleSpec){
        .name = arena_strdup(arena, spec->name),
        .kind = spec->kind,
        .path = spec->path ? arena_strdup(arena, spec->path) : NULL,
        .source = spec->path ? NULL : arena_strdup(arena, spec->source),
        .directory = arena_strdup(arena, directory_of(spec)),
        .options = copy_words(spec->options, arena),
        .libraries = copy_words(spec->libraries, arena),
        .compiler = spec->compiler,
        .place = spec->place,
        .options_place = spec->options_place.source ? spec->options_place : spec->place,
    };
}

// Sets `line_path` and `first_line`.
static void place_lines(Module *module) {
    const ModuleSpec *spec = &module->spec;
    const Diagnostics *diags = module->compiler->diags;
    module->first_line = 1;
    if (spec->path) {
        module->line_path = path_absolute(spec->path);
    } else if (spec->source && spec->kind == MODULE_CUDA && spec->place.line && diags) {
        const char *first = spec->source + strspn(spec->source, " \t\r\n");
        uint32_t line = inline_place(spec, (size_t)(first - spec->source), diags).line;
        for (const char *at = spec->source; at < first; at++)
            line -= *at == '\n' && line > 1;
        module->line_path = path_absolute(diag_source_path(diags, spec->place.source));
        module->first_line = line;
    }
}

static Module *module_new(Compiler *compiler, const ModuleSpec *spec) {
    Module *module = g_new(Module, 1);
    *module = (Module){
        .images = g_ptr_array_new(),
        .compiler = compiler,
        .spec = copy_spec(spec, compiler->arena),
        .source_path = spec->path ? g_strdup(spec->path) : g_build_filename(directory_of(spec), "<inline>", NULL),
        .kernels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .calls = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .headers = g_ptr_array_new_with_free_func(g_free),
        .libraries = g_array_new(false, false, sizeof(OpenLibrary)),
    };
    module->options = options_normalize(&module->spec);
    place_lines(module);
    g_ptr_array_add(compiler->modules, module);
    return module;
}

Module *compiler_module(Compiler *compiler, const ModuleSpec *spec) {
    g_autofree char *identity = identity_of(spec);
    Module *module = g_hash_table_lookup(compiler->by_spec, identity);
    if (!module) {
        module = module_new(compiler, spec);
        g_hash_table_insert(compiler->by_spec, g_steal_pointer(&identity), module);
    }
    return module;
}

static void want(Module *module, const char *name, bool is_call, bool needs_layouts) {
    GHashTable *names = is_call ? module->calls : module->kernels;
    if (!g_hash_table_contains(names, name)) {
        g_hash_table_insert(names, g_strdup(name), NULL);
        module->is_built = false;
    }
    if (needs_layouts && !module->debug) {
        module->debug = module_new(module->compiler, &module->spec);
        module->debug->is_debug = true;
    }
    if (needs_layouts)
        want(module->debug, name, is_call, false);
}

void module_want_kernel(Module *module, const char *name, bool needs_layouts) {
    if (module->spec.kind == MODULE_CUDA)
        want(module, name, false, needs_layouts);
}

void module_want_call(Module *module, const char *name, bool needs_layouts) {
    if (module->spec.kind == MODULE_CUDA || module->spec.kind == MODULE_SHARED_OBJECT)
        want(module, name, true, needs_layouts && module->spec.kind == MODULE_CUDA);
}

static bool read_contents(Module *module, Diagnostics *diags) {
    const ModuleSpec *spec = &module->spec;
    const char *reason = NULL;
    if (module->contents)
        return true;
    if (spec->source)
        module->contents = g_bytes_new_static(spec->source, strlen(spec->source));
    else if (spec->kind == MODULE_CUDA || spec->kind == MODULE_C || spec->kind == MODULE_PTX)
        module->contents = file_read_text(spec->path, &reason);
    else
        module->contents = file_read(spec->path, &reason);
    if (reason)
        diag_error(diags, DIAG_FILE, spec->place, "cannot read '%s': %s", spec->path, reason);
    return !reason;
}

static void judge_fit(Inventory *inventory, uint32_t gpu, const Target *target) {
    const Arch arch = inventory->arch;
    if (!target->is_judged || arch_runs_on(arch, inventory->is_ptx, gpu))
        return;
    const ShortText own = arch_format(arch, inventory->is_ptx);
    inventory->image.misfit = arena_printf(inventory->arena, "its code is for %s, and %s sm_%u",
                                           inventory->offer ? inventory->offer : own.text,
                                           target->gpu ? "this GPU is" : "the target, which --arch sets, is", gpu);
}

const char *module_read_images(Module *module, GBytes *file, bool may_be_ptx, uint32_t gpu) {
    g_ptr_array_set_size(module->images, 0);
    module->builds++;
    const char *problem = images_read(module->images, file, may_be_ptx, gpu);
    g_ptr_array_extend(module->compiler->inventories, module->images, NULL, NULL);
    for (uint32_t i = 0; i < module->images->len; i++)
        judge_fit(module->images->pdata[i], gpu, &module->compiler->target);
    return problem;
}

static bool read_binary(Module *module, uint32_t gpu, Diagnostics *diags) {
    const char *problem = module_read_images(module, module->contents, module->spec.kind == MODULE_PTX, gpu);
    if (!problem && !module->images->len && module->spec.kind != MODULE_SHARED_OBJECT)
        problem = "it holds no code for a GPU, neither a cubin nor PTX";
    if (problem)
        diag_error(diags, DIAG_FILE, module->spec.place, "cannot load '%s': %s", module->source_path, problem);
    return !problem;
}

static void wrap_calls(Module *module) {
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, module->calls);
    for (gpointer name, wrapper; g_hash_table_iter_next(&iterator, &name, &wrapper);)
        if (!wrapper)
            g_hash_table_iter_replace(&iterator, shared_call_wrap(module, name));
}

static void warn_of_unused_arch(const Module *module, const char *arch) {
    const Target *target = &module->compiler->target;
    const char *own = module->spec.kind == MODULE_CUDA ? options_find(module->options, OPTION_ARCH) : NULL;
    if (!target->is_arch_given || module->is_debug)
        return;
    if (own && arch_parse(own).number && arch_parse(own).number != arch_parse(arch).number)
        diag_warning(module->compiler->diags, DIAG_IGNORED, module->spec.options_place,
                     "--arch %s does not apply to the module '%s', whose options ask for %s", arch, module->spec.name,
                     own);
    else if (module->spec.kind != MODULE_CUDA && module->images->len && target->gpu &&
             arch_parse(target->gpu).number != arch_parse(arch).number)
        diag_warning(module->compiler->diags, DIAG_IGNORED, module->spec.place,
                     "--arch %s does not apply to the module '%s', which is built already", arch, module->spec.name);
}

// Does all but compile CUDA source.
static bool prepare(Module *module, uint32_t gpu, Diagnostics *diags) {
    if (!read_contents(module, diags))
        return false;
    if (module->spec.kind == MODULE_CUDA)
        return options_check(module->options, module->spec.options_place, diags);
    if (!module->builds && ((module->spec.kind >= MODULE_SHARED_OBJECT && !host_check(module, diags)) ||
                            (module->spec.kind != MODULE_C && !read_binary(module, gpu, diags))))
        return false;
    wrap_calls(module);
    return true;
}

// Layouts are wanted from every module that might have the kernel. The compile with -G is skipped for a module whose
// source plainly lacks all such names.
static bool is_needless(const Module *module) {
    const char *text = g_bytes_get_data(module->contents, NULL);
    if (!module->is_debug || strstr(text, "include") || strstr(text, "##") || module->options->len)
        return false;
    g_autoptr(GList) names =
        g_list_concat(g_hash_table_get_keys(module->kernels), g_hash_table_get_keys(module->calls));
    for (const GList *link = names; link; link = link->next) {
        g_autofree char *plain = demangle(link->data);
        g_autofree char *identifier = name_identifier(plain);
        if (strstr(text, identifier))
            return false;
    }
    return true;
}

typedef struct {
    const GPtrArray *jobs;
    gint next;
} JobQueue;

static gpointer take_jobs(gpointer data) {
    JobQueue *queue = data;
    for (guint index; (index = (guint)g_atomic_int_add(&queue->next, 1)) < queue->jobs->len;)
        cuda_job_run(queue->jobs->pdata[index]);
    return NULL;
}

// NVRTC cleans up in each thread as it ends, which must be over before the process exits. A GThreadPool does not wait
// for that, so the threads are joined.
static void run_jobs(const GPtrArray *jobs) {
    JobQueue queue = {jobs};
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    for (uint32_t i = 1; i < MIN(jobs->len, g_get_num_processors()); i++)
        g_ptr_array_add(threads, g_thread_new("compile", take_jobs, &queue));
    take_jobs(&queue);
    for (uint32_t i = 0; i < threads->len; i++)
        g_thread_join(threads->pdata[i]);
}

void compiler_build(Compiler *compiler, const char *arch) {
    const uint32_t gpu = arch_parse(compiler->target.gpu ? compiler->target.gpu : arch).number;
    g_autoptr(GPtrArray) jobs = g_ptr_array_new();
    for (uint32_t i = 0; i < compiler->modules->len; i++) {
        Module *module = compiler->modules->pdata[i];
        if (module->is_built || module->has_failed)
            continue;
        module->is_built = true;
        module->has_failed = !prepare(module, gpu, module->is_debug ? NULL : compiler->diags);
        warn_of_unused_arch(module, arch);
        if (!module->has_failed && module->spec.kind == MODULE_CUDA && !is_needless(module))
            g_ptr_array_add(jobs, cuda_job_new(module, arch, gpu));
    }
    run_jobs(jobs);
    for (uint32_t i = 0; i < jobs->len; i++)
        cuda_job_finish(jobs->pdata[i], compiler->diags);
    for (uint32_t i = 0; i < compiler->modules->len; i++) {
        const Module *module = compiler->modules->pdata[i];
        if (module->debug && module->debug->has_failed && !module->has_failed)
            diag_warning(compiler->diags, DIAG_IGNORED, module->spec.place,
                         "the module '%s' does not compile with -G, so the fields of its structs are not checked",
                         module->spec.name);
    }
}

static bool has_wanted_host_function(const Module *module) {
    for (const GSList *link = module->host_functions_wanted; link; link = link->next)
        if (module_has_host_function(module, link->data))
            return true;
    return false;
}

void compiler_open_host_modules(Compiler *compiler) {
    for (uint32_t i = 0; i < compiler->modules->len; i++) {
        Module *module = compiler->modules->pdata[i];
        // A shared object that is named for its kernels alone is only read.
        const bool is_wanted = module->spec.kind == MODULE_C || has_wanted_host_function(module) ||
                               (module->spec.kind == MODULE_SHARED_OBJECT && !module->images->len);
        if (module->is_built && !module->has_failed && (module->host_code || (is_wanted && !module->libraries->len)))
            module->has_failed = !host_open(module, compiler->diags);
    }
}

void compiler_close_host_modules(Compiler *compiler) {
    for (uint32_t i = 0; i < compiler->modules->len; i++)
        host_close(compiler->modules->pdata[i]);
}

void module_want_host_function(Module *module, const char *name) {
    if (!g_slist_find_custom(module->host_functions_wanted, name, (GCompareFunc)g_strcmp0))
        module->host_functions_wanted = g_slist_prepend(module->host_functions_wanted, g_strdup(name));
}

void compiler_list_headers(const Compiler *compiler, bool may_run_preprocessor, GPtrArray *paths) {
    for (uint32_t i = 0; i < compiler->modules->len; i++) {
        const Module *module = compiler->modules->pdata[i];
        for (uint32_t k = 0; k < module->headers->len; k++)
            g_ptr_array_add(paths, g_strdup(module->headers->pdata[k]));
        if (module->spec.kind == MODULE_C && !module->has_failed && may_run_preprocessor)
            host_list_inputs(module, paths);
    }
}
