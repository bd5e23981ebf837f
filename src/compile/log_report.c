// Reports a compiler's errors at their places in the files that the user wrote, and recognises their usual causes.
#include "log.h"

#include "inputs.h"
#include "signature.h"
#include "toolkit.h"

#include <string.h>

#define MENTION "at line "

typedef struct {
    uint16_t id;
    const char *text;
} SourceFile;

typedef struct {
    const ModuleSpec *spec;
    const Module *module;
    const char *main_path;
    uint32_t lines_before; // that a #line has put before inline source
    GHashTable *files;     // of SourceFile, by path
    Diagnostics *diags;
} LogReport;

static uint16_t name_width(const char *at) {
    uint16_t width = 0;
    while (width < UINT16_MAX && is_name_character(at[width]))
        width++;
    return MAX(width, 1);
}

// NULL if there is no such line, as after a #line. Line 0 is the last.
static const char *line_start(const char *text, uint32_t line) {
    for (; line != 1 && strchr(text, '\n'); line -= line > 0)
        text = strchr(text, '\n') + 1;
    return line > 1 ? NULL : text;
}

// nvcc quotes a line with its macros expanded, such as __global__. The place is then that of the same word in the real
// line, counted from the end; 0 if it has none.
static uint32_t real_column(const char *line, const char *quoted, uint32_t column) {
    if (!quoted || !column || column > strlen(quoted) || strncmp(line, quoted, column) == 0)
        return column;
    const char *at = quoted + column - 1;
    g_autofree char *word = g_strndup(at, name_width(at));
    const char *found = line + strcspn(line, "\r\n");
    for (; at && found; at = strstr(at + strlen(word), word))
        found = g_strrstr_len(line, found - line, word);
    return found ? (uint32_t)(found - line) + 1 : 0;
}

// An error at the end of the source, or past the end of a line, goes to the last character before it.
static const char *locate(const char *text, uint32_t line, uint32_t column, const char *quoted) {
    const char *start = line_start(text, line);
    if (!start)
        return NULL;
    column = real_column(start, quoted, column);
    const size_t length = strcspn(start, "\r\n");
    const size_t offset = !line ? length : column ? column - 1 : strspn(start, " \t");
    const char *at = start + MIN(offset, length);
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

static const SourceFile *find_file(const LogReport *reporting, const char *path, GBytes *known_text) {
    SourceFile *file = g_hash_table_lookup(reporting->files, path);
    if (file)
        return file;
    g_autoptr(GBytes) text = known_text ? g_bytes_ref(known_text) : file_read_text(path, NULL);
    const uint16_t id = text ? diag_add_source(reporting->diags, path, text) : 0;
    if (!id)
        return NULL;
    // The diagnostics keep the text alive.
    file = g_memdup2(&(SourceFile){id, g_bytes_get_data(text, NULL)}, sizeof *file);
    g_hash_table_insert(reporting->files, g_strdup(path), file);
    return file;
}

static bool is_main(const LogReport *reporting, const char *path) {
    return g_strcmp0(path, reporting->main_path) == 0 || (path && g_strcmp0(path, reporting->module->line_path) == 0);
}

// NOWHERE if that file or that line cannot be shown.
static Place place_of(const LogReport *reporting, const char *path, uint32_t line, uint32_t column,
                      const char *quoted) {
    const ModuleSpec *spec = reporting->spec;
    const SourceFile *file = NULL;
    const char *text = NULL;
    if (is_main(reporting, path) && spec->source) {
        text = spec->place.line && (!line || line > reporting->lines_before) ? spec->source : NULL;
        line -= line ? reporting->lines_before : 0;
    } else if (path) {
        file = is_main(reporting, path) ? find_file(reporting, spec->path, reporting->module->contents)
                                        : find_file(reporting, path, NULL);
        text = file ? file->text : NULL;
    }
    const char *at = text ? locate(text, line, column, quoted) : NULL;
    if (!at)
        return NOWHERE;
    Place place = file ? file_place(file, at) : inline_place(spec, at - text, reporting->diags);
    place.width = name_width(at);
    return place;
}

// For `text` that starts "at line 3 of PATH", or "at line 3" in the file `own_path`: the place, if it is in the
// module's own source. `end` is set past those words.
static Place read_mention(const LogReport *reporting, const char *text, const char *own_path, const char **end) {
    char *rest = NULL;
    const uint32_t line = (uint32_t)g_ascii_strtoull(text + strlen(MENTION), &rest, 10);
    const bool has_path = g_str_has_prefix(rest, " of ");
    const char *line_path = reporting->module->line_path;
    const char *path = rest + (has_path ? strlen(" of ") : 0);
    const char *after = line_path ? after_prefix(path, line_path) : NULL;
    after = after ? after : after_prefix(path, reporting->main_path);
    const bool is_in_main = has_path ? after != NULL : is_main(reporting, own_path);
    *end = has_path && after ? after : rest;
    return line && is_in_main ? place_of(reporting, reporting->main_path, line, 0, NULL) : NOWHERE;
}

// The compiler counts the lines of inline source from its start, and the user from the start of the graph file.
static char *renumber(const LogReport *reporting, const char *text, const char *own_path) {
    GString *out = g_string_new(NULL);
    for (const char *mention, *end; reporting->spec->source && (mention = strstr(text, MENTION)); text = end) {
        const Place place = read_mention(reporting, mention, own_path, &end);
        g_string_append_len(out, text, (place.line ? mention : end) - text);
        if (place.line)
            g_string_append_printf(out, MENTION "%u", place.line);
        if (place.line && !is_main(reporting, own_path))
            g_string_append_printf(out, " of %s", diag_source_path(reporting->diags, place.source));
    }
    return g_string_free(g_string_append(out, text), false);
}

static void report_error(const LogReport *reporting, const LogError *error) {
    const ModuleSpec *spec = reporting->spec;
    Diagnostics *diags = reporting->diags;
    const char *path = error->path && !error->line ? reporting->main_path : error->path;
    const char *end = NULL;
    const Place origin = error->origin ? read_mention(reporting, error->origin, path, &end) : NOWHERE;
    const Place place = place_of(reporting, path, error->line, error->column, error->line_text);
    g_autofree char *message = renumber(reporting, error->message, path);
    Diagnostic *diagnostic;
    if (error->is_warning)
        diagnostic = diag_relay_warning(diags, DIAG_COMPILE, place.line ? place : spec->place, "%s", message);
    else if (place.line)
        diagnostic = diag_error(diags, DIAG_COMPILE, place, "%s", message);
    else if (error->line)
        diagnostic = diag_error(diags, DIAG_COMPILE, origin.line ? origin : spec->place, "%s, line %u: %s",
                                is_main(reporting, path) ? spec->name : path, error->line, message);
    else
        diagnostic =
            diag_error(diags, DIAG_COMPILE, spec->place, "module '%s' does not compile: %s", spec->name, message);
    if (place.line && origin.line)
        diag_note(diagnostic, origin, "the template is used here");
    else if (place.line && !is_main(reporting, path) && spec->place.line)
        diag_note(diagnostic, spec->place, "module '%s' includes that file", spec->name);
    if (error->detail) {
        g_autofree char *detail = renumber(reporting, error->detail, path);
        diag_help(diagnostic, "%s", detail);
    }
}

void log_report(const GPtrArray *errors, const Module *module, const char *main_path, Diagnostics *diags) {
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    const LogReport reporting = {&module->spec, module, main_path, module->first_line - 1, files, diags};
    for (uint32_t i = 0; diags && i < errors->len; i++)
        report_error(&reporting, errors->pdata[i]);
}

// Remedies for usual errors.
#define UNDEFINED(names) "^identifier \"(" names ")\" is undefined"

static const struct {
    const char *pattern; // of the message
    const char *hint;
} HINTS[] = {
    {UNDEFINED("u?int(8|16|32|64|ptr)_t"), "add #include <stdint.h>"},
    {UNDEFINED("(__)?half2?"), "add #include <cuda_fp16.h>"},
    {UNDEFINED("(__)?nv_bfloat162?"), "add #include <cuda_bf16.h>"},
    {UNDEFINED("(FLT|DBL)_(MIN|MAX|EPSILON)"), "add #include <float.h>"},
    {"undefined reference to", "name the library that defines it in the module's 'libraries'"},
    {"cannot find -l", "a name in 'libraries' is as for -l, such as cublas; -L in 'options' adds a folder"},
};

static bool any_matches(const GPtrArray *errors, const char *pattern) {
    for (uint32_t i = 0; i < errors->len; i++)
        if (matches(pattern, ((const LogError *)errors->pdata[i])->message))
            return true;
    return false;
}

// Whether a header that is named in angle brackets was not found.
static bool lacks_system_header(const LogError *error) {
    return g_str_has_prefix(error->message, "cannot open source file") && error->line_text &&
           strchr(error->line_text, '<');
}

bool log_shows_host_code(const GPtrArray *errors) {
    for (uint32_t i = 0; i < errors->len; i++)
        if (lacks_system_header(errors->pdata[i]))
            return true;
    return any_matches(errors, UNDEFINED("cu(da)?[A-Z]\\w+") "|__host__|host (code|function|variable)|function main|"
                                                             "namespace \"std\"|unrecognized option");
}

bool log_shows_unknown_target(const GPtrArray *errors) {
    return any_matches(errors, "invalid value for --gpu-architecture");
}

bool log_shows_launch(const GPtrArray *errors) {
    return any_matches(errors, "Unresolved extern function '__cudaCDP|requires separate compilation");
}

static const char *hint_for(const LogError *error) {
    if (lacks_system_header(error))
        return toolkit_open()->has_headers
                   ? "NVRTC has no C++ library but <cuda/std/...>; add other folders with -I in options"
                   : "the CUDA Toolkit's headers were not found; set CUDA_HOME to its folder";
    if (strstr(error->message, "No such file or directory") && error->path)
        return "add its folder with -I in options; a relative one starts at the graph file's folder";
    for (size_t i = 0; i < G_N_ELEMENTS(HINTS); i++) {
        if (matches(HINTS[i].pattern, error->message))
            return HINTS[i].hint;
    }
    return NULL;
}

// Joining lines harms only what ends with its line.
static bool may_have_lost_lines(const ModuleSpec *spec, const Diagnostics *diags) {
    return diags && spec->source && (strchr(spec->source, '#') || strstr(spec->source, "//")) &&
           inline_is_folded(spec, diags);
}

void log_add_hints(const GPtrArray *errors, const ModuleSpec *spec, const Diagnostics *diags) {
    for (uint32_t i = 0; i < errors->len; i++) {
        LogError *error = errors->pdata[i];
        if (!error->detail)
            error->detail = g_strdup(hint_for(error));
        if (!error->detail && i == 0 && may_have_lost_lines(spec, diags))
            error->detail = g_strdup("'>' joins lines, which breaks # and //: start the source with '|'");
    }
}
