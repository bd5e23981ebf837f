// Times two executable graphs in turn, so that drift in the clocks or the machine slows both alike.
#include "child.h"

#include "base/clock.h"

enum { MOST_TURN_RUNS = 15, ROUNDS_BETWEEN_LOOKS = 12, MOST_ROUNDS = 300 };
// With fewer, the range of the rounds is no 95% interval of their median.
enum { LEAST_ROUNDS = 6 };
enum { BEFORE, AFTER, SPEEDUP, SERIES_COUNT };

static const double TURN_US = 1e3;
// Beside a run this long, what it costs to follow another graph is lost.
static const double LONG_RUN_US = 100e3;

// The first run finds the caches and the pool of graph memory as the other graph left them, and does not count.
static bool take_turn(Runner *runner, const SampleOptions *options, double *wall_us) {
    double samples[1 + MOST_TURN_RUNS] = {0};
    uint32_t count = 0;
    for (double spent = 0; count < G_N_ELEMENTS(samples) && spent < TURN_US && samples[0] < LONG_RUN_US; count++) {
        RunTimes times;
        if (!runner_reset(runner, options->is_cold) || !runner_run(runner, RUN_PLAIN, options->batch, &times))
            return false;
        samples[count] = times.wall_us;
        spent += count ? times.wall_us * options->batch : 0;
    }
    g_autoptr(Arena) arena = arena_new();
    *wall_us = count > 1 ? stats_of(arena, samples + 1, count - 1).median : samples[0];
    return runner_reset(runner, false);
}

static bool is_settled(const double *speedups, uint32_t rounds, double uncertainty) {
    if (rounds % ROUNDS_BETWEEN_LOOKS)
        return false;
    g_autoptr(Arena) arena = arena_new();
    const Stats stats = stats_of(arena, speedups, rounds);
    return stats_uncertainty(&stats) < uncertainty;
}

bool time_interleaved(Runner *before, Runner *after, const SampleOptions *options, TimingLimits limits, Arena *arena,
                      PairedTiming *timing) {
    Runner *const runners[] = {[BEFORE] = before, [AFTER] = after};
    double series[SERIES_COUNT][MOST_ROUNDS];
    const double start = monotonic_us();
    uint32_t rounds = 0;
    for (bool is_over = false; !is_over;) {
        for (uint32_t turn = 0; turn < 2; turn++) {
            const uint32_t side = (turn + rounds) % 2;
            if (!take_turn(runners[side], options, &series[side][rounds]))
                return false;
        }
        series[SPEEDUP][rounds] = series[BEFORE][rounds] / series[AFTER][rounds];
        rounds++;
        const double share = (monotonic_us() - start) / limits.most_us;
        is_over = rounds >= LEAST_ROUNDS &&
                  (share >= 1 || rounds == MOST_ROUNDS || is_settled(series[SPEEDUP], rounds, limits.uncertainty));
    }
    *timing = (PairedTiming){stats_of(arena, series[BEFORE], rounds), stats_of(arena, series[AFTER], rounds),
                             stats_of(arena, series[SPEEDUP], rounds)};
    return true;
}
