// The work of a stage as plain stream calls, which --streams compares its graphs with.
#pragma once

#include "gpu/build.h"
#include "measure/stage.h"

// A lane is one of the streams that a graph's nodes are spread over. The driver has eight hardware queues by default,
// so more streams would only share them.
enum { MOST_LANES = 8 };

// Sets the baseline's `obstacle` and `node`, and warns, if streams cannot do what the stage does.
void streams_find_obstacle(const Stage *stage, Arena *arena, Baseline *baseline, Diagnostics *diags);
// Whether a node may wait for one that nothing orders it with, so that putting them on one stream could hang.
bool streams_may_wait(const Plan *plan);

typedef struct StreamWork StreamWork;

// Works out all calls ahead, with at most that many streams for each graph, and describes them in `calls`. NULL after
// a report.
StreamWork *stream_work_new(const Buffers *buffers, const Stage *stage, uint32_t most_lanes, StreamCalls *calls);
void stream_work_free(StreamWork *work);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(StreamWork, stream_work_free)
