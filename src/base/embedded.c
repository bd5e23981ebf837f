// Has the assembler put the files of kernels/ into the binary.
#include "base/embedded.h"

#define EMBED(symbol, file)                                                                                            \
    __asm__(".pushsection .rodata\n.global " #symbol "\n" #symbol ":\n.incbin \"" KERNELS_DIRECTORY "/" file           \
            "\"\n.byte 0\n.popsection")

EMBED(EMBEDDED_BUILTIN_CU, "builtin.cu");
EMBED(EMBEDDED_CONDITION_CUH, "condition.cuh");
EMBED(EMBEDDED_OBSERVE_H, "observe.h");
EMBED(EMBEDDED_OBSERVE_CU, "observe.cu");
EMBED(EMBEDDED_TUNE_CU, "tune.cu");
