// The bytes that a run leaves in the buffers that it may write, and in graph memory that it does not free.
#pragma once

#include "measure/runner.h"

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
