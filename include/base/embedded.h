// Files of kernels/ that the build puts into the binary.
#pragma once

extern const char EMBEDDED_BUILTIN_CU[];
extern const char EMBEDDED_CONDITION_CUH[];
