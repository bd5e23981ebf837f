#pragma once

#include "measure/runner.h"

// By buffer, whether it is graph memory that the executable graphs allocate and do not free. The caller frees it.
bool *find_unfreed(const Exec *exec);
// Appends the addresses of those.
void find_leftovers(const Exec *exec, GArray *addresses);
// In the order of stream 0.
bool free_leftovers(const Runner *runner);
// Reports the failure that the device noted last, as one of running the plan.
bool report_run_failure(const Device *device, const Plan *plan, uint32_t root);
// False after a report, if one of the tool's condition kernels could not evaluate its expression.
bool check_conditions(const Device *device, const Plan *plan);
