// The data that every run starts from: making it, finding out what a run has changed, and putting that back.
//
// It covers the declared buffers and the variables of their modules. What the nodes' signatures say that they write is
// always put back. All else has a checksum, and is put back too from the first time that a run changes it.
#pragma once

#include "gpu/buffers.h"

typedef struct InitialState InitialState;

// Writes each buffer's `init` and its guard bytes, and gives the variables in the modules of these plans the values
// that they were loaded with. It refers to `buffers`. NULL after a report.
InitialState *initial_state_new(const Buffers *buffers, const Plan *const *plans, uint32_t plan_count);
void initial_state_free(InitialState *state);

// Takes what the memory holds now, after any setup, as the initial data. The buffers that `is_written` marks are put
// back from the start.
bool initial_state_keep(InitialState *state, const bool *is_written);

// After a run: reports writes to guard bytes, with `when` in the message, and looks for changes to memory that is not
// put back. Sets `has_found_more` if there are any; from now on that memory is put back too.
bool initial_state_inspect(InitialState *state, const char *when, bool *has_found_more);

// Sets, by buffer, whether it may differ from its `init`. It is only for a state that initial_state_keep has not been
// called on. False after a report.
bool initial_state_find_changes(const InitialState *state, bool *is_changed);

bool initial_state_is_overrun(const InitialState *state);

bool initial_state_needs_reset(const InitialState *state);
// Puts back the initial data. The copies to the GPU are queued on stream 0, and not waited for.
bool initial_state_reset(const InitialState *state);
// Marks the buffers that are put back, in a table that goes by buffer.
void initial_state_mark_reset(const InitialState *state, bool *is_reset);
// A declared buffer's initial data, for the caller to free. NULL after a report.
uint8_t *initial_state_download(const InitialState *state, uint32_t buffer);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(InitialState, initial_state_free)
