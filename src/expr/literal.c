// Numbers as they are written, and durations.
#include "lexer.h"

#include <math.h>
#include <string.h>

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

void lexer_read_number(Lexer *lexer) {
    Token *token = &lexer->token;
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
