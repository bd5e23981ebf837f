// Reads a file and feeds libyaml's events to the tree builder.
#include "yaml/tree.h"

#include "builder.h"
#include "syntax.h"

#include "base/limits.h"
#include "base/text.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>
#include <sys/stat.h>

enum { ESCAPE_LENGTH = sizeof "\\ud83d" - 1, PAIR_LENGTH = 2 * ESCAPE_LENGTH };

// The code unit of the escape at `at`, or 0 if that is not a \u.
static uint32_t escaped_unit(const char *at) {
    uint32_t unit = 0;
    for (int i = 2; at[1] == 'u' && i < ESCAPE_LENGTH; i++)
        unit = unit * 16 + (uint32_t)g_ascii_xdigit_value(at[i]);
    return unit;
}

// JSON writers escape a character above U+FFFF as a pair of surrogates, which libyaml refuses. This returns a copy of
// `bytes` with each pair as one YAML escape, padded so that every value keeps its place. NULL if `bytes` is not JSON.
static GBytes *surrogates_join(GBytes *bytes) {
    size_t size = 0;
    const char *json = g_bytes_get_data(bytes, &size);
    // In YAML at large a backslash may be plain text. In JSON each one starts a whole escape, and surrogates pair up.
    json_auto_t *parsed = json_loadb(json, size, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    if (!parsed)
        return NULL;
    GString *out = g_string_sized_new(size);
    for (const char *at = json; at < json + size;) {
        const uint32_t unit = *at == '\\' ? escaped_unit(at) : 0;
        if (unit >= 0xd800 && unit < 0xdc00) {
            const uint32_t low = escaped_unit(at + ESCAPE_LENGTH);
            g_string_append_printf(out, "\\U%08x", 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00));
            at += PAIR_LENGTH;
            continue;
        }
        const bool is_quote = *at == '"';
        const int length = *at == '\\' ? 2 : 1;
        g_string_append_len(out, at, length);
        at += length;
        while (is_quote && out->len < (size_t)(at - json))
            g_string_append_c(out, ' ');
    }
    return g_string_free_to_bytes(out);
}

enum { CHUNK_BYTES = 1 << 16 };

// Returns NULL and sets errno on failure, to EFBIG past the limit.
static GBytes *read_all(FILE *file) {
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && status.st_size > LIMIT_FILE_BYTES) {
        errno = EFBIG;
        return NULL;
    }
    char *bytes = NULL;
    size_t size = 0;
    size_t capacity = 0;
    while (size == capacity && size <= LIMIT_FILE_BYTES) {
        capacity = MIN(capacity * 2 + CHUNK_BYTES, (size_t)LIMIT_FILE_BYTES + 1);
        bytes = g_realloc(bytes, capacity);
        size += fread(bytes + size, 1, capacity - size, file);
    }
    if (!ferror(file) && size <= LIMIT_FILE_BYTES)
        return g_bytes_new_take(g_realloc(bytes, size), size);
    const int cause = ferror(file) ? errno : EFBIG;
    g_free(bytes);
    errno = cause;
    return NULL;
}

static void report(const char *name, int cause, Place place, Diagnostics *diags) {
    if (cause == EFBIG)
        diag_help(diag_error(diags, DIAG_LIMIT, place, "%s is larger than the limit of %s", name,
                             format_bytes(LIMIT_FILE_BYTES).text),
                  "repeat nodes with 'for', and keep data in files of its own");
    else
        diag_error(diags, DIAG_FILE, place, "cannot read %s: %s", name,
                   cause == EISDIR ? "it is a directory, not a file" : g_strerror(cause));
}

GBytes *tree_read_file(const char *path, Place place, Diagnostics *diags) {
    const bool is_standard_input = strcmp(path, "-") == 0;
    FILE *file = is_standard_input ? stdin : fopen(path, "rbe");
    GBytes *bytes = file ? read_all(file) : NULL;
    if (!bytes)
        report(is_standard_input ? "standard input" : path, errno, place, diags);
    if (file && !is_standard_input)
        fclose(file);
    return bytes;
}

#define OWN_TAG_PREFIX "tag:yaml.org,2002:"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_parser_t, yaml_parser_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_event_t, yaml_event_delete)

enum { RECENT_TEXTS = 1024 };

typedef struct {
    Arena *arena;
    Diagnostics *diags;
    TreeBuilder *builder;
    uint16_t source;
    const Value *root;
    const char *recent[RECENT_TEXTS];
} YamlInput;

static Place place_of(const YamlInput *reading, const yaml_event_t *event) {
    return syntax_place(reading->source, event->start_mark, event->end_mark);
}

static void check_tag(const YamlInput *reading, const char *tag, const yaml_event_t *event) {
    static const char *const OWN_TAGS[] = {"binary", "bool", "float", "int", "map",       "merge", "null", "omap",
                                           "pairs",  "seq",  "set",   "str", "timestamp", "value", NULL};
    if (strcmp(tag, "!") == 0)
        return;
    const bool has_prefix = g_str_has_prefix(tag, OWN_TAG_PREFIX);
    const char *name = has_prefix ? tag + strlen(OWN_TAG_PREFIX) : tag;
    if (!has_prefix || !g_strv_contains(OWN_TAGS, name))
        diag_help(diag_error(reading->diags, DIAG_SYNTAX, place_of(reading, event), "unknown tag '%s%s'",
                             has_prefix ? "!!" : "", name),
                  "only YAML's own tags, such as !!str, are allowed; to negate a condition, write 'not'");
}

static bool spells_null(const char *text) {
    return !text[0] || (text[0] == '~' && !text[1]) || (text[0] == 'n' && strcmp(text, "null") == 0);
}

static ScalarStyle scalar_style(yaml_scalar_style_t style) {
    if (style == YAML_PLAIN_SCALAR_STYLE)
        return SCALAR_PLAIN;
    return style == YAML_LITERAL_SCALAR_STYLE || style == YAML_FOLDED_SCALAR_STYLE ? SCALAR_BLOCK : SCALAR_QUOTED;
}

// Keys and words repeat on every node, so a text that was seen lately is shared.
static const char *keep_text(YamlInput *reading, const char *text, size_t length) {
    const unsigned char *bytes = (const unsigned char *)text;
    const size_t hash = length ? (length * 31 + bytes[0]) * 31 + bytes[length - 1] : 0;
    const char **recent = &reading->recent[hash % RECENT_TEXTS];
    if (!*recent || strcmp(*recent, text) != 0)
        *recent = arena_strndup(reading->arena, text, length);
    return *recent;
}

static bool read_scalar(YamlInput *reading, const yaml_event_t *event) {
    const char *text = (const char *)event->data.scalar.value;
    const char *tag = (const char *)event->data.scalar.tag;
    const size_t length = event->data.scalar.length;
    const ScalarStyle style = scalar_style(event->data.scalar.style);
    if (tag)
        check_tag(reading, tag, event);
    if (style != SCALAR_PLAIN && memchr(text, '\0', length))
        diag_error(reading->diags, DIAG_SYNTAX, place_of(reading, event), "text cannot hold a NUL character");
    const bool is_null = tag ? strcmp(tag, YAML_NULL_TAG) == 0 : style == SCALAR_PLAIN && spells_null(text);
    const bool is_merge = text[0] == '<' && strcmp(text, MERGE_KEY) == 0 &&
                          (tag ? strcmp(tag, OWN_TAG_PREFIX "merge") == 0 : style == SCALAR_PLAIN);
    const char *kept = is_merge ? MERGE_KEY : keep_text(reading, text, length);
    *tree_builder_next(reading->builder) = (Value){
        .place = place_of(reading, event), .kind = is_null ? VALUE_NULL : VALUE_SCALAR, .style = style, .text = kept};
    return tree_builder_add_scalar(reading->builder, (const char *)event->data.scalar.anchor);
}

static bool open_collection(const YamlInput *reading, const yaml_event_t *event, ValueKind kind,
                            const yaml_char_t *anchor, const yaml_char_t *tag) {
    if (tag)
        check_tag(reading, (const char *)tag, event);
    return tree_builder_open(reading->builder, kind, place_of(reading, event), (const char *)anchor);
}

// False when there is no more to read.
static bool read_event(YamlInput *reading, const yaml_event_t *event) {
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return read_scalar(reading, event);
    case YAML_ALIAS_EVENT:
        return tree_builder_add_alias(reading->builder, place_of(reading, event),
                                      (const char *)event->data.alias.anchor);
    case YAML_SEQUENCE_START_EVENT:
        return open_collection(reading, event, VALUE_LIST, event->data.sequence_start.anchor,
                               event->data.sequence_start.tag);
    case YAML_MAPPING_START_EVENT:
        return open_collection(reading, event, VALUE_MAP, event->data.mapping_start.anchor,
                               event->data.mapping_start.tag);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        return tree_builder_close(reading->builder, place_of(reading, event));
    case YAML_DOCUMENT_START_EVENT:
        if (reading->root)
            diag_help(
                diag_error(reading->diags, DIAG_SYNTAX, place_of(reading, event), "a second document starts here"),
                "a graph file holds one YAML document; more graphs go under 'graphs'");
        return !reading->root;
    case YAML_DOCUMENT_END_EVENT:
        reading->root = tree_builder_finish(reading->builder);
        return true;
    default: // the end of the stream
        if (!reading->root)
            diag_help(diag_error(reading->diags, DIAG_SYNTAX, (Place){1, 1, reading->source, 1},
                                 "the file is empty, or holds only comments"),
                      "a graph file needs at least 'nodes'");
        return false;
    }
}

static void start_parser(yaml_parser_t *parser, GBytes *bytes) {
    if (!yaml_parser_initialize(parser))
        g_error("out of memory");
    size_t size = 0;
    const unsigned char *input = g_bytes_get_data(bytes, &size);
    yaml_parser_set_input_string(parser, input ? input : (const unsigned char *)"", size);
    // The first event settles the encoding. A failure stays in `parser->error`.
    g_auto(yaml_event_t) event = {0};
    yaml_parser_parse(parser, &event);
}

static const Value *read_document(yaml_parser_t *parser, Arena *arena, uint16_t source, Diagnostics *diags) {
    g_autoptr(TreeBuilder) builder = tree_builder_new(arena, diags);
    YamlInput reading = {.arena = arena, .diags = diags, .builder = builder, .source = source};
    yaml_event_t event;
    for (bool has_more = !parser->error; has_more && yaml_parser_parse(parser, &event);) {
        has_more = read_event(&reading, &event);
        yaml_event_delete(&event);
    }
    return parser->error ? NULL : reading.root;
}

const Value *tree_parse(Arena *arena, const char *name, GBytes *bytes, Diagnostics *diags) {
    g_auto(yaml_parser_t) parser = {0};
    start_parser(&parser, bytes);
    const uint16_t source = syntax_add_source(&parser, name, bytes, diags);
    const Value *root = read_document(&parser, arena, source, diags);
    const bool has_surrogate = parser.problem && g_str_has_prefix(parser.problem, "found invalid Unicode character");
    g_autoptr(GBytes) joined = has_surrogate ? surrogates_join(bytes) : NULL;
    if (joined) {
        yaml_parser_delete(&parser);
        start_parser(&parser, joined);
        root = read_document(&parser, arena, source, diags);
    }
    if (parser.error)
        syntax_report(&parser, source, bytes, diags);
    return root;
}
