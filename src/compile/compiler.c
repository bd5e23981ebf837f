// Keeps the modules of a command, builds each once, and answers questions about them.
#include "inputs.h"
#include "module.h"

#include <string.h>

struct Compiler {
    Diagnostics *diags;
    Arena *arena;
    GPtrArray *modules;
    GHashTable *by_spec;
    // What an earlier build returned stays valid when a module is built again for more names.
    GPtrArray *old_images;
    GPtrArray *old_inventories;
};

static void module_free(gpointer data) {
    Module *module = data;
    host_close(module);
    inventory_free(module->inventory);
    g_bytes_unref(module->image);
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
        .old_images = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
        .old_inventories = g_ptr_array_new_with_free_func((GDestroyNotify)inventory_free),
    };
    return compiler;
}

void compiler_free(Compiler *compiler) {
    if (!compiler)
        return;
    g_ptr_array_unref(compiler->modules);
    g_hash_table_unref(compiler->by_spec);
    g_ptr_array_unref(compiler->old_images);
    g_ptr_array_unref(compiler->old_inventories);
    arena_free(compiler->arena);
    g_free(compiler);
}

static const char *directory_of(const ModuleSpec *spec) {
    return spec->directory && *spec->directory ? spec->directory : ".";
}

static void append_field(GString *identity, const char *text) {
    g_string_append_printf(identity, " %zu:%s", text ? strlen(text) : 0, text ? text : "");
}

static char *identity_of(const ModuleSpec *spec) {
    GString *identity = g_string_new(NULL);
    g_string_printf(identity, "%d", spec->kind);
    append_field(identity, spec->path);
    append_field(identity, spec->source);
    append_field(identity, directory_of(spec));
    for (const char *const *option = spec->options; option && *option; option++)
        append_field(identity, *option);
    return g_string_free(identity, false);
}

static ModuleSpec copy_spec(const ModuleSpec *spec, Arena *arena) {
    const size_t count = spec->options ? g_strv_length((char **)spec->options) : 0;
    const char **options = ARENA_NEW(arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        options[i] = arena_strdup(arena, spec->options[i]);
    return (ModuleSpec){
        .name = arena_strdup(arena, spec->name),
        .kind = spec->kind,
        .path = spec->path ? arena_strdup(arena, spec->path) : NULL,
        .source = spec->path ? NULL : arena_strdup(arena, spec->source),
        .directory = arena_strdup(arena, directory_of(spec)),
        .options = options,
        .place = spec->place,
        .options_place = spec->options_place.source ? spec->options_place : spec->place,
    };
}

Module *compiler_module(Compiler *compiler, const ModuleSpec *spec) {
    g_autofree char *identity = identity_of(spec);
    Module *module = g_hash_table_lookup(compiler->by_spec, identity);
    if (module)
        return module;
    module = g_new(Module, 1);
    *module = (Module){
        .spec = copy_spec(spec, compiler->arena),
        .source_path = spec->path ? g_strdup(spec->path) : g_build_filename(directory_of(spec), "<inline>", NULL),
        .kernels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .headers = g_ptr_array_new_with_free_func(g_free),
        .inventory = inventory_new(),
        .library_file = -1,
    };
    module->options = options_normalize(&module->spec);
    g_ptr_array_add(compiler->modules, module);
    g_hash_table_insert(compiler->by_spec, g_steal_pointer(&identity), module);
    return module;
}

void module_want_kernel(Module *module, const char *name) {
    if (module->spec.kind != MODULE_CUDA || g_hash_table_contains(module->kernels, name))
        return;
    g_hash_table_add(module->kernels, g_strdup(name));
    module->is_built = false;
}

static bool is_host(const Module *module) {
    return module->spec.kind == MODULE_C || module->spec.kind == MODULE_SHARED_OBJECT;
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

static bool read_image(Module *module, const char *arch, Diagnostics *diags) {
    module->image = g_bytes_ref(module->contents);
    const char *problem = image_read(module->inventory, module->image, module->spec.kind, arch);
    if (problem)
        diag_error(diags, DIAG_FILE, module->spec.place, "cannot load '%s': %s", module->source_path, problem);
    return !problem;
}

// Does all but compile CUDA source.
static bool prepare(Compiler *compiler, Module *module, const char *arch) {
    if (!read_contents(module, compiler->diags))
        return false;
    if (is_host(module))
        return host_check(module, compiler->diags);
    if (module->spec.kind != MODULE_CUDA)
        return read_image(module, arch, compiler->diags);
    if (module->image) {
        g_ptr_array_add(compiler->old_images, g_steal_pointer(&module->image));
        g_ptr_array_add(compiler->old_inventories, module->inventory);
        module->inventory = inventory_new();
    }
    return options_check(module->options, module->spec.options_place, compiler->diags);
}

static void run_job(gpointer job, gpointer unused G_GNUC_UNUSED) {
    cuda_job_run(job);
}

static void run_jobs(const GPtrArray *jobs) {
    const int threads = (int)MIN(jobs->len, g_get_num_processors());
    GThreadPool *pool = threads > 1 ? g_thread_pool_new(run_job, NULL, threads, true, NULL) : NULL;
    for (uint32_t i = 0; i < jobs->len; i++) {
        if (pool)
            g_thread_pool_push(pool, jobs->pdata[i], NULL);
        else
            cuda_job_run(jobs->pdata[i]);
    }
    if (pool)
        g_thread_pool_free(pool, false, true);
}

void compiler_build(Compiler *compiler, const char *arch) {
    g_autoptr(GPtrArray) jobs = g_ptr_array_new();
    for (uint32_t i = 0; i < compiler->modules->len; i++) {
        Module *module = compiler->modules->pdata[i];
        if (module->is_built || module->has_failed)
            continue;
        module->is_built = true;
        module->has_failed = !prepare(compiler, module, arch);
        if (!module->has_failed && module->spec.kind == MODULE_CUDA)
            g_ptr_array_add(jobs, cuda_job_new(module, arch));
    }
    run_jobs(jobs);
    for (uint32_t i = 0; i < jobs->len; i++)
        cuda_job_finish(jobs->pdata[i], compiler->diags);
}

void compiler_open_host_modules(Compiler *compiler) {
    for (uint32_t i = 0; i < compiler->modules->len; i++) {
        Module *module = compiler->modules->pdata[i];
        if (is_host(module) && module->is_built && !module->has_failed && !module->library)
            module->has_failed = !host_open(module, compiler->diags);
    }
}

bool module_failed(const Module *module) {
    return module->has_failed;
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

bool module_is_guessing(const Module *module, const char *name) {
    return module->inventory->is_opaque || (module->scan && !module->functions && !scan_has(module->scan, name));
}

const GPtrArray *module_variables(const Module *module) {
    return module->inventory->own_variables;
}

const KernelInfo *module_kernel(const Module *module, const char *name, const char **why) {
    if (why)
        *why = NULL;
    return module->has_failed ? NULL : inventory_kernel(module->inventory, name, why);
}

const VariableInfo *module_variable(const Module *module, const char *name) {
    return module->has_failed ? NULL : inventory_variable(module->inventory, name);
}

void module_suggest(const Module *module, bool variables, Suggestion *suggestion) {
    inventory_suggest(module->inventory, variables, suggestion);
    if (variables || (!module->functions && !module->scan))
        return;
    GHashTable *functions = module->functions ? module->functions : module->scan->functions;
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(functions), (GCompareFunc)g_strcmp0);
    for (const GList *link = names; link; link = link->next) {
        if (strcmp(link->data, suggestion->wanted) != 0)
            suggestion_offer(suggestion, link->data);
    }
}

const uint8_t *module_image(const Module *module) {
    return module->image ? g_bytes_get_data(module->image, NULL) : NULL;
}
