// Times two executable graphs in turn, so that drift in the clocks or the machine slows both alike.
#include "child.h"

#include "base/clock.h"

enum { ROUNDS_BETWEEN_LOOKS = 12, MOST_ROUNDS = 300 };
// With fewer, the range of the rounds is no 95% interval of their median.
enum { LEAST_ROUNDS = 6 };
enum { BEFORE, AFTER, SPEEDUP, SERIES_COUNT };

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
            RunTimes times;
            if (!sample_turn(runners[side], options, RUN_PLAIN, &times))
                return false;
            series[side][rounds] = times.wall_us;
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
