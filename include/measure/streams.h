// The work of a stage as plain stream calls, to hold its graphs against.
#pragma once

#include "gpu/build.h"
#include "measure/stage.h"

// Sets the baseline's `obstacle` and `node`, and warns, if streams cannot do what the stage does.
void streams_find_obstacle(const Stage *stage, Arena *arena, Baseline *baseline, Diagnostics *diags);
// Whether a node may wait for one that nothing orders it with, so that putting them on one stream could hang.
bool streams_may_wait(const Plan *plan);

typedef struct StreamWork StreamWork;

// Works out all calls ahead, with at most that many streams for each graph, and describes them in `calls`. NULL after
// a report.
StreamWork *stream_work_new(const Buffers *buffers, const Stage *stage, uint32_t most_lanes, StreamCalls *calls);
void stream_work_free(StreamWork *work);

// Turns to one of a run's launches.
void stream_work_select(StreamWork *work, uint32_t launch);
// That launch's plan, with the addresses that its allocations last got.
const Build *stream_work_build(const StreamWork *work);
// Queues the work of an entry in the plan's `launch`. False after a report.
bool stream_work_submit(StreamWork *work, uint32_t entry);
// Appends the addresses of what was allocated and not freed, and forgets them.
void stream_work_take_leftovers(StreamWork *work, GArray *addresses);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(StreamWork, stream_work_free)
