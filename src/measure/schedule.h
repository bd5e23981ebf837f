// A graph as the stream calls that a careful person would write for it.
#pragma once

#include "measure/streams.h"

typedef enum { STEP_NODE, STEP_RECORD, STEP_WAIT } StreamStepKind;

typedef struct {
    StreamStepKind kind : 8;
    uint8_t lane;         // a stream; 0 is the one that the graph would be launched on
    uint8_t partition;    // of that lane, as in a Node
    bool is_programmatic; // a kernel that may start before the one ahead of it on its lane has ended
    uint32_t index;       // a node, or an event
} StreamStep;

// All lanes fork from lane 0, and join it at the end. Child graphs are flattened, and empty and disabled nodes get no
// step, though the order that they make is kept.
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
