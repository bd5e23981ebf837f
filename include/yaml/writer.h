// Writes YAML through libyaml's emitter, so that any text stays text.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Writer Writer;
typedef enum { LAYOUT_BLOCK, LAYOUT_FLOW } Layout;

// One document. A line is broken at the first space or comma after `width` columns, or never if that is 0. Mappings
// take keys and values in turn.
Writer *writer_new(int width);
// The first text so far that was not UTF-8, which YAML cannot hold, or NULL. It lasts as long as the writer.
const char *writer_invalid_text(const Writer *writer);
// Frees the writer and returns the text.
GString *writer_finish(Writer *writer);

void writer_begin_map(Writer *writer, Layout layout);
void writer_end_map(Writer *writer);
void writer_begin_list(Writer *writer, Layout layout);
void writer_end_list(Writer *writer);

// Quoted where it would otherwise read as something else; a literal block if it has several lines.
void writer_text(Writer *writer, const char *text);
// As writer_text, with an anchor, the first time for a text, and as an alias after that.
void writer_shared_text(Writer *writer, const char *text);
void writer_format(Writer *writer, const char *format, ...) G_GNUC_PRINTF(2, 3);
void writer_null(Writer *writer);
// A key and a scalar value.
void writer_pair(Writer *writer, const char *key, const char *format, ...) G_GNUC_PRINTF(3, 4);

// Appends `text` as comment lines, whatever line breaks and control characters it holds. It breaks long lines.
void writer_append_comment(GString *out, const char *text);
