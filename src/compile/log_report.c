// A compiler's errors as diagnostics, with places in the files that the user wrote.
#include "inputs.h"

#include "log.h"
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
    const char *main_path;
    GBytes *main_text;
    GHashTable *files; // of SourceFile, by path
    Diagnostics *diags;
} LogReport;

// NULL if there is no such line, as after a #line. Line 0 is the last.
static const char *line_start(const char *text, uint32_t line) {
    for (; line != 1 && strchr(text, '\n'); line -= line > 0)
        text = strchr(text, '\n') + 1;
    return line > 1 ? NULL : text;
}

// An error at the end of the source, or past the end of a line, goes to the last character before it.
static const char *locate(const char *text, uint32_t line, uint32_t column) {
    const char *start = line_start(text, line);
    if (!start)
        return NULL;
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

static uint16_t name_width(const char *at) {
    uint16_t width = 0;
    while (width < UINT16_MAX && is_name_character(at[width]))
        width++;
    return MAX(width, 1);
}

static bool is_main(const LogReport *reporting, const char *path) {
    return g_strcmp0(path, reporting->main_path) == 0;
}

// NOWHERE if that file or that line cannot be shown.
static Place place_of(const LogReport *reporting, const char *path, uint32_t line, uint32_t column) {
    const ModuleSpec *spec = reporting->spec;
    const SourceFile *file = NULL;
    const char *text = NULL;
    if (is_main(reporting, path) && spec->source) {
        text = spec->place.line ? spec->source : NULL;
    } else if (path) {
        file = is_main(reporting, path) ? find_file(reporting, spec->path, reporting->main_text)
                                        : find_file(reporting, path, NULL);
        text = file ? file->text : NULL;
    }
    const char *at = text ? locate(text, line, column) : NULL;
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
    const bool is_in_main =
        has_path ? g_str_has_prefix(rest + strlen(" of "), reporting->main_path) : is_main(reporting, own_path);
    *end = has_path && is_in_main ? rest + strlen(" of ") + strlen(reporting->main_path) : rest;
    return line && is_in_main ? place_of(reporting, reporting->main_path, line, 0) : NOWHERE;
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
    const Place place = place_of(reporting, path, error->line, error->column);
    g_autofree char *message = renumber(reporting, error->message, path);
    Diagnostic *diagnostic;
    if (place.line)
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

void log_report(const GPtrArray *errors, const ModuleSpec *spec, const char *main_path, GBytes *text,
                Diagnostics *diags) {
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    const LogReport reporting = {spec, main_path, text, files, diags};
    for (uint32_t i = 0; diags && i < errors->len; i++)
        report_error(&reporting, errors->pdata[i]);
}

// Remedies for the errors that source written for nvcc meets under NVRTC.
#define UNDEFINED(names) "^identifier \"(" names ")\" is undefined"

static const struct {
    const char *pattern; // of the message
    const char *hint;
} HINTS[] = {
    {UNDEFINED("u?int(8|16|32|64|ptr)_t"), "add #include <stdint.h>"},
    {UNDEFINED("(__)?half2?"), "add #include <cuda_fp16.h>"},
    {UNDEFINED("(__)?nv_bfloat162?"), "add #include <cuda_bf16.h>"},
    {UNDEFINED("(FLT|DBL)_(MIN|MAX|EPSILON)"), "add #include <float.h>"},
    {UNDEFINED("cuda[A-Z]\\w+") "|__host__ function is not allowed",
     "a CUDA module is device code alone: put main() and other host code under #ifndef __CUDACC_RTC__"},
    {"Unresolved extern function '__cudaCDP",
     "kernels get no dynamic parallelism: launch a graph with cudaGraphLaunch(), or use a conditional node"},
};

static const char *hint_for(const LogError *error) {
    if (g_str_has_prefix(error->message, "cannot open source file") && error->line_text &&
        strchr(error->line_text, '<'))
        return toolkit_open()->has_headers
                   ? "device code has no C++ library but <cuda/std/...>; add other folders with -I in options"
                   : "the CUDA Toolkit's headers were not found; set CUDA_HOME to its folder";
    for (size_t i = 0; i < G_N_ELEMENTS(HINTS); i++) {
        if (g_regex_match_simple(HINTS[i].pattern, error->message, G_REGEX_RAW, 0))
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
