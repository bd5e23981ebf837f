// What `run` does in trials once a graph has failed, or is to be searched for NaNs. The first three are hooks of
// RunOptions.
#pragma once

#include "pipeline/pipeline.h"
#include "trial/trial.h"

// Names the node in the diagnostic of each symptom, or says why there is none.
void blame_symptoms(Workload *workload, const RunOptions *options);
// Reports the first node that writes a NaN, in each stage that has run.
void find_nan(Workload *workload, const RunOptions *options);
// For --observe.
void observe_workload(Workload *workload, const RunOptions *options);

// Gives FINDING_NODE or FINDING_NO_NODE. False after a report, if there is nothing to search or the search did not get
// to its end. `untyped` is what u8 buffers hold, and `after` names the stage in messages.
bool search_for_nan(TrialRunner *runner, const Stage *stage, DType untyped, const char *after, Finding *finding,
                    Diagnostics *diags);
