#include "advice.h"

// With fewer, the interval is just the range, and says nothing about noise.
enum { LEAST_SAMPLES = 10 };

static const double NOISY = 0.02;
static const double OUTLIER_SHARE = 0.05;
static const double OUTLIER_FACTOR = 1.5;

static uint32_t count_outliers(const Stats *stats) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < stats->count; i++)
        count += stats->samples[i] > OUTLIER_FACTOR * stats->median;
    return count;
}

void advise_on_samples(Timing *timing, Arena *arena) {
    if (timing->samples < LEAST_SAMPLES)
        return;
    const double uncertainty = stats_uncertainty(&timing->wall);
    if (uncertainty > NOISY)
        g_ptr_array_add(
            timing->warnings,
            arena_printf(arena,
                         "the samples are noisy: the median is known only to ± %.1f%%. Take more with -n, or "
                         "time longer spans with --batch.",
                         100 * uncertainty));
    const uint32_t outliers = count_outliers(&timing->wall);
    if (outliers > 1 && outliers > OUTLIER_SHARE * timing->samples)
        g_ptr_array_add(
            timing->warnings,
            arena_printf(arena,
                         "%u of %u samples took over %.1f times the median. Go by the median, not the mean, "
                         "and look for other work on this machine.",
                         outliers, timing->samples, OUTLIER_FACTOR));
}
