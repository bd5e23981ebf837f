// Changes a live executable graph to another plan.
#pragma once

#include "analysis/predict.h"
#include "gpu/exec.h"

// What the driver said. A refusal is an answer, and is not reported.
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

// By cuGraphExecUpdate. This and the next two give false or NULL after a report of a failure that is no answer.
bool exec_update_graphs(Exec *exec, const Buffers *buffers, const Plan *plan, const Prediction *prediction,
                        UpdateAnswer *answer);

// By cuGraphExecNodeSetParams: the calls are worked out ahead, so that making them costs only the driver's time.
typedef struct NodeChanges NodeChanges;

// They lead on from `earlier`, or from the executable graph as it is if that is NULL. The prediction is not withheld.
NodeChanges *node_changes_new(const Exec *exec, const NodeChanges *earlier, const Buffers *buffers, const Plan *plan,
                              const Prediction *prediction);
bool exec_update_nodes(Exec *exec, const NodeChanges *changes, UpdateAnswer *answer);
void node_changes_free(NodeChanges *changes);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NodeChanges, node_changes_free)
