#include "expr/expr.h"

#include <string.h>

// As (OPERATOR OPERAND...), with _ for an operand that is left out.
static void append_syntax(GString *out, const Expr *syntax) {
    static const char *const KINDS[] = {[EXPR_AND] = "and",   [EXPR_OR] = "or",   [EXPR_CHOICE] = "if",
                                        [EXPR_CALL] = "call", [EXPR_COMMA] = ",", [EXPR_RANGE] = ".."};
    if (!syntax || syntax->kind == EXPR_NAME) {
        g_string_append(out, syntax ? syntax->name : "_");
        return;
    }
    if (syntax->kind == EXPR_NUMBER) {
        g_string_append(out, number_format(syntax->number).text);
        return;
    }
    const bool is_apply = syntax->kind == EXPR_APPLY;
    const int operands = syntax->kind == EXPR_CHOICE ? 3 : is_apply && op_is_unary(syntax->op) ? 1 : 2;
    g_string_append_printf(out, "(%s", is_apply ? expr_op_text(syntax->op) : KINDS[syntax->kind]);
    for (int k = 0; k < operands; k++)
        append_syntax(g_string_append_c(out, ' '), syntax->operand[k]);
    g_string_append_c(out, ')');
}

// The tree, or "OFFSET+LENGTH MESSAGE | HELP". `pattern` has * for any text where it is of an error.
static void assert_parses(const char *text, const char *pattern) {
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GString) found = g_string_new(NULL);
    ExprError error;
    const Expr *syntax = expr_parse(arena, text, &error);
    if (syntax)
        append_syntax(found, syntax);
    else
        g_string_printf(found, "%u+%u %s | %s", error.offset, error.length, error.message,
                        error.help ? error.help : "");
    if (syntax ? strcmp(pattern, found->str) != 0 : !g_pattern_match_simple(pattern, found->str))
        g_test_fail_printf("%s: expected \"%s\", got \"%s\"", text, pattern, found->str);
}

static void test_literals(void) {
    assert_parses("1_000", "1000");
    assert_parses(" 0xFf_ff\n", "65535");
    assert_parses("0b101 + 0o17", "(+ 5 15)");
    assert_parses("0x1e+5", "(+ 30 5)");
    assert_parses("1e-5", "1e-05");
    assert_parses("1_0.2_5E+1", "102.5");
    assert_parses("1. + .5", "(+ 1.0 0.5)");
    assert_parses("1.5Ki", "1536");
    assert_parses("2Mi - 16Gi", "(- 2097152 17179869184)");
    assert_parses("0.1Ki", "102.4");
    assert_parses("18446744073709551615", "18446744073709551615");
    assert_parses("-.inf + .Inf * .NaN", "(+ (- inf) (* inf nan))");
    assert_parses("1e999", "inf");
}

static void test_precedence(void) {
    assert_parses("a - b - c * d // e", "(- (- a b) (// (* c d) e))");
    assert_parses("-a ** -b ** c", "(- (** a (- (** b c))))");
    assert_parses("+a * ~b", "(* a (~ b))");
    assert_parses("a | b ^ c & d << e + f == g", "(== (| a (^ b (& c (<< d (+ e f))))) g)");
    assert_parses("not a < b and c or not d", "(or (and (not (< a b)) c) (not d))");
    assert_parses("a < b <= c != d", "(and (and (< a b) (<= b c)) (!= c d))");
    assert_parses("(a < b) < c", "(< (< a b) c)");
    assert_parses("a if b or c else d if e else f", "(if a (or b c) (if d e f))");
    assert_parses("iffy or android", "(or iffy android)");
}

static void test_ranges_calls_and_guards(void) {
    assert_parses("1..5", "(.. 1 5)");
    assert_parses("k + 1..4", "(.. (+ k 1) 4)");
    assert_parses("1.5..inf", "(.. 1.5 inf)");
    assert_parses("a if c else b..d", "(.. (if a c b) d)");
    assert_parses("x(..)", "(call x (.. _ _))");
    assert_parses("x(..5)(2..)", "(call (call x (.. _ 5)) (.. 2 _))");
    assert_parses("min(a, b, c)", "(call min (, a (, b c)))");
    assert_parses("step(i - 1) if i > 0", "(if (call step (- i 1)) (> i 0) _)");
}

static void test_spans(void) {
    g_autoptr(Arena) arena = arena_new();
    ExprError error;
    const Expr *product = expr_parse(arena, " (a + b) * x(1) ", &error);
    g_assert_true(product->offset == 1 && product->length == 14);
    g_assert_true(product->operand[0]->offset == 2 && product->operand[0]->length == 5);
    g_assert_true(product->operand[1]->offset == 11 && product->operand[1]->length == 4);
}

static void test_slips(void) {
    assert_parses("x[3]", "1+1 unexpected '['*| indexes use parentheses*");
    assert_parses("a && b", "2+2 unexpected '&&'*| write 'and'");
    assert_parses("a || b", "2+2 *| write 'or'");
    assert_parses("!x", "0+1 *| write 'not'");
    assert_parses("c ? a : b", "2+1 *| write 'A if CONDITION else B'");
    assert_parses("x(1:3)", "3+1 *| a range is written*");
    assert_parses("a = b", "2+1 *| compare with '=='*");
    assert_parses("2 * $n", "4+1 *| an expression uses a param by its bare name*");
    assert_parses("min(a", "3+1 this '(' is never closed | *YAML splits*quotes");
    assert_parses("b)", "1+1 this ')' closes nothing | *YAML splits*");
    assert_parses("1,500", "1+1 a comma belongs*");
    assert_parses("4 n", "2+1 expected an operator before 'n'*");
    assert_parses("a + not b", "4+3 expected a value before 'not' | *parentheses");
    assert_parses("a +", "3+0 the expression ends where*");
    assert_parses("f()", "2+1 expected a value before ')'*");
    assert_parses("0..8..2", "4+2 a range has only two ends*");
    assert_parses("a else b", "2+4 this 'else' has no 'if'*");
    assert_parses(" ", "1+0 the expression is empty*");
    assert_parses("a \u2212 b", "2+3 unexpected character U+2212*");
    assert_parses("]\x8c", "0+1 unexpected ']' *");
}

static void test_bad_numbers(void) {
    assert_parses("010", "0+3 the leading zero in '010' is ambiguous*");
    assert_parses("1.0f", "0+4 '1.0f' is not a number | leave out the suffix*");
    assert_parses("1ULL", "0+4 *| leave out the suffix*");
    assert_parses("4K", "0+2 *| the suffixes are Ki, Mi and Gi*");
    assert_parses("4KiB", "0+4 *| the suffixes are Ki, Mi and Gi*");
    assert_parses("2n", "0+2 *| a product needs*");
    assert_parses("20us", "0+4 *| only a duration has a unit*");
    assert_parses("1__0", "0+4 *| an underscore*");
    assert_parses("1.2.3", "0+5 '1.2.3' is not a number*");
    assert_parses("18446744073709551616", "0+20 the integer * is too large*");
    assert_parses("17179869184Gi", "0+13 the integer * is too large*");
}

// `before` and `after` stand `most` times around a 1, which parses; once more, and many times more, it is past a limit.
static void assert_limit(const char *before, const char *after, int most) {
    const int counts[] = {most, most + 1, 100000};
    for (size_t c = 0; c < G_N_ELEMENTS(counts); c++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int k = 0; k <= 2 * counts[c]; k++)
            g_string_append(text, k < counts[c] ? before : k == counts[c] ? "1" : after);
        g_autoptr(Arena) arena = arena_new();
        ExprError error = {.code = DIAG_CODE_COUNT};
        g_assert_true((expr_parse(arena, text->str, &error) != NULL) == (c == 0));
        g_assert_cmpint(error.code, ==, c ? DIAG_LIMIT : DIAG_CODE_COUNT);
    }
}

static void test_limits(void) {
    assert_limit("(", ")", 64);
    assert_limit("x(", ")", 64);
    assert_limit("-", "", 64);
    assert_limit("not ", "", 64);
    assert_limit("2 ** ", "", 64);
    assert_limit("1 + ", "", EXPR_MOST_HEIGHT - 1);
    assert_limit("1 < ", "", EXPR_MOST_HEIGHT - 1);
    assert_limit("1 if 0 else ", "", EXPR_MOST_HEIGHT - 1);
    assert_limit("0 < (", ") < 2", 13); // each level doubles the work of a walk
}

static void test_durations(void) {
    static const struct {
        const char *text;
        double microseconds;
    } GOOD[] = {{"500ns", 0.5}, {"20us", 20}, {"20 µs", 20}, {"1.5ms", 1500}, {"1_000ms", 1e6}, {"2s", 2e6}, {"0s", 0}};
    static const char *const BAD[] = {"", "20", "us", "-1s", "2m", "1e999s", "2s ", "1..s"};
    double microseconds;
    for (size_t k = 0; k < G_N_ELEMENTS(GOOD); k++) {
        g_assert_true(expr_duration(GOOD[k].text, &microseconds));
        g_assert_cmpfloat(microseconds, ==, GOOD[k].microseconds);
    }
    for (size_t k = 0; k < G_N_ELEMENTS(BAD); k++)
        g_assert_false(expr_duration(BAD[k], &microseconds));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/expr/literals", test_literals);
    g_test_add_func("/expr/precedence", test_precedence);
    g_test_add_func("/expr/ranges-calls-and-guards", test_ranges_calls_and_guards);
    g_test_add_func("/expr/spans", test_spans);
    g_test_add_func("/expr/slips", test_slips);
    g_test_add_func("/expr/bad-numbers", test_bad_numbers);
    g_test_add_func("/expr/limits", test_limits);
    g_test_add_func("/expr/durations", test_durations);
    return g_test_run();
}
