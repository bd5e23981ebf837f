// Warms up and takes samples until the median is known well enough.
#include "measure/sample.h"

#include "quality.h"

#include "base/clock.h"
#include "base/phase.h"
#include "base/terminal.h"

enum { WARM_UP_RUNS = 3, FIRST_ROUND = 10, LARGEST_ROUND = 200, LEAST_SAMPLES = 3, MOST_TURN_RUNS = 15 };

static const double LEAST_WARM_UP_US = 5e3;
static const double MOST_WARM_UP_US = 100e3;
static const double LEAST_SAMPLING_US = 100e3;
static const double SAMPLING_BUDGET_US = 1e6;
// NVML is not asked after a shorter measurement than this, which takes less time than opening NVML does.
static const double LEAST_BEFORE_LOOK_US = 20e3;
static const double BETWEEN_LOOKS_US = 250e3;
// The uncertainty of the median, as a share of it, at which sampling ends.
static const double STABLE = 0.002;
static const double TURN_US = 1e3;
// What it costs to follow another graph is negligible in a run this long, so a turn needs no second one.
static const double LONG_RUN_US = 100e3;

typedef enum { SERIES_WALL, SERIES_LAUNCH, SERIES_UPDATE, SERIES_RESET, SERIES_GPU, SERIES_FIRST_SPAN } Series;

typedef struct {
    Runner *runner;
    const SampleOptions *options;
    GPtrArray *series; // of GArray of double
    RunMode gpu_mode;
    Health health;
    double last_look;
    double start;
    double run_us; // with its reset
} Sampler;

static GArray *series_of(const Sampler *sampler, uint32_t which) {
    return sampler->series->pdata[which];
}

static bool run_afresh(const Sampler *sampler, RunMode mode, RunTimes *times) {
    const double start = monotonic_us();
    if (!runner_reset(sampler->runner, sampler->options->is_cold))
        return false;
    g_array_append_val(series_of(sampler, SERIES_RESET), (double){monotonic_us() - start});
    return runner_run(sampler->runner, mode, sampler->options->batch, times);
}

static bool warm_up(Sampler *sampler) {
    PHASE("warm-up");
    const double start = monotonic_us();
    double elapsed = 0;
    for (uint32_t runs = 0; elapsed < MOST_WARM_UP_US && (runs < WARM_UP_RUNS || elapsed < LEAST_WARM_UP_US);) {
        if (!run_afresh(sampler, RUN_PLAIN, &(RunTimes){0}))
            return false;
        elapsed = monotonic_us() - start;
        sampler->run_us = elapsed / ++runs;
    }
    return true;
}

static void show_progress(const Sampler *sampler) {
    const uint32_t taken = series_of(sampler, SERIES_WALL)->len + series_of(sampler, SERIES_GPU)->len;
    progress_show("sampling", sampler->options->samples == SAMPLES_UNTIL_STABLE
                                  ? (monotonic_us() - sampler->start) / SAMPLING_BUDGET_US
                                  : 0.5 * taken / sampler->options->samples);
}

static bool sample_wall(const Sampler *sampler) {
    RunTimes times;
    if (!run_afresh(sampler, RUN_PLAIN, &times))
        return false;
    g_array_append_val(series_of(sampler, SERIES_WALL), times.wall_us);
    g_array_append_val(series_of(sampler, SERIES_LAUNCH), times.launch_us);
    if (sampler->runner->stage->plan->each_launch && !sampler->runner->streams)
        g_array_append_val(series_of(sampler, SERIES_UPDATE), times.update_us);
    return true;
}

// An event in a graph that was not launched has no time.
static bool sample_spans(const Sampler *sampler) {
    Device *device = sampler->runner->device;
    const Plan *plan = sampler->runner->stage->plan;
    for (uint32_t i = 0; i < plan->spans->len; i++) {
        const Span *span = plan_span(plan, i);
        CUevent from = device_event(device, plan_event(plan, span->from)->name, true);
        CUevent to = device_event(device, plan_event(plan, span->to)->name, true);
        float milliseconds;
        if (from && to && CALL(device, cuEventElapsedTime, &milliseconds, from, to))
            g_array_append_val(series_of(sampler, SERIES_FIRST_SPAN + i), (double){milliseconds * 1e3});
        else if (!from || !to)
            return false;
        else if (device->failure != CUDA_ERROR_INVALID_HANDLE)
            return device_fail(device, span->place, "span", span->name);
    }
    return true;
}

// Once the gate has given up, the samples behind it are dropped too: the two kinds do not mix.
static bool sample_gpu(Sampler *sampler) {
    RunTimes times;
    if (!run_afresh(sampler, sampler->gpu_mode, &times))
        return false;
    if (!times.gate_gave_up) {
        g_array_append_val(series_of(sampler, SERIES_GPU), times.gpu_us);
        return sample_spans(sampler);
    }
    sampler->gpu_mode = RUN_EVENTS;
    for (uint32_t i = SERIES_GPU; i < sampler->series->len; i++)
        g_array_set_size(series_of(sampler, i), 0);
    return true;
}

static Stats series_stats(const Sampler *sampler, uint32_t which, Arena *arena) {
    const GArray *samples = series_of(sampler, which);
    return stats_of(arena, (const double *)samples->data, samples->len);
}

static bool is_stable(const Sampler *sampler) {
    g_autoptr(Arena) arena = arena_new();
    const Stats stats = series_stats(sampler, SERIES_WALL, arena);
    return stats.count >= FIRST_ROUND && stats_uncertainty(&stats) <= STABLE;
}

// How many samples the next round adds; 0 when there are enough.
static uint32_t next_round(const Sampler *sampler) {
    const uint32_t taken = series_of(sampler, SERIES_WALL)->len;
    if (sampler->options->samples != SAMPLES_UNTIL_STABLE)
        return MIN(sampler->options->samples - taken, LARGEST_ROUND);
    const double elapsed = monotonic_us() - sampler->start;
    if (elapsed > LEAST_SAMPLING_US && is_stable(sampler))
        return 0;
    // The other half is for as many samples of gpu_us.
    const double affordable = MAX(SAMPLING_BUDGET_US / 2 - elapsed, 0) / (taken ? elapsed / taken : sampler->run_us);
    const uint32_t round = (uint32_t)MIN(affordable, MAX(FIRST_ROUND, taken / 4));
    return taken ? round : MAX(round, LEAST_SAMPLES);
}

static void look_at_health(Sampler *sampler, double least_since_us) {
    if (monotonic_us() - sampler->last_look < least_since_us)
        return;
    health_look(&sampler->health, sampler->runner->device);
    sampler->last_look = monotonic_us();
}

static bool sample_all_wall(Sampler *sampler) {
    for (uint32_t round; (round = next_round(sampler)); look_at_health(sampler, BETWEEN_LOOKS_US))
        for (; round--; show_progress(sampler))
            if (!sample_wall(sampler))
                return false;
    return true;
}

static bool sample_all_gpu(Sampler *sampler) {
    for (; series_of(sampler, SERIES_GPU)->len < series_of(sampler, SERIES_WALL)->len; show_progress(sampler))
        if (!sample_gpu(sampler))
            return false;
    return true;
}

static bool has_branches(const Plan *plan) {
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        if (i != plan_graph(plan, node->graph)->first_node &&
            (node->edge_count != 1 || plan_edge(plan, node->first_edge)->from != i - 1))
            return true;
    }
    return false;
}

// To time the GPU alone, the launch is queued behind a kernel that spins until it is released, the gate. After one such
// launch, the driver launches an executable graph with branches more slowly for good, through updates too: 3.4 times
// for 1,000 roots with driver 580. So wall_us is sampled first, and a second executable is used here if the first is to
// be timed again after an update.
static bool sample_gpu_harmlessly(Sampler *sampler) {
    Runner *runner = sampler->runner;
    if (sampler->gpu_mode != RUN_GATED || !runner->will_be_updated || !has_branches(runner->stage->plan))
        return sample_all_gpu(sampler);
    Exec *live = g_steal_pointer(&runner->exec);
    const bool ok = runner_reset(runner, false) && runner_instantiate(runner) &&
                    run_afresh(sampler, RUN_PLAIN, &(RunTimes){0}) && sample_all_gpu(sampler) &&
                    runner_reset(runner, false);
    exec_free(runner->exec);
    runner->exec = live;
    return ok && run_afresh(sampler, RUN_PLAIN, &(RunTimes){0});
}

static void summarize(const Sampler *sampler, Arena *arena, Timing *timing) {
    const Plan *plan = sampler->runner->stage->plan;
    timing->samples = series_of(sampler, SERIES_WALL)->len;
    timing->is_gated = sampler->gpu_mode == RUN_GATED && !sampler->runner->streams;
    timing->reset_us = series_stats(sampler, SERIES_RESET, arena).median;
    timing->wall = series_stats(sampler, SERIES_WALL, arena);
    timing->launch = series_stats(sampler, SERIES_LAUNCH, arena);
    timing->update = series_stats(sampler, SERIES_UPDATE, arena);
    timing->gpu = series_stats(sampler, SERIES_GPU, arena);
    SpanTime *spans = ARENA_NEW(arena, SpanTime, plan->spans->len);
    for (uint32_t i = 0; i < plan->spans->len; i++)
        spans[i] = (SpanTime){plan_span(plan, i)->name, series_stats(sampler, SERIES_FIRST_SPAN + i, arena)};
    timing->spans = spans;
    timing->span_count = plan->spans->len;
    advise_on_samples(timing, arena);
    allow_for_drift(timing, spans);
    health_advise(&sampler->health, timing, arena);
}

static double median_of(const RunTimes *runs, uint32_t count, size_t offset) {
    g_autoptr(Arena) arena = arena_new();
    double *values = ARENA_NEW(arena, double, count);
    for (uint32_t i = 0; i < count; i++)
        values[i] = G_STRUCT_MEMBER(double, &runs[i], offset);
    return stats_of(arena, values, count).median;
}

// The first run finds the caches and the pool of graph memory as the other graph left them, and does not count.
bool sample_turn(Runner *runner, const SampleOptions *options, RunMode mode, RunTimes *medians) {
    RunTimes runs[1 + MOST_TURN_RUNS];
    uint32_t count = 0;
    for (double spent = 0, first = 0; count < G_N_ELEMENTS(runs) && spent < TURN_US && first < LONG_RUN_US; count++) {
        if (!runner_reset(runner, options->is_cold) || !runner_run(runner, mode, options->batch, &runs[count]))
            return false;
        const double time = mode == RUN_PLAIN ? runs[count].wall_us : runs[count].gpu_us;
        first = count ? first : time;
        spent += count ? time * options->batch : 0;
    }
    const RunTimes *kept = runs + (count > 1);
    count -= count > 1;
    bool gate_gave_up = false;
    for (uint32_t i = 0; i < count; i++)
        gate_gave_up |= kept[i].gate_gave_up;
    *medians = (RunTimes){median_of(kept, count, offsetof(RunTimes, wall_us)),
                          median_of(kept, count, offsetof(RunTimes, launch_us)),
                          median_of(kept, count, offsetof(RunTimes, gpu_us)),
                          median_of(kept, count, offsetof(RunTimes, update_us)), gate_gave_up};
    return runner_reset(runner, false);
}

bool sample_runs(Runner *runner, const SampleOptions *options, Arena *arena, Timing *timing) {
    timing->batch = options->batch;
    timing->is_cold = options->is_cold;
    if (!options->samples)
        return true;
    g_autoptr(GPtrArray) series = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    while (series->len < SERIES_FIRST_SPAN + runner->stage->plan->spans->len)
        g_ptr_array_add(series, g_array_new(false, false, sizeof(double)));
    Sampler sampler = {runner, options, series, runner_can_gate(runner) ? RUN_GATED : RUN_EVENTS};
    if (!warm_up(&sampler))
        return false;
    sampler.start = sampler.last_look = monotonic_us();
    PHASE("sampling");
    if (!sample_all_wall(&sampler) || (!runner->streams && !sample_gpu_harmlessly(&sampler)))
        return false;
    look_at_health(&sampler, LEAST_BEFORE_LOOK_US);
    summarize(&sampler, arena, timing);
    return true;
}
