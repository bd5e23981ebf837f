// Turns libyaml's positions and complaints into places and messages.
#include "syntax.h"

#include <string.h>

// What is known about the place where libyaml stopped.
typedef struct {
    const char *problem;
    Place place;
    Place opening; // of what was being read
    const char *line;
    const char *at; // in `line`
    Diagnostics *diags;
} ParserError;

// Problems whose cause is the same wherever they occur.
static const struct {
    const char *problem; // how libyaml's words start
    bool is_at_opening;
    const char *message;
    const char *help;
} SLIPS[] = {
    {"could not find expected ':'", true, "expected ':' and a space after this key",
     "write 'key: value'; if this line continues the one above, indent it further"},
    {"found unexpected end of stream", true, "this quote is never closed", "add the closing quote"},
    {"found unexpected document indicator", true, "this quote is never closed", "add the closing quote"},
    {"found unexpected ':'", false, "unexpected ':' in unquoted text", "put the whole value in quotes"},
    {"found unknown escape character", false, "unknown escape in double quotes",
     "double the backslash, or use single quotes, which keep it"},
    {"did not find expected hexdecimal number", false, "this escape lacks its hexadecimal digits",
     "double the backslash, or use single quotes, which keep it"},
    {"found invalid Unicode character", false, "this escape is not a whole character",
     "write the character itself, or \\U and its eight hexadecimal digits"},
    {"did not find expected alphabetic or numeric", true, "'*' and '&' start an alias and an anchor, which need a name",
     "if this is text, put it in quotes"},
    {"block sequence entries are not allowed", false, "a list cannot start here",
     "start the list on a line of its own, or write it as [a, b]"},
    {"did not find expected comment or line break", false, "text cannot follow '|' or '>' on the same line",
     "start the text on the next line, indented, or put the whole value in quotes"},
};

// The first `size` bytes as UTF-8, or as much of them as is valid UTF-16.
static GBytes *decode(const yaml_parser_t *parser, GBytes *bytes, size_t size) {
    if (parser->encoding != YAML_UTF16LE_ENCODING && parser->encoding != YAML_UTF16BE_ENCODING)
        return g_bytes_new_from_bytes(bytes, 0, size);
    size_t read = 0;
    size_t written = 0;
    char *text = g_convert(g_bytes_get_data(bytes, NULL), (gssize)size, "UTF-8", "UTF-16", &read, &written, NULL);
    return text || read >= size ? g_bytes_new_take(text, written) : decode(parser, bytes, read);
}

uint16_t syntax_add_source(const yaml_parser_t *parser, const char *name, GBytes *bytes, Diagnostics *diags) {
    g_autoptr(GBytes) text = decode(parser, bytes, g_bytes_get_size(bytes));
    return diag_add_source(diags, name, text);
}

// The place of the first invalid byte, or else of the end.
static Place place_after(GBytes *utf8, uint16_t source) {
    Place place = {1, 1, source, 1};
    size_t size = 0;
    const char *at = g_bytes_get_data(utf8, &size);
    if (!size)
        return place;
    const char *end = NULL;
    g_utf8_validate_len(at, size, &end);
    if (at < end && g_utf8_get_char(at) == 0xfeff)
        at = g_utf8_next_char(at);
    for (char previous = 0; at < end; previous = *at, at = g_utf8_next_char(at)) {
        place.line += *at == '\r' || (*at == '\n' && previous != '\r');
        place.column = *at == '\r' || *at == '\n' ? 1 : place.column + 1;
    }
    return place;
}

static void report_encoding(const yaml_parser_t *parser, uint16_t source, GBytes *bytes, Diagnostics *diags) {
    g_autoptr(GBytes) before = decode(parser, bytes, MIN(parser->problem_offset, g_bytes_get_size(bytes)));
    const Place place = place_after(before, source);
    if (g_str_has_prefix(parser->problem, "control characters"))
        diag_help(diag_error(diags, DIAG_SYNTAX, place, "the control character U+%04X cannot stand in YAML",
                             (unsigned)parser->problem_value),
                  "remove it; a graph file is text in UTF-8, or in UTF-16 with a byte order mark");
    else
        diag_help(diag_error(diags, DIAG_SYNTAX, place, "this byte is not valid %s",
                             parser->encoding == YAML_UTF8_ENCODING ? "UTF-8" : "UTF-16"),
                  "save the file with the encoding UTF-8; it may be in Latin-1 or another code page");
}

static Diagnostic *explain(const ParserError *stop, const char *message, const char *help) {
    return diag_help(diag_error(stop->diags, DIAG_SYNTAX, stop->place, "%s", message), "%s", help);
}

static bool is_first_on_line(const ParserError *stop) {
    return stop->line + strspn(stop->line, " \t") >= stop->at;
}

static void report_colon(const ParserError *stop) {
    if (g_strstr_len(stop->line, stop->at - stop->line, ": "))
        explain(stop, "unquoted text cannot hold ': '", "put the whole value in quotes, or each key on its own line");
    else
        explain(stop, "a key cannot start here, since this line continues the text above",
                "check this line's indentation, and that the key above has ':' and then a space");
}

static void report_in_flow(const ParserError *stop, char closer) {
    const char found = *stop->at;
    if (found == '[' && stop->at > stop->line && (g_ascii_isalnum(stop->at[-1]) || stop->at[-1] == '_')) {
        explain(stop, "unquoted text inside [...] or {...} cannot hold '['",
                "write an index with parentheses, x(0), or put the whole value in quotes");
        return;
    }
    const bool is_in_text = found && strchr("[{:", found) && stop->place.line == stop->opening.line;
    Diagnostic *error = is_in_text ? diag_error(stop->diags, DIAG_SYNTAX, stop->place,
                                                "unquoted text inside [...] or {...} cannot hold '%c'", found)
                                   : diag_error(stop->diags, DIAG_SYNTAX, stop->place, "expected ',' or '%c'", closer);
    diag_help(error, "add the missing ',' or '%c', or put the whole value in quotes", closer);
    if (!is_in_text)
        diag_note(error, stop->opening, "the bracket opens here");
}

static void report_in_block(const ParserError *stop) {
    if (is_first_on_line(stop))
        diag_note(explain(stop, "this line does not line up with the keys or items above it", "check its indentation"),
                  stop->opening, "they start here");
    else
        explain(stop, "unexpected text after the end of a value",
                "remove it, or put the whole value in quotes if it starts with a quote, '[' or '{'");
}

static bool report_slip(ParserError *stop) {
    for (size_t i = 0; i < G_N_ELEMENTS(SLIPS); i++) {
        if (!g_str_has_prefix(stop->problem, SLIPS[i].problem))
            continue;
        if (SLIPS[i].is_at_opening)
            stop->place = stop->opening;
        explain(stop, SLIPS[i].message, SLIPS[i].help);
        return true;
    }
    return false;
}

static void report_stop(ParserError *stop) {
    const char *problem = stop->problem;
    const bool is_bad_start = g_str_has_prefix(problem, "found character that cannot start");
    if (g_str_has_prefix(problem, "found a tab") || (is_bad_start && *stop->at == '\t'))
        explain(stop, "a tab cannot indent YAML", "use spaces in place of the tab");
    else if (g_str_has_prefix(stop->at, "```"))
        explain(stop, "a Markdown fence is no part of YAML", "remove the lines that start with ```");
    else if (is_bad_start)
        explain(stop, "unquoted text cannot start with this character", "put the whole value in quotes");
    else if (g_str_has_prefix(problem, "mapping values are not allowed"))
        report_colon(stop);
    else if (g_str_has_prefix(problem, "did not find expected ','"))
        report_in_flow(stop, strchr(problem, ']') ? ']' : '}');
    else if (g_str_has_prefix(problem, "did not find expected key") ||
             g_str_has_prefix(problem, "did not find expected '-'"))
        report_in_block(stop);
    else if (g_str_has_prefix(problem, "did not find expected node content"))
        explain(stop, "expected a value", "look for a stray comma, or a bracket that is not closed");
    else if (g_str_has_prefix(problem, "did not find expected <document start>"))
        explain(stop, "unexpected text after the end of the document", "check its indentation, and the brackets above");
    else if (!report_slip(stop))
        diag_error(stop->diags, DIAG_SYNTAX, stop->place, "invalid YAML: %s", problem);
}

// Text from a web page may have no-break spaces in place of spaces. The parser stops on that line, or on the next.
static bool report_no_break_space(Place place, Diagnostics *diags) {
    for (uint32_t back = 0; back < 2 && back < place.line; back++) {
        g_autofree char *line = diag_source_line(diags, place.source, place.line - back);
        const char *at = line ? strstr(line, "\xc2\xa0") : NULL;
        if (!at || (line + strspn(line, " ") < at && !strchr(":-,", at[-1])))
            continue;
        const Place own = {place.line - back, (uint32_t)g_utf8_pointer_to_offset(line, at) + 1, place.source, 1};
        diag_help(diag_error(diags, DIAG_SYNTAX, own, "this is a no-break space, which YAML takes for text"),
                  "replace it with a plain space");
        return true;
    }
    return false;
}

void syntax_report(const yaml_parser_t *parser, uint16_t source, GBytes *bytes, Diagnostics *diags) {
    if (parser->error == YAML_MEMORY_ERROR)
        g_error("out of memory");
    if (parser->error == YAML_READER_ERROR) {
        report_encoding(parser, source, bytes, diags);
        return;
    }
    ParserError stop = {.problem = parser->problem,
                        .place = syntax_place(source, parser->problem_mark, parser->problem_mark),
                        .opening = syntax_place(source, parser->context_mark, parser->context_mark),
                        .diags = diags};
    g_autofree char *line = diag_source_line(diags, source, stop.place.line);
    stop.line = line ? line : "";
    stop.at = g_utf8_offset_to_pointer(stop.line, MIN(stop.place.column - 1, g_utf8_strlen(stop.line, -1)));
    if (!report_no_break_space(stop.place, diags))
        report_stop(&stop);
}

bool syntax_is_split_tail(const Pair *pair) {
    if (pair->value.kind != VALUE_NULL || *pair->value.text)
        return false;
    int64_t open = 0;
    for (const char *at = pair->key.text; *at; at++)
        open += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
    return open < 0 || g_ascii_isdigit(*pair->key.text);
}

Diagnostic *syntax_help_split_tail(Diagnostic *diagnostic) {
    return diag_help(diagnostic, "inside {...} a comma ends a value, so quote it: \"min(a, b)\"; write 1,000 as 1_000");
}
