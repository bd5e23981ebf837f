#include "../../src/measure/quality.h"

#include <string.h>

typedef double SampleAt(uint32_t index);

// The warnings on that many samples, a line each.
static char *advise(SampleAt *sample_at, uint32_t count) {
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GPtrArray) warnings = g_ptr_array_new();
    double *samples = ARENA_NEW(arena, double, count);
    for (uint32_t i = 0; i < count; i++)
        samples[i] = sample_at(i);
    advise_on_samples(&(Timing){.samples = count, .wall = stats_of(arena, samples, count), .warnings = warnings},
                      arena);
    g_ptr_array_add(warnings, NULL);
    return g_strjoinv("\n", (char **)warnings->pdata);
}

// One warning with that text in it, or with NULL none.
static void assert_advice(SampleAt *sample_at, uint32_t count, const char *text) {
    g_autofree char *advice = advise(sample_at, count);
    if (!text || !strstr(advice, text) || strchr(advice, '\n'))
        g_assert_cmpstr(advice, ==, text ? text : "");
}

static double steady(uint32_t index) {
    return 99 + index % 3;
}

// From 70 to 130 in no order: the medians of short stretches differ, but by chance.
static double scattered(uint32_t index) {
    return 70 + index * 7919 % 61;
}

static double slow_for_a_while(uint32_t index) {
    return steady(index) + (index >= 400 && index < 600 ? 30 : 0);
}

static double creeping(uint32_t index) {
    return steady(index) + index / 200.0;
}

static double interrupted(uint32_t index) {
    return index % 10 ? steady(index) : 200;
}

static void test_noise(void) {
    assert_advice(steady, 1000, NULL);
    assert_advice(scattered, 100, "the samples are noisy");
    assert_advice(scattered, 9, NULL);
    assert_advice(scattered, 10000, NULL);
}

static void test_pace(void) {
    assert_advice(slow_for_a_while, 1000, "was 100.0 µs in one stretch and 130.0 µs in another");
    assert_advice(creeping, 1000, NULL);
}

static void test_outliers(void) {
    assert_advice(interrupted, 1000, "100 of 1000 samples took over 1.5 times");
    assert_advice(interrupted, 10, NULL);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/advice/noise", test_noise);
    g_test_add_func("/advice/pace", test_pace);
    g_test_add_func("/advice/outliers", test_outliers);
    return g_test_run();
}
