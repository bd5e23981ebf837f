// Parses text for the tests of yaml/, and shows trees and diagnostics as strings that are easy to compare.
#pragma once

#include "yaml/tree.h"

#include <string.h>

typedef struct {
    Arena *arena;
    Diagnostics *diags;
    const Value *root;
} Parsed;

static inline Parsed parse_bytes(const char *text, size_t size) {
    Parsed parsed = {arena_new(), diagnostics_new(false)};
    g_autoptr(GBytes) bytes = g_bytes_new(text, size);
    parsed.root = tree_parse(parsed.arena, "test.yaml", bytes, parsed.diags);
    return parsed;
}

static inline Parsed parse(const char *text) {
    return parse_bytes(text, strlen(text));
}

static inline void parsed_clear(Parsed *parsed) {
    arena_free(parsed->arena);
    diagnostics_free(parsed->diags);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parsed, parsed_clear)

// Flow style with no quotes, and NULL for a null.
static inline void append_value(GString *out, const Value *value) {
    if (value->kind == VALUE_NULL || value->kind == VALUE_SCALAR) {
        g_string_append(out, value->kind == VALUE_NULL ? "NULL" : value->text);
        return;
    }
    const bool is_map = value->kind == VALUE_MAP;
    g_string_append(out, is_map ? "{" : "[");
    for (uint32_t i = 0; i < value->count; i++) {
        g_string_append(out, i ? ", " : "");
        if (is_map)
            g_string_append_printf(out, "%s: ", value->pairs[i].key.text);
        append_value(out, is_map ? &value->pairs[i].value : &value->items[i]);
    }
    g_string_append(out, is_map ? "}" : "]");
}

static inline void assert_tree(const Value *value, const char *expected) {
    g_assert_nonnull(value);
    g_autoptr(GString) text = g_string_new(NULL);
    append_value(text, value);
    g_assert_cmpstr(text->str, ==, expected);
}

// `pattern` has * for any text, and one line a diagnostic: "LINE:COLUMN CODE: MESSAGE | HELP | LINE:COLUMN NOTE".
static inline void assert_diagnostics(const Diagnostics *diags, const char *pattern) {
    g_autoptr(GString) text = g_string_new(NULL);
    uint32_t lines = *pattern != '\0';
    for (const char *at = pattern; *at; at++)
        lines += *at == '\n';
    for (uint32_t i = 0; i < diag_count(diags); i++) {
        const Diagnostic *one = diag_at(diags, i);
        g_string_append_printf(text, "%s%u:%u %s: %s", i ? "\n" : "", one->place.line, one->place.column,
                               diag_code_name(one->code), one->message);
        if (one->help)
            g_string_append_printf(text, " | %s", one->help);
        if (one->note)
            g_string_append_printf(text, " | %u:%u %s", one->note_place.line, one->note_place.column, one->note);
    }
    if (lines != diag_count(diags) || !g_pattern_match_simple(pattern, text->str))
        g_test_fail_printf("expected \"%s\", got \"%s\"", pattern, text->str);
}
