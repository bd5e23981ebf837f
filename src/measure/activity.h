// CUPTI's records of kernels, copies and memsets in graphs. A process has one CUPTI, so this has no handle.
#pragma once

#include "gpu/driver.h"

typedef struct {
    uint32_t exec;      // as cupti_exec_id gives it
    uint32_t position;  // of the node in the executable graph
    const char *kernel; // its symbol, or NULL; it lasts until cupti_detach
    uint64_t start_ns;
    uint64_t end_ns;
} CuptiRecord;

// Those that return bool give false after a report.
bool cupti_load(Diagnostics *diags);
// Only graphs that are instantiated from now on are seen.
bool cupti_attach(Diagnostics *diags);
void cupti_detach(void);

uint32_t cupti_exec_id(CUgraphExec exec);
// By the clock of the records. Any thread may ask.
uint64_t cupti_now_ns(void);
// With the GPU idle: appends a CuptiRecord for all that ran since the last call, and adds those lost to `lost`.
bool cupti_collect(GArray *records, uint32_t *lost, Diagnostics *diags);
