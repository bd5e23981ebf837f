// What a graph can ask for that not every driver or GPU has.
#pragma once

#include "gpu/device.h"

// The first are the node types, by NodeType.
typedef enum {
    FEATURE_ELSE_AND_SWITCH = NODE_TYPE_COUNT,
    FEATURE_MOVED_CHILD,
    FEATURE_CLUSTER,
    FEATURE_COOPERATIVE,
    FEATURE_EDGE_PORTS,
    FEATURE_WIDE_VALUES,
    FEATURE_WAIT_NOR,
    FEATURE_FLUSH,
    FEATURE_MANAGED,
    FEATURE_ADDRESS,
    FEATURE_COUNT
} Feature;

// A word: "conditional", "cluster".
const char *feature_name(Feature feature);
// NULL if the device has it; else what it needs and what was found, for the caller to free. Needs no context.
char *feature_lack(const Device *device, Feature feature);
// Reports each feature that the plan uses and the device lacks, where it is first used.
bool features_require(const Device *device, const Plan *plan);
