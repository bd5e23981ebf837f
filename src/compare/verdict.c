// Judges one time. A change above the threshold is `slower` or `faster` if drift does not explain it, and the `same` if
// it lies within the drift that is known. A slowdown that is neither is `unclear`.
#include "parts.h"

#include <math.h>

// Drift is what differs from one process to the next, however many samples each takes. tests/bench/README.md has its
// causes and sizes.
static const double HOST_DRIFT = 0.15;
static const double SHORT_LAUNCH_DRIFT = 0.85; // a call of 1.5 µs in one process takes 4.5 µs in another
static const double SHORT_LAUNCH_US = 5;
// A long call drifts by a smaller share, of which the GPU's work beside it hides about half.
static const double MOST_SHORT_LAUNCH_DRIFT_US = 12;
static const double LONG_LAUNCH_DRIFT = 0.27;
static const double EVENT_DRIFT_US = 0.5;
// `gpu_us` drifts by a little for each root of the graph, and the fastest launch call tells how many there are.
static const double GPU_DRIFT_PER_LAUNCH = 0.15;
// A busy host can move a median by half, but slows the fastest samples much less. More work slows all alike.
static const double BUSY_HOST_DRIFT = 0.5;
static const double FASTEST_SAMPLE_DRIFT = 0.16;

// So many a side show the drift by their own spread. Chance alone parts the two sides once in 126 times; with three a
// side it would once in 10.
enum { ENOUGH_REPORTS = 5 };

// The two estimates in the order of their medians.
typedef struct {
    const Estimate *fast;
    const Estimate *slow;
    const CompareOptions *options;
} Ranking;

static bool are_apart(Interval one, Interval other) {
    return one.low > other.high || other.low > one.high;
}

// Whether the reports themselves show that the difference is more than drift.
static bool are_all_apart(const Estimate *left, const Estimate *right, Interval one, Interval other) {
    return MIN(left->reports, right->reports) >= ENOUGH_REPORTS && are_apart(one, other);
}

static double gpu_drift_us(const Estimate *left, const Estimate *right) {
    return fmax(EVENT_DRIFT_US, GPU_DRIFT_PER_LAUNCH * fmin(left->fastest_launch_us, right->fastest_launch_us));
}

static bool is_bound_by_launch(const Estimate *estimate) {
    return estimate->launch_us > estimate->gpu.all.median && estimate->launch_us > SHORT_LAUNCH_US;
}

static double change_us(const Ranking *ranking) {
    return ranking->slow->time.all.median - ranking->fast->time.all.median;
}

// The part of the faster time that is the host's.
static double host_us(const Ranking *ranking) {
    const Estimate *fast = ranking->fast;
    return fast->time.all.median - (ranking->options->metric == METRIC_WALL ? fast->gpu.all.median : 0);
}

// `gpu_us` is free of the host, so a change in it is not the host's drift.
static bool has_gpu_changed(const Ranking *ranking) {
    const double before = ranking->fast->gpu.all.median;
    const double allowed = fmax(gpu_drift_us(ranking->fast, ranking->slow), ranking->options->threshold * before);
    return ranking->options->metric == METRIC_WALL && !(ranking->slow->gpu.all.median - before <= allowed);
}

// The bulk of the slower samples starts no further from that of the faster ones than those are wide.
static bool is_busy_host(const Ranking *ranking) {
    const Estimate *fast = ranking->fast;
    const Estimate *slow = ranking->slow;
    // A launch call is the host's work even while the GPU runs beside it.
    const double host = fmax(host_us(ranking), ranking->options->metric == METRIC_WALL ? fast->launch_us : 0);
    const bool has_gpu_part = ranking->options->metric == METRIC_WALL && !is_bound_by_launch(fast);
    const double on_gpu = has_gpu_part ? fmax(slow->gpu.all.median - fast->gpu.all.median, 0) : 0;
    return change_us(ranking) <= BUSY_HOST_DRIFT * host &&
           slow->min - fast->min - on_gpu <= FASTEST_SAMPLE_DRIFT * host &&
           slow->p5 - fast->p95 <= fast->p95 - fast->p5;
}

static bool is_within_launch(const Ranking *ranking) {
    return ranking->options->metric == METRIC_WALL && !is_bound_by_launch(ranking->slow) &&
           change_us(ranking) <= SHORT_LAUNCH_DRIFT * ranking->slow->launch_us;
}

static bool is_known_drift(const Ranking *ranking) {
    const Estimate *slow = ranking->slow;
    const double change = change_us(ranking);
    if (ranking->options->metric == METRIC_GPU)
        return change <= gpu_drift_us(ranking->fast, slow);
    const bool is_small = change <= HOST_DRIFT * host_us(ranking);
    if (ranking->options->metric != METRIC_WALL || is_bound_by_launch(slow))
        return is_small || (is_busy_host(ranking) && !has_gpu_changed(ranking));
    const double launch_drift = fmax(MOST_SHORT_LAUNCH_DRIFT_US, LONG_LAUNCH_DRIFT * slow->launch_us);
    return !has_gpu_changed(ranking) &&
           (is_small || is_busy_host(ranking) || (is_within_launch(ranking) && change <= launch_drift));
}

// A busy host changes pace for seconds at a time, so its median can land anywhere in the bulk of its samples.
static bool may_be_drift(const Ranking *ranking) {
    return ranking->options->metric != METRIC_GPU && !has_gpu_changed(ranking) &&
           (ranking->slow->p5 <= ranking->fast->p95 || is_within_launch(ranking));
}

static bool is_proven(const Ranking *ranking) {
    const Estimate *fast = ranking->fast;
    const Estimate *slow = ranking->slow;
    return are_all_apart(fast, slow, fast->time.all, slow->time.all) ||
           (are_apart(fast->time.core, slow->time.core) && !is_known_drift(ranking) && !may_be_drift(ranking));
}

// Whether `wall_us` would have moved by more than the threshold, had the host kept its pace.
static bool host_hides_change(const Estimate *old, const Estimate *new, double threshold) {
    const double wall = old->time.all.median;
    const double on_gpu = new->gpu.all.median - old->gpu.all.median;
    const double on_host = new->time.all.median - wall - on_gpu;
    const double host_drift =
        fmax(HOST_DRIFT * (wall - old->gpu.all.median), SHORT_LAUNCH_DRIFT * fmax(old->launch_us, new->launch_us));
    return !is_bound_by_launch(old) && !is_bound_by_launch(new) && fabs(on_host) <= host_drift &&
           fabs(on_gpu) > threshold * wall &&
           (are_all_apart(old, new, old->gpu.all, new->gpu.all) ||
            (are_apart(old->gpu.core, new->gpu.core) && fabs(on_gpu) > gpu_drift_us(old, new)));
}

static Verdict direction(Interval old, Interval new) {
    return new.median > old.median ? VERDICT_SLOWER : VERDICT_FASTER;
}

void difference_judge(Difference *difference, const CompareOptions *options) {
    const Estimate *old = &difference->old;
    const Estimate *new = &difference->new;
    if (new->has_failed || !old->reports || !new->reports) {
        difference->verdict = new->has_failed ? VERDICT_FAILED : old->reports ? VERDICT_ONLY_OLD : VERDICT_ONLY_NEW;
        return;
    }
    const bool has_risen = new->time.all.median > old->time.all.median;
    const Ranking ranking = {has_risen ? old : new, has_risen ? new : old, options};
    const bool is_large = change_us(&ranking) > options->threshold * old->time.all.median;
    if (is_large && is_proven(&ranking)) {
        difference->verdict = direction(old->time.all, new->time.all);
    } else if (options->metric == METRIC_WALL && host_hides_change(old, new, options->threshold)) {
        difference->verdict = direction(old->gpu.all, new->gpu.all);
        difference->is_by_gpu = true;
    } else {
        difference->verdict = is_large && has_risen && !is_known_drift(&ranking) ? VERDICT_UNCLEAR : VERDICT_SAME;
        difference->is_unclear = is_large;
    }
}
