// Columns of text, as wide as they need to be.
#pragma once

#include <glib.h>

typedef struct Table Table;

// `alignment` has an 'l' or an 'r' for each column.
Table *table_new(const char *alignment);
void table_free(Table *table);
// Cells fill row after row. Control characters become spaces.
void table_add(Table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);
// The first row is the heading. A column that is empty below it is left out.
void table_print(const Table *table, const char *indent);

// A label, and items that wrap under each other. Without items nothing is printed.
typedef struct {
    const char *label;
    int column;
} Line;

void line_add(Line *line, const char *format, ...) G_GNUC_PRINTF(2, 3);
void line_end(const Line *line);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)
