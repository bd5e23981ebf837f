#include "verdict.h"

#include <math.h>

// Drift is what differs from one process to the next, however many samples each takes. tests/bench/README.md has its
// causes and sizes.
static const double HOST_DRIFT = 0.15;
static const double SHORT_LAUNCH_DRIFT = 0.85; // a call of 1.5 µs in one process takes 4.5 µs in another
static const double SHORT_LAUNCH_US = 5;
static const double EVENT_DRIFT_US = 0.5;
// `gpu_us` drifts by a little for each root of the graph, and the fastest launch call tells how many there are.
static const double GPU_DRIFT_PER_LAUNCH = 0.15;

// So many a side show the drift by their own spread. Chance alone parts the two sides once in 126 times; with three a
// side it would once in 10.
enum { ENOUGH_REPORTS = 5 };

static bool are_apart(Interval one, Interval other) {
    return one.low > other.high || other.low > one.high;
}

static bool have_enough_reports(const Estimate *left, const Estimate *right) {
    return MIN(left->reports, right->reports) >= ENOUGH_REPORTS;
}

static double gpu_drift_us(const Estimate *left, const Estimate *right) {
    return fmax(EVENT_DRIFT_US, GPU_DRIFT_PER_LAUNCH * fmin(left->fastest_launch_us, right->fastest_launch_us));
}

static bool is_bound_by_launch(const Estimate *estimate) {
    return estimate->launch_us > estimate->gpu.median && estimate->launch_us > SHORT_LAUNCH_US;
}

// A busy host changes pace for seconds at a time, so its median can land anywhere in the bulk of its samples.
static bool host_may_explain(const Estimate *fast, const Estimate *slow, double host_us) {
    return slow->time.median - fast->time.median <= HOST_DRIFT * host_us || slow->p5 <= fast->p95;
}

// `gpu_us` is free of the host, and bears out a change in `wall_us` unless the launch call is what takes longest.
static bool may_be_drift(const Estimate *fast, const Estimate *slow, const CompareOptions *options) {
    const double change = slow->time.median - fast->time.median;
    if (have_enough_reports(fast, slow))
        return false;
    if (options->metric == METRIC_GPU)
        return change <= gpu_drift_us(fast, slow);
    if (options->metric != METRIC_WALL)
        return host_may_explain(fast, slow, fast->time.median);
    const bool is_host_like = host_may_explain(fast, slow, fast->time.median - fast->gpu.median);
    if (is_bound_by_launch(slow))
        return is_host_like;
    return slow->gpu.median - fast->gpu.median <=
               fmax(gpu_drift_us(fast, slow), options->threshold * fast->gpu.median) &&
           (is_host_like || change <= SHORT_LAUNCH_DRIFT * slow->launch_us);
}

// Whether `wall_us` would have moved by more than the threshold, had the host kept its pace.
static bool host_hides_change(const Estimate *old, const Estimate *new, double threshold) {
    const double on_gpu = new->gpu.median - old->gpu.median;
    const double on_host = new->time.median - old->time.median - on_gpu;
    const double host_drift = fmax(HOST_DRIFT * (old->time.median - old->gpu.median),
                                   SHORT_LAUNCH_DRIFT * fmax(old->launch_us, new->launch_us));
    return !is_bound_by_launch(old) && !is_bound_by_launch(new) && fabs(on_host) <= host_drift &&
           fabs(on_gpu) > threshold * old->time.median && are_apart(old->gpu, new->gpu) &&
           (fabs(on_gpu) > gpu_drift_us(old, new) || have_enough_reports(old, new));
}

static Verdict direction(Interval old, Interval new) {
    return new.median > old.median ? VERDICT_SLOWER : VERDICT_FASTER;
}

void difference_judge(Difference *difference, const CompareOptions *options) {
    const Estimate *old = &difference->old;
    const Estimate *new = &difference->new;
    if (!old->reports || !new->reports) {
        difference->verdict = old->reports ? VERDICT_ONLY_OLD : VERDICT_ONLY_NEW;
        return;
    }
    const double change = new->time.median - old->time.median;
    const bool is_large = fabs(change) > options->threshold * old->time.median;
    if (is_large && are_apart(old->time, new->time) &&
        !may_be_drift(change > 0 ? old : new, change > 0 ? new : old, options)) {
        difference->verdict = direction(old->time, new->time);
    } else if (options->metric == METRIC_WALL && host_hides_change(old, new, options->threshold)) {
        difference->verdict = direction(old->gpu, new->gpu);
        difference->is_by_gpu = true;
    } else {
        difference->verdict = VERDICT_SAME;
        difference->is_unclear = is_large;
    }
}
