// What a trial's child is sent, and the parts that it is made of. Both sides are one binary, so structs travel as they
// are.
#pragma once

#include "trial/trial.h"

typedef enum {
    REQUEST_RUN,
    REQUEST_TIME,
    REQUEST_UPDATE,
    REQUEST_REPEAT,
    REQUEST_OBSERVE,
    REQUEST_TRACE,
    REQUEST_DUMP
} RequestKind;

enum { MOST_MISHAPS = 8 };

// The graph's text or the ranges follow it, and a TrialOutcome comes back, with any new bytes after it.
typedef struct {
    RequestKind kind;
    uint32_t slot;
    uint32_t before;
    TimingLimits limits;
    uint32_t most_runs;
    Mishap mishaps[MOST_MISHAPS];
    uint32_t mishap_count;
    Symptom symptom;
    StopKind stop;
    Moment moment;
    char prefix[PATH_MAX];
    TrialOptions options; // its path is the next field
    char path[PATH_MAX];
    size_t payload_bytes;
} TrialRequest;

// Sends a request, and waits for its outcome. What follows that is to be read with trial_read.
TrialOutcome trial_ask(TrialRunner *runner, TrialRequest request, const char *payload);
bool trial_read(const TrialRunner *runner, void *bytes, size_t size);

// Both have been launched before. `options->samples` is not read.
bool time_interleaved(Runner *before, Runner *after, const SampleOptions *options, TimingLimits limits, Arena *arena,
                      PairedTiming *timing);

// What trial_repeat remembers from one request to the next.
typedef struct {
    uint8_t *bytes; // of all ranges, one after the other
    uint64_t size;
    uint64_t hash;
    uint32_t runs;
} Repeats;

// Sets the outcome's `runs` and `has_new_bytes`, unless it reports a failure.
void repeat_runs(Repeats *repeats, Runner *runner, const TrialRequest *request, const TrialRange *ranges,
                 TrialOutcome *outcome);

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
