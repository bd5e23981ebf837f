// Makes a short name from a kernel's C++ one, which for a framework's templates can take a thousand characters.
#include "model/labels.h"

enum { LONGEST_NAME = 128, LONGEST_SHORT_NAME = 36 };

static void append_word(GString *name, const char *word, size_t length) {
    if (name->len)
        g_string_append_c(name, '_');
    for (size_t i = 0; i < length; i++)
        if (word[i] != '_' || (name->len && name->str[name->len - 1] != '_'))
            g_string_append_c(name, word[i]);
}

// Generic kernels differ only in a functor among their template arguments, which numbers and keywords would bury.
static bool is_telling(const GString *name, const char *at, size_t length) {
    static const char *const KEYWORDS[] = {"anonymous", "bool", "char",     "const", "double",    "false",
                                           "float",     "int",  "lambda",   "long",  "namespace", "operator",
                                           "short",     "true", "unsigned", "void",  "signed",    NULL};
    g_autofree char *word = g_strndup(at, length);
    return !g_ascii_isdigit(*word) && at[length] != ':' && !g_strv_contains(KEYWORDS, word) && !strstr(name->str, word);
}

// Of a name that is too long, the words that nearly every kernel of a framework has go first, and then its end.
static void shorten(GString *name) {
    static const char *const FILLERS[] = {"array",  "cuda",     "gpu",        "impl", "kernel",
                                          "nocast", "unrolled", "vectorized", "with", "TensorIteratorBase",
                                          NULL};
    if (name->len <= LONGEST_SHORT_NAME)
        return;
    g_auto(GStrv) words = g_strsplit(name->str, "_", -1);
    g_string_truncate(name, 0);
    for (char **word = words; *word && (!name->len || name->len + strlen(*word) < LONGEST_SHORT_NAME); word++)
        if (!g_strv_contains(FILLERS, *word))
            append_word(name, *word, MIN(strlen(*word), LONGEST_SHORT_NAME));
}

const char *function_short_name(Arena *arena, const char *symbol) {
    g_autofree char *full = demangle(symbol);
    g_autoptr(GString) name = g_string_new(NULL);
    int depth = 0;
    for (const char *at = full; *at;) {
        const size_t length = strspn(at, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_");
        depth += (*at == '<') - (*at == '>');
        if (depth <= 0 && *at == ':')
            g_string_truncate(name, 0);
        if (length && (depth <= 0 || (name->len + length < LONGEST_NAME && is_telling(name, at, length))))
            append_word(name, at, length);
        at += MAX(length, 1);
    }
    shorten(name);
    while (g_str_has_suffix(name->str, "_"))
        g_string_truncate(name, name->len - 1);
    return arena_strdup(arena, name->len ? name->str : "unnamed");
}
