// Times each node through CUPTI.
#pragma once

#include "measure/runner.h"

// Opens CUPTI's library, which does nothing to CUDA yet. False after a report.
bool profiler_load(Diagnostics *diags);
// Instantiates the runner's stage afresh, runs it a few times, and gives the run of median length. CUPTI is attached
// only meanwhile, and the runner is left without an executable graph. NULL after a report.
Profile *profiler_run(Runner *runner, bool is_cold);
