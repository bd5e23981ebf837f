// Has the assembler put the files of EMBEDDED_FILES into the binary.
#include "base/embedded.h"

#define EMBED(name, file)                                                                                              \
    __asm__(".pushsection .rodata\n.global EMBEDDED_" #name "\nEMBEDDED_" #name ":\n.incbin \"" PROJECT_DIRECTORY      \
            "/" file "\"\n.byte 0\n.popsection");

EMBEDDED_FILES(EMBED)
