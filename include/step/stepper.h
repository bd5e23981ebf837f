// Runs the launches of a stage one node at a time, in an order that the graph allows, so that something can be done
// between any two nodes. --observe, --stop-after, --find-nan, blame and `reduce` are all built on it.
#pragma once

#include "measure/runner.h"
#include "model/moment.h"

typedef struct Stepper Stepper;

// Each may be NULL. Those that give a bool are false after a report, or once they have set `has_stopped`.
typedef struct {
    // Runs the node of `now`, in place of step_plainly. A batch does not come here.
    bool (*execute)(Stepper *stepper);
    // Follows each write of a batch, and each wait once it is over.
    bool (*operated)(Stepper *stepper, const MemOp *op);
    // Whether a node is known not to run alone.
    bool (*is_barred)(const Stepper *stepper, NodeId id);
    // For each node that touches memory and will not be run.
    void (*give_up)(const Stepper *stepper, NodeId id, OpaqueReason reason);
} StepHooks;

typedef enum {
    STOP_NEVER,
    STOP_BEFORE,
    STOP_AFTER,
    STOP_AFTER_NEEDED, // and leave out what the node does not wait for
} StopKind;

// A runner that is not `is_stepped` has run its setup already.
struct Stepper {
    Runner *runner;
    Device *device;
    GPtrArray *builds; // by plan, as stage_plan counts them
    StepHooks hooks;
    void *context; // for the hooks
    StopKind stop;
    Moment target; // where to stop

    Moment now;
    uint64_t steps;   // nodes and operations that have ended
    uint32_t *values; // of the plan's conditionals
    GArray *turns;    // if set, it is filled as that of an Observation
    uint32_t turn;
    double node_start_us; // 0 between nodes
    struct {
        uint32_t node;
        double start_us;
    } loops[MOST_LOOP_DEPTH]; // those around `now`

    bool has_stopped;
    Moment stuck;        // the first node that could not run alone, or whose wait never ended; the walk ends there
    CUdeviceptr answers; // a word for each conditional
    GArray *allocations; // CUdeviceptr: what step_plainly has given to alloc nodes
};

// The runner has loaded its stage, and has not run it. NULL after a report.
Stepper *stepper_new(Runner *runner, StepHooks hooks, void *context);
void stepper_free(Stepper *stepper);
// False after a report. It also ends early with `has_stopped` or `stuck`.
bool stepper_walk(Stepper *stepper);
// Reports a walk that has ended before its target, and returns whether it got there.
bool stepper_reached_target(const Stepper *stepper);

static inline Build *stepper_build(const Stepper *stepper, NodeId id) {
    return stepper->builds->pdata[id.plan];
}

static inline const Node *stepper_node(const Stepper *stepper, NodeId id) {
    return plan_node(stepper_build(stepper, id)->plan, id.node);
}

// Runs a kernel, a library call, a copy, a memset or a host node to its end. A kernel may change `values`, which are
// those of the plan's conditionals.
bool launch_alone(const Stepper *stepper, NodeId id, uint32_t *values);
// Runs the node of `now`. Graph memory is plain memory here, and starts as zeros.
bool step_plainly(Stepper *stepper);
// Writes the value, or sets `is_done` to whether the wait is over.
bool step_operation(const Stepper *stepper, const MemOp *op, bool *is_done);

// Reads NODE, NODE@LAUNCH or NODE@LAUNCH.ITERATION..., where NODE is a path or a label. False after a report.
bool moment_read(const Stage *stage, const char *option, const char *text, Moment *moment, Diagnostics *diags);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stepper, stepper_free)
