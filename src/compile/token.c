// Splits C, C++ and PTX into tokens.
#include "token.h"

#include "inputs.h"
#include "signature.h"

#include <string.h>

static bool starts_with(const char *at, const char *limit, const char *text) {
    const size_t length = strlen(text);
    return (size_t)(limit - at) >= length && memcmp(at, text, length) == 0;
}

static const char *find(const char *at, const char *limit, const char *text) {
    const char *found = memmem(at, limit - at, text, strlen(text));
    return found ? found : limit;
}

static const char *skip_past(const char *at, const char *limit, const char *text) {
    const char *found = find(at, limit, text);
    return found < limit ? found + strlen(text) : limit;
}

static const char *skip_space(Token *token) {
    const char *at = token->end;
    while (at < token->limit) {
        token->starts_line |= *at == '\n' || *at == '\r';
        if (g_ascii_isspace(*at))
            at++;
        else if (starts_with(at, token->limit, "//"))
            at = find(at, token->limit, "\n");
        else if (starts_with(at, token->limit, "/*"))
            at = skip_past(at + 2, token->limit, "*/");
        else if (starts_with(at, token->limit, "\\\n") || starts_with(at, token->limit, "\\\r\n"))
            at = skip_past(at, token->limit, "\n");
        else
            break;
    }
    return at;
}

// A quote that is not closed on its line, as in the text of an #error, stands alone.
static const char *skip_literal(const char *start, const char *limit) {
    for (const char *at = start + 1; at < limit && *at != '\n'; at++) {
        if (*at == *start)
            return at + 1;
        at += *at == '\\' && at + 1 < limit;
    }
    return start + 1;
}

void token_advance(Token *token) {
    token->starts_line = false;
    const char *at = token->start = skip_space(token);
    if (at < token->limit && is_name_character(*at)) {
        while (at < token->limit && (is_name_character(*at) || (*at == '\'' && g_ascii_isdigit(*token->start))))
            at++;
    } else if (at < token->limit) {
        at = *at == '"' || *at == '\'' ? skip_literal(at, token->limit) : at + 1;
    }
    token->end = at;
}

Token token_first(const char *text, size_t size) {
    Token token = {.end = text, .limit = text + size};
    if (starts_with(text, token.limit, BYTE_ORDER_MARK))
        token.end += strlen(BYTE_ORDER_MARK);
    token_advance(&token);
    token.starts_line = true;
    return token;
}

bool token_is(const Token *token, const char *text) {
    return (size_t)(token->end - token->start) == strlen(text) && starts_with(token->start, token->end, text);
}

bool token_accept(Token *token, const char *text) {
    const bool is_there = token_is(token, text);
    if (is_there)
        token_advance(token);
    return is_there;
}

bool token_is_name(const Token *token) {
    return token_exists(token) && is_name_character(*token->start) && !g_ascii_isdigit(*token->start);
}

char *token_text(const Token *token) {
    return g_strndup(token->start, token->end - token->start);
}
