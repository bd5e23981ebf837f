// Finds the node behind a failure, by running one node at a time and watching for it. A fault or a hang comes again, so
// this is for a trial's child.
#pragma once

#include "step/stepper.h"

typedef enum {
    FINDING_NONE,          // the search did not end
    FINDING_NODE,          // that node did it
    FINDING_NO_NODE,       // all nodes ran, and none did
    FINDING_ONLY_AS_GRAPH, // likewise, and then it happened in the whole graph
    FINDING_LOOP,          // that loop had not ended; its moment has one iteration more, which is its own
    FINDING_STUCK,         // the walk got no further than that node
} FindingKind;

typedef struct {
    FindingKind kind;
    Moment moment;
    Number value;    // that a wrong element ends with
    uint32_t buffer; // this and the rest for NaNs: where the first is, in the plan of the moment
    uint64_t offset;
    DType dtype;
    uint64_t count;
    uint32_t stale_buffer; // one that holds NaNs before the run, or NONE
} Finding;

// It is kept up to date, so that it tells where the search was if the process has to end.
typedef struct {
    Finding *finding;
    const Stepper *stepper; // or NULL
    bool is_running_graph;
} Tracing;

// The runner has loaded its stage with `is_stepped`. False after a report, which for a fault is what is sought.
bool trace_symptom(Runner *runner, const Symptom *symptom, Tracing *tracing);
// For the watchdog's alarm, once a search for a hang has outlasted `limit_us`.
void trace_note_hang(const Tracing *tracing, double limit_us);

// The dtype as which a buffer is searched for NaNs, or DTYPE_COUNT. `untyped` is that for bytes, and may be that too.
DType nan_dtype(const Buffer *buffer, DType untyped);

// Runs up to a moment, and writes each buffer that has changed, or is graph memory, to its dump_path.
bool dump_buffers(Runner *runner, StopKind stop, const Moment *moment, const char *prefix);
// For a buffer of the moment's plan. That of NONE has the address of each, as a uint64_t. The caller frees it.
char *dump_path(const char *prefix, uint32_t buffer);
