#include "diag_private.h"

#include <string.h>

// Of errors and of warnings, each. A generated file can hold the same mistake a million times.
enum { MOST_KEPT = 200 };

typedef struct {
    char *path;
    GBytes *text;
} Source;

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
    [DIAG_UPDATE] = {"update", STATUS_UNMET},
    [DIAG_CAPTURE] = {"capture", STATUS_BAD_INPUT},
    [DIAG_COMPARE] = {"compare", STATUS_BAD_INPUT},
    [DIAG_RUN_FAILED] = {"compare", STATUS_UNMET},
    [DIAG_EXPECT] = {"expect", STATUS_UNMET},
    [DIAG_OVERRUN] = {"overrun", STATUS_UNMET},
    [DIAG_CUDA] = {"cuda", STATUS_FAILED},
    [DIAG_OUTPUT] = {"file", STATUS_FAILED},
    [DIAG_TIMEOUT] = {"timeout", STATUS_TIMEOUT},
    [DIAG_NO_GPU] = {"no-gpu", STATUS_UNAVAILABLE},
};

static void source_free(gpointer data) {
    Source *source = data;
    g_free(source->path);
    g_bytes_unref(source->text);
    g_free(source);
}

static void diagnostic_free(gpointer data) {
    Diagnostic *diagnostic = data;
    g_free(diagnostic->message);
    g_free(diagnostic->help);
    g_free(diagnostic->node);
    g_free(diagnostic->note);
    g_free(diagnostic);
}

Diagnostics *diagnostics_new(bool strict) {
    Diagnostics *diags = g_new0(Diagnostics, 1);
    diags->strict = strict;
    diags->sources = g_ptr_array_new_with_free_func(source_free);
    diags->list = g_ptr_array_new_with_free_func(diagnostic_free);
    diags->seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return diags;
}

void diagnostics_free(Diagnostics *diags) {
    if (!diags)
        return;
    g_ptr_array_unref(diags->sources);
    g_ptr_array_unref(diags->list);
    g_hash_table_unref(diags->seen);
    g_free(diags);
}

uint16_t diag_add_source(Diagnostics *diags, const char *path, GBytes *text) {
    if (diags->sources->len == UINT16_MAX)
        return 0;
    Source *source = g_new(Source, 1);
    *source = (Source){g_strdup(path), text ? g_bytes_ref(text) : NULL};
    g_ptr_array_add(diags->sources, source);
    return (uint16_t)diags->sources->len;
}

const char *diag_source_path(const Diagnostics *diags, uint16_t source) {
    return source ? ((const Source *)diags->sources->pdata[source - 1])->path : NULL;
}

static const char *line_end(const char *at, const char *end) {
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    return at;
}

char *diag_source_line(const Diagnostics *diags, uint16_t source, uint32_t line) {
    GBytes *text = source && line ? ((const Source *)diags->sources->pdata[source - 1])->text : NULL;
    size_t size = 0;
    const char *at = text ? g_bytes_get_data(text, &size) : NULL;
    if (!at)
        return NULL;
    const char *end = at + size;
    if (size >= 3 && memcmp(at, "\xef\xbb\xbf", 3) == 0)
        at += 3;
    while (--line) {
        at = line_end(at, end);
        if (at == end)
            return NULL;
        at += at[0] == '\r' && at + 1 < end && at[1] == '\n' ? 2 : 1;
    }
    return g_utf8_make_valid(at, line_end(at, end) - at);
}

G_GNUC_PRINTF(1, 0) static char *valid_text(const char *format, va_list arguments) {
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    return g_utf8_make_valid(text, -1);
}

G_GNUC_PRINTF(6, 0)
static Diagnostic *add(Diagnostics *diags, bool is_error, DiagCode code, Place place, Place other, const char *format,
                       va_list arguments) {
    if (!diags)
        return NULL;
    diags->errors += is_error || diags->strict;
    const ExitStatus status = is_error ? CODES[code].status : diags->strict ? STATUS_BAD_INPUT : STATUS_OK;
    const uint32_t kept = is_error ? diags->list->len - diags->kept_warnings : diags->kept_warnings;
    if (kept >= MOST_KEPT && status <= STATUS_BAD_INPUT) {
        diags->left_out++;
        return NULL;
    }
    g_autofree char *message = valid_text(format, arguments);
    // What happens in a run can happen at one place in several steps, and each time is news.
    const bool by_message = code >= DIAG_STALE_UPDATE || !place.line;
    char *key = g_strdup_printf("%u:%u:%u:%u:%u:%d:%d:%s", place.source, place.line, place.column, other.line,
                                other.column, code, is_error, by_message ? message : format);
    if (!g_hash_table_add(diags->seen, key))
        return NULL;
    Diagnostic *diagnostic = g_new(Diagnostic, 1);
    *diagnostic = (Diagnostic){.code = code,
                               .is_error = status != STATUS_OK,
                               .status = status,
                               .place = place,
                               .message = g_steal_pointer(&message)};
    diags->kept_warnings += !is_error;
    g_ptr_array_add(diags->list, diagnostic);
    return diagnostic;
}

Diagnostic *diag_error(Diagnostics *diags, DiagCode code, Place place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Diagnostic *diagnostic = add(diags, true, code, place, NOWHERE, format, arguments);
    va_end(arguments);
    return diagnostic;
}

Diagnostic *diag_warning(Diagnostics *diags, DiagCode code, Place place, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Diagnostic *diagnostic = add(diags, false, code, place, NOWHERE, format, arguments);
    va_end(arguments);
    return diagnostic;
}

Diagnostic *diag_pair_warning(Diagnostics *diags, DiagCode code, Place place, Place other, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Diagnostic *diagnostic = add(diags, false, code, place, other, format, arguments);
    va_end(arguments);
    return diagnostic;
}

Diagnostic *diag_help(Diagnostic *diagnostic, const char *format, ...) {
    if (!diagnostic)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    g_free(diagnostic->help);
    diagnostic->help = valid_text(format, arguments);
    va_end(arguments);
    return diagnostic;
}

Diagnostic *diag_note(Diagnostic *diagnostic, Place place, const char *format, ...) {
    if (!diagnostic)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    g_free(diagnostic->note);
    diagnostic->note = valid_text(format, arguments);
    diagnostic->note_place = place;
    va_end(arguments);
    return diagnostic;
}

Diagnostic *diag_node(Diagnostic *diagnostic, const char *path) {
    if (diagnostic && !diagnostic->node)
        diagnostic->node = g_strdup(path);
    return diagnostic;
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
