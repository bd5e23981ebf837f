// What a command found out, as plain data for the printers. Times are microseconds, and NAN where none was taken.
#pragma once

#include "result/observed.h"
#include "result/profile.h"

#include <jansson.h>

typedef struct {
    uint32_t count;
    const double *samples; // in the order taken
    double median;
    double mean;
    double stddev;
    double min;
    double max;
    double p5;
    double p95;
    double ci95[2]; // of the median; NAN with too few samples
    double drift;   // by how much each end of `ci95` was widened for what differs from process to process
} Stats;

void sort_reals(double *values, uint32_t count);
// Keeps a copy of the samples in `arena`.
Stats stats_of(Arena *arena, const double *samples, uint32_t count);
// How many samples may be cut from each end so that the rest still hold the true median 95 times in 100.
uint32_t stats_interval_cut(uint32_t count);
// Half the width of the median's interval, as a share of the median; NAN if there is no interval.
double stats_uncertainty(const Stats *stats);
// That as "± 0.4%", or "-".
ShortText stats_format_uncertainty(const Stats *stats);

typedef struct {
    const char *name;
    Stats stats;
} SpanTime;

typedef struct {
    uint32_t samples;
    uint32_t batch;
    bool is_gated;
    bool is_cold;
    Stats launch;
    Stats gpu;
    Stats wall;
    Stats update;    // with `each_launch`
    double reset_us; // between two samples, and in neither
    const SpanTime *spans;
    uint32_t span_count;
    GPtrArray *warnings; // sentences that say what to do
} Timing;

// The file's `work` over the median of `gpu_us`. A figure that is not known is 0.
typedef struct {
    double per_second[WORK_KIND_COUNT];
    double peak_bytes_per_second; // of the GPU's memory
} Throughput;

// NAN unless both are known.
double throughput_percent_of_peak(const Throughput *throughput);

// The checks and the timing of one executable graph.
typedef struct {
    GArray *checks; // CheckResult
    double check_us;
    bool is_overrun; // a guard has been written to
    bool is_timed;
    Timing timing;
    Throughput throughput;
} Outcome;

Outcome outcome_new(void);
void outcome_clear(Outcome *outcome);

// The stream calls that stand for one launch.
typedef struct {
    uint32_t streams; // the most that one graph takes
    uint32_t calls;
    uint32_t event_calls;    // they are among `calls`
    uint32_t stricter_edges; // edges with a port that became plain order
} StreamCalls;

// The same work as plain stream calls.
typedef struct {
    const char *obstacle; // why there is none, or NULL
    const char *node;     // the path of the node that is the obstacle
    StreamCalls calls;
    Outcome outcome;
} Baseline;

// What is measured of a graph apart from its own timing.
typedef struct {
    Baseline baseline;
    Profile *profile; // or NULL
} Passes;

typedef enum { ACTION_NONE, ACTION_UPDATED, ACTION_REINSTANTIATED, ACTION_KEPT } UpdateAction;

typedef struct {
    const char *name;
    UpdateMethod method;
    UpdateResult predicted;
    UpdateResult result; // UPDATE_UNKNOWN until the driver has answered
    const char *cuda_error;
    const char *node;
    const char *from_node;
    const char *file; // this and `line` are where the change is that is to blame
    uint32_t line;
    const char *reason;
    const char *help;
    UpdateAction action;
    double build_us;
    double update_us;
    double instantiate_us;
    Outcome outcome;
    Passes passes;
} UpdateOutcome;

// All that the file describes, without the tool's own kernels.
typedef struct {
    uint32_t nodes;
    uint32_t edges;
    uint32_t setup_nodes; // they are among `nodes`
    uint32_t types[NODE_TYPE_COUNT];
    uint32_t unjudged_nodes; // that may or may not be in a race
} GraphSummary;

// For a plan that has no condition kernels yet.
GraphSummary graph_summarize(const Plan *plan);

typedef struct {
    char name[256];
    int major;
    int minor;
    int driver_version; // as cuDriverGetVersion counts: 13000 is 13.0
    uint64_t memory_bytes;
} DeviceInfo;

// 13000 as 13.0.
ShortText format_cuda_version(int version);

typedef enum {
    SETUP_LOAD,
    SETUP_COMPILE,
    SETUP_CONTEXT,
    SETUP_BUFFERS,
    SETUP_BUILD,
    SETUP_INSTANTIATE,
    SETUP_UPLOAD,
    SETUP_FIRST_RUN,
    SETUP_PHASE_COUNT
} SetupPhase;

extern const char *const SETUP_PHASE_NAMES[SETUP_PHASE_COUNT];

// What --find-nan has looked at.
typedef struct {
    uint32_t stages; // that were searched to their end, or to a NaN; 0 if one could not be
    uint32_t buffers;
    uint32_t left_out; // untyped ones, for want of a dtype
    bool has_found;
} NanOutcome;

typedef struct Result Result;

// What a command reports of its own, in place of the times and checks of a run.
typedef struct {
    const char *key; // in JSON
    void (*print)(const Result *result);
    json_t *(*to_json)(const Result *result);
} ReportSection;

// It refers to the plan and the diagnostics, and does not own them.
struct Result {
    Arena *arena;
    const char *file;
    Diagnostics *diags;
    bool is_static;   // nothing was to run: `check`
    const Plan *plan; // NULL if the file has no usable tree
    GraphSummary graph;
    const DeviceInfo *device;
    double setup_us[SETUP_PHASE_COUNT];
    bool has_memory;
    uint64_t executable_bytes;
    uint64_t graph_peak_bytes;
    Outcome outcome;
    Passes passes;
    ObservedSummary *observed; // or NULL
    GArray *shown;             // ShownView
    const char *stopped_after; // the node of --stop-after, as moment_text has it; or NULL
    NanOutcome nan_search;
    GPtrArray *saved;             // paths
    GPtrArray *updates;           // UpdateOutcome
    const char *slow_shape;       // why `tune` is likely to help, or NULL
    const ReportSection *section; // or NULL
};

Result *result_new(const char *file, Diagnostics *diags);
void result_free(Result *result);
UpdateOutcome *result_add_update(Result *result);
// Adds to what the phase has taken so far the time since `start`, from monotonic_us.
void result_add_setup(Result *result, SetupPhase phase, double start);
// A param's value, such as "3" or "__half". The text of a number is kept in `room`.
const char *param_text(const Param *param, ShortText *room);
// Of the param with that name, or "" if there is none. The caller frees it.
char *result_param_text(const Result *result, const char *name);
// Whether all its checks have passed.
bool outcome_holds(const Outcome *outcome);
// NULL for ACTION_NONE.
const char *action_name(UpdateAction action);
// The values of the swept params, such as "n=3 T=float". The caller frees it.
char *result_point_text(const Result *result, const char *const *swept);

// These are of the graph that `update` leaves, or of the first if that is NULL.
static inline const Outcome *result_outcome(const Result *result, const UpdateOutcome *update) {
    return update ? &update->outcome : &result->outcome;
}

static inline const Passes *result_passes(const Result *result, const UpdateOutcome *update) {
    return update ? &update->passes : &result->passes;
}

// How many times as long the baseline takes as the graph.
double result_speedup(const Result *result, const UpdateOutcome *update);
// After how many runs the graph has saved what building, instantiating and uploading it took; NAN for never.
double result_break_even_runs(const Result *result, const UpdateOutcome *update);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outcome, outcome_clear)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Result, result_free)
