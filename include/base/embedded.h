// Files of kernels/ that the build puts into the binary.
#pragma once

extern const char EMBEDDED_BUILTIN_CU[];
extern const char EMBEDDED_CONDITION_CUH[];
extern const char EMBEDDED_OBSERVE_H[];
extern const char EMBEDDED_OBSERVE_CU[];
extern const char EMBEDDED_TUNE_CU[];

// The built-in kernel that holds a stream while a launch is queued.
#define GATE_KERNEL "cugraphrun_gate"
// The built-in kernel that adds up chunks of memory.
#define CHECKSUM_KERNEL "cugraphrun_checksum"
