// What `run` does in trials once a graph has failed, or is to be searched for NaNs. These are hooks of RunOptions.
#pragma once

#include "pipeline/pipeline.h"

// Names the node in the diagnostic of each symptom, or says why there is none.
void blame_symptoms(Workload *workload, const RunOptions *options);
// Reports the first node that writes a NaN, in each stage that has run.
void find_nan(Workload *workload, const RunOptions *options);
// For --observe.
void observe_workload(Workload *workload, const RunOptions *options);
