// Collects diagnostics without repeats, and prints them with their source lines.

#include "base/diag.h"
#include "base/terminal.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

typedef enum { SEVERITY_ERROR, SEVERITY_WARNING, SEVERITY_RELAYED, SEVERITY_COUNT } Severity;

struct Diagnostics {
    bool strict;
    GPtrArray *sources;
    GPtrArray *list;
    GHashTable *seen;
    GHashTable *labels; // by the node's path
    uint64_t errors;
    uint32_t kept[SEVERITY_COUNT];
    uint64_t left_out;
};

// A generated file can hold the same mistake a million times. Each severity has this limit to itself, so that a
// compiler's warnings cannot crowd out the tool's own.
enum { MOST_KEPT = 200 };

typedef struct {
    char *path;
    GBytes *text;
} SourceText;

static const struct {
    const char *name;
    ExitStatus status;
} CODES[DIAG_CODE_COUNT] = {
    [DIAG_SYNTAX] = {"syntax", STATUS_BAD_INPUT},
    [DIAG_UNKNOWN_KEY] = {"unknown-key", STATUS_BAD_INPUT},
    [DIAG_DUPLICATE_KEY] = {"duplicate-key", STATUS_BAD_INPUT},
    [DIAG_MISSING_KEY] = {"missing-key", STATUS_BAD_INPUT},
    [DIAG_BAD_VALUE] = {"bad-value", STATUS_BAD_INPUT},
    [DIAG_UNKNOWN_NAME] = {"unknown-name", STATUS_BAD_INPUT},
    [DIAG_CYCLE] = {"cycle", STATUS_BAD_INPUT},
    [DIAG_BOUNDS] = {"bounds", STATUS_BAD_INPUT},
    [DIAG_COMPILE] = {"compile", STATUS_BAD_INPUT},
    [DIAG_ARGUMENTS] = {"arguments", STATUS_BAD_INPUT},
    [DIAG_NOT_ALLOWED] = {"not-allowed", STATUS_BAD_INPUT},
    [DIAG_LIFETIME] = {"lifetime", STATUS_BAD_INPUT},
    [DIAG_LIMIT] = {"limit", STATUS_BAD_INPUT},
    [DIAG_FILE] = {"file", STATUS_BAD_INPUT},
    [DIAG_RACE] = {"race", STATUS_BAD_INPUT},
    [DIAG_RACE_INCOMPLETE] = {"race-incomplete", STATUS_BAD_INPUT},
    [DIAG_IGNORED] = {"ignored", STATUS_BAD_INPUT},
    [DIAG_HANG] = {"hang", STATUS_BAD_INPUT},
    [DIAG_BATCH] = {"batch", STATUS_BAD_INPUT},
    [DIAG_STALE_UPDATE] = {"stale-update", STATUS_BAD_INPUT},
    [DIAG_UNINITIALISED] = {"uninitialised", STATUS_BAD_INPUT},
    [DIAG_UPDATE] = {"update", STATUS_UNMET},
    [DIAG_CAPTURE] = {"capture", STATUS_BAD_INPUT},
    [DIAG_COMPARE] = {"compare", STATUS_BAD_INPUT},
    [DIAG_RUN_FAILED] = {"compare", STATUS_UNMET},
    [DIAG_EXPECT] = {"expect", STATUS_UNMET},
    [DIAG_OVERRUN] = {"overrun", STATUS_UNMET},
    [DIAG_NAN] = {"nan", STATUS_UNMET},
    [DIAG_CUDA] = {"cuda", STATUS_FAILED},
    [DIAG_OUTPUT] = {"file", STATUS_FAILED},
    [DIAG_TIMEOUT] = {"timeout", STATUS_TIMEOUT},
    [DIAG_NO_GPU] = {"no-gpu", STATUS_UNAVAILABLE},
};

static void source_free(gpointer data) {
    SourceText *source = data;
    g_free(source->path);
    g_bytes_unref(source->text);
    g_free(source);
}

static void diagnostic_free(gpointer data) {
    Diagnostic *diagnostic = data;
    g_free(diagnostic->message);
    g_free(diagnostic->help);
    g_free(diagnostic->node);
    g_free(diagnostic->other_node);
    g_free(diagnostic->note);
    g_free(diagnostic);
}

Diagnostics *diagnostics_new(bool strict) {
    Diagnostics *diags = g_new0(Diagnostics, 1);
    diags->strict = strict;
    diags->sources = g_ptr_array_new_with_free_func(source_free);
    diags->list = g_ptr_array_new_with_free_func(diagnostic_free);
    diags->seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    diags->labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return diags;
}

void diagnostics_free(Diagnostics *diags) {
    if (!diags)
        return;
    g_ptr_array_unref(diags->sources);
    g_ptr_array_unref(diags->list);
    g_hash_table_unref(diags->seen);
    g_hash_table_unref(diags->labels);
    g_free(diags);
}

uint16_t diag_add_source(Diagnostics *diags, const char *path, GBytes *text) {
    if (diags->sources->len == UINT16_MAX)
        return 0;
    SourceText *source = g_new(SourceText, 1);
    *source = (SourceText){g_strdup(path), text ? g_bytes_ref(text) : NULL};
    g_ptr_array_add(diags->sources, source);
    return (uint16_t)diags->sources->len;
}

const char *diag_source_path(const Diagnostics *diags, uint16_t source) {
    return source ? ((const SourceText *)diags->sources->pdata[source - 1])->path : NULL;
}

static const char *line_end(const char *at, const char *end) {
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    return at;
}

char *diag_source_line(const Diagnostics *diags, uint16_t source, uint32_t line) {
    GBytes *text = source && line ? ((const SourceText *)diags->sources->pdata[source - 1])->text : NULL;
    size_t size = 0;
    const char *at = text ? g_bytes_get_data(text, &size) : NULL;
    if (!at)
        return NULL;
    const char *end = at + size;
    at += byte_order_mark_length(at, size);
    while (--line) {
        at = line_end(at, end);
        if (at == end)
            return NULL;
        at += at[0] == '\r' && at + 1 < end && at[1] == '\n' ? 2 : 1;
    }
    return g_utf8_make_valid(at, line_end(at, end) - at);
}

G_GNUC_PRINTF(6, 0)
static Diagnostic *add(Diagnostics *diags, Severity severity, DiagCode code, Place place, Place other,
                       const char *format, va_list arguments) {
    if (!diags)
        return NULL;
    const ExitStatus status = severity == SEVERITY_ERROR                      ? CODES[code].status
                              : severity == SEVERITY_WARNING && diags->strict ? STATUS_BAD_INPUT
                                                                              : STATUS_OK;
    diags->errors += status != STATUS_OK;
    if (diags->kept[severity] >= MOST_KEPT && status <= STATUS_BAD_INPUT) {
        diags->left_out++;
        return NULL;
    }
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_autofree char *message = g_utf8_make_valid(text, -1);
    // What happens in a run can happen at one place in several steps, and each time is news.
    const bool by_message = code >= DIAG_STALE_UPDATE || !place.line || severity == SEVERITY_RELAYED;
    char *key = g_strdup_printf("%u:%u:%u:%u:%u:%d:%d:%s", place.source, place.line, place.column, other.line,
                                other.column, code, severity, by_message ? message : format);
    if (!g_hash_table_add(diags->seen, key))
        return NULL;
    Diagnostic *diagnostic = g_new(Diagnostic, 1);
    *diagnostic = (Diagnostic){.code = code,
                               .is_error = status != STATUS_OK,
                               .status = status,
                               .place = place,
                               .launch = -1,
                               .iteration = -1,
                               .message = g_steal_pointer(&message)};
    diags->kept[severity]++;
    g_ptr_array_add(diags->list, diagnostic);
    return diagnostic;
}

Diagnostic *diag_error(Diagnostics *diags, DiagCode code, Place place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Diagnostic *diagnostic = add(diags, SEVERITY_ERROR, code, place, NOWHERE, format, arguments);
    va_end(arguments);
    return diagnostic;
}

Diagnostic *diag_warning(Diagnostics *diags, DiagCode code, Place place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Diagnostic *diagnostic = add(diags, SEVERITY_WARNING, code, place, NOWHERE, format, arguments);
    va_end(arguments);
    return diagnostic;
}

Diagnostic *diag_relay_warning(Diagnostics *diags, DiagCode code, Place place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Diagnostic *diagnostic = add(diags, SEVERITY_RELAYED, code, place, NOWHERE, format, arguments);
    va_end(arguments);
    return diagnostic;
}

Diagnostic *diag_pair_warning(Diagnostics *diags, DiagCode code, Place place, Place other, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Diagnostic *diagnostic = add(diags, SEVERITY_WARNING, code, place, other, format, arguments);
    va_end(arguments);
    return diagnostic;
}

// Frees `text`.
static void set_text(char **field, char *text) {
    g_free(*field);
    *field = g_utf8_make_valid(text, -1);
    g_free(text);
}

Diagnostic *diag_help(Diagnostic *diagnostic, const char *format, ...) {
    if (diagnostic)
        set_text(&diagnostic->help, FORMAT_ARGUMENTS(format));
    return diagnostic;
}

Diagnostic *diag_reword(Diagnostic *diagnostic, const char *format, ...) {
    if (diagnostic)
        set_text(&diagnostic->message, FORMAT_ARGUMENTS(format));
    return diagnostic;
}

Diagnostic *diag_note(Diagnostic *diagnostic, Place place, const char *format, ...) {
    if (!diagnostic)
        return NULL;
    set_text(&diagnostic->note, FORMAT_ARGUMENTS(format));
    diagnostic->note_place = place;
    return diagnostic;
}

Diagnostic *diag_node(Diagnostic *diagnostic, const char *path) {
    if (diagnostic && !diagnostic->node)
        diagnostic->node = g_strdup(path);
    return diagnostic;
}

Diagnostic *diag_other_node(Diagnostic *diagnostic, const char *path) {
    if (diagnostic && !diagnostic->other_node)
        diagnostic->other_node = g_strdup(path);
    return diagnostic;
}

void diag_add_label(Diagnostics *diags, const char *path, const char *label) {
    if (diags)
        g_hash_table_insert(diags->labels, g_strdup(path), g_strdup(label));
}

const char *diag_label(const Diagnostics *diags, const char *path) {
    return path ? g_hash_table_lookup(diags->labels, path) : NULL;
}

uint64_t diag_error_count(const Diagnostics *diags) {
    return diags->errors;
}

uint32_t diag_count(const Diagnostics *diags) {
    return diags->list->len;
}

Diagnostic *diag_at(const Diagnostics *diags, uint32_t index) {
    return diags->list->pdata[index];
}

const Diagnostic *diag_first_error(const Diagnostics *diags) {
    for (uint32_t i = 0; i < diag_count(diags); i++)
        if (diag_at(diags, i)->is_error)
            return diag_at(diags, i);
    return NULL;
}

ExitStatus diag_status(const Diagnostics *diags) {
    ExitStatus status = STATUS_OK;
    for (uint32_t i = 0; i < diags->list->len; i++) {
        const ExitStatus own = diag_at(diags, i)->status;
        // A wrong file is wrong on any machine, whatever else that machine lacks.
        if (own == STATUS_BAD_INPUT)
            return own;
        status = MAX(status, own);
    }
    return status;
}

const char *diag_code_name(DiagCode code) {
    return CODES[code].name;
}

enum { EXCERPT_COLUMNS = 160, EXCERPT_LEAD = 60 };

static void print_heading(const Diagnostics *diags, FILE *out, Place place, Style style, const char *severity) {
    const char *path = diag_source_path(diags, place.source);
    fprintf(out, "%s%s", terminal_style(out, STYLE_BOLD), path ? printable(path) : "cugraphrun");
    if (place.line)
        fprintf(out, ":%u:%u", place.line, place.column);
    fprintf(out, ": %s%s:%s ", terminal_style(out, style), severity, terminal_style(out, STYLE_PLAIN));
}

static void print_excerpt(const Diagnostics *diags, FILE *out, Place place, Style style) {
    g_autofree char *line = diag_source_line(diags, place.source, place.line);
    if (!line || !place.column)
        return;
    const uint32_t first = place.column > EXCERPT_COLUMNS - EXCERPT_LEAD ? place.column - EXCERPT_LEAD : 1;
    g_autoptr(GString) text = g_string_new(first > 1 ? "..." : "");
    g_autoptr(GString) marks = g_string_new(first > 1 ? "   " : "");
    uint32_t column = 1;
    const char *at = line;
    for (; *at && column < first + EXCERPT_COLUMNS; at = g_utf8_next_char(at), column++) {
        if (column < first)
            continue;
        const gunichar character = g_utf8_get_char(at);
        g_string_append_unichar(text, g_unichar_iscntrl(character) ? ' ' : character);
        if (column >= place.column + MAX(place.width, 1))
            continue;
        g_string_append(marks, column < place.column ? " " : column == place.column ? "^" : "~");
        if (g_unichar_iswide(character))
            g_string_append(marks, column < place.column ? " " : "~");
    }
    if (column <= place.column)
        g_string_append_c(marks, '^');
    fprintf(out, "%5u | %s%s\n", place.line, text->str, *at ? "..." : "");
    fprintf(out, "%*s | %s%s%s\n", MAX(5, g_snprintf(NULL, 0, "%u", place.line)), "", terminal_style(out, style),
            marks->str, terminal_style(out, STYLE_PLAIN));
}

static void print_one(const Diagnostics *diags, FILE *out, const Diagnostic *diagnostic) {
    const Style style = diagnostic->is_error ? STYLE_BAD : STYLE_WARNING;
    print_heading(diags, out, diagnostic->place, style, diagnostic->is_error ? "error" : "warning");
    fprintf(out, "%s [%s]\n", printable(diagnostic->message), diag_code_name(diagnostic->code));
    print_excerpt(diags, out, diagnostic->place, style);
    const char *const nodes[] = {diagnostic->node, diagnostic->other_node};
    for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++)
        if (diag_label(diags, nodes[i]))
            fprintf(out, "      = label of '%s': %s\n", printable(nodes[i]), printable(diag_label(diags, nodes[i])));
    if (diagnostic->help)
        fprintf(out, "      = help: %s\n", printable(diagnostic->help));
    if (diagnostic->note) {
        print_heading(diags, out, diagnostic->note_place, STYLE_NOTE, "note");
        fprintf(out, "%s\n", printable(diagnostic->note));
        print_excerpt(diags, out, diagnostic->note_place, STYLE_NOTE);
    }
}

static int compare_places(gconstpointer left, gconstpointer right) {
    const Diagnostic *first = *(const Diagnostic *const *)left;
    const Diagnostic *second = *(const Diagnostic *const *)right;
    if (first->is_printed || second->is_printed)
        return second->is_printed - first->is_printed;
    const Place a = first->place;
    const Place b = second->place;
    if (a.source != b.source) // those without a source go last
        return (uint16_t)(a.source - 1) < (uint16_t)(b.source - 1) ? -1 : 1;
    if (a.line != b.line)
        return a.line < b.line ? -1 : 1;
    return (a.column > b.column) - (a.column < b.column);
}

void diag_print(Diagnostics *diags, FILE *out) {
    progress_clear();
    g_ptr_array_sort(diags->list, compare_places);
    for (uint32_t i = 0; i < diags->list->len; i++) {
        Diagnostic *diagnostic = diag_at(diags, i);
        if (!diagnostic->is_printed)
            print_one(diags, out, diagnostic);
        diagnostic->is_printed = true;
    }
    if (diags->left_out)
        fprintf(out, "cugraphrun: note: up to %" PRIu64 " more are not shown\n", diags->left_out);
    diags->left_out = 0;
}
