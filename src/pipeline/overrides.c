// Turns -D and --flags into a patch on the file, and --show and --save into scalars with places.
#include "stages.h"

#include <string.h>

// The options as diagnostics quote them, one a line.
typedef struct {
    Arena *arena;
    GString *text;
    uint32_t line;
    uint32_t column;
} OptionLines;

static void begin_line(OptionLines *listing, const char *option) {
    g_string_append_printf(listing->text, "%s%s ", listing->line ? "\n" : "", option);
    listing->line++;
    listing->column = (uint32_t)strlen(option) + 2;
}

// Its place has no source yet.
static Value list_word(OptionLines *listing, const char *word, char separator) {
    g_autofree char *shown = g_strdelimit(g_utf8_make_valid(word, -1), "\r\n", ' ');
    const uint32_t width = (uint32_t)g_utf8_strlen(shown, -1);
    const Place place = {listing->line, listing->column, .width = (uint16_t)MIN(width, UINT16_MAX)};
    g_string_append(listing->text, shown);
    if (separator)
        g_string_append_c(listing->text, separator);
    listing->column += width + 1;
    return (Value){place, .kind = VALUE_SCALAR, .text = arena_strdup(listing->arena, word)};
}

// A later -D of one name replaces an earlier one.
static uint32_t list_defines(OptionLines *listing, const char *const *defines, Pair *pairs) {
    uint32_t count = 0;
    for (; defines && *defines; defines++) {
        g_auto(GStrv) parts = g_strsplit(*defines, "=", 2);
        begin_line(listing, "-D");
        Pair pair = {list_word(listing, g_strstrip(parts[0]), '=')};
        pair.value = list_word(listing, parts[1], 0);
        uint32_t at = 0;
        while (at < count && strcmp(pairs[at].key.text, pair.key.text) != 0)
            at++;
        pairs[at] = pair;
        count += at == count;
    }
    return count;
}

static void report_unknown(const Value *key, const Value *params, Diagnostics *diags) {
    Suggestion suggestion = {.wanted = key->text};
    g_autoptr(GString) names = g_string_new(NULL);
    for (uint32_t i = 0; params && i < params->count; i++) {
        suggestion_offer(&suggestion, params->pairs[i].key.text);
        if (i < 12)
            g_string_append_printf(names, "%s%s", i ? ", " : "", params->pairs[i].key.text);
    }
    Diagnostic *error = diag_error(diags, DIAG_UNKNOWN_NAME, key->place, "the file has no param '%s'", key->text);
    diag_suggest(names->len ? diag_help(error, "it has %s", names->str) : diag_help(error, "it has no 'params'"),
                 &suggestion);
}

static Pair named(const char *name, Value value) {
    return (Pair){{value.place, .kind = VALUE_SCALAR, .text = name}, value};
}

static Value *list_part(OptionLines *listing, const char *word, char separator, GPtrArray *values) {
    const Value value = list_word(listing, word, separator);
    g_ptr_array_add(values, ARENA_COPY(listing->arena, &value));
    return values->pdata[values->len - 1];
}

// VIEW[:DTYPE], and for --save then =PATH.
static void list_peeks(OptionLines *listing, const char *const *texts, bool are_saved, GArray *peeks,
                       GPtrArray *values) {
    for (; texts && *texts; texts++) {
        g_auto(GStrv) sides = g_strsplit(*texts, "=", are_saved ? 2 : 1);
        g_auto(GStrv) parts = g_strsplit(sides[0], ":", 2);
        const char after_dtype = are_saved ? '=' : 0;
        begin_line(listing, are_saved ? "--save" : "--show");
        Peek peek = {list_part(listing, parts[0], (char)(parts[1] ? ':' : after_dtype), values)};
        peek.dtype = parts[1] ? list_part(listing, parts[1], after_dtype, values) : NULL;
        peek.path = are_saved ? list_part(listing, sides[1], 0, values) : NULL;
        g_array_append_val(peeks, peek);
    }
}

const Value *overrides_read(Arena *arena, const LoadOptions *options, const Value *root, GArray *peeks,
                            Diagnostics *diags) {
    g_autoptr(GString) text = g_string_new(NULL);
    OptionLines listing = {arena, text};
    Pair *params = ARENA_NEW(arena, Pair, options->defines ? g_strv_length((char **)options->defines) : 0);
    const uint32_t param_count = list_defines(&listing, options->defines, params);

    g_autoptr(GPtrArray) peeked = g_ptr_array_new();
    list_peeks(&listing, options->shows, false, peeks, peeked);
    list_peeks(&listing, options->saves, true, peeks, peeked);

    g_auto(GStrv) words = g_strsplit(options->flags ? options->flags : "", ",", -1);
    const uint32_t flag_count = g_strv_length(words);
    Value *flags = ARENA_NEW(arena, Value, flag_count);
    begin_line(&listing, "--flags");
    for (uint32_t i = 0; i < flag_count; i++)
        flags[i] = list_word(&listing, g_strstrip(words[i]), words[i + 1] ? ',' : 0);

    g_autoptr(GBytes) bytes = g_bytes_new(text->str, text->len);
    const uint16_t source = diag_add_source(diags, "<command line>", bytes);
    const Value *known = tree_get(root, "params");
    for (uint32_t i = 0; i < param_count; i++) {
        params[i].key.place.source = params[i].value.place.source = source;
        if (!tree_find(known, params[i].key.text) && (!known || known->kind == VALUE_MAP))
            report_unknown(&params[i].key, known, diags);
    }
    for (uint32_t i = 0; i < flag_count; i++)
        flags[i].place.source = source;
    for (uint32_t i = 0; i < peeked->len; i++)
        ((Value *)peeked->pdata[i])->place.source = source;

    const Place flags_place = {listing.line, 1, source, sizeof "--flags" - 1};
    const Pair sections[] = {named("params", (Value){{1, 1, source}, param_count, VALUE_MAP, .pairs = params}),
                             named("flags", (Value){flags_place, flag_count, VALUE_LIST, .items = flags})};
    const Value patch = {.place.source = source,
                         .count = options->flags ? 2 : 1,
                         .kind = VALUE_MAP,
                         .pairs = arena_copy(arena, sections, sizeof sections)};
    return ARENA_COPY(arena, &patch);
}

const Value *overrides_apply(Arena *arena, const Value *overrides, const Value *root) {
    const Value *given = tree_get(overrides, "params");
    Pair *known = ARENA_NEW(arena, Pair, given->count);
    Value params = {given->place, .kind = VALUE_MAP, .pairs = known};
    for (uint32_t i = 0; i < given->count; i++)
        if (tree_find(tree_get(root, "params"), given->pairs[i].key.text))
            known[params.count++] = given->pairs[i];
    Pair sections[2];
    Value patch = {.kind = VALUE_MAP, .pairs = sections};
    if (params.count)
        sections[patch.count++] = named("params", params);
    if (tree_find(overrides, "flags"))
        sections[patch.count++] = *tree_find(overrides, "flags");
    return patch.count && root->kind == VALUE_MAP ? plan_patch(arena, root, &patch) : root;
}
