// Pushes and pops NVTX ranges.
#include "base/phase.h"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name)
#define nvtxRangePop()
#endif

Phase phase_begin(const char *name) {
    nvtxRangePushA(name);
    return name;
}

void phase_end(G_GNUC_UNUSED const Phase *phase) {
    nvtxRangePop();
}
