// Reads the files that a module names, brings its options to one spelling, and refuses those that could write files.
#include "inputs.h"

#include "base/path.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

const char *after_prefix(const char *text, const char *prefix) {
    const size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool matches(const char *pattern, const char *text) {
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static const char *read_regular(const char *path, char **bytes, gsize *size) {
    struct stat status;
    if (stat(path, &status) != 0)
        return g_strerror(errno);
    if (!S_ISREG(status.st_mode))
        return "it is not a regular file";
    return g_file_get_contents(path, bytes, size, NULL) ? NULL : g_strerror(errno);
}

GBytes *file_read(const char *path, const char **reason) {
    char *bytes = NULL;
    gsize size = 0;
    const char *problem = read_regular(path, &bytes, &size);
    if (reason)
        *reason = problem;
    return problem ? NULL : g_bytes_new_take(bytes, size);
}

GBytes *file_read_text(const char *path, const char **reason) {
    g_autoptr(GBytes) bytes = file_read(path, reason);
    if (!bytes)
        return NULL;
    const char *text = g_bytes_get_data(bytes, NULL);
    // Text that was saved from memory ends with one NUL or several.
    size_t size = g_bytes_get_size(bytes);
    while (size && !text[size - 1])
        size--;
    if (strlen(text) != size) {
        if (reason)
            *reason = "it is not UTF-8 text";
        return NULL;
    }
    text += byte_order_mark_length(text, size);
    return g_bytes_new_take(g_strdup(text), strlen(text));
}

void preprocessed_list_files(const char *text, const char *directory, GPtrArray *paths) {
    g_autoptr(GRegex) marker = g_regex_new("^# \\d+ \"(.*)\" 1", G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(marker, text, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *quoted = g_match_info_fetch(match, 1);
        g_autofree char *path = g_strcompress(quoted);
        if (*path != '<')
            g_ptr_array_add(paths, path_join(directory, path));
    }
}

char *c_string(const char *text) {
    char beyond_ascii[0x81] = {0};
    for (int i = 0; i < 0x80; i++)
        beyond_ascii[i] = (char)(0x80 + i);
    g_autofree char *escaped = g_strescape(text, beyond_ascii);
    return g_strconcat("\"", escaped, "\"", NULL);
}

bool library_is_path(const char *library) {
    return matches("/|\\.(a|o|so(\\.\\d+)*)$", library);
}

void add_words(GPtrArray *command, const char *const *words) {
    for (; *words; words++)
        g_ptr_array_add(command, g_strdup(*words));
}

GPtrArray *libraries_to_options(const ModuleSpec *spec) {
    GPtrArray *options = g_ptr_array_new_with_free_func(g_free);
    for (const char *const *library = spec->libraries; *library; library++) {
        g_autofree char *path = path_join(spec->directory, *library);
        g_ptr_array_add(options, library_is_path(*library) ? path_absolute(path) : g_strconcat("-l", *library, NULL));
    }
    return options;
}

typedef struct {
    const char *spelling;
    const char *normal; // the spelling that it is given
    bool is_path;
} ValueOption;

static const ValueOption VALUE_OPTIONS[] = {
    {"-I", "-I", true},
    {"--include-path", "-I", true},
    {"-isystem", "-I", true},
    {"-iquote", "-I", true},
    {"-include", OPTION_PRE_INCLUDE, true},
    {"--pre-include", OPTION_PRE_INCLUDE, true},
    {"-D", "-D"},
    {"--define-macro", "-D"},
    {"-U", "-U"},
    {"--undefine-macro", "-U"},
    {"-arch", OPTION_ARCH},
    {"--gpu-architecture", OPTION_ARCH},
    {"-Xptxas", OPTION_PTXAS},
    {"--ptxas-options", OPTION_PTXAS},
    {"-std", "--std="},
    {"--std", "--std="},
    {"-maxrregcount", "--maxrregcount="},
    {"--maxrregcount", "--maxrregcount="},
    {"-Xcompiler", OPTION_HOST},
    {"--compiler-options", OPTION_HOST},
    {"-Xcudafe", OPTION_FRONT_END},
    {"-gencode", OPTION_GENCODE},
    {"--generate-code", OPTION_GENCODE},
    {"-code", OPTION_GENCODE},
    {"--gpu-code", OPTION_GENCODE},
    {"-rdc", OPTION_RELOCATABLE},
    {"--relocatable-device-code", OPTION_RELOCATABLE},
    {"-diag-suppress", "--diag-suppress="},
    {"--diag-suppress", "--diag-suppress="},
    {"-default-stream", "--default-stream="},
    {"--default-stream", "--default-stream="},
    {"-Werror", "--Werror="},
    {"--Werror", "--Werror="},
    {"-L", "-L", true},
    {"--library-path", "-L", true},
};

// How the names of options that can write files start. An "X" option hands anything at all to one of the compiler's
// stages.
static const char *const WRITING_OPTIONS[] = {
    "time",         "fdevice-time-trace", "pch", "create-pch", "use-pch",
    "genbuiltins",  "generate-builtins",  "X",   "keep",       "optf",
    "options-file", "enable-cache-trace",
};

// ptxas has options that write files and are in no manual, so those that are known not to are listed.
static const char HARMLESS_PTXAS_OPTIONS[] =
    " O O0 O1 O2 O3 opt-level Ofc Ofast-compile v verbose w disable-warnings Werror warning-as-error g device-debug"
    " lineinfo generate-line-info dlcm def-load-cache dscm def-store-cache flcm force-load-cache fscm"
    " force-store-cache fmad maxrregcount func-maxrregcount device-function-maxrregcount maxntid minnctapersm"
    " override-directive-values regUsageLevel register-usage-level allow-expensive-optimizations"
    " disable-optimizer-consts disable-optimizer-constants no-bb-merge dont-merge-basicblocks opt-fp-atomics"
    " optimize-float-atomics ret-end return-at-end sp-bounds-check split-compile pic position-independent-code"
    " device-stack-protector make-errors-visible-at-exit preserve-relocs suppress-stack-size-warning"
    " warn-double-usage warn-on-double-precision-use warn-lmem-usage warn-on-local-memory-usage warn-spills"
    " warn-on-spills astoolspatch ";

static char *join(const ValueOption *option, const char *value, const char *directory) {
    g_autofree char *path = option->is_path ? path_join(directory, value) : NULL;
    // The options of one letter, -I and -L, name folders. A header that is not beside the graph file is left to the
    // search path.
    const bool uses_path = path && (strlen(option->normal) == 2 || g_file_test(path, G_FILE_TEST_EXISTS));
    return g_strconcat(option->normal, uses_path ? path : value, NULL);
}

// Takes one word from `words`, or two if the value stands alone.
static char *normalize_next(const char *const **words, const char *directory) {
    const char *word = *(*words)++;
    word += strspn(word, " \t\r\n");
    for (size_t i = 0; i < G_N_ELEMENTS(VALUE_OPTIONS); i++) {
        const ValueOption *option = &VALUE_OPTIONS[i];
        const char *rest = after_prefix(word, option->spelling);
        // A C compiler's -Werror takes no value.
        if (rest && !*rest && **words && (***words != '-' || strcmp(option->normal, "--Werror=") != 0))
            return join(option, *(*words)++, directory);
        if (rest && *rest && (strchr("= \t", *rest) || strlen(option->normal) == 2))
            return join(option, rest + strspn(rest, "= \t"), directory);
    }
    const bool is_relocatable = strcmp(word, "-dc") == 0 || strcmp(word, "--device-c") == 0;
    return g_strdup(is_relocatable ? OPTION_RELOCATABLE "true" : word);
}

GStrv options_split(const char *list) {
    return g_regex_split_simple("\\s+|,(?=-)", list, G_REGEX_RAW, 0);
}

// nvcc takes a list of options for ptxas, but NVRTC takes them one at a time.
static void add_ptxas_options(GPtrArray *options, const char *list) {
    g_auto(GStrv) words = options_split(list);
    for (char **word = words; *word; word++) {
        if (**word)
            g_ptr_array_add(options, g_strconcat(OPTION_PTXAS, *word, NULL));
    }
}

GPtrArray *options_normalize(const ModuleSpec *spec) {
    GPtrArray *options = g_ptr_array_new_with_free_func(g_free);
    for (const char *const *words = spec->options; *words;) {
        g_autofree char *option = normalize_next(&words, spec->directory);
        const char *list = after_prefix(option, OPTION_PTXAS);
        if (list)
            add_ptxas_options(options, list);
        else
            g_ptr_array_add(options, g_steal_pointer(&option));
    }
    return options;
}

const char *options_find(const GPtrArray *options, const char *prefix) {
    for (uint32_t i = options->len; i--;) {
        const char *value = after_prefix(options->pdata[i], prefix);
        if (value)
            return value;
    }
    return NULL;
}

bool options_name_headers(const GPtrArray *options) {
    return options_find(options, "-I") || options_find(options, "-i") || options_find(options, "--include") ||
           options_find(options, OPTION_PRE_INCLUDE);
}

static bool ptxas_may_write(const char *word) {
    const char *name = word + strspn(word, "-");
    g_autofree char *entry = g_strdup_printf(" %.*s ", (int)strcspn(name, "="), name);
    return word[0] == '@' || (word[0] == '-' && !strstr(HARMLESS_PTXAS_OPTIONS, entry));
}

static bool may_write(const char *option) {
    const char *for_front_end = after_prefix(option, OPTION_FRONT_END);
    if (for_front_end)
        return !g_str_has_prefix(for_front_end, "--diag_") && !g_str_has_prefix(for_front_end, "--display_");
    const char *for_ptxas = after_prefix(option, OPTION_PTXAS);
    if (for_ptxas)
        return ptxas_may_write(for_ptxas);
    const char *name = option + strspn(option, "-");
    for (size_t i = 0; i < G_N_ELEMENTS(WRITING_OPTIONS); i++) {
        if (g_str_has_prefix(name, WRITING_OPTIONS[i]))
            return true;
    }
    return name[0] == '@' || g_str_has_prefix(name, "ptxas");
}

// NVRTC would take the next option for its value, and that is one of the tool's own.
static bool lacks_value(const char *option) {
    for (size_t i = 0; i < G_N_ELEMENTS(VALUE_OPTIONS); i++) {
        if (strcmp(option, VALUE_OPTIONS[i].spelling) == 0)
            return true;
    }
    return false;
}

// A line from a Makefile would be taken for the name of one folder.
static bool holds_more_options(const char *option) {
    const char *folder = after_prefix(option, "-I");
    return folder && strstr(folder, " -") && !g_file_test(folder, G_FILE_TEST_IS_DIR);
}

bool options_check(const GPtrArray *options, Place place, Diagnostics *diags) {
    bool is_sound = true;
    for (uint32_t i = 0; i < options->len; i++) {
        const char *option = options->pdata[i];
        if (lacks_value(option)) {
            diag_error(diags, DIAG_BAD_VALUE, place, "option '%s' needs a value", option);
            is_sound = false;
        } else if (holds_more_options(option)) {
            diag_help(diag_error(diags, DIAG_BAD_VALUE, place, "there is no folder '%s'", after_prefix(option, "-I")),
                      "give each option as an item of a list, as in [-Iinclude, -O3]");
            is_sound = false;
        } else if (may_write(option)) {
            diag_help(diag_error(diags, DIAG_BAD_VALUE, place,
                                 "option '%s' is refused, since it could write files or run a program", option),
                      "run nvcc yourself to use it, and name what that builds as the module");
            is_sound = false;
        }
    }
    return is_sound;
}
