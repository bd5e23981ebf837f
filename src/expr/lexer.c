// Splits an expression into tokens.
#include "lexer.h"

#include <math.h>
#include <string.h>

enum { LONGEST_QUOTE = 40 };

void lexer_fail(Lexer *lexer, DiagCode code, const char *help, const char *format, ...) {
    if (lexer->token.kind == TOKEN_ERROR)
        return;
    g_autofree char *message = FORMAT_ARGUMENTS(format);
    *lexer->error =
        (ExprError){code, lexer->token.offset, lexer->token.length, arena_strdup(lexer->arena, message), help};
    lexer->token.kind = TOKEN_ERROR;
}

const char *lexer_quote(const Lexer *lexer) {
    const ExprToken *token = &lexer->token;
    return arena_printf(lexer->arena, "%.*s%s", (int)MIN(token->length, LONGEST_QUOTE), lexer->text + token->offset,
                        token->length > LONGEST_QUOTE ? "..." : "");
}

// Syntax that belongs to other languages or to other keys of a graph file, and what to write here instead.
static const struct {
    const char *text;
    const char *help;
} SLIPS[] = {
    {"&&", "write 'and'"},
    {"||", "write 'or'"},
    {"!", "write 'not'"},
    {"=", "compare with '==', '<=' or '>='"},
    {"?", "write 'A if CONDITION else B'"},
    {"::", "an expression knows no C++ names; give an enumerator as its number"},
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

static void set_token(ExprToken *token, TokenKind kind, uint32_t length) {
    token->kind = kind;
    token->length = length;
}

static void set_operator(ExprToken *token, Op op, uint32_t length) {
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

static void read_word(ExprToken *token, const char *at) {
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
static bool read_dotted(ExprToken *token, const char *at) {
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

static bool read_punctuation(ExprToken *token, const char *at) {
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

// A run of digits in a number.
typedef struct {
    const char *end;
    uint64_t value;
    bool is_too_large;
} Digits;

static inline uint32_t digit_value(char character) {
    if (character >= '0' && character <= '9')
        return (uint32_t)(character - '0');
    return g_ascii_isxdigit(character) ? (uint32_t)((character | ' ') - 'a' + 10) : UINT32_MAX;
}

// An underscore may stand between two digits.
static Digits read_digits(const char *at, uint32_t base) {
    Digits digits = {.end = at};
    for (uint32_t digit; (digit = digit_value(*digits.end)) < base;) {
        digits.is_too_large |= __builtin_mul_overflow(digits.value, base, &digits.value);
        digits.is_too_large |= __builtin_add_overflow(digits.value, digit, &digits.value);
        digits.end += digits.end[1] == '_' && digit_value(digits.end[2]) < base ? 2 : 1;
    }
    return digits;
}

static uint32_t base_of(const char *at) {
    if (at[0] != '0')
        return 10;
    const char letter = g_ascii_tolower(at[1]);
    const uint32_t base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
    return base != 10 && digit_value(at[2]) < base ? base : 10;
}

static const char *skip_fraction_and_exponent(const char *at) {
    if (at[0] == '.' && at[1] != '.')
        at = read_digits(at + 1, 10).end;
    if (*at != 'e' && *at != 'E')
        return at;
    const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
    return g_ascii_isdigit(*exponent) ? read_digits(exponent, 10).end : at;
}

static double read_real(Arena *arena, const char *start, const char *end) {
    if (!memchr(start, '_', (size_t)(end - start)))
        return g_ascii_strtod(start, NULL);
    char *plain = arena_alloc(arena, (size_t)(end - start) + 1);
    for (char *out = plain; start < end; start++)
        if (*start != '_')
            *out++ = *start;
    return g_ascii_strtod(plain, NULL);
}

static const struct {
    const char *name;
    double microseconds;
} TIME_UNITS[] = {{"ns", 1e-3}, {"us", 1}, {"µs", 1}, {"μs", 1}, {"ms", 1e3}, {"s", 1e6}};

static const char *suffix_help(Arena *arena, const char *suffix) {
    static const Word C_SUFFIXES[] = {{"f", "u l ul ll ull lu llu"}, {NULL}};
    static const Word SIZES[] = {{"k", "kb ki kib m mb mi mib g gb gi gib t tb ti tib b"}, {NULL}};
    if (word_find(C_SUFFIXES, suffix) >= 0)
        return "leave out the suffix: a number takes the type of its place, or is given one as in f32(0.5)";
    if (word_find(SIZES, suffix) >= 0)
        return "the suffixes are Ki, Mi and Gi, for powers of 1024; write 4e3 for 4000";
    for (size_t u = 0; u < G_N_ELEMENTS(TIME_UNITS); u++)
        if (strcmp(suffix, TIME_UNITS[u].name) == 0)
            return "only a duration has a unit, and it is no part of a longer expression";
    if (suffix[0] == '_')
        return "an underscore may stand only between two digits";
    return text_is_identifier(suffix) ? arena_printf(arena, "a product needs a '*' before '%.40s'", suffix) : NULL;
}

// False if the suffix is none of ours.
static bool read_suffix(const char *suffix, size_t length, int64_t *factor) {
    static const char LETTERS[] = "KMG";
    const char *letter = length == 2 && suffix[1] == 'i' ? strchr(LETTERS, suffix[0]) : NULL;
    *factor = letter ? 1LL << (10 * (letter - LETTERS + 1)) : 1;
    return letter || !length;
}

static bool scale(Number *number, int64_t factor) {
    if (factor == 1)
        return true;
    if (expr_apply(OP_MULTIPLY, *number, number_integer(factor), number) != FAULT_NONE)
        return false;
    number_make_whole(number); // 1.5Ki is a count
    return true;
}

// Reads the number that starts at the current token's offset.
static void lexer_read_number(Lexer *lexer) {
    ExprToken *token = &lexer->token;
    const char *start = lexer->text + token->offset;
    const uint32_t base = base_of(start);
    const Digits digits = read_digits(base == 10 ? start : start + 2, base);
    const char *suffix = base == 10 ? skip_fraction_and_exponent(digits.end) : digits.end;
    const bool is_real = suffix != digits.end;
    const char *end = suffix;
    while (is_name_character(*end) || (end[0] == '.' && g_ascii_isdigit(end[1])))
        end++;
    token->kind = TOKEN_NUMBER;
    token->length = (uint32_t)(end - start);
    token->number = is_real ? number_real(read_real(lexer->arena, start, suffix)) : number_unsigned(digits.value);

    int64_t factor;
    if (!read_suffix(suffix, (size_t)(end - suffix), &factor))
        lexer_fail(lexer, DIAG_BAD_VALUE,
                   suffix_help(lexer->arena, arena_strndup(lexer->arena, suffix, (size_t)(end - suffix))),
                   "'%s' is not a number", lexer_quote(lexer));
    else if (!is_real && base == 10 && start[0] == '0' && suffix - start > 1)
        lexer_fail(lexer, DIAG_BAD_VALUE, "leave out the zero, or write 0o for octal; thousands are written 1_000",
                   "the leading zero in '%s' is ambiguous", lexer_quote(lexer));
    else if ((!is_real && digits.is_too_large) || !scale(&token->number, factor))
        lexer_fail(lexer, DIAG_BAD_VALUE, "integers go up to 2**64 - 1; a real is written 1e20",
                   "the integer '%s' is too large", lexer_quote(lexer));
}

void lexer_advance(Lexer *lexer) {
    ExprToken *token = &lexer->token;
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

bool expr_duration(const char *text, double *microseconds) {
    if (!g_ascii_isdigit(text[*text == '.']))
        return false;
    const char *end = skip_fraction_and_exponent(read_digits(text, 10).end);
    const char *unit = end + (*end == ' ');
    for (size_t u = 0; u < G_N_ELEMENTS(TIME_UNITS); u++) {
        if (strcmp(unit, TIME_UNITS[u].name) == 0) {
            g_autoptr(Arena) arena = arena_new();
            *microseconds = read_real(arena, text, end) * TIME_UNITS[u].microseconds;
            return isfinite(*microseconds);
        }
    }
    return false;
}
