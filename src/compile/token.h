// Tokens of C, C++ and PTX, as far as finding declarations needs them.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *start; // of the token, which is empty at the end of the text
    const char *end;
    const char *limit;
    bool starts_line;
} Token;

// The first token. Comments are skipped; a name, a number or a literal is one token, as is any other character.
Token token_first(const char *text, size_t size);
void token_advance(Token *token);

bool token_is(const Token *token, const char *text);
// Advances if the token is `text`.
bool token_accept(Token *token, const char *text);
bool token_is_name(const Token *token);
// The caller frees it.
char *token_text(const Token *token);

static inline bool token_exists(const Token *token) {
    return token->start < token->limit;
}
