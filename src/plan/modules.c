// Reads `modules`.
#include "resolver.h"

#include <string.h>

enum { PATH, SOURCE, LANGUAGE, OPTIONS, DEFINES, COMPILER, LIBRARIES, KEY_COUNT };
enum { LANGUAGE_CUDA, LANGUAGE_C, LANGUAGE_UNSAID };

static const Word LANGUAGE_WORDS[] = {{"cuda"}, {"c"}, {0}};

static const Word COMPILER_WORDS[] = {{"nvrtc"}, {"nvcc"}, {0}};

const Key MODULE_KEYS[] = {
    [PATH] = {"file", "A .cu, .ptx, .cubin, .fatbin, .o, .a, .so or .c file, or an executable.", FORM_SCALAR},
    [SOURCE] = {"source", "The source itself, in place of file.", FORM_SCALAR},
    [LANGUAGE] = {"language", "cuda for kernels, c for host functions.", FORM_SCALAR, .words = LANGUAGE_WORDS},
    [OPTIONS] = {"options", "Options for the compiler.", FORM_SCALAR | FORM_LIST},
    [DEFINES] = {"defines", "Macros and their text.", FORM_NAMED | FORM_SCALAR},
    [COMPILER] = {"compiler", "Default: NVRTC, and nvcc for what that cannot compile.", FORM_SCALAR,
                  .words = COMPILER_WORDS},
    [LIBRARIES] = {"libraries", "What its host code links: names such as cublas, or paths.", FORM_SCALAR | FORM_LIST},
    {0},
};

static bool find_kind(Reader *reader, int language, ModuleSpec *spec) {
    static const Word EXTENSIONS[] = {
        [MODULE_CUDA] = {"cu", "cuh cpp cc cxx"}, [MODULE_PTX] = {"ptx"}, [MODULE_BINARY] = {"cubin", "fatbin o a"},
        [MODULE_SHARED_OBJECT] = {"so"},          [MODULE_C] = {"c"},     {0},
    };
    spec->kind = language == LANGUAGE_C ? MODULE_C : MODULE_CUDA;
    if (!spec->path)
        return true;
    const char *dot = strrchr(spec->path, '.');
    int kind = dot ? word_find(EXTENSIONS, dot + 1) : -1;
    if (kind < 0 && strstr(spec->path, ".so."))
        kind = MODULE_SHARED_OBJECT;
    if (kind < 0 && file_is_binary(spec->path))
        kind = MODULE_BINARY;
    if (kind >= 0 && (language == LANGUAGE_UNSAID || (kind != MODULE_CUDA && kind != MODULE_C)))
        spec->kind = (ModuleKind)kind;
    if (kind >= 0 || language != LANGUAGE_UNSAID)
        return true;
    diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, spec->place,
                         "the name '%s' does not tell what kind of module it is, and %s", spec->path,
                         g_file_test(spec->path, G_FILE_TEST_EXISTS) ? "it is no executable" : "there is no such file"),
              "end it in .cu, .ptx, .cubin, .fatbin, .o, .a, .so or .c, or write {file: ..., language: cuda}; "
              "if this is source, write {source: ...}");
    return false;
}

static bool read_options(Reader *reader, const Value *const *found, ModuleSpec *spec) {
    Arena *arena = reader->plan->arena;
    const uint32_t count = tree_item_count(found[OPTIONS]);
    const char **options = ARENA_NEW(arena, const char *, count + pair_count(found[DEFINES]) + 1);
    spec->options = options;
    bool ok = true;
    for (uint32_t i = 0; i < count; i++)
        ok &= read_text(reader, tree_item(found[OPTIONS], i), options++);
    g_autofree const Pair **defines = sorted_pairs(found[DEFINES]);
    for (uint32_t i = 0; defines[i]; i++) {
        const char *text = "";
        if (defines[i]->value.kind == VALUE_NULL)
            continue;
        ok &= read_name(reader, &defines[i]->key, "macro") && read_text(reader, &defines[i]->value, &text);
        *options++ = arena_printf(arena, "-D%s=%s", defines[i]->key.text, text);
    }
    const Value *setting = found[OPTIONS] ? found[OPTIONS] : found[DEFINES];
    spec->options_place = setting ? setting->place : spec->place;
    if (ok && spec->options[0] && spec->kind != MODULE_CUDA && spec->kind != MODULE_C)
        diag_warning(reader->diags, DIAG_IGNORED, spec->options_place,
                     "'%s' is loaded as it is, so options and defines do nothing", spec->path);
    return ok;
}

static bool read_compiler_and_libraries(Reader *reader, const Value *const *found, ModuleSpec *spec) {
    int compiler = -1;
    bool ok = read_word(reader, found[COMPILER], COMPILER_WORDS, "compiler", &compiler);
    spec->compiler = (CompilerChoice)(COMPILER_NVRTC + compiler);
    const uint32_t count = tree_item_count(found[LIBRARIES]);
    const char **libraries = ARENA_NEW(reader->plan->arena, const char *, count + 1);
    spec->libraries = libraries;
    for (uint32_t i = 0; i < count; i++) {
        libraries[i] = "";
        ok &= read_text(reader, tree_item(found[LIBRARIES], i), &libraries[i]);
        libraries[i] += g_str_has_prefix(libraries[i], "-l") ? strlen("-l") : 0;
    }
    if (found[COMPILER] && spec->kind != MODULE_CUDA)
        diag_warning(reader->diags, DIAG_IGNORED, found[COMPILER]->place, "'compiler' is for CUDA source alone");
    if (count && spec->kind != MODULE_CUDA && spec->kind != MODULE_C)
        diag_warning(reader->diags, DIAG_IGNORED, found[LIBRARIES]->place, "'libraries' is for source alone");
    return ok;
}

// The brace of ${name} belongs to a path.
static bool is_source(const char *text) {
    for (const char *at = text; *at; at++)
        if (*at == '\n' || (*at == '{' && (at == text || at[-1] != '$')))
            return true;
    return false;
}

static bool read_module(Reader *reader, const Pair *pair, ModuleSpec *spec) {
    const Value *found[KEY_COUNT] = {0};
    if (pair->value.kind == VALUE_SCALAR)
        found[is_source(pair->value.text) ? SOURCE : PATH] = &pair->value;
    else if (!keys_read(&pair->value, &(KeyQuery){"a module", pair->key.place, MODULE_KEYS, found}, reader->diags))
        return false;
    if (!found[PATH] == !found[SOURCE]) {
        diag_error(reader->diags, found[PATH] ? DIAG_BAD_VALUE : DIAG_MISSING_KEY, pair->key.place,
                   "a module needs either 'file' or 'source'");
        return false;
    }
    spec->place = (found[PATH] ? found[PATH] : found[SOURCE])->place;
    spec->source = found[SOURCE] ? found[SOURCE]->text : NULL;
    spec->directory = reader_directory(reader, spec->place);
    int language = LANGUAGE_UNSAID;
    return read_path(reader, found[PATH], &spec->path) &&
           read_word(reader, found[LANGUAGE], LANGUAGE_WORDS, "language", &language) &&
           find_kind(reader, language, spec) && read_options(reader, found, spec) &&
           read_compiler_and_libraries(reader, found, spec);
}

void resolve_modules(Resolver *resolver, const Value *modules) {
    Reader *reader = &resolver->reader;
    g_autofree const Pair **pairs = sorted_pairs(modules);
    for (uint32_t i = 0; pairs[i]; i++) {
        PlanModule module = {.spec.name = pairs[i]->key.text};
        const bool has_name = read_name(reader, &pairs[i]->key, "module");
        module.has_failed = !read_module(reader, pairs[i], &module.spec) || !has_name;
        g_array_append_val(reader->plan->modules, module);
    }
    reader->plan->builtin_module = reader->plan->modules->len;
    g_array_append_val(reader->plan->modules, BUILTIN_MODULE);
}
