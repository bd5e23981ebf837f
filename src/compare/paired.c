// Judges two graphs that were timed in turn. Drift has then fallen on both alike, so the spread from one context to the
// next is all that is left to allow for.
#include "parts.h"

#include <math.h>

enum { LEAST_CONTEXTS = 3 };

// A change that is not proven counts as the same if it is surely below the threshold plus this.
static const double LEAST_MARGIN = 0.025;

// Student's t for a 95% interval, from `count` values.
static double t_quantile(uint32_t count) {
    static const double FEW[] = {12.71, 4.30, 3.18, 2.78, 2.57};
    return count - 2 < G_N_ELEMENTS(FEW) ? FEW[count - 2] : 1.96 + 2.9 / (count - 1);
}

// The geometric mean of what has these logarithms, less those of `divisors` unless that is NULL.
static Interval geometric_mean(const double *logarithms, const double *divisors, uint32_t count) {
    double mean = 0;
    double squares = 0;
    for (uint32_t i = 0; i < count; i++) {
        const double value = logarithms[i] - (divisors ? divisors[i] : 0);
        const double step = value - mean;
        mean += step / (i + 1);
        squares += step * (value - mean);
    }
    const double reach = count > 1 ? t_quantile(count) * sqrt(squares / (count - 1) / count) : INFINITY;
    return (Interval){exp(mean), exp(mean - reach), exp(mean + reach)};
}

static Estimate estimate_of(const double *logarithms, uint32_t count) {
    return (Estimate){.reports = count,
                      .has_interval = count > 1,
                      .shown = geometric_mean(logarithms, NULL, count),
                      .gpu.all.median = NAN};
}

bool difference_judge_paired(Difference *difference, const double *old, const double *new, uint32_t contexts,
                             double threshold) {
    const Interval ratio = geometric_mean(new, old, contexts);
    const Interval change = {ratio.median - 1, ratio.low - 1, ratio.high - 1};
    difference->old = estimate_of(old, contexts);
    difference->new = estimate_of(new, contexts);
    difference->change = change;
    difference->is_paired = true;
    difference->verdict = change.median > threshold && change.low > 0                ? VERDICT_SLOWER
                          : change.median < -threshold && change.high < 0            ? VERDICT_FASTER
                          : change.high <= threshold + fmax(threshold, LEAST_MARGIN) ? VERDICT_SAME
                                                                                     : VERDICT_UNCLEAR;
    difference->is_unclear = fabs(change.median) > threshold &&
                             (difference->verdict == VERDICT_SAME || difference->verdict == VERDICT_UNCLEAR);
    return contexts >= LEAST_CONTEXTS && (change.low > threshold || change.high < -threshold ||
                                          (change.low >= -threshold && change.high <= threshold));
}
