// A graph as the stream calls that a careful person would write for it.
#pragma once

#include "model/plan.h"

// The driver has eight hardware queues by default, so more streams would only share them.
enum { MOST_LANES = 8 };

typedef enum { STEP_NODE, STEP_RECORD, STEP_WAIT } StepKind;

typedef struct {
    StepKind kind : 8;
    uint8_t lane;         // a stream; 0 is the one that the graph would be launched on
    bool is_programmatic; // a kernel that may start before the one ahead of it on its lane has ended
    uint32_t index;       // a node, or an event
} Step;

// All lanes start from lane 0, and end in it. Children are spelt out; empty and disabled nodes only pass on their
// order.
typedef struct {
    GArray *steps; // Step
    uint32_t lanes;
    uint32_t events;
    uint32_t stricter_edges; // edges with a port that became plain order
    bool is_folded;          // for want of lanes, some node follows one that it need not follow
} Schedule;

// For an outermost graph without conditional nodes.
Schedule schedule_graph(const Plan *plan, uint32_t graph, uint32_t most_lanes);
void schedule_clear(Schedule *schedule);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Schedule, schedule_clear)
