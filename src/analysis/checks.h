// The parts of the analysis, and what they share.
#pragma once

#include "timeline.h"

// These judge each node by itself, so a partial plan will do.
void check_placement(const Plan *plan, Diagnostics *diags);
void check_ignored(const Plan *plan, Diagnostics *diags);
void check_launchers(const Plan *plan, Diagnostics *diags);

// Adds the order that waits for values and semaphores bring, and warns of those that hang. It goes before the rest.
// It sets the plan's `final_flags`, and then warns of waits that `flags_before`, if not NULL, let pass too early.
void follow_waits(Timeline *timeline, const GArray *flags_before, Diagnostics *diags);
void check_events(Timeline *timeline, Diagnostics *diags);
// With `is_whole` false, some nodes have had errors, and one of those may be a free.
void check_lifetimes(Timeline *timeline, bool is_whole, Diagnostics *diags);
void check_loops(Timeline *timeline, Diagnostics *diags);
void check_races(Timeline *timeline, Diagnostics *diags);
void check_hazards(Timeline *timeline, Diagnostics *diags);
