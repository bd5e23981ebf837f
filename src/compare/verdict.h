// Tells a change from what differs between any two processes.
#pragma once

#include "compare/compare.h"

// Fills in the verdict from the two estimates.
void difference_judge(Difference *difference, const CompareOptions *options);
