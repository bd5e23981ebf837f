// Computes the median, its interval and the other statistics of a set of samples.
#include "result/result.h"

#include <math.h>
#include <stdlib.h>

// With fewer samples, not even their whole range holds the median 95 times in 100.
enum { LEAST_FOR_INTERVAL = 6 };

DEFINE_ORDER(compare_reals, double, *item)

void sort_reals(double *values, uint32_t count) {
    qsort(values, count, sizeof *values, compare_reals);
}

static double quantile(const double *sorted, uint32_t count, double share) {
    const double position = share * (count - 1);
    const uint32_t below = (uint32_t)position;
    return sorted[below] + (position - below) * (sorted[MIN(below + 1, count - 1)] - sorted[below]);
}

// The count that lies below the median is binomial, whatever the samples' own distribution.
uint32_t stats_interval_cut(uint32_t count) {
    double log_chance = -G_LN2 * count;
    double tail = exp(log_chance);
    uint32_t cut = 0;
    for (; cut < count / 2; cut++) {
        log_chance += log((double)(count - cut) / (cut + 1));
        tail += exp(log_chance);
        if (tail > 0.025)
            break;
    }
    return cut;
}

Stats stats_of(Arena *arena, const double *samples, uint32_t count) {
    if (!count)
        return (Stats){0, NULL, NAN, NAN, NAN, NAN, NAN, NAN, NAN, {NAN, NAN}};
    g_autofree double *sorted = g_memdup2(samples, count * sizeof *samples);
    sort_reals(sorted, count);
    double sum = 0;
    for (uint32_t i = 0; i < count; i++)
        sum += sorted[i];
    const double mean = sum / count;
    double squares = 0;
    for (uint32_t i = 0; i < count; i++)
        squares += (sorted[i] - mean) * (sorted[i] - mean);
    const uint32_t cut = stats_interval_cut(count);
    const bool has_interval = count >= LEAST_FOR_INTERVAL;
    return (Stats){.count = count,
                   .samples = arena_copy(arena, samples, count * sizeof *samples),
                   .median = quantile(sorted, count, 0.5),
                   .mean = mean,
                   .stddev = count > 1 ? sqrt(squares / (count - 1)) : 0,
                   .min = sorted[0],
                   .max = sorted[count - 1],
                   .p5 = quantile(sorted, count, 0.05),
                   .p95 = quantile(sorted, count, 0.95),
                   .ci95 = {has_interval ? sorted[cut] : NAN, has_interval ? sorted[count - 1 - cut] : NAN}};
}

double stats_uncertainty(const Stats *stats) {
    const double half_width = (stats->ci95[1] - stats->ci95[0]) / 2;
    return half_width > 0 ? half_width / fabs(stats->median) : half_width;
}

ShortText stats_format_uncertainty(const Stats *stats) {
    ShortText result = {"-"};
    // It never reads as exact.
    if (isfinite(stats_uncertainty(stats)))
        g_snprintf(result.text, sizeof result.text, "± %.1f%%", fmax(100 * stats_uncertainty(stats), 0.1));
    return result;
}
