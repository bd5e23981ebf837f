// Two sets of JSON reports, time by time: slower, faster or the same.
#pragma once

#include "base/arena.h"
#include "base/text.h"

#include <jansson.h>

typedef enum { METRIC_WALL, METRIC_GPU, METRIC_LAUNCH, METRIC_UPDATE } Metric;

// An alias is the time's key in a report.
extern const Word METRIC_WORDS[];

typedef enum {
    VERDICT_SAME,
    VERDICT_SLOWER,
    VERDICT_FASTER,
    VERDICT_UNCLEAR, // it may be slower, or may have drifted
    VERDICT_FAILED,  // the new run did
    VERDICT_ONLY_OLD,
    VERDICT_ONLY_NEW,
    VERDICT_COUNT
} Verdict;

typedef struct {
    double median;
    double low;
    double high;
} Interval;

// What the samples alone say of a median, without a report's allowance for drift.
typedef struct {
    Interval all;  // over all reports
    Interval core; // without the fastest and the slowest quarter of the reports
} Intervals;

// From one report, or from several of the same thing.
typedef struct {
    uint32_t reports; // 0 if this side has no such time
    bool has_failed;
    bool has_interval; // else `shown` is the range of too few samples
    Interval shown;    // as the report gives it
    // These help to tell a change from drift. NAN where a report lacks them.
    Intervals time;
    Intervals gpu;
    double min;
    double p5;
    double p95;
    double launch_us;
    double fastest_launch_us;
} Estimate;

typedef struct {
    const char *file;
    json_t *params;     // those that tell it from the file's other reports
    const char *update; // NULL for the first graph
    Estimate old;
    Estimate new;
    Verdict verdict;
    bool is_unclear; // the median moved by more than the threshold, and that is no proof of a change
    bool is_by_gpu;  // the verdict is that of `gpu_us`, since the host's drift hid the change
} Difference;

typedef struct {
    const char *old_path;
    const char *new_path;
    Metric metric;
    double threshold; // a share of the old median
} CompareOptions;

typedef struct {
    CompareOptions options;
    GArray *rows; // Difference
    uint32_t counts[VERDICT_COUNT];
    Arena *arena;
} Differences;

// After an error it has no rows.
Differences *compare_reports(const CompareOptions *options, Diagnostics *diags);
void differences_free(Differences *comparison);

// 0.05 for 5% slower.
static inline double interval_change(Interval old, Interval new) {
    return new.median / old.median - 1;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Differences, differences_free)
