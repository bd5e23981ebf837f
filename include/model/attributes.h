// The launch attributes of a kernel node. Reading, the schema, building, streams, updates, writing and capture all
// follow from this one table, so a new attribute is a row here and a paragraph in man/cugraphrun-graph.5.
//
// The capture library includes this file too, so it depends on nothing.
#pragma once

#include <stdint.h>

// How the value is written in a file. In CUlaunchAttributeValue it is three 32-bit words for dimensions, and else one.
typedef enum { ATTRIBUTE_BOOLEAN, ATTRIBUTE_INTEGER, ATTRIBUTE_DIMENSIONS } AttributeForm;

// A row has our name, the driver's without CU_LAUNCH_ATTRIBUTE_, the key, its help, its form, and then any of the later
// fields of AttributeKind in nodes/nodes.h.
// clang-format off
#define LAUNCH_ATTRIBUTES(X) \
    X(CLUSTER, CLUSTER_DIMENSION, "cluster", "Blocks in a cluster.", ATTRIBUTE_DIMENSIONS, \
      .most = 16, .remedy = "instantiate the graph afresh", .needs.capability = 9) \
    X(COOPERATIVE, COOPERATIVE, "cooperative", "Launch so that the whole grid can synchronise.", ATTRIBUTE_BOOLEAN, \
      .why_fixed = "a kernel cannot start or cease to be cooperative", \
      .remedy = "make it cooperative in both graphs", .needs = {DEVICE_ATTRIBUTE(COOPERATIVE_LAUNCH)}) \
    X(PRIORITY, PRIORITY, "priority", "0 is lowest and -5 highest; needs the flag use_node_priority.", \
      ATTRIBUTE_INTEGER, .least = INT16_MIN, .most = INT16_MAX, .flag = FLAG_NODE_PRIORITY, \
      .why_fixed = "with use_node_priority, priorities are fixed at instantiation", \
      .remedy = "keep the priority, or instantiate without use_node_priority")
// clang-format on

#define ATTRIBUTE_NAME(name, ...) ATTRIBUTE_##name,
typedef enum { LAUNCH_ATTRIBUTES(ATTRIBUTE_NAME) ATTRIBUTE_COUNT } Attribute;
#undef ATTRIBUTE_NAME

typedef struct {
    uint32_t are_set;                   // a bit for each Attribute
    uint32_t words[ATTRIBUTE_COUNT][3]; // zeros where it is not set
} LaunchAttributes;
