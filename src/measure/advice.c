// Warns of samples that are noisy, change their pace or have many outliers, and says what to do about it.
#include "quality.h"

// Fewer samples say nothing about noise.
enum { LEAST_SAMPLES = 10 };
enum { STRETCHES = 10 };

static const double NOISY = 0.02;
static const double UNSTEADY = 1.1;
static const double OUTLIER_SHARE = 0.05;
static const double OUTLIER_FACTOR = 1.5;

static void advise_on_noise(Timing *timing, Arena *arena) {
    const double uncertainty = stats_uncertainty(&timing->wall);
    if (uncertainty > NOISY)
        g_ptr_array_add(
            timing->warnings,
            arena_printf(
                arena,
                "the samples are noisy: they alone leave the median uncertain by %.1f%%. Take more with -n, or "
                "time longer spans with --batch.",
                100 * uncertainty));
}

// Samples may come in fast and slow stretches.
static void advise_on_pace(Timing *timing, Arena *arena) {
    const uint32_t length = timing->wall.count / STRETCHES;
    if (length < LEAST_SAMPLES)
        return;
    g_autoptr(Arena) scratch = arena_new();
    Stats fast = stats_of(scratch, timing->wall.samples, length);
    Stats slow = fast;
    for (size_t i = 1; i < STRETCHES; i++) {
        const Stats stretch = stats_of(scratch, timing->wall.samples + i * length, length);
        fast = stretch.median < fast.median ? stretch : fast;
        slow = stretch.median > slow.median ? stretch : slow;
    }
    if (slow.median > UNSTEADY * fast.median && slow.ci95[0] > fast.ci95[1])
        g_ptr_array_add(timing->warnings,
                        arena_printf(arena,
                                     "the pace changed while sampling: the median was %s in one stretch and %s in "
                                     "another, and the next run may differ as much. Other work on the CPU's core can "
                                     "do that: use a quiet machine, or go by the gpu time.",
                                     format_time(fast.median).text, format_time(slow.median).text));
}

static void advise_on_outliers(Timing *timing, Arena *arena) {
    uint32_t outliers = 0;
    for (uint32_t i = 0; i < timing->wall.count; i++)
        outliers += timing->wall.samples[i] > OUTLIER_FACTOR * timing->wall.median;
    if (outliers > 1 && outliers > OUTLIER_SHARE * timing->samples)
        g_ptr_array_add(
            timing->warnings,
            arena_printf(arena,
                         "%u of %u samples took over %.1f times the median. Go by the median, not the mean, "
                         "and look for other work on this machine.",
                         outliers, timing->samples, OUTLIER_FACTOR));
}

void advise_on_samples(Timing *timing, Arena *arena) {
    if (timing->samples < LEAST_SAMPLES)
        return;
    advise_on_noise(timing, arena);
    advise_on_pace(timing, arena);
    advise_on_outliers(timing, arena);
}
