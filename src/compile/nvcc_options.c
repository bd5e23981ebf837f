// Decides which of a module's options nvcc may have, and puts each where no shell can read a command in it.
#include "inputs.h"
#include "nvcc.h"

#include "base/path.h"

#include <string.h>

#define VALUE "(=[-\\w.,+]+)?"

static const char FOR_NVCC[] =
    "^--?(std|O[0-3s]?|optimize|Ofc|Ofast-compile|G|g|debug|device-debug|dopt|lineinfo|generate-line-info|w|"
    "disable-warnings|Werror|W(no-)?[a-z][-a-z]+|use_fast_math|ftz|prec-div|prec-sqrt|fmad|extra-device-vectorization|"
    "maxrregcount|restrict|expt-relaxed-constexpr|(expt-)?extended-lambda|m64|default-stream|"
    "diag-(suppress|warn|error)|(no-)?display-error-number|split-compile|res(ource)?-usage|static-global-template-stub|"
    "allow-unsupported-compiler|ptxas-options(=[-\\w.]+)?)" VALUE "\\z";

// -Wa, -Wl and -Wp hand on anything, and several -f options load a plugin.
static const char FOR_HOST[] =
    "^-(f(PIC|pic|openmp|permissive|fast-math|no-[-a-z]+|exceptions|unroll-loops|(un)?signed-char|wrapv|"
    "strict-aliasing|visibility=\\w+)|W(?![alp]\\z)[-+\\w]+(=[-\\w]+)?|w|O\\w*|g\\d?|m(?!llvm)[-\\w.]+(=[-\\w.]+)?|"
    "pthread|pedantic|[DU]\\w+(=\\w*)?)\\z";

static const char FOR_FRONT_END[] = "^--(diag_(suppress|remark|warning|error)=[\\w,]+|display_error_number)\\z";
static const char LIBRARY[] = "^-l[\\w][-\\w.+]*\\z";
// nvcc quotes a path for the shell, which still reads these, and splits a list at commas.
static const char UNSAFE_IN_PATH[] = "$`\"'\\,\n\r";

static void add_word(GPtrArray *words, const char *prefix, const char *rest) {
    g_ptr_array_add(words, g_strconcat(prefix, rest, NULL));
}

static bool add_list(GPtrArray *words, const char *prefix, const char *list, const char *pattern) {
    g_auto(GStrv) items = options_split(list);
    for (char **item = items; *item; item++) {
        if (**item && !matches(pattern, *item))
            return false;
        if (**item)
            add_word(words, prefix, *item);
    }
    return true;
}

static void add_to_response(GString *file, const char *option, const char *value) {
    g_string_append(file, option);
    for (; *value; value++)
        g_string_append_len(file, (const char[]){'\\', *value}, 2);
    g_string_append_c(file, '\n');
}

bool nvcc_add_library_folder(const NvccOptions *options, const char *folder) {
    g_autofree char *whole = path_absolute(folder);
    add_word(options->link, "--library-path=", whole);
    add_to_response(options->response, "-Wl,-rpath=", whole);
    return !strpbrk(whole, UNSAFE_IN_PATH);
}

static bool add_library(const NvccOptions *options, const char *library) {
    if (*library == '-') {
        add_word(options->link, "--library=", library + strlen("-l"));
        return matches(LIBRARY, library);
    }
    // nvcc tells a file's kind by its ending, and so would refuse libz.so.1. The linker finds it by -l:libz.so.1.
    g_autofree char *folder = g_path_get_dirname(library);
    g_autofree char *name = g_path_get_basename(library);
    const bool is_versioned = strstr(name, ".so.");
    add_word(options->link, is_versioned ? "--library=:" : "", is_versioned ? name : library);
    return nvcc_add_library_folder(options, folder) &&
           (is_versioned ? matches("^[-\\w.+]+\\z", name) : !strpbrk(library, UNSAFE_IN_PATH));
}

// False if nvcc must not get the option.
static bool add_option(const NvccOptions *options, const char *option) {
    const char *value;
    if ((value = after_prefix(option, "-I"))) {
        g_autofree char *folder = path_absolute(value);
        add_to_response(options->response, "-I", folder);
    } else if (g_str_has_prefix(option, "-D") || g_str_has_prefix(option, "-U")) {
        add_to_response(options->response, "", option);
        return matches("^-[DU]\\w", option);
    } else if ((value = after_prefix(option, OPTION_PRE_INCLUDE))) {
        g_autofree char *path = g_file_test(value, G_FILE_TEST_EXISTS) ? path_absolute(value) : g_strdup(value);
        g_string_append_printf(options->includes, "#include \"%s\"\n", path);
        return !strpbrk(path, "\"\n\r");
    } else if ((value = after_prefix(option, OPTION_HOST))) {
        return add_list(options->compile, OPTION_HOST, value, FOR_HOST);
    } else if ((value = after_prefix(option, OPTION_FRONT_END))) {
        return add_list(options->compile, "-Xcudafe=", value, FOR_FRONT_END);
    } else if ((value = after_prefix(option, "-L"))) {
        return nvcc_add_library_folder(options, value);
    } else if (matches(FOR_NVCC, option)) {
        add_word(options->compile, "", option);
    } else if (matches(LIBRARY, option)) {
        return add_library(options, option);
    } else {
        // These are allowed but not passed on, since make_command sets the target and -rdc.
        return matches("^(" OPTION_ARCH "|" OPTION_GENCODE "|" OPTION_RELOCATABLE ")", option);
    }
    return true;
}

// Sets `refusal` for the first option or library that nvcc must not get.
static NvccOptions sort_options(const Module *module, char **refusal) {
    const NvccOptions options = {g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free),
                                 g_string_new(NULL), g_string_new(NULL)};
    g_autofree char *relative = g_path_get_dirname(module->source_path);
    g_autofree char *folder = path_absolute(relative);
    add_to_response(options.response, "-iquote", folder);
    for (uint32_t i = 0; i < module->options->len; i++)
        if (!add_option(&options, module->options->pdata[i]) && !*refusal)
            *refusal =
                g_strdup_printf("unrecognized option %s is refused: nvcc gets only those that are known to run and "
                                "load no other program",
                                (const char *)module->options->pdata[i]);
    g_autoptr(GPtrArray) libraries = libraries_to_options(&module->spec);
    for (uint32_t i = 0; i < libraries->len; i++)
        if (!add_library(&options, libraries->pdata[i]) && !*refusal)
            *refusal = g_strdup_printf("the library '%s' is refused, since nvcc would let a shell read its name",
                                       module->spec.libraries[i]);
    return options;
}

char *nvcc_refusal(const Module *module) {
    char *refusal = NULL;
    NvccOptions options = sort_options(module, &refusal);
    nvcc_options_clear(&options);
    return refusal;
}

NvccOptions nvcc_options(const Module *module) {
    g_autofree char *refusal = NULL;
    return sort_options(module, &refusal);
}

void nvcc_options_clear(NvccOptions *options) {
    g_ptr_array_unref(options->compile);
    g_ptr_array_unref(options->link);
    g_string_free(options->response, true);
    g_string_free(options->includes, true);
}
