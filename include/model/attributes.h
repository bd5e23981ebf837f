// The launch attributes of a kernel node, and the limits of a context. Reading, the schema, building, streams, updates,
// writing and capture all follow from these tables, so a new one is a row here and a paragraph in the manual.
//
// The capture library includes this file too, so it needs no library.
#pragma once

#include "model/view.h"

#include <cuda.h>

// How the value is written in a file, and kept in `words`.
typedef enum {
    ATTRIBUTE_BOOLEAN,
    ATTRIBUTE_INTEGER,
    ATTRIBUTE_WORD,
    ATTRIBUTE_DIMENSIONS, // three words
    ATTRIBUTE_DOMAINS,    // a CUlaunchMemSyncDomainMap
    ATTRIBUTE_WINDOW,     // the last three members of a CUaccessPolicyWindow
} AttributeForm;

// Headers before CUDA 13.0 lack it.
#if CUDA_VERSION < 13000
#define CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING ((CUlaunchAttributeID)16)
#endif

// A row has our name, the driver's without CU_LAUNCH_ATTRIBUTE_, the key, its help, its form, the words or keys of its
// value, and then any of the later fields of AttributeKind in nodes/nodes.h.
// clang-format off
#define LAUNCH_ATTRIBUTES(X) \
    X(CLUSTER, CLUSTER_DIMENSION, "cluster", "Blocks in a cluster.", ATTRIBUTE_DIMENSIONS, NULL, NULL, \
      .member = "clusterDim", .most = 16, .remedy = "instantiate the graph afresh", .needs.capability = 9) \
    X(PREFERRED_CLUSTER, PREFERRED_CLUSTER_DIMENSION, "preferred_cluster", \
      "A multiple of cluster, for the GPU to use where it has room.", ATTRIBUTE_DIMENSIONS, NULL, NULL, \
      .member = "preferredClusterDim", .most = 16, .remedy = "instantiate the graph afresh", .needs = {12080, 10}) \
    X(CLUSTER_SCHEDULING, CLUSTER_SCHEDULING_POLICY_PREFERENCE, "cluster_scheduling", \
      "How the blocks of a cluster are placed on SMs.", ATTRIBUTE_WORD, SCHEDULING_WORDS, NULL, \
      .member = "clusterSchedulingPolicyPreference", .needs.capability = 9) \
    X(COOPERATIVE, COOPERATIVE, "cooperative", "Launch so that the whole grid can synchronise.", ATTRIBUTE_BOOLEAN, \
      NULL, NULL, .member = "cooperative", .why_fixed = "a kernel cannot start or cease to be cooperative", \
      .remedy = "make it cooperative in both graphs", .needs = {DEVICE_ATTRIBUTE(COOPERATIVE_LAUNCH)}) \
    X(PRIORITY, PRIORITY, "priority", "0 is lowest and -5 highest; needs the flag use_node_priority.", \
      ATTRIBUTE_INTEGER, NULL, NULL, .least = INT16_MIN, .most = INT16_MAX, .flag = FLAG_NODE_PRIORITY, \
      .member = "priority", .why_fixed = "with use_node_priority, priorities are fixed at instantiation", \
      .remedy = "keep the priority, or instantiate without use_node_priority") \
    X(CARVEOUT, PREFERRED_SHARED_MEMORY_CARVEOUT, "carveout", \
      "The percentage of an SM's largest shared memory to keep from its L1 cache.", ATTRIBUTE_INTEGER, NULL, NULL, \
      .member = "sharedMemCarveout", .most = 100, .counts_zero = true, .needs.driver_version = 12050) \
    X(ACCESS_POLICY, ACCESS_POLICY_WINDOW, "access_policy", "How the L2 cache keeps the lines of one view.", \
      ATTRIBUTE_WINDOW, NULL, WINDOW_KEYS, .member = "accessPolicyWindow", \
      .needs = {DEVICE_ATTRIBUTE(MAX_ACCESS_POLICY_WINDOW_SIZE)}) \
    X(SYNC_DOMAIN, MEM_SYNC_DOMAIN, "sync_domain", "The logical domain whose writes its fences wait for.", \
      ATTRIBUTE_WORD, DOMAIN_WORDS, NULL, .member = "memSyncDomain", .needs.capability = 9) \
    X(SYNC_DOMAIN_MAP, MEM_SYNC_DOMAIN_MAP, "sync_domain_map", "The physical domain for each logical one.", \
      ATTRIBUTE_DOMAINS, NULL, DOMAIN_KEYS, .member = "memSyncDomainMap", .counts_zero = true, .needs.capability = 9) \
    X(NVLINK_SCHEDULING, NVLINK_UTIL_CENTRIC_SCHEDULING, "nvlink_scheduling", \
      "Place the blocks so that they make the most of NVLink.", ATTRIBUTE_BOOLEAN, NULL, NULL, \
      .member = "nvlinkUtilCentricScheduling", .why_fixed = "it is fixed at instantiation", \
      .remedy = "give it in both graphs", .needs.driver_version = 13000) \
    X(DEVICE_UPDATABLE, DEVICE_UPDATABLE_KERNEL_NODE, "device_updatable", \
      "Kernels can change the node, whose name then stands for its handle.", ATTRIBUTE_BOOLEAN, NULL, NULL, \
      .member = "deviceUpdatableKernelNode.deviceUpdatable", .why_fixed = "it is fixed at instantiation", \
      .remedy = "instantiate the graph afresh", .needs.driver_version = 12040)

// A row has the driver's name without CU_LIMIT_, the key, its help, and the largest value.
#define CONTEXT_LIMITS(X) \
    X(STACK_SIZE, "stack", "Bytes of stack for each thread.", 512 << 10) \
    X(MALLOC_HEAP_SIZE, "heap", "Bytes for malloc in kernels.", INT64_MAX) \
    X(PRINTF_FIFO_SIZE, "printf", "Bytes for what kernels print in one run.", INT64_MAX) \
    X(DEV_RUNTIME_PENDING_LAUNCH_COUNT, "pending_launches", "How many launches by kernels can be queued.", INT32_MAX) \
    X(PERSISTING_L2_CACHE_SIZE, "persisting_l2", "Bytes of the L2 cache for lines that persist.", INT32_MAX) \
    X(MAX_L2_FETCH_GRANULARITY, "l2_fetch", "The most bytes that the L2 cache fetches at once.", 128)
// clang-format on

#define ATTRIBUTE_NAME(name, ...) ATTRIBUTE_##name,
typedef enum { LAUNCH_ATTRIBUTES(ATTRIBUTE_NAME) ATTRIBUTE_COUNT } Attribute;
#undef ATTRIBUTE_NAME

typedef struct {
    uint32_t are_set;                   // a bit for each Attribute
    uint32_t words[ATTRIBUTE_COUNT][3]; // zeros where it is not set
    View window;                        // of the access policy
} LaunchAttributes;

#define CONTEXT_LIMIT_NAME(name, ...) CONTEXT_##name,
typedef enum { CONTEXT_LIMITS(CONTEXT_LIMIT_NAME) CONTEXT_LIMIT_COUNT } ContextLimit;
#undef CONTEXT_LIMIT_NAME

typedef struct {
    uint64_t are_set;                     // a bit for each ContextLimit
    uint64_t values[CONTEXT_LIMIT_COUNT]; // 0 where it is not set
} ContextLimits;
