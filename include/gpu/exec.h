// The executable graphs of a plan, through all their updates.
#pragma once

#include "analysis/analyse.h"
#include "gpu/build.h"

typedef struct {
    double build_us;
    double instantiate_us;
} ExecTimes;

typedef struct {
    Device *device;
    const Plan *instantiated; // the plan as it was before any update
    Build *current;           // the plan as it is now, with its addresses and executable graphs
    GPtrArray *originals;     // Build: the driver needs the graphs that were instantiated to stay
    GPtrArray *execs;         // CUgraphExec
    ExecTimes times;
    bool is_idle; // it is not to be uploaded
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

// Sets the parameters of each device-updatable node again, since a run may have changed them. It also sets those of
// each kernel that takes such a node's handle, which did not exist yet when the kernel's node was made.
bool exec_restore_device_nodes(const Exec *exec);
// A graph that the device launches or updates sees a change only once it is uploaded again.
bool exec_upload_device_graphs(const Exec *exec);

// Updates, which change a live executable graph to another plan.

// What the driver said to an update. A refusal is an answer, and is not reported.
typedef struct {
    UpdateResult result;
    CUresult error;
    const char *call; // that gave `error`
    const Node *node; // of the new plan, as far as the driver names them
    const Node *from_node;
    bool is_partial; // refused after a part was applied: the executable graph is now neither the old nor the new
    double build_us;
    double update_us;
} UpdateAnswer;

// By cuGraphExecUpdate. This and the next two functions give false or NULL after a report, but not for a refusal.
bool exec_update_graphs(Exec *exec, const Buffers *buffers, const Plan *plan, const Prediction *prediction,
                        UpdateAnswer *answer);

// By cuGraphExecNodeSetParams: the calls are worked out ahead, so that making them costs only the driver's time.
typedef struct NodeChanges NodeChanges;

// The calls lead to `plan` from the state that `earlier` leaves or, if that is NULL, from the executable graph as it
// is. The prediction must not be one that `is_withheld`.
NodeChanges *node_changes_new(const Exec *exec, const NodeChanges *earlier, const Buffers *buffers, const Plan *plan,
                              const Prediction *prediction);
bool exec_update_nodes(Exec *exec, const NodeChanges *changes, UpdateAnswer *answer);
void node_changes_free(NodeChanges *changes);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NodeChanges, node_changes_free)
