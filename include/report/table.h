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

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)
