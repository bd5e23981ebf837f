// Reads the fields that hold words and paths.
#include "evaluation.h"

#include <string.h>

// Appends what $name stands for. A param that is no number stands for its own text, and no error is reported. A lone
// word such as `off` or `true` also keeps its spelling, although an expression would read it as a number.
static void append_value(Reader *reader, Binding *binding, GString *out) {
    const char *text = binding->value ? binding->value->text : "";
    if (text_is_identifier(text) && !scope_find(binding->home, text) && strcmp(text, SM_COUNT_NAME) != 0) {
        g_string_append(out, text);
        return;
    }
    Diagnostics *diags = g_steal_pointer(&reader->diags);
    const Term term = reader_evaluate_binding(reader, binding);
    reader->diags = diags;
    g_string_append(out, term.kind == TERM_NUMBER ? number_format(term.number).text : text);
}

// Finds what the $name or ${name} at `*at` stands for, and steps over it.
static Binding *find_reference(Reader *reader, const Value *scalar, const char **at) {
    const char *start = *at;
    const bool is_braced = start[1] == '{';
    const char *first = start + 1 + is_braced;
    const char *end = first;
    while (g_ascii_isalnum(*end) || *end == '_')
        end++;
    const Place place = tree_place_within(scalar, (uint32_t)(start - scalar->text), (uint32_t)(end - start));
    if (end == first || (is_braced && *end != '}')) {
        diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, place, "'$' must be followed by the name of a param"),
                  "write $name or ${name}, or $$ for a dollar sign");
        return NULL;
    }
    *at = end + is_braced;
    g_autofree char *name = g_strndup(first, (size_t)(end - first));
    Binding *binding = scope_find(reader->scope, name);
    if (binding && binding->kind <= BINDING_INDEX)
        return binding->kind == BINDING_FAILED ? NULL : binding;
    Suggestion suggestion = {.wanted = name};
    if (!binding)
        scope_suggest(reader->scope, &suggestion);
    Diagnostic *error = diag_error(reader->diags, DIAG_UNKNOWN_NAME, place, "there is no param '%s'", name);
    diag_suggest(diag_help(error, "write ${name} to end a name early, or $$ for a dollar sign"), &suggestion);
    return NULL;
}

// `origin` becomes the place that the start of the text came from.
static bool substitute(Reader *reader, const Value *scalar, const char **text, Place *origin) {
    *origin = scalar->place;
    if (!strchr(scalar->text, '$')) {
        *text = scalar->text;
        return true;
    }
    g_autoptr(GString) out = g_string_new(NULL);
    for (const char *at = scalar->text; *at;) {
        if (*at != '$' || at[1] == '$') {
            g_string_append_c(out, *at);
            at += *at == '$' ? 2 : 1;
            continue;
        }
        const bool is_first = at == scalar->text;
        Binding *binding = find_reference(reader, scalar, &at);
        if (!binding)
            return false;
        append_value(reader, binding, out);
        if (is_first && binding->value && !binding->is_known)
            *origin = binding->value->place;
    }
    *text = arena_strdup(reader->plan->arena, out->str);
    return true;
}

bool read_text(Reader *reader, const Value *scalar, const char **text) {
    Place origin;
    return !scalar || substitute(reader, scalar, text, &origin);
}

const char *reader_directory(const Reader *reader, Place place) {
    const char *source = diag_source_path(reader->diags, place.source);
    g_autofree char *directory = g_path_get_dirname(source ? source : "");
    return arena_strdup(reader->plan->arena, directory);
}

bool read_path(Reader *reader, const Value *scalar, const char **path) {
    Place origin;
    if (!scalar || !substitute(reader, scalar, path, &origin))
        return !scalar;
    if (!**path) {
        diag_error(reader->diags, DIAG_BAD_VALUE, scalar->place, "the path is empty");
        return false;
    }
    const char *directory = reader_directory(reader, origin);
    if (!g_path_is_absolute(*path) && strcmp(directory, ".") != 0)
        *path = arena_printf(reader->plan->arena, "%s/%s", directory, *path);
    return true;
}

bool read_word(Reader *reader, const Value *scalar, const Word *words, const char *what, int *word) {
    const char *text = NULL;
    if (!scalar || !read_text(reader, scalar, &text))
        return !scalar;
    const int found = word_read(words, text, what, scalar->place, reader->diags);
    if (found >= 0)
        *word = found;
    return found >= 0;
}

bool read_dtype(Reader *reader, const Value *scalar, DType *dtype) {
    int word = (int)*dtype;
    const bool ok = read_word(reader, scalar, DTYPE_WORDS, "dtype", &word);
    *dtype = (DType)word;
    return ok;
}

bool read_view_dtype(Reader *reader, const Value *scalar, View view, DType *dtype, Box *box) {
    const Buffer *buffer = plan_buffer(reader->plan, view.buffer);
    *dtype = buffer->dtype;
    *box = box_merged(view_box(view, &buffer->shape));
    if (!scalar || !read_dtype(reader, scalar, dtype))
        return !scalar;
    const uint32_t size = dtype_size(*dtype);
    if (box_recast(box, dtype_size(buffer->dtype), size) && buffer->address % size == 0)
        return true;
    diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, scalar->place, "this view of '%s' cannot be read as %s",
                         buffer->name, dtype_name(*dtype)),
              "its indexes count elements of %s, and each of its rows must start and end at a multiple of %u bytes",
              dtype_name(buffer->dtype), size);
    return false;
}

bool read_duration(Reader *reader, const Value *scalar, double *microseconds) {
    const char *text = NULL;
    if (!scalar || !read_text(reader, scalar, &text))
        return !scalar;
    if (expr_duration(text, microseconds))
        return true;
    const Binding *param = scope_find(reader->scope, text);
    if (param && param->kind == BINDING_PARAM && expr_duration(param->value->text, microseconds))
        return true;
    diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, scalar->place, "'%s' is not a duration", text),
              "write a number with a unit, such as 500ns, 20us, 3ms or 2s; with a param, \"${t}us\"");
    return false;
}

bool read_name(Reader *reader, const Value *key, const char *what) {
    static const char *const RESERVED[] = {"and", "or", "not", "if", "else", NULL};
    if (g_strv_contains(RESERVED, key->text)) {
        diag_error(reader->diags, DIAG_BAD_VALUE, key->place, "'%s' is a word of expressions, and cannot name a %s",
                   key->text, what);
        return false;
    }
    if (text_is_identifier(key->text))
        return true;
    diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, key->place, "'%s' cannot name a %s", key->text, what),
              "a name has letters, digits and '_', and does not start with a digit");
    return false;
}
