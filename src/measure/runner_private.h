// What the files that implement a Runner share.
#pragma once

#include "measure/runner.h"

// The plan that was launched last, with its addresses.
const Build *runner_build(const Runner *runner);
// Notes the graph memory that the last launch allocated and did not free.
void note_leftovers(const Runner *runner);
// Frees that memory with cuMemFreeAsync on stream 0.
bool free_leftovers(const Runner *runner);
// Reports the failure that the device noted last, as one of running that outermost graph. Returns false.
bool report_run_failure(const Device *device, const Plan *plan, uint32_t root);

// Turns to one of a run's launches.
void stream_work_select(StreamWork *work, uint32_t launch);
// That launch's plan, with the addresses that its allocations last got.
const Build *stream_work_build(const StreamWork *work);
// Queues the work of an entry in the plan's `launch`. False after a report.
bool stream_work_submit(StreamWork *work, uint32_t entry);
// Appends the addresses of what was allocated and not freed, and forgets them.
void stream_work_take_leftovers(StreamWork *work, GArray *addresses);
