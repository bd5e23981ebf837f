#include "data_fixture.h"

typedef struct {
    DType dtype;
    uint64_t count; // 0 for 1
    const char *actual;
    const char *equals;
    const char *min;
    const char *max;
    double rtol;
    double atol;
    uint64_t ulp;
} Case;

// `pattern` is "" where the check must hold. Before the run, the buffer held i % 100.
static CheckResult assert_check(Fixture *fixture, Case test, const char *pattern) {
    const uint64_t count = MAX(test.count, 1);
    const Buffer buffer = buffer_of(test.dtype, count, contents_of(fixture, test.actual, count));
    const Buffer before = buffer_of(test.dtype, count, contents_of(fixture, "i % 100", count));
    const uint8_t *current[DTYPE_COUNT];
    const uint8_t *initial[DTYPE_COUNT];
    current[test.dtype] = filled(fixture, &buffer);
    initial[test.dtype] = filled(fixture, &before);
    const Expectation expectation = {.text = "x",
                                     .view = view_whole(test.dtype, &buffer.shape),
                                     .equals = test.equals ? contents_of(fixture, test.equals, count) : (Contents){0},
                                     .rtol = test.rtol,
                                     .atol = test.atol,
                                     .ulp = test.ulp,
                                     .min = test.min ? formula_of(fixture->arena, test.min) : NULL,
                                     .max = test.max ? formula_of(fixture->arena, test.max) : NULL};
    const CheckResult result = data_check(&expectation, &buffer, &(Arrays){current, initial}, "", fixture->diags);
    g_assert_true(result.ok == !*pattern);
    assert_reported(fixture, pattern);
    return result;
}

DATA_TEST(test_exact) {
    assert_check(fixture, (Case){DTYPE_F32, 1, "0.1", "0.1"}, "");
    assert_check(fixture, (Case){DTYPE_F32, 1, "-0.0", "0"}, "");
    assert_check(fixture, (Case){DTYPE_BF16, 1, "256", "257"}, "");
    assert_check(fixture, (Case){DTYPE_F16, 1, "inf", "1e5"}, "");
    assert_check(fixture, (Case){DTYPE_I16, MANY, "2 * (i % 100) + 1", "2 * initial(i16(i)) + 1"}, "");
    assert_check(fixture, (Case){DTYPE_I32, 3, "1; 2; 3", "1; 5; i32(1) + 1"},
                 "0:0 expect: x is wrong in 1 of 3 elements: 2 at i = 1 (expected 5); the largest error is 3");
    assert_check(fixture, (Case){DTYPE_U64, 1, "2 ** 63 + 1", "2 ** 63"},
                 "*9223372036854775809 at i = 0 (expected 9223372036854775808); the largest error is 1");
}

DATA_TEST(test_not_finite) {
    assert_check(fixture, (Case){DTYPE_F64, 3, "-nan; inf; -inf", "nan; inf; -inf", .rtol = 1}, "");
    assert_check(fixture, (Case){DTYPE_F32, 1, "1", "inf", .rtol = 1}, "*the largest error is inf");
    assert_check(fixture, (Case){DTYPE_F16, 1, "inf", "65504", .atol = INFINITY, .ulp = 9}, "*inf at i = 0*");
    assert_check(fixture, (Case){DTYPE_F32, 1, "1", "nan", .atol = 9}, "*(expected nan)*");
    const CheckResult result = assert_check(fixture, (Case){DTYPE_F32, 2, "nan; 5", "1"}, "*the largest error is nan");
    g_assert_true(isnan(result.max_abs_error));
}

DATA_TEST(test_tolerances) {
    const CheckResult result = assert_check(fixture, (Case){DTYPE_F64, 1, "-11", "-8", .rtol = 0.25, .atol = 1}, "");
    g_assert_cmpfloat(result.max_abs_error, ==, 3);
    assert_check(fixture, (Case){DTYPE_F64, 1, "-11.001", "-8", .rtol = 0.25, .atol = 1}, "*wrong*");
    assert_check(fixture, (Case){DTYPE_F32, 1, "1 + 2 ** -22", "1", .ulp = 2}, "");
    assert_check(fixture, (Case){DTYPE_F32, 1, "1 + 2 ** -22", "1", .ulp = 1}, "*wrong*");
    assert_check(fixture, (Case){DTYPE_F16, 1, "-2 ** -24", "2 ** -24", .ulp = 2}, "");
    assert_check(fixture, (Case){DTYPE_I8, 1, "-90", "-100", .rtol = 0.1}, "");
    assert_check(fixture, (Case){DTYPE_I8, 1, "-128", "127", .ulp = 254}, "*the largest error is 255");
    assert_check(fixture, (Case){DTYPE_I64, 1, "2 ** 60 + 1", "0", .atol = 0x1p60}, "*wrong*");
}

DATA_TEST(test_bounds) {
    assert_check(fixture, (Case){DTYPE_F32, 1, "0.1", .min = "0.1", .max = "0.1"}, "");
    assert_check(fixture, (Case){DTYPE_U8, 200, "i", .min = "i - 0.5", .max = "1e30"}, "");
    assert_check(fixture, (Case){DTYPE_I32, 3, "-1; 2; 9", .min = "0", .max = "5"},
                 "*: -1 at i = 0 (expected at least 0), 9 at i = 2 (expected at most 5); the largest error is 4");
    assert_check(fixture, (Case){DTYPE_F32, 1, "nan", .min = "-inf"}, "*nan at i = 0*");
    assert_check(fixture, (Case){DTYPE_U64, 1, "2 ** 63 + 1", .max = "2.0 ** 63"}, "*wrong*");
    assert_check(fixture, (Case){DTYPE_F32, 1, "2", "1", .max = "1.5", .atol = 1}, "*(expected at most 1.5)*");
}

DATA_TEST(test_report) {
    const CheckResult result = assert_check(
        fixture, (Case){DTYPE_I32, MANY, "i if i % 150_000 == 1 else 0", "0"},
        "*wrong in 7 of 1,000,003 elements: 1 at i = 1 *, 600001 at i = 600001 (expected 0), ...; *900001");
    g_assert_true(result.elements == MANY && result.mismatches == 7 && result.first[4].index == 600001);
    assert_check(fixture, (Case){DTYPE_F32, 1, "1.000002", "1"}, "*1.000002 at i = 0 (expected 1.0)*| *rtol: 1e-05*");
    assert_check(fixture, (Case){DTYPE_F32, 2, "3e-8; 1", "i"}, "*| *near zero*atol: 1e-07*");
    assert_check(fixture, (Case){DTYPE_F32, MANY, "i + 1", "i"}, "*the largest error is 1");
    assert_check(fixture, (Case){DTYPE_F32, 1, "2", "1"}, "*the largest error is 1");
}

DATA_TEST(test_faults) {
    assert_check(fixture, (Case){DTYPE_U8, MANY, "0", "u8(i + 1)"},
                 "0:0 bounds: at i = 1000002: an index out of bounds");
    assert_check(fixture, (Case){DTYPE_U8, 2, "1; 0", "1 // u8(i)"}, "0:0 expect: at i = 1: division by zero");
    assert_check(fixture, (Case){DTYPE_U8, 9, "0", .max = "1 % (i - 4) + 9"}, "0:0 bad-value: at i = 4: division*");
}

DATA_TEST(test_views) {
    Buffer buffer = buffer_of(DTYPE_I32, 2100, contents_of(fixture, "i", 2100));
    buffer.shape = (Shape){2, {700, 3}};
    const uint8_t *const current[] = {filled(fixture, &buffer)};
    const Expectation expectations[] = {
        {"x(1..)(1..)", .view = {.first = 4, .end = 2100}, .equals = contents_of(fixture, "4 + i + i // 2", 0)},
        {"x(..)(2)", .view = {.fixed = 2, .first = 2, .end = 2100}, .equals = contents_of(fixture, "2 + 3 * i", 0)},
        {"x(1..1)", .view = {.first = 3, .end = 3}, .equals = contents_of(fixture, "-1", 0)},
    };
    static const uint64_t COUNTS[] = {1398, 700, 0};
    for (size_t e = 0; e < G_N_ELEMENTS(expectations); e++) {
        const CheckResult result = data_check(&expectations[e], &buffer, &(Arrays){current}, "", fixture->diags);
        g_assert_true(result.ok && result.elements == COUNTS[e]);
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    ADD_DATA_TEST("/check/exact", test_exact);
    ADD_DATA_TEST("/check/not-finite", test_not_finite);
    ADD_DATA_TEST("/check/tolerances", test_tolerances);
    ADD_DATA_TEST("/check/bounds", test_bounds);
    ADD_DATA_TEST("/check/report", test_report);
    ADD_DATA_TEST("/check/faults", test_faults);
    ADD_DATA_TEST("/check/views", test_views);
    return g_test_run();
}
