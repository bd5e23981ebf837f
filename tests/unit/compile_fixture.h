// Builds modules for the tests of compile/, each test with a folder and a cache of its own.
#pragma once

#include "compile/compile.h"
#include "yaml_fixture.h"

#include <glib/gstdio.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
    Diagnostics *diags;
    Compiler *compiler;
    Module *module;
} Built;

static inline void built_clear(Built *built) {
    compiler_free(built->compiler);
    diagnostics_free(built->diags);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Built, built_clear)

// It holds the cache too.
static inline const char *test_folder(void) {
    static char *folder;
    if (!folder) {
        folder = g_dir_make_tmp("test-compile-XXXXXX", NULL);
        g_autofree char *cache = g_build_filename(folder, "cache", NULL);
        g_setenv("XDG_CACHE_HOME", cache, true);
    }
    return folder;
}

// Runs it in the test's folder.
static inline void run_command(const char *const *words) {
    int status = -1;
    g_assert_true(
        g_spawn_sync(test_folder(), (char **)words, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, &status, NULL));
    g_assert_cmpint(status, ==, 0);
}

static inline void run_in_empty_folder(gconstpointer test) {
    g_assert_cmpint(g_mkdir_with_parents(test_folder(), 0700), ==, 0);
    g_assert_true(g_str_has_prefix(g_get_user_cache_dir(), test_folder()));
    ((GTestFunc)test)();
    run_command(WORDS("rm", "-r", test_folder()));
}

static inline void add_test(const char *path, GTestFunc test) {
    g_test_add_data_func(path, (gconstpointer)test, run_in_empty_folder);
}

// Returns its path, which lasts. A `size` of -1 stands for that of text.
static inline const char *write_file(const char *name, const void *bytes, gssize size) {
    g_autofree char *path = g_build_filename(test_folder(), name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_assert_cmpint(g_mkdir_with_parents(folder, 0700), ==, 0);
    g_unlink(path);
    g_assert_true(g_file_set_contents_full(path, bytes, size, G_FILE_SET_CONTENTS_NONE, 0700, NULL));
    return g_intern_string(path);
}

static inline Built build_with(Diagnostics *diags, ModuleSpec spec, const char *const *wanted) {
    Built built = {diags, compiler_new(diags)};
    spec.name = "m";
    spec.directory = test_folder();
    built.module = compiler_module(built.compiler, &spec);
    for (; wanted && *wanted; wanted++)
        module_want_kernel(built.module, *wanted, false);
    compiler_build(built.compiler, "sm_90");
    return built;
}

// What the driver would be given of the module's first image.
static inline const uint8_t *module_code(const Module *module) {
    return g_bytes_get_data(module_image(module, 0)->codes->pdata[0], NULL);
}

static inline Built build(ModuleSpec spec, const char *const *wanted) {
    return build_with(diagnostics_new(false), spec, wanted);
}

// Builds the source that is the value of the key "k".
static inline Built build_from_yaml(ModuleKind kind, const char *yaml) {
    const Parsed parsed = parse(yaml);
    const Value *source = tree_get(parsed.root, "k");
    const Built built =
        build_with(parsed.diags, (ModuleSpec){.kind = kind, .source = source->text, .place = source->place}, NULL);
    arena_free(parsed.arena);
    return built;
}

// `expected` is such as "i32:4 const f32*:8 opaque:12", or "absent", or "unusable: " and a pattern for the reason.
static inline void assert_kernel(const Built *built, const char *name, const char *expected) {
    static const char *const KINDS[] = {
        [PARAMETER_NUMBER] = "",     [PARAMETER_BOOL] = "bool",     [PARAMETER_POINTER] = "*",
        [PARAMETER_GRAPH] = "graph", [PARAMETER_OPAQUE] = "opaque", [PARAMETER_UNKNOWN] = "?"};
    const char *why = NULL;
    const KernelInfo *kernel = module_kernel(built->module, name, &why);
    g_autoptr(GString) text = g_string_new(kernel ? "" : why ? "unusable: " : "absent");
    g_string_append(text, why ? why : "");
    for (uint32_t i = 0; kernel && i < kernel->parameter_count; i++) {
        const Parameter *one = &kernel->parameters[i];
        g_string_append_printf(text, "%s%s%s%s:%u", i ? " " : "", one->is_const ? "const " : "",
                               one->has_dtype ? dtype_name(one->dtype) : "", KINDS[one->kind], one->size);
    }
    if (!why || !g_pattern_match_simple(expected, text->str))
        g_assert_cmpstr(text->str, ==, expected);
}

static inline uint64_t variable_size(const Built *built, const char *name) {
    const VariableInfo *variable = module_variable(built->module, name, NULL);
    g_assert_nonnull(variable);
    return variable->size;
}

static inline void assert_suggests(const Built *built, SymbolKind kind, const char *wanted, const char *expected) {
    Suggestion suggestion = {.wanted = wanted};
    module_suggest(built->module, kind, &suggestion);
    g_assert_cmpstr(suggestion.best, ==, expected);
}
