// The executable graphs of a plan, through all their updates.
#pragma once

#include "gpu/build.h"

typedef struct {
    double build_us;
    double instantiate_us;
} ExecTimes;

typedef struct {
    Device *device;
    const Plan *instantiated;
    Build *current;       // the plan as it is now, with its addresses and executable graphs
    GPtrArray *originals; // Build: the driver needs the graphs that were instantiated to stay
    GPtrArray *execs;     // CUgraphExec
    ExecTimes times;
} Exec;

typedef enum {
    EXEC_TO_LAUNCH,
    EXEC_SETUP,   // the `setup` graph in place of those of `launch`
    EXEC_TO_IDLE, // not uploaded, since an upload that no launch follows slows every later launch in the context
} ExecPurpose;

// NULL after a report.
Exec *exec_new(const Buffers *buffers, const Plan *plan, ExecPurpose purpose);
void exec_free(Exec *exec);

// Gives its semaphore nodes the values of the next launch.
bool exec_raise_semaphores(Exec *exec);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Exec, exec_free)
