// Runs one stage again and again, each time from its initial data.
#pragma once

#include "gpu/exec.h"
#include "gpu/initial.h"
#include "measure/streams.h"

// What the watchdog calls the times when nodes run.
extern const char ACTIVITY_RUN[];
extern const char ACTIVITY_SETUP[];
extern const char ACTIVITY_WARM_UP[];

static inline bool activity_runs_nodes(const char *activity) {
    return activity == ACTIVITY_RUN || activity == ACTIVITY_SETUP || activity == ACTIVITY_WARM_UP;
}

typedef struct {
    Device *device;
    const Stage *stage;
    Buffers *buffers;
    InitialState *initial;
    Exec *exec;
    StreamWork *streams;     // while it is set, runs are made of this in place of the executable graph
    GPtrArray *node_changes; // NodeChanges: for `each_launch` by nodes, once they are worked out
    GArray *leftovers;       // CUdeviceptr: graph memory that the last run did not free
    CUdeviceptr l2_flusher;
    bool is_stepped;      // its nodes are run one at a time: runner_load only writes `init`, and there is no reset
    const Build *stepped; // while that goes on, the plan that it has got to
    bool will_be_updated; // and then timed again, so sampling must not slow the executable graph with the gate
} Runner;

Runner *runner_new(Device *device);
void runner_free(Runner *runner);

// Makes the stage's library calls once, which must come before any capture of them. It spoils the data in the buffers.
// runner_load does it for the runner's first stage.
bool warm_up_calls(const Buffers *buffers, const Stage *stage);
// For each plan of the stage, a GArray with the indexes of the nodes that warm_up_calls runs, in their order.
GPtrArray *warm_up_order(const Stage *stage);
// By declared buffer, whether a run is likely to write it. The caller frees the array.
bool *stage_find_written(const Stage *stage);
// Turns to a stage and makes its initial data: `init`, then `setup`. Takes over `buffers`, which may be those that it
// has. The executable graph stays.
bool runner_load(Runner *runner, const Stage *stage, Buffers *buffers);
void runner_drop_exec(Runner *runner);
// Replaces the executable graph with a new one.
bool runner_instantiate(Runner *runner);
// Puts back the initial data, frees graph memory that is left over, perhaps flushes L2, and waits for all that.
bool runner_reset(Runner *runner, bool is_cold);

// Queues work that competes with the next run for the SMs and the memory.
bool runner_queue_other_work(Runner *runner);

typedef enum {
    RUN_PLAIN,  // nothing but the launches, for `wall_us` and `launch_us`
    RUN_EVENTS, // between two events, for `gpu_us`
    RUN_GATED,  // likewise, and held until all is queued
} RunMode;

// Divided by the number of runs in the batch.
typedef struct {
    double wall_us;
    double launch_us;
    double gpu_us;
    double update_us; // for one launch
    bool gate_gave_up;
} RunTimes;

// Whether a run can be held behind the gate, which it can if the host has no part in it once it is queued.
bool runner_can_gate(const Runner *runner);
// Makes `batch` runs back to back, and waits for them. False after a report.
bool runner_run(Runner *runner, RunMode mode, uint32_t batch, RunTimes *times);

// One run from the initial data, after which the guards are inspected.
bool runner_run_again(Runner *runner);
// Loads a stage, instantiates it and runs it once, so that it is not left uploaded and unlaunched. It shares the
// buffers of `earlier`, which may be NULL. NULL after a report.
Runner *runner_start(Device *device, const Stage *stage, const Runner *earlier);

// By buffer, whether it is graph memory that the executable graphs allocate and do not free. The caller frees it.
bool *find_unfreed(const Exec *exec);

// False after a report, if one of the tool's condition kernels could not evaluate its expression.
bool check_conditions(const Device *device, const Plan *plan);
// Sets `checks` to the CheckResult of each `expect`, and passes over those that have failed already. `when` is as for
// data_check. False only if a check could not be made.
bool runner_check(const Runner *runner, const char *when, GArray *checks);
// Where a buffer of the stage's own plan is now; 0 for graph memory that is not there.
CUdeviceptr runner_address(const Runner *runner, uint32_t index);
// Does what --show and --save ask for, into the result.
bool runner_peek(const Runner *runner, Result *result);
// Appends to `paths` those that it wrote.
bool runner_save(const Runner *runner, GPtrArray *paths);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Runner, runner_free)
