// What a trial's child is sent, and the parts that it is made of. Both sides are one binary, so structs travel as they
// are.
#pragma once

#include "trial/trial.h"

typedef enum { REQUEST_RUN, REQUEST_TIME, REQUEST_UPDATE } RequestKind;

// The graph's text follows it, and a TrialOutcome comes back.
typedef struct {
    RequestKind kind;
    uint32_t slot;
    uint32_t before;
    TimingLimits limits;
    TrialOptions options; // its path is the next field
    char path[PATH_MAX];
    size_t graph_bytes;
} TrialRequest;

// Both have been launched before. `options->samples` is not read.
bool time_interleaved(Runner *before, Runner *after, const SampleOptions *options, TimingLimits limits, Arena *arena,
                      PairedTiming *timing);

typedef struct Snapshot Snapshot;

// Of the run that has just ended. NULL after a report.
Snapshot *snapshot_new(const Runner *runner);
void snapshot_free(Snapshot *snapshot);
uint32_t snapshot_buffer_count(const Snapshot *snapshot);
// These take the run that has just ended, of a plan that declares the same buffers, and are false after a report.
// Forgets each buffer that now holds other bytes.
bool snapshot_keep_steady(Snapshot *snapshot, const Runner *runner);
// Sets `name` to that of the first buffer that now holds other bytes, or to NULL.
bool snapshot_compare(const Snapshot *snapshot, const Runner *runner, const char **name);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_free)
