// Modules of host functions: shared objects, and C source that becomes one.
#include "cache.h"
#include "elf_file.h"
#include "files.h"
#include "log.h"
#include "module.h"

#include "base/output.h"

#include <dlfcn.h>
#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// From the file's own table, since the loader would also find what its dependencies define.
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
    module->scan = scan_module(module);
    return true;
}

// The words of $CC, the first as a full path.
static GStrv find_compiler(const Module *module, Diagnostics *diags) {
    const char *chosen = g_getenv("CC");
    const char *command = chosen && *chosen ? chosen : "cc";
    g_auto(GStrv) words = NULL;
    g_autofree char *program =
        g_shell_parse_argv(command, NULL, &words, NULL) ? g_find_program_in_path(words[0]) : NULL;
    if (!program) {
        diag_help(diag_error(diags, DIAG_NO_GPU, module->spec.place,
                             "module '%s' needs a C compiler, and '%s' is not found", module->spec.name, command),
                  "install gcc or clang, or set CC");
        return NULL;
    }
    g_free(words[0]);
    words[0] = g_canonicalize_filename(program, NULL);
    return g_steal_pointer(&words);
}

static void add_words(GPtrArray *command, const char *const *words) {
    for (; *words; words++)
        g_ptr_array_add(command, (char *)*words);
}

// It runs in the module's directory, from which paths in any option then start.
static bool run_compiler(const Module *module, GStrv compiler, const char *source, const char *output,
                         Diagnostics *diags) {
    g_autoptr(GPtrArray) command = g_ptr_array_new();
    add_words(command, (const char *const *)compiler);
    add_words(command, (const char *const[]){"-shared", "-fPIC", "-O2", "-ftabstop=1", "-iquote", ".", "-o", output,
                                             "-x", "c", source, "-x", "none", NULL});
    add_words(command, module->spec.options);
    add_words(command, (const char *const[]){"-lm", "-fdiagnostics-color=never", NULL});
    g_ptr_array_add(command, NULL);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LC_ALL", "C", true);
    g_autofree char *log = NULL;
    g_autoptr(GError) error = NULL;
    int status = 0;
    if (g_spawn_sync(module->spec.directory, (char **)command->pdata, environment, G_SPAWN_STDOUT_TO_DEV_NULL, NULL,
                     NULL, NULL, &log, &status, &error) &&
        status == 0)
        return true;
    g_autoptr(GPtrArray) errors = log_read_cc(error ? error->message : log);
    for (uint32_t i = 0; i < errors->len; i++) {
        LogError *found = errors->pdata[i];
        g_autofree char *path = found->path;
        found->path = path ? file_path_from(module->spec.directory, path) : NULL;
    }
    log_report(errors, &module->spec, source, module->contents, diags);
    return false;
}

static GBytes *compile_in(const char *folder, const Module *module, GStrv compiler, Diagnostics *diags) {
    const ModuleSpec *spec = &module->spec;
    g_autofree char *output = g_canonicalize_filename("module.so", folder);
    g_autofree char *source =
        spec->path ? g_canonicalize_filename(spec->path, NULL) : g_canonicalize_filename("module.c", folder);
    GBytes *object = NULL;
    if ((spec->path || output_write(source, spec->source, strlen(spec->source), spec->place, diags)) &&
        run_compiler(module, compiler, source, output, diags)) {
        object = file_read(output, NULL);
        if (!object)
            diag_error(diags, DIAG_COMPILE, spec->place, "the C compiler made nothing of module '%s'", spec->name);
    }
    return object;
}

// Options such as -MD leave more there than was asked for.
static void remove_folder(const char *folder) {
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_unlink(path);
    }
    g_rmdir(folder);
}

static GBytes *compile(const Module *module, GStrv compiler, Diagnostics *diags) {
    g_autoptr(GError) error = NULL;
    g_autofree char *made = g_dir_make_tmp("cugraphrun-XXXXXX", &error);
    if (!made) {
        diag_error(diags, DIAG_OUTPUT, module->spec.place, "cannot build module '%s': %s", module->spec.name,
                   error->message);
        return NULL;
    }
    g_autofree char *folder = g_canonicalize_filename(made, NULL);
    GBytes *object = compile_in(folder, module, compiler, diags);
    remove_folder(folder);
    return object;
}

// The key does not cover what more sources, objects or libraries in the options hold. Nor does it cover the CPU that
// -march=native means, and machines may share a home folder.
static bool has_other_inputs(const Module *module, GStrv compiler) {
    for (char **word = compiler; *word; word++) {
        if (g_str_has_suffix(*word, "=native"))
            return true;
    }
    for (uint32_t i = 0; i < module->options->len; i++) {
        const char *option = module->options->pdata[i];
        if (option[0] != '-' || g_str_has_prefix(option, "-L") || g_str_has_prefix(option, "-Wl,") ||
            g_str_has_suffix(option, "=native"))
            return true;
    }
    return false;
}

static GBytes *build(const Module *module, Diagnostics *diags) {
    g_auto(GStrv) compiler = find_compiler(module, diags);
    if (!compiler)
        return NULL;
    g_autoptr(GChecksum) key = cache_key_new("c");
    cache_key_add(key, module->scan->digest);
    cache_key_add(key, g_getenv("CC"));
    cache_key_add_stamp(key, compiler[0]);
    GBytes *object = cache_load(key);
    if (object)
        return object;
    object = compile(module, compiler, diags);
    if (object && scan_is_current(module->scan, module) && !has_other_inputs(module, compiler))
        cache_store(key, object);
    return object;
}

static char *descriptor_path(int descriptor) {
    return g_strdup_printf("/proc/self/fd/%d", descriptor);
}

// A file in memory needs no folder that can be written and executed from. It stays open, since the loader would take
// another module with the same descriptor for this one.
static char *build_in_memory(Module *module, Diagnostics *diags) {
    g_autoptr(GBytes) object = build(module, diags);
    if (!object || !read_functions(module, object, diags))
        return NULL;
    const size_t size = g_bytes_get_size(object);
    module->library_file = memfd_create("cugraphrun-module", MFD_CLOEXEC);
    if (module->library_file < 0 ||
        write(module->library_file, g_bytes_get_data(object, NULL), size) != (ssize_t)size) {
        diag_error(diags, DIAG_OUTPUT, module->spec.place, "cannot hold module '%s' in memory: %s", module->spec.name,
                   g_strerror(errno));
        return NULL;
    }
    return descriptor_path(module->library_file);
}

bool host_open(Module *module, Diagnostics *diags) {
    const bool is_source = module->spec.kind == MODULE_C;
    g_autofree char *path = is_source ? build_in_memory(module, diags) : file_path_from(".", module->spec.path);
    if (!path)
        return false;
    module->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!module->library) {
        g_autofree char *prefix = g_strconcat(path, ": ", NULL);
        const char *reason = dlerror();
        diag_error(diags, is_source ? DIAG_COMPILE : DIAG_FILE, module->spec.place, "cannot load module '%s': %s",
                   module->spec.name, g_str_has_prefix(reason, prefix) ? reason + strlen(prefix) : reason);
    }
    return module->library != NULL;
}

void host_close(Module *module) {
    g_clear_pointer(&module->library, dlclose);
    if (module->library_file >= 0) {
        // One that the loader will not unload keeps its descriptor.
        g_autofree char *path = descriptor_path(module->library_file);
        if (!dlopen(path, RTLD_LAZY | RTLD_NOLOAD))
            close(module->library_file);
    }
    g_clear_pointer(&module->functions, g_hash_table_unref);
    scan_free(module->scan);
}

bool module_has_host_function(const Module *module, const char *name) {
    if (module->functions)
        return g_hash_table_contains(module->functions, name);
    return module->scan && scan_may_declare(module->scan, name);
}

HostFunction *module_host_function(const Module *module, const char *name) {
    return module->library && module_has_host_function(module, name) ? (HostFunction *)dlsym(module->library, name)
                                                                     : NULL;
}
