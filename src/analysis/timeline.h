// All that one launch of the file does, as steps, and which steps come before which.
//
// A node is one step. One that holds graphs has a second at its end, and a batch or a semaphore node has one for each
// operation. The branches of a conditional follow each other, which is as good as never running together.
#pragma once

#include "base/reachability.h"
#include "model/observation.h"

typedef enum {
    STEP_JOIN, // does nothing, and belongs to no node
    STEP_NODE,
    STEP_END, // of the graphs in a node
} StepKind;

typedef struct {
    uint32_t node;
    uint32_t part : 29; // which operation of a batch, or which value of a semaphore node
    StepKind kind : 2;
    bool is_from_kernel : 1; // its pass is a launch by a kernel, and not by the host
} Step;

// One run of an outermost graph.
typedef struct {
    uint32_t graph;
    uint32_t first_step;
    uint32_t end_step;
    bool is_repeat; // the graph has an earlier pass
} Pass;

typedef struct {
    const Plan *plan;
    GArray *steps; // Step, pass by pass
    // Pass: setup, then `launch`. A graph that a kernel is given runs beside all that follows the kernel in its pass.
    GArray *passes;
    bool has_waits; // for values or semaphores
    bool has_launch_order;
    bool is_cut_short; // it grew too long, and repeats were left out

    // Each step is the vertex with its own number, until follow_waits numbers the vertices in the order in which they
    // run.
    Paths *paths;
    uint32_t *vertices; // by step, or NULL
    GArray *order;      // uint32_t, by vertex: its step or NONE; or NULL

    uint64_t budget;    // for all searches
    uint32_t undecided; // the node at which the budget ran out, or NONE
    bool *is_unjudged;  // by node: it may or may not be in a race

    const bool *is_observed; // by node, or NULL: an observation has settled each pair of such nodes

    // Once these are set, the accesses of steps are those that were seen, and the plan's buffers are theirs, as bytes.
    const ObservedRun *observed;
    uint32_t observed_plan;
} Timeline;

// The plan is not partial.
Timeline *timeline_new(const Plan *plan);
void timeline_free(Timeline *timeline);

static inline const Step *timeline_step(const Timeline *timeline, uint32_t step) {
    return &g_array_index(timeline->steps, Step, step);
}

static inline const Pass *timeline_pass(const Timeline *timeline, uint32_t pass) {
    return &g_array_index(timeline->passes, Pass, pass);
}

// NULL unless the step is the work of a node that has had no error.
static inline const Node *timeline_any_node(const Timeline *timeline, uint32_t step) {
    const Step *own = timeline_step(timeline, step);
    const Node *node = own->kind == STEP_NODE ? plan_node(timeline->plan, own->node) : NULL;
    return node && !node->has_failed ? node : NULL;
}

// Likewise, and NULL for one that is disabled.
static inline const Node *timeline_node(const Timeline *timeline, uint32_t step) {
    const Node *node = timeline_any_node(timeline, step);
    return node && !node->is_disabled ? node : NULL;
}

// The step's executions in the observation, or NULL. Those of a graph that the host launches are of that launch.
static inline const GArray *timeline_executions(const Timeline *timeline, uint32_t step) {
    const Step *own = timeline_step(timeline, step);
    if (own->is_from_kernel && root_graph(timeline->plan, plan_node(timeline->plan, own->node))->is_launched)
        return NULL;
    return timeline->observed->executions[timeline->observed_plan][own->node];
}

static inline uint32_t timeline_step_at(const Timeline *timeline, uint32_t vertex) {
    return timeline->order ? g_array_index(timeline->order, uint32_t, vertex) : vertex;
}

// Replaces the contents of `accesses` with those of the step. None of their views is empty.
void timeline_accesses(const Timeline *timeline, uint32_t step, GArray *accesses);
// What the step was seen to touch in these ways, over all its executions.
ByteSet *timeline_observed_bytes(const Timeline *timeline, const Step *step, uint32_t kinds);
// Whether there may be a path: true also where the budget does not suffice to tell.
bool timeline_precedes(Timeline *timeline, uint32_t from, uint32_t to);
// Likewise, in either direction.
bool timeline_are_ordered(Timeline *timeline, uint32_t a, uint32_t b);
// Takes from the budget for work on `step`. False if that is more than it has.
bool timeline_spend(Timeline *timeline, uint64_t cost, uint32_t step);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timeline, timeline_free)
