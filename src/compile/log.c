#include "log.h"

#include "files.h"
#include "signature.h"

#include <string.h>

// NVRTC indents the lines of source that it quotes.
enum { QUOTE_INDENT = 2, MOST_DETAIL_LINES = 3 };

typedef struct {
    uint16_t id;
    const char *text;
} SourceFile;

static void error_free(gpointer data) {
    LogError *error = data;
    g_free(error->path);
    g_free(error->message);
    g_free(error->detail);
    g_free(error->line_text);
    g_free(error);
}

static uint32_t fetch_number(const GMatchInfo *match, const char *name) {
    g_autofree char *text = g_match_info_fetch_named(match, name);
    return text ? (uint32_t)g_ascii_strtoull(text, NULL, 10) : 0;
}

static LogError *match_error(const GRegex *pattern, const char *line) {
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(pattern, line, 0, &match))
        return NULL;
    LogError *error = g_new(LogError, 1);
    *error = (LogError){g_match_info_fetch_named(match, "path"), fetch_number(match, "line"),
                        fetch_number(match, "column"), g_strchomp(g_match_info_fetch_named(match, "message"))};
    return error;
}

static void append_line(char **text, const char *line) {
    g_autofree char *before = *text;
    g_autofree char *stripped = g_strstrip(g_strdup(line));
    *text = before ? g_strconcat(before, "; ", stripped, NULL) : g_steal_pointer(&stripped);
}

static bool is_caret_line(const char *line) {
    return line && strcmp(line + strspn(line, " \t"), "^") == 0;
}

// Reads up to the blank line that ends an error, passing over its notes.
static void read_continuation(LogError *error, char **lines) {
    bool in_notes = false;
    for (uint32_t kept = 0; *lines && **lines; lines++) {
        in_notes |= **lines != ' ';
        if (is_caret_line(lines[1])) {
            if (!in_notes) {
                error->line_text = g_strdup(*lines + MIN(strlen(*lines), QUOTE_INDENT));
                error->column = (uint32_t)MAX(strlen(lines[1]), QUOTE_INDENT) - QUOTE_INDENT;
            }
            in_notes = true;
            lines++;
        } else if (**lines == ' ' && (!in_notes || strstr(*lines, "instantiation of")) && kept++ < MOST_DETAIL_LINES) {
            append_line(&error->detail, *lines);
        }
    }
}

static LogError *error_without_place(char **lines) {
    LogError *error = g_new0(LogError, 1);
    for (; *lines; lines++) {
        const bool is_noise = !**lines || **lines == ' ' || strstr(*lines, "warning") || strstr(*lines, "ptxas info") ||
                              g_str_has_prefix(*lines, "Remark:");
        if (!is_noise)
            append_line(&error->message, *lines);
    }
    if (!error->message)
        error->message = g_strdup("the compiler failed and gave no reason");
    return error;
}

static GPtrArray *read_log(const char *log, const char *error_pattern, bool has_carets) {
    g_autoptr(GRegex) pattern = g_regex_new(error_pattern, G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) lines = g_strsplit(log, "\n", -1);
    GPtrArray *errors = g_ptr_array_new_with_free_func(error_free);
    for (char **line = lines; *line; line++) {
        LogError *error = match_error(pattern, *line);
        if (!error)
            continue;
        if (has_carets)
            read_continuation(error, line + 1);
        g_ptr_array_add(errors, error);
    }
    if (!errors->len)
        g_ptr_array_add(errors, error_without_place(lines));
    return errors;
}

GPtrArray *log_read_nvrtc(const char *log) {
    return read_log(
        log, "^(?:(?<path>\\S.*?)\\((?<line>\\d+)\\)|At end of source): (?:\\w+ )?error[^:]*: (?<message>.*)", true);
}

GPtrArray *log_read_cc(const char *log) {
    return read_log(log, "^(?<path>\\S.*?):(?<line>\\d+):(?:(?<column>\\d+):)? (?:fatal )?error: (?<message>.*)",
                    false);
}

static const char *line_start(const char *text, uint32_t line) {
    for (; line > 1 && strchr(text, '\n'); line--)
        text = strchr(text, '\n') + 1;
    return text;
}

// An error at the end of the source, or past the end of a line, goes to the last character before it.
static const char *locate(const char *text, const LogError *error) {
    const char *start = line_start(text, error->line ? error->line : UINT32_MAX);
    const size_t length = strcspn(start, "\r\n");
    const size_t column = !error->line ? length : error->column ? error->column - 1 : strspn(start, " \t");
    const char *at = start + MIN(column, length);
    while (at > text && (!*at || *at == '\r' || *at == '\n' || (*at & 0xc0) == 0x80))
        at--;
    return at;
}

static Place file_place(const SourceFile *file, const char *at) {
    Place place = {.source = file->id, .line = 1, .column = 1};
    for (const char *before = file->text; before < at; before++) {
        place.line += *before == '\n';
        place.column = *before == '\n' ? 1 : place.column + ((*before & 0xc0) != 0x80);
    }
    return place;
}

static const SourceFile *find_file(GHashTable *files, const char *path, GBytes *known_text, Diagnostics *diags) {
    SourceFile *file = g_hash_table_lookup(files, path);
    if (file)
        return file;
    g_autoptr(GBytes) text = known_text ? g_bytes_ref(known_text) : file_read_text(path, NULL);
    const uint16_t id = text ? diag_add_source(diags, path, text) : 0;
    if (!id)
        return NULL;
    // The diagnostics keep the text alive.
    file = g_memdup2(&(SourceFile){id, g_bytes_get_data(text, NULL)}, sizeof *file);
    g_hash_table_insert(files, (char *)path, file);
    return file;
}

static uint16_t name_width(const char *at) {
    uint16_t width = 0;
    while (width < UINT16_MAX && is_name_character(at[width]))
        width++;
    return MAX(width, 1);
}

static Diagnostic *report_in_source(const LogError *error, const ModuleSpec *spec, const SourceFile *file,
                                    Diagnostics *diags) {
    const char *at = locate(file ? file->text : spec->source, error);
    Place place = file ? file_place(file, at) : inline_place(spec, at - spec->source, diags);
    place.width = name_width(at);
    return diag_error(diags, DIAG_COMPILE, place, "%s", error->message);
}

void log_report(const GPtrArray *errors, const ModuleSpec *spec, const char *main_path, GBytes *text,
                Diagnostics *diags) {
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (uint32_t i = 0; diags && i < errors->len; i++) {
        const LogError *error = errors->pdata[i];
        const bool is_main = error->path && (!error->line || strcmp(error->path, main_path) == 0);
        const char *path = is_main ? spec->path : error->path;
        const SourceFile *file = path ? find_file(files, path, is_main ? text : NULL, diags) : NULL;
        Diagnostic *diagnostic;
        if (file || (is_main && spec->source && spec->place.line))
            diagnostic = report_in_source(error, spec, file, diags);
        else if (error->line)
            diagnostic = diag_error(diags, DIAG_COMPILE, spec->place, "%s, line %u: %s", is_main ? spec->name : path,
                                    error->line, error->message);
        else
            diagnostic = diag_error(diags, DIAG_COMPILE, spec->place, "module '%s' does not compile: %s", spec->name,
                                    error->message);
        if (error->detail)
            diag_help(diagnostic, "%s", error->detail);
    }
}
