// Finds a character of inline source in the YAML text. Every style of scalar keeps the characters that are not white
// space, in order, so counting those works for all of them.
#include "log.h"

#include <string.h>

typedef struct {
    const Diagnostics *diags;
    Place place;
    char *line; // NULL past the last
    const char *at;
} LineCursor;

static void go_to_line(LineCursor *cursor, uint32_t line) {
    g_free(cursor->line);
    cursor->at = cursor->line = diag_source_line(cursor->diags, cursor->place.source, line);
    cursor->place.line = line;
    cursor->place.column = 1;
}

static void step(LineCursor *cursor, size_t characters) {
    for (; characters && *cursor->at; characters--) {
        cursor->at = g_utf8_next_char(cursor->at);
        cursor->place.column++;
    }
}

static LineCursor cursor_at(Place place, const Diagnostics *diags) {
    LineCursor cursor = {diags, place};
    go_to_line(&cursor, place.line);
    if (cursor.line)
        step(&cursor, place.column - 1);
    return cursor;
}

// Passes an anchor, a tag and comments. Returns the character that gives the style, or 0.
static char find_scalar(LineCursor *cursor) {
    while (cursor->line) {
        if (!*cursor->at || *cursor->at == '#')
            go_to_line(cursor, cursor->place.line + 1);
        else if (strchr("&! \t", *cursor->at))
            step(cursor, MAX(strcspn(cursor->at, " \t"), 1));
        else
            return *cursor->at;
    }
    return 0;
}

// How many characters at `at` stand for one of the source, which is stored in `meaning`. JSON writes a character
// above 16 bits as two escapes.
static size_t decode(const char *at, char style, gunichar *meaning) {
    *meaning = g_utf8_get_char(at);
    if (style == '\'' && at[0] == '\'')
        return 2;
    if (style != '"' || at[0] != '\\')
        return 1;
    const size_t digits = at[1] == 'x' ? 2 : at[1] == 'u' ? 4 : at[1] == 'U' ? 8 : 0;
    g_autofree char *number = digits ? g_strndup(at + 2, digits) : NULL;
    *meaning = number ? (gunichar)g_ascii_strtoull(number, NULL, 16) : strchr("nrtvf", at[1]) ? ' ' : (gunichar)at[1];
    return (*meaning & ~0x3ffU) == 0xd800 ? 2 * (2 + digits) : 2 + digits;
}

static bool is_blank(gunichar character) {
    return character < 0x80 && g_ascii_isspace(character);
}

// Moves to the character that `target` points at, from that of `source`. False if the texts differ.
static bool follow(LineCursor *cursor, char style, const char *source, const char *target) {
    while (cursor->line) {
        if (!*cursor->at) {
            go_to_line(cursor, cursor->place.line + 1);
            continue;
        }
        gunichar meaning;
        const size_t length = decode(cursor->at, style, &meaning);
        if (!is_blank(meaning)) {
            while (g_ascii_isspace(*source))
                source++;
            if (!*source || (meaning < 0x80 && meaning != (guchar)*source))
                return false;
            if (source >= target)
                return true;
            source = g_utf8_next_char(source);
        }
        step(cursor, length);
    }
    return false;
}

Place inline_place(const ModuleSpec *spec, size_t offset, const Diagnostics *diags) {
    const char *source = spec->source;
    const char *target = source + offset;
    // A compiler that misses a token may point at the space after the one before.
    while (target > source && g_ascii_isspace(*target))
        target--;
    LineCursor cursor = cursor_at(spec->place, diags);
    const char style = find_scalar(&cursor);
    if (style == '|' || style == '>') {
        uint32_t line = cursor.place.line + 1;
        // A literal block keeps its lines, so those before the target need not be read.
        for (const char *end; style == '|' && (end = memchr(source, '\n', target - source)); line++)
            source = end + 1;
        go_to_line(&cursor, line);
    } else if (style == '"' || style == '\'') {
        step(&cursor, 1);
    }
    const bool is_found = follow(&cursor, style, source, target);
    g_free(cursor.line);
    return is_found ? cursor.place : spec->place;
}

bool inline_is_folded(const ModuleSpec *spec, const Diagnostics *diags) {
    LineCursor cursor = cursor_at(spec->place, diags);
    const char style = find_scalar(&cursor);
    g_free(cursor.line);
    return style == '>';
}
