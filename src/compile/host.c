// Modules of host functions: shared objects, and C source that becomes one. C source is compiled by every run and never
// cached, since nothing lists all that a C compiler, its wrapper and its linker read.
#include "inputs.h"
#include "log.h"
#include "module.h"
#include "nvcc.h"

#include "base/elf_file.h"
#include "base/output.h"
#include "base/path.h"
#include "base/temporary.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// Lists the functions from the file's own table of symbols, since the loader would also find what its dependencies
// define.
static bool read_functions(Module *module, GBytes *object, Diagnostics *diags) {
    ElfFile file;
    const char *problem = elf_open(&file, g_bytes_get_data(object, NULL), g_bytes_get_size(object));
    if (!problem && file.header.e_type != ET_DYN)
        problem = "it was not linked with -shared";
    if (problem) {
        diag_error(diags, DIAG_FILE, module->spec.place, "module '%s' is no shared object: %s", module->spec.name,
                   problem);
        return false;
    }
    module->functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const ElfSymbols symbols = elf_symbols(&file, SHT_DYNSYM);
    for (size_t i = 0; i < symbols.count; i++) {
        const Elf64_Sym symbol = elf_symbol(&symbols, i);
        const int type = ELF64_ST_TYPE(symbol.st_info);
        if (symbol.st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_GNU_IFUNC))
            g_hash_table_add(module->functions, g_strdup(elf_symbol_name(&symbols, &symbol)));
    }
    return true;
}

bool host_check(Module *module, Diagnostics *diags) {
    if (module->spec.kind == MODULE_SHARED_OBJECT)
        return read_functions(module, module->contents, diags);
    module->scan = scan_new();
    scan_add(module->scan, module->contents);
    scan_add_definitions(module->scan, module->options);
    return true;
}

static const char *compiler_command(void) {
    const char *chosen = g_getenv("CC");
    return chosen && *chosen ? chosen : "cc";
}

char *host_compiler_path(void) {
    g_auto(GStrv) words = NULL;
    g_autofree char *program =
        g_shell_parse_argv(compiler_command(), NULL, &words, NULL) ? g_find_program_in_path(words[0]) : NULL;
    return program ? g_canonicalize_filename(program, NULL) : NULL;
}

// The words of $CC, the first as a full path.
static GStrv find_compiler(const Module *module, Diagnostics *diags) {
    char *program = host_compiler_path();
    if (!program) {
        diag_help(diag_error(diags, DIAG_NO_GPU, module->spec.place,
                             "module '%s' needs a C compiler, and '%s' is not found", module->spec.name,
                             compiler_command()),
                  "install gcc or clang, or set CC");
        return NULL;
    }
    GStrv words = NULL;
    g_shell_parse_argv(compiler_command(), NULL, &words, NULL);
    g_free(words[0]);
    words[0] = program;
    return words;
}

// The compiler runs in the module's directory, from which paths in any option then start.
static bool run_compiler(const Module *module, GStrv compiler, const char *source, const char *output,
                         Diagnostics *diags) {
    g_autoptr(GPtrArray) command = g_ptr_array_new_with_free_func(g_free);
    add_words(command, (const char *const *)compiler);
    add_words(command, (const char *const[]){"-shared", "-fPIC", "-O2", "-ftabstop=1", "-iquote", ".", "-o", output,
                                             "-x", "c", source, "-x", "none", NULL});
    add_words(command, module->spec.options);
    g_ptr_array_extend_and_steal(command, libraries_to_options(&module->spec));
    add_words(command, (const char *const[]){"-lm", "-fdiagnostics-color=never", NULL});
    g_ptr_array_add(command, NULL);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LC_ALL", "C", true);
    g_autofree char *log = NULL;
    g_autoptr(GError) error = NULL;
    int status = 0;
    const bool ok = g_spawn_sync(module->spec.directory, (char **)command->pdata, environment,
                                 G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL, &log, &status, &error) &&
                    status == 0;
    g_autoptr(GPtrArray) messages = log_read(error ? error->message : log, ok ? LOG_WARNINGS : LOG_ERRORS);
    for (uint32_t i = 0; i < messages->len; i++) {
        LogError *found = messages->pdata[i];
        g_autofree char *path = found->path;
        found->path = path ? path_join(module->spec.directory, path) : NULL;
    }
    log_report(messages, module, source, diags);
    return ok;
}

// The files of one run of the C compiler.
typedef struct {
    Temporary *folder;
    char *source;
    char *output;
} Workspace;

static bool workspace_open(Workspace *workspace, const ModuleSpec *spec, Diagnostics *diags) {
    Temporary *folder = temporary_folder();
    if (!folder) {
        diag_error(diags, DIAG_OUTPUT, spec->place, "cannot build module '%s' in %s: %s", spec->name, g_get_tmp_dir(),
                   g_strerror(errno));
        return false;
    }
    *workspace = (Workspace){folder, spec->path ? path_absolute(spec->path) : temporary_file_path(folder, "module.c"),
                             temporary_file_path(folder, "module.so")};
    return spec->path || output_write(workspace->source, spec->source, strlen(spec->source), spec->place, diags);
}

static void workspace_clear(Workspace *workspace) {
    temporary_free(workspace->folder);
    g_free(workspace->output);
    g_free(workspace->source);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Workspace, workspace_clear)

static GBytes *build(const Module *module, Diagnostics *diags) {
    const ModuleSpec *spec = &module->spec;
    g_auto(GStrv) compiler = find_compiler(module, diags);
    g_auto(Workspace) workspace = {0};
    if (!compiler || !workspace_open(&workspace, spec, diags) ||
        !run_compiler(module, compiler, workspace.source, workspace.output, diags))
        return NULL;
    GBytes *object = file_read(workspace.output, NULL);
    if (!object)
        diag_error(diags, DIAG_COMPILE, spec->place, "the C compiler made nothing of module '%s'", spec->name);
    return object;
}

// Only options that steer the preprocessor are passed on, since others can make the compiler run a program.
static void add_preprocessor_options(GPtrArray *command, const ModuleSpec *spec, GPtrArray *paths) {
    static const char WITH_VALUE[] = "^(-[IDU]|-i(nclude|macros|quote|system|dirafter)|--(include|imacros))";
    for (const char *const *word = spec->options; *word; word++) {
        if (matches(WITH_VALUE, *word)) {
            g_autofree char *alone = g_strconcat(WITH_VALUE, "$", NULL);
            const bool takes_next = matches(alone, *word);
            if (!takes_next && !strchr(*word, '@'))
                g_ptr_array_add(command, g_strdup(*word));
            else if (takes_next && word[1] && word[1][0] != '@')
                add_words(command, (const char *const[]){word[0], word[1], NULL});
            word += takes_next && word[1];
        } else if (**word != '-' && **word != '@') {
            // Another source, an object or a library.
            g_ptr_array_add(paths, path_join(spec->directory, *word));
            if (g_str_has_suffix(*word, ".c"))
                g_ptr_array_add(command, g_strdup(*word));
        }
    }
}

void host_list_inputs(const Module *module, GPtrArray *paths) {
    const ModuleSpec *spec = &module->spec;
    g_auto(GStrv) compiler = find_compiler(module, NULL);
    g_auto(Workspace) workspace = {0};
    if (!compiler || !workspace_open(&workspace, spec, NULL))
        return;
    g_autoptr(GPtrArray) command = g_ptr_array_new_with_free_func(g_free);
    add_words(command, (const char *const *)compiler);
    add_words(command, (const char *const[]){"-E", "-O2", "-iquote", ".", "-x", "c", workspace.source, NULL});
    add_preprocessor_options(command, spec, paths);
    g_ptr_array_add(command, NULL);

    g_autofree char *text = NULL;
    g_spawn_sync(spec->directory, (char **)command->pdata, NULL, G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &text, NULL,
                 NULL, NULL);
    preprocessed_list_files(text ? text : "", spec->directory, paths);
}

static char *descriptor_path(int descriptor) {
    return g_strdup_printf("/proc/self/fd/%d", descriptor);
}

// A file in memory needs no folder that can be written and executed from. It stays open, since the loader would take
// another module with the same descriptor for this one.
static char *hold_in_memory(const Module *module, GBytes *object, OpenLibrary *library, Diagnostics *diags) {
    library->file = memfd_create("cugraphrun-module", MFD_CLOEXEC);
    if (library->file >= 0 && write_all(library->file, g_bytes_get_data(object, NULL), g_bytes_get_size(object)) == 0)
        return descriptor_path(library->file);
    diag_error(diags, DIAG_OUTPUT, module->spec.place, "cannot hold module '%s' in memory: %s", module->spec.name,
               g_strerror(errno));
    return NULL;
}

static char *find_or_make_file(Module *module, OpenLibrary *library, Diagnostics *diags) {
    if (module->spec.kind == MODULE_SHARED_OBJECT)
        return path_join(".", module->spec.path);
    const bool is_c = module->spec.kind == MODULE_C;
    g_autoptr(GBytes) object = is_c ? build(module, diags) : g_steal_pointer(&module->host_code);
    return object && (!is_c || read_functions(module, object, diags)) ? hold_in_memory(module, object, library, diags)
                                                                      : NULL;
}

GBytes *module_host_object(Module *module, const char *call) {
    Module *own = module_unlinked(module);
    if (own->spec.kind == MODULE_SHARED_OBJECT)
        return call ? module_host_object(g_hash_table_lookup(own->calls, call), NULL) : own->contents;
    if (own->spec.kind == MODULE_C && !own->host_code && !own->has_failed) {
        own->host_code = build(own, own->compiler->diags);
        own->has_failed = !own->host_code || !read_functions(own, own->host_code, own->compiler->diags);
    }
    return own->has_failed ? NULL : own->host_code;
}

bool host_open(Module *module, Diagnostics *diags) {
    OpenLibrary library = {.file = -1};
    g_autofree char *path = find_or_make_file(module, &library, diags);
    library.handle = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    g_array_append_val(module->libraries, library);
    if (path && !library.handle) {
        g_autofree char *prefix = g_strconcat(path, ": ", NULL);
        const char *reason = dlerror();
        diag_error(diags, library.file >= 0 ? DIAG_COMPILE : DIAG_FILE, module->spec.place,
                   "cannot load module '%s': %s", module->spec.name,
                   g_str_has_prefix(reason, prefix) ? reason + strlen(prefix) : reason);
    }
    for (uint32_t i = 0; module->spec.kind == MODULE_CUDA && i < module->images->len; i++)
        ((Inventory *)module->images->pdata[i])->image.load_by_runtime =
            (struct CUfunc_st * (*)(void)) host_symbol(module, LOADER_SYMBOL);
    return library.handle != NULL;
}

void *host_symbol(const Module *module, const char *symbol) {
    const uint32_t count = module->libraries->len;
    void *handle = count ? g_array_index(module->libraries, OpenLibrary, count - 1).handle : NULL;
    return handle ? dlsym(handle, symbol) : NULL;
}

void host_close(Module *module) {
    for (uint32_t i = module->libraries->len; i-- > 0;) {
        const OpenLibrary *library = &g_array_index(module->libraries, OpenLibrary, i);
        if (library->handle)
            dlclose(library->handle);
        // One that the loader will not unload keeps its descriptor.
        g_autofree char *path = descriptor_path(library->file);
        if (library->file >= 0 && !dlopen(path, RTLD_LAZY | RTLD_NOLOAD))
            close(library->file);
    }
    g_array_set_size(module->libraries, 0);
}
