// libyaml's positions and complaints, as places and as messages that say what to do.
#pragma once

#include "yaml/tree.h"

#include <yaml.h>

// What spans several lines is marked by its first character.
static inline Place syntax_place(uint16_t source, yaml_mark_t start, yaml_mark_t end) {
    const size_t width = end.line == start.line ? MIN(end.column - start.column, UINT16_MAX) : 1;
    return (Place){(uint32_t)start.line + 1, (uint32_t)start.column + 1, source, (uint16_t)width};
}

// Registers the input of a parser that has started, as UTF-8.
uint16_t syntax_add_source(const yaml_parser_t *parser, const char *name, GBytes *bytes, Diagnostics *diags);
// Reports why `parser` stopped.
void syntax_report(const yaml_parser_t *parser, uint16_t source, GBytes *bytes, Diagnostics *diags);

// Whether `pair` looks like the `000` of {n: 1,000} or the `b)` of {n: min(a, b)}.
bool syntax_is_split_tail(const Pair *pair);
Diagnostic *syntax_help_split_tail(Diagnostic *diagnostic);
