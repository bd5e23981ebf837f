// Prints columns of text, and labelled lines that wrap.
#include "forms.h"

#include "base/terminal.h"
#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct Table {
    char *alignment;
    GPtrArray *cells;
};

Table *table_new(const char *alignment) {
    Table *table = g_new(Table, 1);
    *table = (Table){g_strdup(alignment), g_ptr_array_new_with_free_func(g_free)};
    return table;
}

void table_free(Table *table) {
    if (!table)
        return;
    g_ptr_array_unref(table->cells);
    g_free(table->alignment);
    g_free(table);
}

void table_add(Table *table, const char *format, ...) {
    g_autofree char *text = FORMAT_ARGUMENTS(format);
    g_ptr_array_add(table->cells, g_strdup(printable(text)));
}

void table_add_texts(Table *table, const char *const *texts, size_t count) {
    for (size_t i = 0; i < count; i++)
        table_add(table, "%s", texts[i]);
}

// Both ends of a long name tell more than its middle.
char *shorten(const char *name, int most) {
    const long length = g_utf8_strlen(name, -1);
    return length <= most ? g_strdup(name)
                          : g_strdup_printf("%.*s…%s", (int)(g_utf8_offset_to_pointer(name, most / 2) - name), name,
                                            g_utf8_offset_to_pointer(name, length - (most - 1 - most / 2)));
}

static int width_of(const char *text) {
    return (int)g_utf8_strlen(text, -1);
}

static int column_width(const Table *table, uint32_t column, uint32_t columns) {
    int width = 0;
    for (uint32_t at = column + columns; at < table->cells->len; at += columns)
        width = MAX(width, width_of(table->cells->pdata[at]));
    return width ? MAX(width, width_of(table->cells->pdata[column])) : 0;
}

void table_print(const Table *table, const char *indent) {
    const uint32_t columns = (uint32_t)strlen(table->alignment);
    g_autofree int *widths = g_new(int, columns);
    for (uint32_t column = 0; column < columns; column++)
        widths[column] = column_width(table, column, columns);
    for (uint32_t first = 0; first + columns <= table->cells->len; first += columns) {
        g_autoptr(GString) line = g_string_new(indent);
        for (uint32_t column = 0; column < columns; column++) {
            const char *cell = table->cells->pdata[first + column];
            const int gap = widths[column] - width_of(cell);
            const bool is_left = table->alignment[column] == 'l';
            if (widths[column])
                g_string_append_printf(line, "%*s%s%*s   ", is_left ? 0 : gap, "", cell, is_left ? gap : 0, "");
        }
        printf("%s%s%s\n", first ? "" : terminal_style(stdout, STYLE_DIM), g_strchomp(line->str),
               first ? "" : terminal_style(stdout, STYLE_PLAIN));
    }
}

enum { LINE_COLUMNS = 100, LABEL_COLUMNS = 11 };

void line_add(Line *line, const char *format, ...) {
    g_autofree char *text = FORMAT_ARGUMENTS(format);
    const char *item = printable(text);
    const int width = width_of(item);
    const bool fits = line->column && line->column + 2 + width <= LINE_COLUMNS;
    if (fits)
        fputs(", ", stdout);
    else if (line->column)
        printf(",\n%*s", LABEL_COLUMNS, "");
    else
        printf("  %s%-*s%s", terminal_style(stdout, STYLE_DIM), LABEL_COLUMNS - 2, line->label,
               terminal_style(stdout, STYLE_PLAIN));
    line->column = (fits ? line->column + 2 : LABEL_COLUMNS) + width;
    fputs(item, stdout);
}

void line_end(const Line *line) {
    if (line->column)
        putchar('\n');
}
