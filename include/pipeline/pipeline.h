// What the commands do with a workload: check it, run it, sweep it, draw it or expand it.
#pragma once

#include "measure/sample.h"
#include "pipeline/workload.h"
#include "report/report.h"

typedef struct RunOptions RunOptions;

// From now until the next call, whatever outlasts the workload's timeout ends the process, with a report of what was
// reached. NULL stops the watch.
void pipeline_watch(Workload *workload, Printer *printer);
// Likewise, and a run that does not end is given to the options' `blame`.
void pipeline_watch_run(Workload *workload, const RunOptions *options, Printer *printer);

// Loads a file without a GPU, and reports on it.
void pipeline_check(const LoadOptions *options, Printer *printer);

struct RunOptions {
    int device;
    SampleOptions sampling;
    bool has_baseline; // --streams
    bool has_profile;
    Trace *trace; // takes each profile, or is NULL
    Plot *plot;   // takes each result, or is NULL
    // These hooks lead to debug/, which is in a higher layer, and each may be NULL. The first says whether --observe is
    // possible here. The others come once all else has run, and the buffers are freed.
    bool (*can_observe)(Diagnostics *diags);
    void (*observe)(Workload *workload, const RunOptions *options);
    void (*blame)(Workload *workload, const RunOptions *options); // finds the nodes behind the workload's symptoms
    void (*find_nan)(Workload *workload, const RunOptions *options);
    DType untyped;          // for `find_nan`: what u8 buffers hold, or DTYPE_COUNT
    const char *stop_after; // a node, or NULL
};

// Binds and prepares a resolved workload for the GPU, and makes the context. NULL after a report;
// on a machine without a GPU the file is checked all the same.
// `output` is a file that the command will write besides those of `save` and the plot, or NULL.
Device *pipeline_open_device(Workload *workload, const RunOptions *options, const char *output, Printer *printer);
// Reports each stage that needs a feature or more memory than the GPU has, and returns false if one does.
bool pipeline_can_run(const Workload *workload, const Device *device);
// Opens the context unless it is open, and reserves the fixed addresses of all stages of the workloads that are not
// NULL.
bool pipeline_open_context(Device *device, Workload *const *workloads, uint32_t count);

// All of it, for a workload that is resolved, up to its report. `is_last` if the process needs no context after it.
void pipeline_run(Workload *workload, const RunOptions *options, bool is_last, Printer *printer);

// What is done with each executable graph, the first and those that updates make.
// One run from the initial data, in which `print` nodes print, and its checks. `after` is "" or " after 'NAME'".
bool outcome_check(Runner *runner, const char *after, Outcome *outcome, double *run_us);
// The samples, and the checks again.
bool outcome_time(Runner *runner, const RunOptions *options, const char *after, Arena *arena, Outcome *outcome);

// Applies the workload's updates in turn, and measures what each leaves.
bool run_updates(Workload *workload, Runner *runner, const RunOptions *options);

// Before there is a context: says what stands in the way of --streams.
void check_passes(Workload *workload, const RunOptions *options);
// The stream baseline and the profile, of each graph that was timed. They come last, so that no other timing feels
// them.
bool run_passes(Workload *workload, Runner *runner, const RunOptions *options);
// As profiler_run, with no report of a failure.
Profile *profile_if_possible(Runner *runner, bool is_cold);

// `compare` for two graph files, which it runs itself.
typedef struct {
    LoadOptions sides[SIDES];
    int device;
    SampleOptions sampling;
    double budget_us;
} PairedOptions;

// After an error the result has no rows.
Differences *compare_graphs(const CompareOptions *compare, const PairedOptions *options, ReportForm form,
                            Diagnostics *diags);

// A file as a picture or as flat YAML. Both check it first, and execute nothing.
typedef struct {
    const char *output; // a file, or NULL for standard output
    const char *report; // for a picture: a JSON report with a profile, or NULL
    bool is_unfolded;   // likewise
} ViewOptions;

ExitStatus pipeline_dot(const LoadOptions *load, const ViewOptions *options);
ExitStatus pipeline_expand(const LoadOptions *load, const ViewOptions *options);

// One run for each combination of some params' values.
typedef struct {
    GPtrArray *names;  // ends with NULL
    GPtrArray *values; // for each name, a GPtrArray of texts
    uint32_t points;
} Sweep;

// The definitions that `load` has, and those of one point, as for LoadOptions.defines.
GPtrArray *sweep_defines(const Sweep *sweep, uint32_t index, const LoadOptions *load);
// With no params it has one point.
Sweep *sweep_new(void);
void sweep_free(Sweep *sweep);
// Adds NAME=ITEM,ITEM... An item is a value, LOW..HIGH as in a file, or FIRST:LAST with perhaps :STEP or :xFACTOR.
// Gives NULL, or what is wrong for the caller to free.
char *sweep_add(Sweep *sweep, const char *text);

// Each point has a context of its own, so that none leaves a trace in the next. The last param changes fastest.
void sweep_run(const Sweep *sweep, const LoadOptions *load, const RunOptions *options, Printer *printer);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sweep, sweep_free)
