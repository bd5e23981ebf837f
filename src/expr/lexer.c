#include "lexer.h"

#include <math.h>
#include <string.h>

enum { LONGEST_QUOTE = 40 };

void lexer_fail(Lexer *lexer, DiagCode code, const char *help, const char *format, ...) {
    if (lexer->token.kind == TOKEN_ERROR)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    *lexer->error =
        (ExprError){code, lexer->token.offset, lexer->token.length, arena_strdup(lexer->arena, message), help};
    lexer->token.kind = TOKEN_ERROR;
}

const char *lexer_quote(const Lexer *lexer) {
    const Token *token = &lexer->token;
    return arena_printf(lexer->arena, "%.*s%s", (int)MIN(token->length, LONGEST_QUOTE), lexer->text + token->offset,
                        token->length > LONGEST_QUOTE ? "..." : "");
}

// What other languages and other fields write.
static const struct {
    const char *text;
    const char *help;
} SLIPS[] = {
    {"&&", "write 'and'"},
    {"||", "write 'or'"},
    {"!", "write 'not'"},
    {"=", "compare with '==', '<=' or '>='"},
    {"?", "write 'A if CONDITION else B'"},
    {":.", "an expression in 'print' takes no format"},
    {".", "a data file is named as in {file: data.npy}"},
    {":", "a range is written 'low..high', and a choice 'A if CONDITION else B'"},
    {"[", "indexes use parentheses, one pair a dimension: x(3), img(0..4)(8..16)"},
    {"$", "an expression uses a param by its bare name; '$name' is for words and paths"},
    {"{", "an expression uses a param by its bare name, and groups with parentheses"},
    {"\"", "an expression holds numbers, never text"},
    {"'", "an expression holds numbers, never text"},
};

static void refuse_character(Lexer *lexer, const char *at) {
    const char *help = NULL;
    lexer->token.length = 1;
    while ((uint8_t)*at >= 0xc0 && ((uint8_t)at[lexer->token.length] & 0xc0) == 0x80)
        lexer->token.length++;
    for (size_t s = 0; s < G_N_ELEMENTS(SLIPS) && !help; s++) {
        if (g_str_has_prefix(at, SLIPS[s].text)) {
            help = SLIPS[s].help;
            lexer->token.length = (uint32_t)strlen(SLIPS[s].text);
        }
    }
    const gunichar character = g_utf8_get_char_validated(at, -1);
    if (character > 0x7e || character < ' ')
        lexer_fail(lexer, DIAG_BAD_VALUE, NULL, "unexpected character U+%04X in an expression",
                   g_unichar_validate(character) ? character : 0xfffd);
    else
        lexer_fail(lexer, DIAG_BAD_VALUE, help, "unexpected '%s' in an expression", lexer_quote(lexer));
}

static void set_token(Token *token, TokenKind kind, uint32_t length) {
    token->kind = kind;
    token->length = length;
}

static void set_operator(Token *token, Op op, uint32_t length) {
    set_token(token, TOKEN_OPERATOR, length);
    token->op = op;
}

static uint32_t name_length(const char *at) {
    uint32_t length = 0;
    while (is_name_character(at[length]))
        length++;
    return length;
}

static inline bool is_word(const char *at, uint32_t length, const char *word) {
    return length == strlen(word) && memcmp(at, word, strlen(word)) == 0;
}

static void read_word(Token *token, const char *at) {
    const uint32_t length = name_length(at);
    if (is_word(at, length, "not"))
        set_operator(token, OP_NOT, length);
    else if (is_word(at, length, "and"))
        set_token(token, TOKEN_AND, length);
    else if (is_word(at, length, "or"))
        set_token(token, TOKEN_OR, length);
    else if (is_word(at, length, "if"))
        set_token(token, TOKEN_IF, length);
    else
        set_token(token, is_word(at, length, "else") ? TOKEN_ELSE : TOKEN_NAME, length);
}

// A range, or YAML's .inf or .nan.
static bool read_dotted(Token *token, const char *at) {
    if (at[1] == '.') {
        set_token(token, TOKEN_RANGE, 2);
        return true;
    }
    if (name_length(at + 1) != 3)
        return false;
    const char name[] = {at[1], at[2], at[3], '\0'};
    set_token(token, TOKEN_NUMBER, 4);
    return expr_constant(name, &token->number);
}

static bool read_punctuation(Token *token, const char *at) {
    const bool is_doubled = at[1] == at[0];
    const bool has_equals = at[1] == '=';
    switch (*at) {
    case '(':
        set_token(token, TOKEN_OPEN, 1);
        return true;
    case ')':
        set_token(token, TOKEN_CLOSE, 1);
        return true;
    case ',':
        set_token(token, TOKEN_COMMA, 1);
        return true;
    case '.':
        return read_dotted(token, at);
    case '+':
    case '-':
        set_operator(token, *at == '+' ? OP_ADD : OP_SUBTRACT, 1);
        return true;
    case '*':
        set_operator(token, is_doubled ? OP_POWER : OP_MULTIPLY, 1 + is_doubled);
        return true;
    case '/':
        set_operator(token, is_doubled ? OP_FLOOR_DIVIDE : OP_DIVIDE, 1 + is_doubled);
        return true;
    case '%':
        set_operator(token, OP_MODULO, 1);
        return true;
    case '^':
        set_operator(token, OP_BIT_XOR, 1);
        return true;
    case '~':
        set_operator(token, OP_INVERT, 1);
        return true;
    case '&':
    case '|':
        set_operator(token, *at == '&' ? OP_BIT_AND : OP_BIT_OR, 1);
        return !is_doubled;
    case '=':
    case '!':
        set_operator(token, *at == '=' ? OP_EQUAL : OP_NOT_EQUAL, 2);
        return has_equals;
    case '<':
        set_operator(token,
                     is_doubled   ? OP_SHIFT_LEFT
                     : has_equals ? OP_LESS_EQUAL
                                  : OP_LESS,
                     1 + (is_doubled || has_equals));
        return true;
    case '>':
        set_operator(token,
                     is_doubled   ? OP_SHIFT_RIGHT
                     : has_equals ? OP_GREATER_EQUAL
                                  : OP_GREATER,
                     1 + (is_doubled || has_equals));
        return true;
    default:
        return false;
    }
}

void lexer_advance(Lexer *lexer) {
    Token *token = &lexer->token;
    if (token->kind == TOKEN_ERROR)
        return;
    lexer->previous_end = token->offset + token->length;
    const char *at = lexer->text + lexer->previous_end;
    while (g_ascii_isspace(*at))
        at++;
    token->offset = (uint32_t)(at - lexer->text);
    if (!*at)
        set_token(token, TOKEN_END, 0);
    else if (g_ascii_isdigit(at[*at == '.']))
        lexer_read_number(lexer);
    else if (is_name_character(*at))
        read_word(token, at);
    else if (!read_punctuation(token, at))
        refuse_character(lexer, at);
}
