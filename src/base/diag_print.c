#include "diag_private.h"

#include "base/terminal.h"
#include "base/text.h"

#include <inttypes.h>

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
