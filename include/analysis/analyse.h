// What can be known without a GPU: a plan's races, lifetimes, placement, ignored settings and hangs, and what the
// driver will make of an update.
#pragma once

#include "model/observation.h"

// The plan is bound and has no condition kernels yet. If it has had errors, nothing that follows from those is
// reported. Sets the plan's `races`, `final_flags` and `unjudged_nodes`. With `each_launch`, `previous` is the plan of
// the launch before; else NULL.
void analyse(Plan *plan, const Plan *previous, Diagnostics *diags);

// The same search for races, on what the nodes were seen to touch. Also reports overruns, and reads of graph memory
// that nothing wrote. The races of all the run's plans are appended to `races`, an array of Race, unless that is NULL.
// Returns the most races that any one plan has.
uint32_t analyse_observed(const ObservedRun *run, GArray *races, Diagnostics *diags);

// Reports the races that `analyse` held back because the plan `will_be_observed`. It leaves out a pair whose nodes are
// both marked in `is_observed`, which may be NULL. Returns how many of the unmarked nodes it could not judge.
uint32_t analyse_unobserved(const Plan *plan, const bool *is_observed, Diagnostics *diags);

// What makes the plan's shape one that is known to be slow, or NULL.
const char *find_slow_shape(const Plan *plan, Arena *arena);

// What the driver will make of an update, and why.
typedef struct {
    UpdateResult result;
    char *node;      // the path of the node to blame, or NULL
    char *from_node; // if an edge into that node is to blame, the path of the node that it comes from; or NULL
    Place place;
    char *reason; // which field of which node changed from what to what, and the rule that it breaks; or NULL
    char *help;   // what would work; or NULL

    uint32_t *partners; // by node of the new plan: the node of the old one that it takes over, or NONE
    GArray *changed;    // uint32_t, for METHOD_NODES: the nodes of the new plan whose parameters must be set
    bool is_withheld;   // it is refused before any call: none can express the change, or the call would do harm
} Prediction;

// Both plans are free of errors and have their condition kernels. `instantiated` is the plan that the executable was
// made from: `old` itself, or one that updates led from. Warns of stale state through `diags`, which may be NULL.
Prediction *predict_update(const Plan *instantiated, const Plan *old, const Plan *new, UpdateMethod method,
                           Diagnostics *diags);
void prediction_free(Prediction *prediction);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Prediction, prediction_free)
