// Widens the interval of each median, so that it holds what another process would measure.
//
// Neighbouring samples are alike, and processes differ, so the samples' own interval is far too narrow. Each end moves
// out by the larger of two figures: how much this process drifted while it sampled, and how much processes are known to
// differ. tests/bench/README.md has the measurements.
#include "quality.h"

#include <math.h>

enum { DRIFT_STRETCHES = 8, LEAST_STRETCH_SAMPLES = 10 };

// Shares of the host's part of a time, and of the GPU's.
static const double HOST_DRIFT = 0.12;
static const double GPU_DRIFT = 0.003;
// The time between two events drifts by a fixed amount, and by a little for each root of the graph. The fastest launch
// call tells how many roots there are.
static const double EVENT_DRIFT_US = 0.2;
static const double EVENT_DRIFT_PER_LAUNCH = 0.06;

// Half the range of the medians of consecutive stretches of the samples.
static double drift_within(const Stats *stats) {
    const uint32_t length = stats->count / DRIFT_STRETCHES;
    g_autoptr(Arena) arena = arena_new();
    double lowest = stats->median;
    double highest = stats->median;
    for (size_t i = 0; i < DRIFT_STRETCHES && length >= LEAST_STRETCH_SAMPLES; i++) {
        const double median = stats_of(arena, stats->samples + i * length, length).median;
        lowest = fmin(lowest, median);
        highest = fmax(highest, median);
    }
    return (highest - lowest) / 2;
}

static void widen(Stats *stats, double between_processes_us) {
    if (isnan(stats->ci95[0]))
        return;
    stats->drift = fmax(drift_within(stats), between_processes_us + GPU_DRIFT * fabs(stats->median));
    if (stats->ci95[0] >= 0)
        stats->drift = fmin(stats->drift, stats->ci95[0]);
    stats->ci95[0] -= stats->drift;
    stats->ci95[1] += stats->drift;
}

void allow_for_drift(Timing *timing, SpanTime *spans) {
    // fmax passes over the NAN of a time that was not taken.
    const double host_us = fmax(timing->wall.median - timing->gpu.median, timing->launch.median);
    const double event_us =
        timing->is_gated ? fmax(EVENT_DRIFT_US, EVENT_DRIFT_PER_LAUNCH * timing->launch.min) : HOST_DRIFT * host_us;
    widen(&timing->wall, HOST_DRIFT * host_us);
    widen(&timing->launch, HOST_DRIFT * timing->launch.median);
    widen(&timing->update, HOST_DRIFT * timing->update.median);
    widen(&timing->gpu, event_us);
    for (uint32_t i = 0; i < timing->span_count; i++)
        widen(&spans[i].stats, EVENT_DRIFT_US);
}
