// What can be known of one plan without a GPU: races, lifetimes, placement, idle settings and hangs.
#pragma once

#include "model/plan.h"

// The plan is bound and has no condition kernels yet. It may have had errors, and then gets none that follows from
// them. What is found goes into the plan. With `each_launch`, `previous` is the plan of the launch before; else NULL.
void analyse(Plan *plan, const Plan *previous, Diagnostics *diags);

// What makes the plan's shape one that is known to be slow, or NULL.
const char *find_slow_shape(const Plan *plan, Arena *arena);
