// The tokens of an expression.
#pragma once

#include "expr/expr.h"

typedef enum {
    TOKEN_END,
    TOKEN_ERROR,
    TOKEN_NUMBER,
    TOKEN_NAME,
    TOKEN_OPERATOR, // a '-' is OP_SUBTRACT wherever it stands
    TOKEN_AND,
    TOKEN_OR,
    TOKEN_IF,
    TOKEN_ELSE,
    TOKEN_OPEN,
    TOKEN_CLOSE,
    TOKEN_COMMA,
    TOKEN_RANGE,
} TokenKind;

typedef struct {
    TokenKind kind;
    Op op;
    uint32_t offset;
    uint32_t length;
    Number number;
} ExprToken;

typedef struct {
    const char *text;
    Arena *arena;
    ExprError *error;
    ExprToken token;
    uint32_t previous_end; // of the token before this one
} Lexer;

// Start with a zeroed token, and call this for the first one.
void lexer_advance(Lexer *lexer);
// Blames the current token and makes it TOKEN_ERROR, unless it is that already: the first error stands.
void lexer_fail(Lexer *lexer, DiagCode code, const char *help, const char *format, ...) G_GNUC_PRINTF(4, 5);
// The current token's text for a message, cut short if it is long.
const char *lexer_quote(const Lexer *lexer);

static inline bool is_name_character(char character) {
    return g_ascii_isalnum(character) || character == '_';
}
