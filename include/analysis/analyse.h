// What can be known of one plan without a GPU: races, lifetimes, placement, idle settings and hangs.
#pragma once

#include "model/plan.h"

// The plan is bound and has no condition kernels yet. It may have had errors, and then gets none that follows from
// them. `races`, which may be NULL, is given a Race for each that is reported.
void analyse(const Plan *plan, GArray *races, Diagnostics *diags);
