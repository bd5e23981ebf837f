// A file, as far as it can be taken without a GPU.
#pragma once

#include "pipeline/workload.h"
#include "report/report.h"

// From now until the next call, whatever outlasts the workload's timeout ends the process, with a report of what was
// reached. NULL stops the watch.
void pipeline_watch(Workload *workload, Printer *printer);

// All three stages of the workload.
void pipeline_check(const LoadOptions *options, Printer *printer);
