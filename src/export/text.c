// Identifiers, literals and comments for generated C. A user's names and texts reach the source only through these.
#include "exporter.h"

#include <math.h>
#include <string.h>

enum { LINE_WIDTH = 120, LONGEST_NAME = 48, LONGEST_COMMENT = 300 };

// The keywords of C and C++, and the lower-case macros of the headers and compilers.
static const char RESERVED[] =
    " alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char char8_t char16_t char32_t"
    " class co_await co_return co_yield compl complex concept const const_cast consteval constexpr constinit continue"
    " decltype default delete do double dynamic_cast else enum errno explicit export extern false float for friend"
    " goto i386 if inline int int8_t int16_t int32_t int64_t linux long math_errhandling mutable namespace new"
    " noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " restrict return short signed sizeof static static_assert static_cast stderr stdin stdout struct switch template"
    " this thread_local throw true try typedef typeid typename typeof typeof_unqual union unix unsigned using virtual"
    " void volatile wchar_t while xor xor_eq ";

GString *new_text(Exporter *exporter) {
    GString *text = g_string_new(NULL);
    g_ptr_array_add(exporter->texts, text);
    return text;
}

// Nearly all macros are in capitals, but for the driver's functions.
static bool may_be_reserved(const char *name) {
    g_autofree char *word = g_strconcat(" ", name, " ", NULL);
    return strstr(RESERVED, word) || (g_ascii_isupper(name[0]) && strlen(name) > 2) ||
           (g_str_has_prefix(name, "cu") && (g_ascii_isupper(name[2]) || g_str_has_prefix(name, "cuda")));
}

const char *unique_name(Exporter *exporter, GHashTable *taken, const char *prefix, const char *name) {
    g_autoptr(GString) text = g_string_new(prefix);
    const size_t end = text->len + LONGEST_NAME;
    for (const char *at = name; *at && text->len < end; at++)
        if (g_ascii_isalnum(*at))
            g_string_append_c(text, *at);
        else if (text->len && text->str[text->len - 1] != '_')
            g_string_append_c(text, '_');
    if (text->len && text->str[text->len - 1] == '_')
        g_string_truncate(text, text->len - 1);
    if (!g_ascii_isalpha(text->str[0]))
        g_string_prepend_c(text, 'x');
    if (!*prefix && may_be_reserved(text->str))
        g_string_append_c(text, '_');
    char *plain = arena_strdup(exporter->arena, text->str);
    char *chosen = plain;
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(taken, plain));
    while (g_hash_table_contains(taken, chosen))
        chosen = arena_printf(exporter->arena, "%s_v%u", plain, ++number);
    g_hash_table_insert(taken, chosen, GUINT_TO_POINTER(1));
    g_hash_table_insert(taken, plain, GUINT_TO_POINTER(MAX(number, 1)));
    return chosen;
}

// A question mark could start a trigraph.
const char *string_literal(Exporter *exporter, const char *text) {
    g_autofree char *plain = g_strescape(text, NULL);
    g_autoptr(GString) escaped = g_string_new(plain);
    g_string_replace(escaped, "?", "\\?", 0);
    return FORMAT(exporter, "\"%s\"", escaped->str);
}

// A backslash, or its trigraph, would draw the next line into the comment.
const char *comment_text(Exporter *exporter, const char *text) {
    char *safe = arena_strndup(exporter->arena, text, MIN(strlen(text), LONGEST_COMMENT));
    for (char *at = safe; *at; at++)
        if (!g_ascii_isprint(*at) || *at == '\\' || *at == '?')
            *at = '_';
    return safe;
}

const char *real_literal(Exporter *exporter, double real) {
    if (isfinite(real))
        return arena_strdup(exporter->arena, number_format(number_real(real)).text);
    return isnan(real) ? "__builtin_nan(\"\")" : real > 0 ? "__builtin_inf()" : "-__builtin_inf()";
}

const char *driver_constant(Exporter *exporter, const Word *word) {
    const char *start = strstr(word->aliases, "CU_");
    return arena_strndup(exporter->arena, start, strcspn(start, " "));
}

const char *list_of(Exporter *exporter, const char *macro, const GPtrArray *items) {
    if (!items->len)
        return "NULL";
    g_autoptr(GString) text = g_string_new(macro);
    for (uint32_t i = 0; i < items->len; i++)
        g_string_append(g_string_append(text, i ? ", " : strchr(macro, '(') ? "" : "("), items->pdata[i]);
    return arena_strdup(exporter->arena, g_string_append_c(text, ')')->str);
}

// The end of the first line of `text`. It is the space outside any literal that is least deep in brackets, of those in
// the later two thirds of the room; or else the first space.
static const char *find_break(const char *text, size_t room) {
    const char *best = NULL;
    int best_depth = 0;
    int depth = 0;
    bool is_in_literal = false;
    const char *at = text;
    for (; *at && (!best || (size_t)(at - text) <= room); at++) {
        if (is_in_literal && *at == '\\')
            at++;
        else if (*at == '"')
            is_in_literal = !is_in_literal;
        if (is_in_literal)
            continue;
        depth += (*at == '(' || *at == '{') - (*at == ')' || *at == '}');
        const bool is_break = *at == ' ' && at > text && (at[-1] == ',' || at[-1] == '"');
        if (is_break && (!best || depth <= best_depth || (size_t)(best - text) < room / 3)) {
            best = at;
            best_depth = depth;
        }
    }
    return !best || (!*at && (size_t)(at - text) <= room) ? at : best;
}

void append_wrapped(GString *out, uint32_t indent, const char *line) {
    for (uint32_t own = indent; *line; own = indent + 4) {
        const char *end = find_break(line, LINE_WIDTH - own);
        for (uint32_t i = 0; i < own; i++)
            g_string_append_c(out, ' ');
        g_string_append_c(g_string_append_len(out, line, end - line), '\n');
        line = *end ? end + 1 : end;
    }
}

const char *recall(const Exporter *exporter, const char *key) {
    return g_hash_table_lookup(exporter->known, key);
}

const char *remember(Exporter *exporter, const char *key, const char *name) {
    g_hash_table_insert(exporter->known, arena_strdup(exporter->arena, key), (gpointer)name);
    return name;
}
