#include "formula_fixture.h"

// `expected` is the value or the fault, as text.
static void assert_gives(const char *text, const char *expected) {
    g_autoptr(Arena) arena = arena_new();
    Number value = {0};
    const ExprFault fault = formula_evaluate(formula_of(arena, text), 0, sample_arrays(), &value);
    const ShortText shown = number_format(value);
    const char *found = fault ? expr_fault_text(fault) : shown.text;
    if (strcmp(found, expected) != 0)
        g_test_fail_printf("%s: expected %s, got %s", text, expected, found);
}

static void assert_faults(const char *text, ExprFault fault) {
    assert_gives(text, expr_fault_text(fault));
}

static void test_division(void) {
    assert_gives("7 / 2", "3.5");
    assert_gives("8 / 2", "4.0");
    assert_gives("(2 ** 53 + 1) / 3", "3002399751580331.0");
    assert_gives("-7 // 2", "-4");
    assert_gives("7 // -2", "-4");
    assert_gives("-7 // -2", "3");
    assert_gives("-7 % 3", "2");
    assert_gives("7 % -3", "-2");
    assert_gives("-7.5 // 2", "-4.0");
    assert_gives("1 // 0.1", "9.0");
    assert_gives("-7.5 % 2", "0.5");
    assert_gives("6 % -3.0", "-0.0");
    assert_gives("-2 ** 63 // -1", "9223372036854775808");
    assert_faults("1 / 0", FAULT_DIVISION_BY_ZERO);
    assert_faults("1.0 // -0.0", FAULT_DIVISION_BY_ZERO);
    assert_faults("1 % 0", FAULT_DIVISION_BY_ZERO);
    assert_faults("0 ** -1", FAULT_DIVISION_BY_ZERO);
}

static void test_range_of_integers(void) {
    assert_gives("2 ** 63 - 1 + 2 ** 63", "18446744073709551615");
    assert_gives("-9223372036854775808", "-9223372036854775808");
    assert_gives("abs(-2 ** 63)", "9223372036854775808");
    assert_gives("(-2) ** 63", "-9223372036854775808");
    assert_gives("(-1) ** (2 ** 63 + 1)", "-1");
    assert_gives("0xffffffff * 0x100000001", "18446744073709551615");
    assert_faults("2 ** 64", FAULT_OVERFLOW);
    assert_faults("2 ** 63 + 2 ** 63", FAULT_OVERFLOW);
    assert_faults("-2 ** 63 - 1", FAULT_OVERFLOW);
    assert_faults("-(2 ** 63 + 1)", FAULT_OVERFLOW);
    assert_faults("2 ** 32 * 2 ** 32", FAULT_OVERFLOW);
    assert_faults("(2 ** 63 + 1) // -1", FAULT_OVERFLOW);
}

static void test_bits(void) {
    assert_gives("~5", "-6");
    assert_gives("-1 & 0xffffffffffffffff", "18446744073709551615");
    assert_gives("-5 >> 1", "-3");
    assert_gives("-5 >> 200", "-1");
    assert_gives("0 << 200", "0");
    assert_gives("1 << 63", "9223372036854775808");
    assert_gives("1e6 | 1", "1000001");
    assert_faults("1 << 64", FAULT_OVERFLOW);
    assert_faults("~(1 << 63)", FAULT_OVERFLOW);
    assert_faults("1e30 & 1", FAULT_OVERFLOW);
    assert_faults("1.5 & 1", FAULT_NOT_WHOLE);
    assert_faults("1 << -1", FAULT_NEGATIVE_SHIFT);
}

static void test_reals(void) {
    assert_gives("2 ** -1", "0.5");
    assert_gives("10.0 ** 400", "inf");
    assert_gives("(-8) ** 0.5", "nan");
    assert_gives("sqrt(-1)", "nan");
    assert_gives("log(-1)", "nan");
    assert_gives("log(0)", "-inf");
    assert_gives("log2(1Ki) + exp(0) + sin(0) + cos(0)", "12.0");
    assert_gives("ceil(1000 / 256)", "4");
    assert_gives("floor(-0.5)", "-1");
    assert_gives("ceil(1e30)", "1e+30");
    assert_gives("floor(NaN)", "nan");
}

static void test_comparisons_and_logic(void) {
    assert_gives("2 ** 53 + 1 > 2.0 ** 53", "1");
    assert_gives("2 ** 53 + 1 == 2.0 ** 53", "0");
    assert_gives("0xffffffffffffffff < 2.0 ** 64", "1");
    assert_gives("-1 < 2 ** 63", "1");
    assert_gives("nan == nan or nan <= 1", "0");
    assert_gives("nan != nan", "1");
    assert_gives("3 > 2 > 1", "1");
    assert_gives("1 > 2 > 1 / 0", "0");
    assert_gives("0 or 2.5", "2.5");
    assert_gives("0.0 and 1 / 0", "0.0");
    assert_gives("1 / 0 if FALSE else True + (not Infinity)", "1");
    assert_gives("min(2, 2.0, 3)", "2");
    assert_gives("max(1, 2.5)", "2.5");
}

static void test_loads(void) {
    const int32_t *current = (const int32_t *)sample_arrays()->current[DTYPE_I32];
    const int32_t *initial = (const int32_t *)sample_arrays()->initial[DTYPE_I32];
    assert_gives("i32(6 / 2) - initial(i32(3))", number_format(number_integer(current[3] - initial[3])).text);
    assert_faults("u8(1024)", FAULT_OUT_OF_BOUNDS);
    assert_faults("u8(-1)", FAULT_OUT_OF_BOUNDS);
    assert_faults("u8(inf)", FAULT_OUT_OF_BOUNDS);
    assert_faults("u8(0.5)", FAULT_NOT_WHOLE);
}

static void note_load(const ExprLoad *load, void *context) {
    g_string_append_printf(context, "%s ", dtype_name(load->dtype));
}

static void test_visit(void) {
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GString) seen = g_string_new(NULL);
    formula_visit_loads(formula_of(arena, "f32(u8(i)) if -i8(0) else 1 + f64(2)"), note_load, seen);
    g_assert_cmpstr(seen->str, ==, "f32 u8 i8 f64 ");
}

static void test_written_plainly(void) {
    static const char *const TEXTS[] = {
        "2 * f32(i) + 1", "1 - (2 - i)",        "(-i) ** -2 ** i",
        "(i < 1) < 2",    "min(i, 2, 3)",       "-.inf + .nan",
        "not (i or 1)",   "initial(u8(u8(i)))", "1 if i else 2 if i else 3",
    };
    g_autoptr(Arena) arena = arena_new();
    for (size_t t = 0; t < G_N_ELEMENTS(TEXTS); t++) {
        g_autofree char *text = formula_text(formula_of(arena, TEXTS[t]));
        g_assert_cmpstr(text, ==, TEXTS[t]);
    }
}

static void test_written_means_the_same(void) {
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 20000; round++) {
        g_autoptr(Arena) arena = arena_new();
        const Expr *formula = random_formula(arena, random, 1 + round % 4, formula_of(arena, "i"), true);
        g_autofree char *text = formula_text(formula);
        assert_same_value(formula, formula_of(arena, text), (uint64_t)round % SAMPLE_ELEMENTS);
    }
}

static void test_blocks_agree(void) {
    static const uint64_t FIRSTS[] = {0,           0,       1,          500,       BLOCK_LANES,
                                      BLOCK_LANES, 1 << 30, 0xfffffff0, 1LL << 53, INT64_MAX - 8};
    enum { ROUNDS = 60000 };
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    int free_of_faults = 0;
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(Arena) arena = arena_new();
        const Expr *formula = random_formula(arena, random, 1 + round % 4, formula_of(arena, "i"), true);
        const uint64_t first = FIRSTS[g_rand_int(random) % G_N_ELEMENTS(FIRSTS)];
        const size_t count = round % 50 ? 1 + g_rand_int(random) % 40 : BLOCK_LANES;
        free_of_faults += assert_evaluators_agree(formula, first, count, g_rand_int(random) % DTYPE_COUNT);
    }
    g_assert_cmpint(free_of_faults, >, ROUNDS / 2);
}

static void test_untaken_branches_do_not_fault(void) {
    g_autoptr(Arena) arena = arena_new();
    g_assert_true(assert_evaluators_agree(formula_of(arena, "8 // (i % 4) if i % 4 else 0.5"), 0, 99, DTYPE_F32));
    g_assert_true(assert_evaluators_agree(formula_of(arena, "i and f64(i - 1)"), 0, 99, DTYPE_F32));
    g_assert_true(assert_evaluators_agree(formula_of(arena, "i > 1023 or f64(i)"), 1000, 99, DTYPE_F32));
}

static void test_highest_formula(void) {
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GString) text = g_string_new(NULL);
    for (int k = 0; k < EXPR_MOST_HEIGHT - 2; k++)
        g_string_append_printf(text, "%d if i == %d else ", 3 * k, k);
    const Expr *formula = formula_of(arena, g_string_append(text, "0.5")->str);
    g_assert_true(assert_evaluators_agree(formula, BLOCK_LANES, BLOCK_LANES, DTYPE_F32));
    g_autofree char *written = formula_text(formula);
    g_assert_cmpstr(written, ==, text->str);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/formula/division", test_division);
    g_test_add_func("/formula/range-of-integers", test_range_of_integers);
    g_test_add_func("/formula/bits", test_bits);
    g_test_add_func("/formula/reals", test_reals);
    g_test_add_func("/formula/comparisons-and-logic", test_comparisons_and_logic);
    g_test_add_func("/formula/loads", test_loads);
    g_test_add_func("/formula/visit", test_visit);
    g_test_add_func("/formula/written-plainly", test_written_plainly);
    g_test_add_func("/formula/written-means-the-same", test_written_means_the_same);
    g_test_add_func("/formula/blocks-agree", test_blocks_agree);
    g_test_add_func("/formula/untaken-branches-do-not-fault", test_untaken_branches_do_not_fault);
    g_test_add_func("/formula/highest", test_highest_formula);
    return g_test_run();
}
