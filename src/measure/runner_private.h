// What the files that implement a Runner share.
#pragma once

#include "measure/runner.h"

// The plan that was launched last, with its addresses.
const Build *runner_build(const Runner *runner);
// Notes the graph memory that the last launch allocated and did not free.
void note_leftovers(const Runner *runner);
// In the order of stream 0.
bool free_leftovers(const Runner *runner);
// Reports the failure that the device noted last, as one of running the plan.
bool report_run_failure(const Device *device, const Plan *plan, uint32_t root);
// False after a report, if one of the tool's condition kernels could not evaluate its expression.
bool check_conditions(const Device *device, const Plan *plan);
