// How `capture` names kernels, and what it expects of bytes that replays do not reproduce exactly.
#include "../../src/capture/conversion.h"

#include <math.h>

enum { COUNT = 64 };

// The check of two replays, each of which is off by its own fraction in all but the first value.
static ReplayCheck judge_reals(DType dtype, double first_error, double second_error) {
    const uint32_t size = dtype_size(dtype);
    const double fractions[] = {0, first_error, second_error};
    uint8_t bytes[3][COUNT * sizeof(double)];
    ReplayErrors errors = {0};
    for (size_t run = 0; run < 3; run++) {
        for (size_t i = 0; i < COUNT; i++)
            g_assert_true(dtype_store(dtype, number_real(sin((double)i + 1) * (1 + (i ? fractions[run] : 0))),
                                      bytes[run] + i * size));
        if (run)
            replay_errors_add(&errors, bytes[0], bytes[run], (uint64_t)COUNT * size);
    }
    return replay_errors_judge(&errors, errors.varies, false);
}

static void test_equal_bytes_are_exact(void) {
    g_assert_cmpint(judge_reals(DTYPE_F32, 0, 0).match, ==, MATCH_EXACT);
}

static void test_rounding_gets_a_tolerance_in_its_own_type(void) {
    static const struct {
        DType dtype;
        double error;
    } CASES[] = {{DTYPE_F64, 1e-15}, {DTYPE_F32, 3e-7}, {DTYPE_BF16, 8e-3}};
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        const ReplayCheck check = judge_reals(CASES[i].dtype, CASES[i].error, -CASES[i].error);
        g_assert_cmpint(check.match, ==, MATCH_CLOSE);
        g_assert_cmpint(check.dtype, ==, CASES[i].dtype);
        g_assert_cmpfloat(check.atol, >, CASES[i].error);
        g_assert_cmpfloat(check.atol, <, 10 * CASES[i].error);
    }
}

static void test_large_differences_are_left_out(void) {
    g_assert_cmpint(judge_reals(DTYPE_F32, 0.5, -0.5).match, ==, MATCH_LEFT_OUT);
}

static void test_a_steady_difference_is_wrong_however_small(void) {
    g_assert_cmpint(judge_reals(DTYPE_F32, 3e-7, 3e-7).match, ==, MATCH_WRONG);
}

static void test_integers_get_no_tolerance(void) {
    const uint32_t tickets[3][2] = {{1000, 1001}, {1001, 1000}, {1000, 1002}};
    ReplayErrors errors = {0};
    for (int run = 1; run < 3; run++)
        replay_errors_add(&errors, (const uint8_t *)tickets[0], (const uint8_t *)tickets[run], sizeof tickets[0]);
    g_assert_cmpint(replay_errors_judge(&errors, true, false).match, ==, MATCH_LEFT_OUT);
}

static void test_names_tell_generic_kernels_apart(void) {
    static const char *const CASES[][2] = {
        {"triton_poi_fused__to_copy_0", "triton_poi_fused_to_copy_0"},
        {"_ZN3ops5scaleIfLi4EEEvPT_", "scale"},
        {"_ZN12_GLOBAL__N_14fillEPf", "fill"},
        {"_ZN3ops5applyILi4ENS_3AddIN3c104HalfEEES3_EEvT0_", "apply_Add_Half"},
        {"$", "unnamed"},
    };
    g_autoptr(Arena) arena = arena_new();
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        g_assert_cmpstr(short_name(arena, CASES[i][0]), ==, CASES[i][1]);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/names", test_names_tell_generic_kernels_apart);
    g_test_add_func("/judge/equal", test_equal_bytes_are_exact);
    g_test_add_func("/judge/rounding", test_rounding_gets_a_tolerance_in_its_own_type);
    g_test_add_func("/judge/large", test_large_differences_are_left_out);
    g_test_add_func("/judge/steady", test_a_steady_difference_is_wrong_however_small);
    g_test_add_func("/judge/integers", test_integers_get_no_tolerance);
    return g_test_run();
}
