#include "result/result.h"

#include <math.h>

// The numbers from 1 to `count`, out of order.
static Stats stats_of_ranks(Arena *arena, uint32_t count) {
    double *samples = ARENA_NEW(arena, double, count);
    for (uint32_t i = 0; i < count; i++)
        samples[i] = (double)((uint64_t)i * 7919 % count + 1);
    return stats_of(arena, samples, count);
}

static void test_figures(void) {
    g_autoptr(Arena) arena = arena_new();
    const double samples[] = {9, 2, 4, 4, 5, 4, 7, 5};
    const Stats stats = stats_of(arena, samples, G_N_ELEMENTS(samples));
    g_assert_cmpfloat(stats.median, ==, 4.5);
    g_assert_cmpfloat(stats.mean, ==, 5);
    g_assert_cmpfloat_with_epsilon(stats.stddev, sqrt(32.0 / 7), 1e-12);
    g_assert_cmpfloat(stats.min, ==, 2);
    g_assert_cmpfloat(stats.max, ==, 9);
    g_assert_cmpfloat_with_epsilon(stats.p5, 2.7, 1e-12);
    g_assert_cmpfloat_with_epsilon(stats.p95, 8.3, 1e-12);
    g_assert_cmpmem(stats.samples, sizeof samples, samples, sizeof samples);
}

static void test_few_samples(void) {
    g_autoptr(Arena) arena = arena_new();
    g_assert_true(isnan(stats_of(arena, NULL, 0).median));
    const Stats one = stats_of(arena, &(double){3}, 1);
    g_assert_true(one.median == 3 && one.p5 == 3 && one.stddev == 0);
    const Stats five = stats_of(arena, (const double[]){1, 2, 3, 4, 5}, 5);
    g_assert_true(isnan(one.ci95[0]) && isnan(five.ci95[0]) && isnan(five.ci95[1]));
    g_assert_cmpstr(stats_format_uncertainty(&five).text, ==, "-");
    const Stats zero = stats_of(arena, (const double[6]){0}, 6);
    g_assert_cmpfloat(stats_uncertainty(&zero), ==, 0);
}

// The ranks that tables of the sign test give.
static void test_interval_ranks(void) {
    static const uint32_t CASES[][3] = {{6, 1, 6},    {9, 2, 8},     {20, 6, 15},
                                        {50, 18, 33}, {100, 40, 61}, {10000, 4902, 5099}};
    g_autoptr(Arena) arena = arena_new();
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        const Stats stats = stats_of_ranks(arena, CASES[i][0]);
        g_assert_cmpfloat(stats.ci95[0], ==, CASES[i][1]);
        g_assert_cmpfloat(stats.ci95[1], ==, CASES[i][2]);
    }
}

// Times are skewed, as these are.
static void test_interval_coverage(void) {
    enum { TRIALS = 4000, COUNT = 200 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint32_t held = 0;
    for (uint32_t trial = 0; trial < TRIALS; trial++) {
        g_autoptr(Arena) arena = arena_new();
        double samples[COUNT];
        for (uint32_t i = 0; i < COUNT; i++)
            samples[i] = -log(1 - g_rand_double(random));
        const Stats stats = stats_of(arena, samples, COUNT);
        held += stats.ci95[0] <= G_LN2 && G_LN2 <= stats.ci95[1];
    }
    g_assert_cmpfloat_with_epsilon((double)held / TRIALS, 0.96, 0.01);
}

static void test_break_even(void) {
    g_autoptr(Result) result = result_new("a.yaml", NULL);
    result->setup_us[SETUP_BUILD] = 100;
    result->setup_us[SETUP_INSTANTIATE] = 900;
    result->setup_us[SETUP_UPLOAD] = 1;
    result->outcome.timing.wall.median = 50;
    g_assert_true(isnan(result_speedup(result, NULL)));
    Timing *streams = &result->passes.baseline.outcome.timing;
    streams->samples = 1;
    streams->wall.median = 150;
    g_assert_cmpfloat(result_speedup(result, NULL), ==, 3);
    g_assert_cmpfloat(result_break_even_runs(result, NULL), ==, 11);
    streams->wall.median = 50;
    g_assert_true(isnan(result_break_even_runs(result, NULL)));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/stats/figures", test_figures);
    g_test_add_func("/stats/few-samples", test_few_samples);
    g_test_add_func("/stats/interval-ranks", test_interval_ranks);
    g_test_add_func("/stats/interval-coverage", test_interval_coverage);
    g_test_add_func("/stats/break-even", test_break_even);
    return g_test_run();
}
