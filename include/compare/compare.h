// Two sets of JSON reports, or two graphs that were timed in turn: slower, faster or the same, and in which kernels.
#pragma once

#include "base/arena.h"
#include "base/text.h"

#include <jansson.h>

// The indexes of the two things that are compared.
enum { OLD, NEW, SIDES };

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

typedef enum { KERNEL_SLOWER, KERNEL_FASTER, KERNEL_ADDED, KERNEL_REMOVED } KernelChangeKind;

// The nodes of one function, or of one type without one, under one label.
typedef struct {
    const char *function;
    const char *label; // with repeated layers folded, or NULL
    KernelChangeKind kind;
    double count[SIDES];
    double total_us[SIDES];
    double share; // of the sizes of all the changes
} KernelChange;

typedef struct {
    const char *file;
    json_t *params;     // those that tell it from the file's other reports
    const char *update; // NULL for the first graph
    Estimate old;
    Estimate new;
    Verdict verdict;
    bool is_unclear; // the median moved by more than the threshold, and that is no proof of a change
    bool is_by_gpu;  // the verdict is that of `gpu_us`, since the host's drift hid the change
    Interval change; // of graphs that were timed in turn, with 0.05 for 5% slower; else its median is 0
    bool is_paired;
    GArray *kernels; // KernelChange, the largest first; NULL unless both sides have a profile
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

Differences *differences_new(const CompareOptions *options);
// It takes over what the row refers to.
void differences_add(Differences *comparison, const Difference *row);

// Sets the estimates and the verdict of two graphs that were timed in turn, from the logarithm of each one's time in
// each context. Returns whether more contexts would hardly change the verdict.
bool difference_judge_paired(Difference *difference, const double *old, const double *new, uint32_t contexts,
                             double threshold);
// Each side is a list of `profile` objects from reports of one graph. NULL if either is empty.
GArray *compare_profiles(const json_t *old, const json_t *new, double threshold, Arena *arena);

// The text of a file of JSON reports, without a byte order mark. NULL after a report.
GBytes *report_file_read(const char *path, Diagnostics *diags);
// Whether the file is a graph file, and not one of reports. A pipe, which can be read only once, is taken to have
// reports.
bool file_is_graph(const char *path);
// After an error it has no rows.
Differences *compare_reports(const CompareOptions *options, Diagnostics *diags);
void differences_free(Differences *comparison);

// 0.05 for 5% slower.
static inline double interval_change(Interval old, Interval new) {
    return new.median / old.median - 1;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Differences, differences_free)
