// Writes `modules`, with paths as they are seen from the file's folder.
#include "flat.h"

#include "base/path.h"

#include <string.h>

// Where the path starts in an option that takes one, which is its end if the path is the next word; or NULL.
static const char *path_in_option(const char *option) {
    static const char *const TAKING_PATHS[] = {"-I",       "-L",      "--include-path", "--library-path",
                                               "-isystem", "-iquote", "-include",       "--pre-include"};
    for (size_t i = 0; i < G_N_ELEMENTS(TAKING_PATHS); i++) {
        if (g_str_has_prefix(option, TAKING_PATHS[i])) {
            const char *rest = option + strlen(TAKING_PATHS[i]);
            return rest + strspn(rest, "= \t");
        }
    }
    return NULL;
}

// What is not found from the module's folder is left to the compiler's search path.
static char *move_option(const Flat *flat, const ModuleSpec *spec, const char *option, const char *path) {
    if (!path || !*path)
        return g_strdup(option);
    g_autofree char *whole = path_join(spec->directory, path);
    g_autofree char *moved =
        g_file_test(whole, G_FILE_TEST_EXISTS) ? path_from(flat->out.folder, whole) : g_strdup(path);
    return g_strdup_printf("%.*s%s", (int)(path - option), option, moved);
}

static bool includes_from_its_folder(const ModuleSpec *spec) {
    g_autoptr(GRegex) directive = g_regex_new("#\\s*include\\s*[\"<]([^\">\n]+)", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(directive, spec->source, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        g_autofree char *path = g_build_filename(spec->directory, name, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return true;
    }
    return false;
}

static GPtrArray *move_options(const Flat *flat, const ModuleSpec *spec) {
    GPtrArray *options = g_ptr_array_new_with_free_func(g_free);
    bool is_path_next = false;
    for (const char *const *option = spec->options; *option; option++) {
        const char *path = is_path_next ? *option : path_in_option(*option);
        is_path_next = path && !*path;
        g_ptr_array_add(options, move_option(flat, spec, *option, path));
    }
    if (spec->source && includes_from_its_folder(spec)) {
        g_autofree char *folder = path_from(flat->out.folder, spec->directory);
        g_autofree char *option = g_strconcat("-I", folder, NULL);
        if (strcmp(folder, ".") != 0 && !g_ptr_array_find_with_equal_func(options, option, g_str_equal, NULL))
            g_ptr_array_insert(options, 0, g_steal_pointer(&option));
    }
    return options;
}

static void write_libraries(const Flat *flat, const ModuleSpec *spec) {
    writer_text(flat->out.writer, "libraries");
    writer_begin_list(flat->out.writer, LAYOUT_FLOW);
    for (const char *const *library = spec->libraries; *library; library++) {
        g_autofree char *moved = move_option(flat, spec, *library, library_is_path(*library) ? *library : NULL);
        write_literal(flat->out.writer, moved);
    }
    writer_end_list(flat->out.writer);
}

static void write_module(const Flat *flat, const ModuleSpec *spec) {
    Writer *writer = flat->out.writer;
    writer_text(writer, spec->name);
    writer_begin_map(writer, spec->source ? LAYOUT_BLOCK : LAYOUT_FLOW);
    if (spec->path) {
        writer_text(writer, "file");
        write_path(&flat->out, spec->path);
    }
    if (spec->kind == MODULE_C || (spec->kind == MODULE_CUDA && spec->path && !g_str_has_suffix(spec->path, ".cu")))
        writer_pair(writer, "language", "%s", spec->kind == MODULE_C ? "c" : "cuda");
    g_autoptr(GPtrArray) options = move_options(flat, spec);
    if (options->len) {
        writer_text(writer, "options");
        writer_begin_list(writer, LAYOUT_FLOW);
        for (uint32_t i = 0; i < options->len; i++)
            write_literal(writer, options->pdata[i]);
        writer_end_list(writer);
    }
    if (spec->compiler != COMPILER_EITHER)
        writer_pair(writer, "compiler", "%s", spec->compiler == COMPILER_NVCC ? "nvcc" : "nvrtc");
    if (spec->libraries && *spec->libraries)
        write_libraries(flat, spec);
    if (spec->source)
        writer_pair(writer, "source", "%s", spec->source);
    writer_end_map(writer);
}

void flat_write_modules(const Flat *flat) {
    const Plan *plan = flat->out.plan;
    if (!flat_begin_section(flat, "modules", plan->builtin_module))
        return;
    for (uint32_t i = 0; i < plan->builtin_module; i++)
        write_module(flat, &plan_module(plan, i)->spec);
    writer_end_map(flat->out.writer);
}
