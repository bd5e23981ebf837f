// The work of a stage as plain stream calls, to hold its graphs against.
#pragma once

#include "gpu/build.h"
#include "measure/stage.h"

// A graph as the stream calls that a careful person would write for it.
// The driver has eight hardware queues by default, so more streams would only share them.
enum { MOST_LANES = 8 };

typedef enum { STEP_NODE, STEP_RECORD, STEP_WAIT } StreamStepKind;

typedef struct {
    StreamStepKind kind : 8;
    uint8_t lane;         // a stream; 0 is the one that the graph would be launched on
    uint8_t partition;    // of that lane, as in a Node
    bool is_programmatic; // a kernel that may start before the one ahead of it on its lane has ended
    uint32_t index;       // a node, or an event
} StreamStep;

// All lanes start from lane 0, and end in it. Children are spelt out; empty and disabled nodes only pass on their
// order.
typedef struct {
    GArray *steps; // StreamStep
    uint32_t lanes;
    uint32_t events;
    uint32_t stricter_edges; // edges with a port that became plain order
    bool is_folded;          // for want of lanes, some node follows one that it need not follow
} Schedule;

// For an outermost graph without conditional nodes. Each partition gets a lane, also beyond `most_lanes`.
Schedule schedule_graph(const Plan *plan, uint32_t graph, uint32_t most_lanes);
void schedule_clear(Schedule *schedule);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Schedule, schedule_clear)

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
