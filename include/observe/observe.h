// Finds out what each node of a run reads and writes, by running them one at a time with patched kernels, and proves
// that by experiment. This is the part that runs in a trial's child, which a fault or a hang may end.
#pragma once

#include "measure/runner.h"
#include "model/observation.h"

// Reports what to install if the Compute Sanitizer API cannot be opened. It does not attach it.
bool sanitizer_is_available(Diagnostics *diags);
// It must come before the process has a context.
bool sanitizer_attach(Diagnostics *diags);

// What the observer was doing when its process ended.
typedef struct {
    NodeId id;          // its node is NONE between nodes
    bool is_experiment; // the node had run well on its true data
} Mishap;

typedef struct {
    const Mishap *mishaps; // of earlier tries, which this one avoids
    uint32_t mishap_count;
    Mishap *now; // is kept up to date
} ObserverMemory;

// Compiles the patches for the device, which is open and has loaded no module yet. NULL after a report.
typedef struct Instruments Instruments;
Instruments *instruments_new(Device *device);
void instruments_free(Instruments *instruments);

// The runner has loaded its stage, and has not run it. NULL after a report.
Observation *observe_run(const Instruments *instruments, Runner *runner, ObserverMemory memory);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Instruments, instruments_free)
