// Writes YAML through libyaml's emitter, and chooses how to quote.
#include "yaml/writer.h"

#include "base/macros.h"

#include <string.h>
#include <yaml.h>

struct Writer {
    yaml_emitter_t emitter;
    GString *out;
    char *invalid_text;
    GHashTable *anchors; // by text
};

// A comment is broken at the first space after COMMENT_WIDTH columns, and in any case at MOST_COMMENT_WIDTH.
enum { COMMENT_WIDTH = 150, MOST_COMMENT_WIDTH = 190 };

static int append_output(void *out, unsigned char *bytes, size_t size) {
    g_string_append_len(out, (const char *)bytes, (gssize)size);
    return 1;
}

// Only a lack of memory, or calls out of order, can make this fail.
static void emit(Writer *writer, yaml_event_t *event, int is_made) {
    if (!is_made || !yaml_emitter_emit(&writer->emitter, event))
        g_error("cannot write YAML: %s", writer->emitter.problem ? writer->emitter.problem : "out of memory");
}

Writer *writer_new(int width) {
    Writer *writer = g_new0(Writer, 1);
    writer->anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    writer->out = g_string_new(NULL);
    if (!yaml_emitter_initialize(&writer->emitter))
        g_error("out of memory");
    yaml_emitter_set_output(&writer->emitter, append_output, writer->out);
    yaml_emitter_set_width(&writer->emitter, width ? width : -1);
    yaml_emitter_set_unicode(&writer->emitter, true);
    yaml_event_t event;
    emit(writer, &event, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING));
    emit(writer, &event, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, true));
    return writer;
}

const char *writer_invalid_text(const Writer *writer) {
    return writer->invalid_text;
}

GString *writer_finish(Writer *writer) {
    yaml_event_t event;
    emit(writer, &event, yaml_document_end_event_initialize(&event, true));
    emit(writer, &event, yaml_stream_end_event_initialize(&event));
    yaml_emitter_delete(&writer->emitter);
    GString *out = writer->out;
    g_free(writer->invalid_text);
    g_hash_table_unref(writer->anchors);
    g_free(writer);
    return out;
}

void writer_begin_map(Writer *writer, Layout layout) {
    const yaml_mapping_style_t style = layout == LAYOUT_FLOW ? YAML_FLOW_MAPPING_STYLE : YAML_BLOCK_MAPPING_STYLE;
    yaml_event_t event;
    emit(writer, &event, yaml_mapping_start_event_initialize(&event, NULL, NULL, true, style));
}

void writer_end_map(Writer *writer) {
    yaml_event_t event;
    emit(writer, &event, yaml_mapping_end_event_initialize(&event));
}

void writer_begin_list(Writer *writer, Layout layout) {
    const yaml_sequence_style_t style = layout == LAYOUT_FLOW ? YAML_FLOW_SEQUENCE_STYLE : YAML_BLOCK_SEQUENCE_STYLE;
    yaml_event_t event;
    emit(writer, &event, yaml_sequence_start_event_initialize(&event, NULL, NULL, true, style));
}

void writer_end_list(Writer *writer) {
    yaml_event_t event;
    emit(writer, &event, yaml_sequence_end_event_initialize(&event));
}

static void emit_scalar(Writer *writer, const char *anchor, const char *text, yaml_scalar_style_t style) {
    yaml_event_t event;
    emit(writer, &event,
         yaml_scalar_event_initialize(&event, (yaml_char_t *)anchor, NULL, (yaml_char_t *)text, (int)strlen(text), true,
                                      true, style));
}

// NEL, and the line and paragraph separators, end a line in YAML 1.1.
static bool is_unusual_break(gunichar character) {
    return character == 0x85 || character == 0x2028 || character == 0x2029;
}

// The emitter itself quotes what YAML's syntax forbids in the style that is asked for.
static yaml_scalar_style_t style_for(const char *text) {
    // Some of these are special only to other YAML readers, through which the file may pass.
    static const char *const SPECIAL[] = {"", "~", "null", "<<", "=", "yes", "no", "on", "off"};
    for (size_t i = 0; i < G_N_ELEMENTS(SPECIAL); i++)
        if (g_ascii_strcasecmp(text, SPECIAL[i]) == 0)
            return YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    for (const char *at = text; *at; at = g_utf8_next_char(at))
        if (is_unusual_break(g_utf8_get_char(at)))
            return YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    return strchr(text, '\n') ? YAML_LITERAL_SCALAR_STYLE : YAML_PLAIN_SCALAR_STYLE;
}

static void emit_text(Writer *writer, const char *anchor, const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    if (!writer->invalid_text && strcmp(valid, text) != 0)
        writer->invalid_text = g_strdup(text);
    emit_scalar(writer, anchor, valid, style_for(valid));
}

void writer_text(Writer *writer, const char *text) {
    emit_text(writer, NULL, text);
}

void writer_shared_text(Writer *writer, const char *text) {
    char *anchor = g_hash_table_lookup(writer->anchors, text);
    yaml_event_t event;
    if (anchor) {
        emit(writer, &event, yaml_alias_event_initialize(&event, (yaml_char_t *)anchor));
        return;
    }
    anchor = g_strdup_printf("f%u", g_hash_table_size(writer->anchors));
    g_hash_table_insert(writer->anchors, g_strdup(text), anchor);
    emit_text(writer, anchor, text);
}

void writer_format(Writer *writer, const char *format, ...) {
    g_autofree char *text = FORMAT_ARGUMENTS(format);
    writer_text(writer, text);
}

void writer_null(Writer *writer) {
    emit_scalar(writer, NULL, "null", YAML_PLAIN_SCALAR_STYLE);
}

void writer_pair(Writer *writer, const char *key, const char *format, ...) {
    writer_text(writer, key);
    g_autofree char *text = FORMAT_ARGUMENTS(format);
    writer_text(writer, text);
}

void writer_append_comment(GString *out, const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    const char *at = valid;
    do {
        const char *end = at + strcspn(at, "\n");
        g_string_append(out, at < end ? "# " : "#");
        for (int column = 0; at < end; at = g_utf8_next_char(at), column++) {
            const gunichar character = g_utf8_get_char(at);
            if (column >= (character == ' ' ? COMMENT_WIDTH : MOST_COMMENT_WIDTH)) {
                g_string_append(out, character == ' ' ? "\n#  " : "\n#   ");
                column = 0;
            }
            const bool is_forbidden = g_unichar_iscntrl(character) || is_unusual_break(character) ||
                                      character == 0xfffe || character == 0xffff;
            g_string_append_unichar(out, is_forbidden ? ' ' : character);
        }
        g_string_append_c(out, '\n');
    } while (*at && *++at);
}
