// Says what a set of samples is worth: warns of noise and of batches whose runs differ, and widens intervals for drift.
#include "quality.h"

#include "measure/sample.h"

#include <math.h>

// Fewer say nothing about noise.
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

static bool decides_by(const Node *node, const Access *access) {
    return node->type == NODE_CONDITIONAL || access->mode == ACCESS_WAIT ||
           (node->type == NODE_KERNEL && arguments_have(&node->kernel->arguments, ARGUMENT_HANDLE));
}

static const GArray *accesses_in_run(const Plan *plan, const Node *node, GArray *accesses) {
    g_array_set_size(accesses, 0);
    if (plan_graph(plan, node->graph)->root != plan->setup)
        node_accesses(plan, node, accesses);
    return accesses;
}

void warn_of_batch(const Plan *plan, Diagnostics *diags) {
    g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
    g_autofree bool *is_changed = g_new0(bool, plan->buffers->len + 1);
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        for (uint32_t k = accesses_in_run(plan, plan_node(plan, i), accesses)->len; k-- > 0;) {
            const Access *access = &g_array_index(accesses, Access, k);
            is_changed[access->view.buffer] |= may_write(access);
        }
    }
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        for (uint32_t k = accesses_in_run(plan, node, accesses)->len; k-- > 0;) {
            const Access *access = &g_array_index(accesses, Access, k);
            const Buffer *buffer = plan_buffer(plan, access->view.buffer);
            if (!is_changed[access->view.buffer] || buffer->memory == MEMORY_GRAPH || !decides_by(node, access))
                continue;
            g_autofree char *path = node_path(plan, node);
            Diagnostic *warning = diag_warning(diags, DIAG_BATCH, node_place(node),
                                               "'%s' depends on '%s', which a run changes and --batch does not reset, "
                                               "so later runs may do other work than the first",
                                               path, buffer->name);
            diag_help(diag_node(warning, path), "leave out --batch, unless the graph itself resets '%s'", buffer->name);
        }
    }
}

// Neighbouring samples are alike, and processes differ, so the samples' own interval is far too narrow. Each end moves
// out by the larger of two figures: how much this process drifted while it sampled, and how much processes are known to
// differ. tests/bench/README.md has the measurements.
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
