// What a graph can ask for that not every driver or GPU has.
#pragma once

#include "gpu/device.h"
#include "nodes/nodes.h"

// A word such as "conditional" or "cluster", or NULL for a launch attribute that every GPU has.
const char *feature_name(Feature feature);
// NULL if the device has it; else what it needs and what was found, for the caller to free. Needs no context.
char *feature_lack(const Device *device, Feature feature);
// Reports each feature that the plan uses and the device lacks, where it is first used.
bool features_require(const Device *device, const Plan *plan);
