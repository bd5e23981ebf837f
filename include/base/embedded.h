// Files that the build puts into the binary, as texts: the tool's own kernels, and the fixed parts of what it exports.
#pragma once

// clang-format off
#define EMBEDDED_FILES(X) \
    X(BUILTIN_CU, "kernels/builtin.cu") \
    X(CONDITION_CUH, "kernels/condition.cuh") \
    X(NAN_SEARCH_H, "kernels/nan_search.h") \
    X(NAN_SEARCH_CU, "kernels/nan_search.cu") \
    X(OBSERVE_H, "kernels/observe.h") \
    X(OBSERVE_CU, "kernels/observe.cu") \
    X(TUNE_CU, "kernels/tune.cu") \
    X(EXPORT_ADDRESSES_C, "src/export/program/addresses.c") \
    X(EXPORT_BUILDER_H, "src/export/program/builder.h") \
    X(EXPORT_BUILDER_ARGUMENTS_H, "src/export/program/builder_arguments.h") \
    X(EXPORT_BUILDER_NODES_C, "src/export/program/builder_nodes.c") \
    X(EXPORT_CHECK_C, "src/export/program/check.c") \
    X(EXPORT_DEVICE_C, "src/export/program/device.c") \
    X(EXPORT_FORMULA_H, "src/export/program/formula.h") \
    X(EXPORT_GRAPH_H, "src/export/program/graph.h") \
    X(EXPORT_HARNESS_H, "src/export/program/harness.h") \
    X(EXPORT_MAKEFILE, "src/export/program/Makefile") \
    X(EXPORT_MEMORY_C, "src/export/program/memory.c") \
    X(EXPORT_RUN_C, "src/export/program/run.c") \
    X(EXPORT_SEMAPHORES_C, "src/export/program/semaphores.c")
// clang-format on

#define DECLARE_EMBEDDED(name, file) extern const char EMBEDDED_##name[];
EMBEDDED_FILES(DECLARE_EMBEDDED)

// The built-in kernel that holds a stream while a launch is queued.
#define GATE_KERNEL "cugraphrun_gate"
// The built-in kernel that adds up chunks of memory.
#define CHECKSUM_KERNEL "cugraphrun_checksum"
