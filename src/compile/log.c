// Parses the errors and warnings out of what a compiler printed.
#include "log.h"

#include <string.h>

// NVRTC indents the lines of source that it quotes.
enum { QUOTE_INDENT = 2, MOST_DETAIL_LINES = 3 };

static void error_free(gpointer data) {
    LogError *error = data;
    g_free(error->path);
    g_free(error->message);
    g_free(error->detail);
    g_free(error->line_text);
    g_free(error->origin);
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
        } else if (**lines == ' ') {
            const bool is_instantiation = strstr(*lines, "instantiation of") != NULL;
            if ((!in_notes || is_instantiation) && kept++ < MOST_DETAIL_LINES)
                append_line(&error->detail, *lines);
            const char *origin = is_instantiation ? g_strrstr(*lines, " at line ") : NULL;
            if (origin) {
                g_free(error->origin);
                error->origin = g_strstrip(g_strdup(origin));
            }
        }
    }
}

static LogError *error_without_place(char **lines) {
    LogError *error = g_new0(LogError, 1);
    for (; *lines; lines++) {
        const bool is_noise = !**lines || **lines == ' ' || (strstr(*lines, "warning") && !strstr(*lines, "error")) ||
                              strstr(*lines, "ptxas info") || g_str_has_prefix(*lines, "Remark:");
        if (!is_noise)
            append_line(&error->message, *lines);
    }
    if (!error->message)
        error->message = g_strdup("the compiler failed and gave no reason");
    return error;
}

// NVRTC and nvcc's front end write PATH(LINE), and a host compiler PATH:LINE:COLUMN. The other stages give no place.
#define FRONT_END_LINE(severity)                                                                                       \
    "^(?:(?<path>\\S.*?)\\((?<line>\\d+)\\)|At end of source): (?:\\w+ )?" severity "[^:]*: (?<message>.*)"
#define HOST_LINE(severity)                                                                                            \
    "^(?<path>\\S.*?):(?<line>\\d+):(?:(?<column>\\d+):)? (?:fatal )?" severity ": (?<message>.*)"
#define PLACELESS_WARNING "^(?<message>(ptxas|nvlink)\\b.*warning.*)"

GPtrArray *log_read(const char *log, LogSeverity severity) {
    const bool wants_warnings = severity == LOG_WARNINGS;
    GPtrArray *errors = g_ptr_array_new_with_free_func(error_free);
    if (wants_warnings && !strstr(log, "warning"))
        return errors;
    g_autoptr(GRegex) front_end =
        g_regex_new(wants_warnings ? FRONT_END_LINE("warning") : FRONT_END_LINE("error"), G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) other =
        g_regex_new(wants_warnings ? HOST_LINE("warning") "|" PLACELESS_WARNING : HOST_LINE("error"),
                    G_REGEX_RAW | G_REGEX_DUPNAMES, 0, NULL);
    g_auto(GStrv) lines = g_strsplit(log, "\n", -1);
    for (char **line = lines; *line; line++) {
        LogError *error = match_error(front_end, *line);
        if (error)
            read_continuation(error, line + 1);
        else
            error = match_error(other, *line);
        if (error) {
            error->is_warning = wants_warnings;
            g_ptr_array_add(errors, error);
        }
    }
    if (!errors->len && !wants_warnings)
        g_ptr_array_add(errors, error_without_place(lines));
    return errors;
}
