// NVTX ranges, by which Nsight shows what the tool is doing. Without a profiler they cost nothing.
#pragma once

#include <glib.h>

typedef const char *Phase;

Phase phase_begin(const char *name);
void phase_end(const Phase *phase);

// From here to the end of the block.
#define PHASE(name) G_GNUC_UNUSED __attribute__((cleanup(phase_end))) const Phase phase_of_block = phase_begin(name)
