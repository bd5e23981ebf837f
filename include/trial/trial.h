// A trial runs a graph in a child process and gives an outcome. A fault or a hang there ends only that trial.
//
// The child is this program started afresh, so the parent may have used CUDA. It gets each graph as a flat file, keeps
// a few of them loaded so that they can be timed in turn, and serves one trial after another until one ends it.
#pragma once

#include "measure/sample.h"
#include "observe/observe.h"
#include "pipeline/workload.h"
#include "step/trace.h"

// The first argument of such a child. The second is its socket, and the third is this word if it is to observe.
#define TRIAL_CHILD_OPTION "--trial-child"
#define TRIAL_OBSERVE_WORD "observe"

typedef struct {
    const char *path; // that the graphs' own paths are relative to
    int device;
    double timeout_us;
    bool is_strict;
    SampleOptions sampling;      // its batch and cold L2
    char arch[sizeof "sm_100a"]; // empty for the GPU's own
    bool compares;               // the reference's results are kept, for the graphs in other slots
    bool observes;               // the child attaches the Compute Sanitizer API, and serves one observation
    double node_timeout_us;      // for each node that it observes
    char **environment;          // of the child; NULL for this process's own
} TrialOptions;

// A graph in another slot shares its buffers with the reference, and must give the same results.
enum { TRIAL_REFERENCE, TRIAL_SLOTS = 3 };

typedef enum {
    TRIAL_PASSED,
    TRIAL_WRONG,   // a check failed
    TRIAL_REFUSED, // the graph could not be loaded or run
    TRIAL_FAULTED, // this and the next end the child, and so empty all slots
    TRIAL_TIMED_OUT,
} TrialEnd;

// Two graphs that were timed in turn. A sample is one round, in which each had a few runs. The samples are not kept.
typedef struct {
    Stats before; // wall_us of the one to beat
    Stats after;
    Stats speedup; // the one over the other
} PairedTiming;

typedef struct {
    TrialEnd end;
    char reason[512]; // unless it passed
    bool has_run;     // trial_run got as far as its checks
    double instantiate_us;
    uint32_t steady_buffers;  // of the reference: those that a run writes, with the same bytes each time
    uint32_t varying_buffers; // the others that it writes
    PairedTiming timing;
    uint32_t runs; // of trial_repeat
    bool has_new_bytes;
    Mishap mishap;                                  // of an observation that did not pass
    uint32_t observation_sizes[OBSERVATION_ARRAYS]; // of one that did, whose arrays follow
    Symptom symptom;                                // of a run that failed, without its pointers
    bool has_symptom;
    Finding finding;         // of trial_trace
    uint32_t refused_update; // of trial_update: the first that the driver refused, or NONE
    UpdateResult refusal;
    DiagCode code;
    ExitStatus status; // of the error, unless it passed
} TrialOutcome;

typedef struct {
    double most_us;     // unless the least number of rounds takes longer
    double uncertainty; // of the speedup, at which it ends sooner; may be 0
} TimingLimits;

// With the workload's path, timeout and architecture.
TrialOptions trial_options(const Workload *workload, int device);

typedef struct TrialRunner TrialRunner;

// Starts a child, which opens the driver meanwhile and makes its context with the first trial.
TrialRunner *trial_runner_new(TrialOptions options);
void trial_runner_free(TrialRunner *runner);
// Returns its status, as waitpid tells it. The next trial starts another, which has known none of the graphs so far.
int trial_end_child(TrialRunner *runner);
// For the graphs from now on.
void trial_set_path(TrialRunner *runner, const char *path);
bool trial_is_loaded(const TrialRunner *runner, uint32_t slot);

// Loads a graph into a slot, runs it and checks it. The reference is loaded first.
TrialOutcome trial_run(TrialRunner *runner, uint32_t slot, GBytes *graph);
// Times a graph in turn with the one in `before`, and checks it again.
TrialOutcome trial_time(TrialRunner *runner, uint32_t slot, uint32_t before, TimingLimits limits);
// Applies a graph's updates, and checks what each leaves.
TrialOutcome trial_update(TrialRunner *runner, uint32_t slot);

// These two load the graph into the first slot, and run it one node at a time, as trace_symptom and dump_buffers do.
TrialOutcome trial_trace(TrialRunner *runner, GBytes *graph, const Symptom *symptom);
TrialOutcome trial_dump(TrialRunner *runner, GBytes *graph, StopKind stop, const Moment *moment, const char *prefix);

typedef struct {
    char buffer[128]; // its name, or that of its alloc node
    uint64_t offset;
    uint64_t size;
} TrialRange;

typedef struct {
    const TrialRange *ranges;
    uint32_t range_count;
    uint32_t most_runs;
    double most_us; // it makes one run at least
    void (*take)(void *context, uint32_t range, const uint8_t *bytes);
    void *context;
} Repetition;

// For a graph that `has_run`, even if it failed its checks. Runs it again and again: warm, cold, and beside other work.
// As soon as the ranges hold other bytes than were taken last, it has them taken and returns.
TrialOutcome trial_repeat(TrialRunner *runner, uint32_t slot, const Repetition *repetition);

// observing.c. A workload's first stage as it was observed in a child of its own. It refers to the workload.
typedef struct {
    Observation *observation;
    ObservedRun *run;
    double time_us;
} ObservedWorkload;

// The workload is prepared. `run_us` is what a plain run takes, or 0 if that is not known. `environment` is as in
// TrialOptions. NULL after a report through `diags`.
ObservedWorkload *trial_observe(const Workload *workload, int device, char **environment, double run_us,
                                Diagnostics *diags);
void observed_workload_free(ObservedWorkload *observed);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ObservedWorkload, observed_workload_free)

// The child's main function.
ExitStatus trial_serve(int socket, bool will_observe);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TrialRunner, trial_runner_free)
