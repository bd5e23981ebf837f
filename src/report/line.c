#include "forms.h"

#include "base/terminal.h"

enum { LINE_COLUMNS = 100, LABEL_COLUMNS = 11 };

void line_add(Line *line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    const char *item = printable(text);
    const int width = (int)g_utf8_strlen(item, -1);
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
