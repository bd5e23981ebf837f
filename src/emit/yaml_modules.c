// Writes `modules`, with paths as they are seen from the file's folder.
#include "flat.h"

#include "base/output.h"
#include "base/path.h"

#include <string.h>

// Where the path starts in an option that takes one, which is its end if the path is the next word; or NULL.
static const char *path_in_option(const char *option) {
    static const char *const TAKING_PATHS[] = {"-I",      "-L",       "--include-path", "--library-path", "-isystem",
                                               "-iquote", "-include", "--pre-include",  "-idirafter",     "-imacros"};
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

// A C compiler takes further sources, objects and libraries among its options.
static bool is_input_file(const ModuleSpec *spec, const char *option) {
    return spec->kind == MODULE_C && *option != '-' && strchr(option, '.');
}

static bool has_file(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

// Inline source finds headers in the graph file's folder, and so does a C file. A macro may name any header.
static bool includes_from_its_folder(const ModuleSpec *spec) {
    g_autofree char *contents = NULL;
    if (!spec->source && (spec->kind != MODULE_C || !g_file_test(spec->path, G_FILE_TEST_IS_REGULAR) ||
                          !g_file_get_contents(spec->path, &contents, NULL, NULL)))
        return false;
    g_autofree char *own_folder = contents ? g_path_get_dirname(spec->path) : NULL;
    g_autoptr(GRegex) directive = g_regex_new("#\\s*include(?:\\s*[\"<]([^\">\n]+)|[ \t]+\\w)", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(directive, contents ? contents : spec->source, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        if (!name || !*name || (has_file(spec->directory, name) && !(own_folder && has_file(own_folder, name))))
            return true;
    }
    return false;
}

typedef struct {
    const char *folder; // as in YamlOptions
    const ModuleSpec *spec;
} ModuleMove;

static gboolean move_include(const GMatchInfo *match, GString *out, gpointer context) {
    const ModuleMove *move = context;
    const char *folder = move->folder ? move->folder : ".";
    g_autofree char *directive = g_match_info_fetch(match, 1);
    g_autofree char *name = g_match_info_fetch(match, 2);
    g_autofree char *own = path_join(move->spec->directory, name);
    g_autofree char *other = path_join(folder, name);
    g_autofree char *own_identity = file_identity(own);
    g_autofree char *other_identity = file_identity(other);
    const bool is_hidden =
        has_file(move->spec->directory, name) && has_file(folder, name) && strcmp(own_identity, other_identity) != 0;
    g_autofree char *moved = is_hidden ? path_from(move->folder, own) : NULL;
    g_string_append_printf(out, "%s%s", directive, moved ? moved : name);
    return false;
}

// A header beside the flat file comes before any -I. If one would be taken for the source's own, that gets its path.
static char *move_source(const Flat *flat, const ModuleSpec *spec) {
    g_autoptr(GRegex) directive = g_regex_new("(#\\s*include\\s*\")([^\"\n]+)", G_REGEX_RAW, 0, NULL);
    return g_regex_replace_eval(directive, spec->source, -1, 0, 0, move_include, &(ModuleMove){flat->out.folder, spec},
                                NULL);
}

static GPtrArray *move_options(const Flat *flat, const ModuleSpec *spec) {
    GPtrArray *options = g_ptr_array_new_with_free_func(g_free);
    bool is_path_next = false;
    for (const char *const *option = spec->options; *option; option++) {
        const char *path = is_path_next || is_input_file(spec, *option) ? *option : path_in_option(*option);
        is_path_next = path && !*path;
        g_ptr_array_add(options, move_option(flat, spec, *option, path));
    }
    if (includes_from_its_folder(spec)) {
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
    g_autofree char *source = spec->source ? move_source(flat, spec) : NULL;
    if (source)
        writer_pair(writer, "source", "%s", source);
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
