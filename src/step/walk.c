// Goes through the launches of a run as the GPU would, one node at a time.
#include "step/stepper.h"

#include "base/clock.h"
#include "base/terminal.h"

#include <string.h>

typedef enum {
    NODE_PENDING, // also while one of its waits is not over
    NODE_DONE,
    NODE_STUCK,
    NODE_ENDS_WALK, // it has failed and been reported, or the walk is to stop
} NodeState;

// How far the graphs of one launch have got. The nodes of a graph that has ended are pending again, for its next turn.
typedef struct {
    NodeState *states;    // by node
    uint32_t *operations; // likewise: the one at which a batch goes on
    bool is_ahead;        // of a graph that was launched earlier, on another stream, and waits
} Progress;

static const Plan *current_plan(const Stepper *stepper) {
    return stepper_build(stepper, stepper->now.id)->plan;
}

static void begin_turn(Stepper *stepper, uint32_t outer) {
    if (stepper->turns)
        stepper->turn = g_array_append_val(stepper->turns, outer)->len - 1;
}

static void give_up_graph(const Stepper *stepper, uint32_t graph);

static void give_up_node(const Stepper *stepper, uint32_t index, OpaqueReason reason) {
    const Node *node = plan_node(current_plan(stepper), index);
    if (node_touches_memory(node) && !node->is_disabled && stepper->hooks.give_up)
        stepper->hooks.give_up(stepper, (NodeId){stepper->now.id.plan, index}, reason);
    for (uint32_t k = 0; k < node->nested_count; k++)
        give_up_graph(stepper, node->first_nested + k);
}

static void give_up_graph(const Stepper *stepper, uint32_t graph) {
    const Graph *own = plan_graph(current_plan(stepper), graph);
    for (uint32_t i = 0; i < own->node_count; i++)
        give_up_node(stepper, own->first_node + i, OPAQUE_NOT_REACHED);
}

static bool can_run_alone(const Stepper *stepper, const Node *node) {
    if (stepper->hooks.is_barred && stepper->hooks.is_barred(stepper, stepper->now.id))
        return false;
    return node->type != NODE_KERNEL ||
           !(node_updates_on_device(node) || kernel_graph_calls(current_plan(stepper), node->kernel).launch_graphs ||
             arguments_have(&node->kernel->arguments, ARGUMENT_GRAPH));
}

static void note_stuck(Stepper *stepper, uint32_t node) {
    if (stepper->stuck.id.node != NONE)
        return;
    stepper->stuck = stepper->now;
    stepper->stuck.id.node = node;
}

// Whether the launch, and the iterations of the loops so far, are those of the target.
static bool is_in_target_turn(const Stepper *stepper) {
    const Moment *now = &stepper->now;
    return stepper->stop != STOP_NEVER && now->launch == stepper->target.launch &&
           now->depth <= stepper->target.depth &&
           memcmp(now->iterations, stepper->target.iterations, now->depth * sizeof *now->iterations) == 0;
}

static NodeState walk_graph(Stepper *stepper, Progress *progress, uint32_t index);

// A body holds no wait, so one that does not end now never will.
static NodeState walk_body(Stepper *stepper, Progress *progress, uint32_t index) {
    const NodeState state = walk_graph(stepper, progress, index);
    return state == NODE_PENDING ? NODE_STUCK : state;
}

static NodeState walk_loop(Stepper *stepper, Progress *progress, const Node *node) {
    const uint32_t outer = stepper->turn;
    const uint32_t depth = stepper->now.depth;
    stepper->loops[depth].node = stepper->now.id.node;
    stepper->loops[depth].start_us = monotonic_us();
    stepper->now.depth++;
    NodeState state = NODE_DONE;
    for (uint64_t i = 0; stepper->values[node->conditional->handle] && state == NODE_DONE; i++) {
        stepper->now.iterations[depth] = i;
        begin_turn(stepper, outer);
        state = walk_body(stepper, progress, node->first_nested);
    }
    stepper->turn = outer;
    stepper->now.depth -= state != NODE_ENDS_WALK;
    return state;
}

static NodeState walk_branch(Stepper *stepper, Progress *progress, const Node *node) {
    const uint32_t value = stepper->values[node->conditional->handle];
    const uint32_t body = node->conditional->form == CONDITIONAL_SWITCH ? value : !value;
    return body < node->nested_count ? walk_body(stepper, progress, node->first_nested + body) : NODE_DONE;
}

// `next` is the operation at which it goes on.
static NodeState walk_batch(Stepper *stepper, const BatchNode *batch, uint32_t *next) {
    for (; *next < batch->count; ++*next, stepper->steps++) {
        const MemOp *op = &batch->ops[*next];
        bool is_done = true;
        if (op->kind > MEM_OP_WAIT)
            continue;
        if (!step_operation(stepper, op, &is_done) ||
            (is_done && stepper->hooks.operated && !stepper->hooks.operated(stepper, op)))
            return NODE_ENDS_WALK;
        if (!is_done)
            return NODE_PENDING;
    }
    return NODE_DONE;
}

static NodeState run_node(Stepper *stepper, Progress *progress, const Node *node) {
    if (node->type == NODE_CONDITIONAL)
        return node_is_loop(node) ? walk_loop(stepper, progress, node) : walk_branch(stepper, progress, node);
    if (node_is_child(node))
        return walk_graph(stepper, progress, node->first_nested);
    if (progress->is_ahead && (node->type == NODE_EVENT_WAIT || node->type == NODE_SEMAPHORE_WAIT))
        return NODE_PENDING;
    if (node->is_disabled || (!node_touches_memory(node) && node->type != NODE_ALLOC && node->type != NODE_FREE))
        return NODE_DONE;
    if (node->type == NODE_BATCH_MEM_OP)
        return walk_batch(stepper, node->batch, &progress->operations[stepper->now.id.node]);
    if (!can_run_alone(stepper, node)) {
        note_stuck(stepper, stepper->now.id.node);
        give_up_node(stepper, stepper->now.id.node, OPAQUE_NOT_ALONE);
        return NODE_STUCK;
    }
    progress_show("running one node at a time", (double)stepper->now.id.node / current_plan(stepper)->nodes->len);
    stepper->node_start_us = monotonic_us();
    if (!(stepper->hooks.execute ? stepper->hooks.execute : step_plainly)(stepper))
        return NODE_ENDS_WALK;
    stepper->node_start_us = 0;
    stepper->steps++;
    return NODE_DONE;
}

static NodeState walk_node(Stepper *stepper, Progress *progress, uint32_t index) {
    stepper->now.id.node = index;
    const bool is_target = index == stepper->target.id.node && is_in_target_turn(stepper);
    const NodeState state = is_target && stepper->stop == STOP_BEFORE
                                ? NODE_DONE
                                : run_node(stepper, progress, plan_node(current_plan(stepper), index));
    if (!is_target || state != NODE_DONE)
        return state;
    stepper->has_stopped = true;
    return NODE_ENDS_WALK;
}

// If the walk is to stop in this pass through the graph, the nodes that the target does not wait for. Else NULL.
static bool *find_needless(const Stepper *stepper, uint32_t index) {
    const Plan *plan = current_plan(stepper);
    const Graph *graph = plan_graph(plan, index);
    uint32_t last = stepper->stop == STOP_AFTER_NEEDED && is_in_target_turn(stepper) ? stepper->target.id.node : NONE;
    while (last != NONE && plan_node(plan, last)->graph != index)
        last = node_holder(plan, plan_node(plan, last));
    if (last == NONE)
        return NULL;
    bool *is_needless = memset(g_new(bool, graph->node_count), true, graph->node_count);
    is_needless[last - graph->first_node] = false;
    for (uint32_t i = last + 1; i-- > graph->first_node;) {
        const Node *node = plan_node(plan, i);
        for (uint32_t k = 0; k < node->edge_count && !is_needless[i - graph->first_node]; k++)
            is_needless[plan_edge(plan, node->first_edge + k)->from - graph->first_node] = false;
    }
    return is_needless;
}

static bool is_ready(const Plan *plan, const Progress *progress, uint32_t index) {
    const Node *node = plan_node(plan, index);
    bool is_pending = progress->states[index] == NODE_PENDING;
    for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++)
        is_pending &= progress->states[plan_edge(plan, at)->from] == NODE_DONE;
    return is_pending;
}

// A wait may be for a node that comes later, so the nodes are gone through for as long as that gets anywhere. That node
// may be one that the target has no edge from. If it is in another graph, this one is left pending, to go on later.
static NodeState walk_graph(Stepper *stepper, Progress *progress, uint32_t index) {
    const Plan *plan = current_plan(stepper);
    const Graph *graph = plan_graph(plan, index);
    NodeState *states = progress->states + graph->first_node;
    g_autofree bool *is_needless = find_needless(stepper, index);
    uint32_t done = 0;
    for (bool has_moved = true; has_moved && done < graph->node_count;) {
        const uint64_t steps = stepper->steps;
        done = 0;
        for (uint32_t i = 0; i < graph->node_count; i++) {
            if (!(is_needless && is_needless[i]) && is_ready(plan, progress, graph->first_node + i))
                states[i] = walk_node(stepper, progress, graph->first_node + i);
            if (states[i] == NODE_ENDS_WALK)
                return NODE_ENDS_WALK;
            done += states[i] == NODE_DONE;
        }
        has_moved = stepper->steps > steps || is_needless;
        if (stepper->steps == steps)
            g_clear_pointer(&is_needless, g_free);
    }
    if (done < graph->node_count)
        return NODE_PENDING;
    for (uint32_t i = 0; i < graph->node_count; i++) {
        states[i] = NODE_PENDING;
        progress->operations[graph->first_node + i] = 0;
    }
    return NODE_DONE;
}

static void note_endless_wait(Stepper *stepper, const Progress *progress, uint32_t index) {
    const Plan *plan = current_plan(stepper);
    const Graph *graph = plan_graph(plan, index);
    for (uint32_t i = graph->first_node; i < graph->first_node + graph->node_count; i++) {
        if (!is_ready(plan, progress, i))
            continue;
        if (node_is_child(plan_node(plan, i)))
            note_endless_wait(stepper, progress, plan_node(plan, i)->first_nested);
        else
            note_stuck(stepper, i);
    }
}

static void give_up_rest(Stepper *stepper, const Progress *progress, uint32_t index) {
    const Graph *graph = plan_graph(current_plan(stepper), index);
    note_endless_wait(stepper, progress, index);
    for (uint32_t i = graph->first_node; i < graph->first_node + graph->node_count; i++)
        if (progress->states[i] != NODE_DONE)
            give_up_node(stepper, i, OPAQUE_NOT_REACHED);
}

// For the conditionals of one outermost graph, or with NONE for all.
static void reset_handles(const Stepper *stepper, uint32_t root) {
    const Plan *plan = current_plan(stepper);
    for (uint32_t handle = 0; handle < plan->conditionals->len; handle++) {
        const Node *node = plan_conditional(plan, handle);
        if (root == NONE || plan_graph(plan, node->graph)->root == root)
            stepper->values[handle] = node->conditional->initial;
    }
}

// Whether the last of these launches need not wait for the end of any that is before it and has not ended.
static bool may_go_ahead(const Launch *launches, const bool *has_ended, uint32_t last) {
    for (uint32_t i = 0; i < last; i++)
        if (!has_ended[i] && (launches[i].stream == launches[last].stream || launches[i].graph == launches[last].graph))
            return false;
    return true;
}

// A graph may wait for a value from one that is launched later, on another stream. After a graph that is stuck, no data
// is true any more.
static NodeState walk_roots(Stepper *stepper, const Launch *launches, uint32_t count, NodeState state) {
    const uint32_t node_count = current_plan(stepper)->nodes->len;
    g_autofree NodeState *states = g_new0(NodeState, node_count + 1);
    g_autofree uint32_t *operations = g_new0(uint32_t, node_count + 1);
    g_autofree bool *has_ended = g_new0(bool, count + 1);
    Progress progress = {states, operations};
    uint32_t first = 0; // that has not ended
    reset_handles(stepper, NONE);
    for (bool has_moved = state == NODE_DONE; has_moved && first < count;) {
        const uint64_t steps = stepper->steps;
        for (uint32_t i = first; i < count; i++) {
            progress.is_ahead = i > first;
            if (has_ended[i] || (progress.is_ahead && (stepper->stuck.id.node != NONE ||
                                                       !may_go_ahead(launches + first, has_ended + first, i - first))))
                continue;
            const NodeState own = walk_graph(stepper, &progress, launches[i].graph);
            if (own == NODE_ENDS_WALK)
                return own;
            has_ended[i] = own == NODE_DONE;
            if (has_ended[i])
                reset_handles(stepper, launches[i].graph);
            while (has_ended[first])
                first++;
        }
        has_moved = stepper->steps > steps;
    }
    for (uint32_t i = first; i < count; i++) {
        if (i == first && state == NODE_DONE)
            give_up_rest(stepper, &progress, launches[i].graph);
        else if (!has_ended[i])
            give_up_graph(stepper, launches[i].graph);
    }
    return first < count ? NODE_STUCK : state;
}

static NodeState walk_launch(Stepper *stepper, NodeState state) {
    const Plan *plan = current_plan(stepper);
    stepper->runner->stepped = stepper_build(stepper, stepper->now.id);
    begin_turn(stepper, NONE);
    if (!stepper->now.launch && stepper->runner->is_stepped && plan->setup != NONE)
        state = walk_roots(stepper, &(Launch){plan->setup}, 1, state);
    if (state != NODE_ENDS_WALK)
        state = walk_roots(stepper, (const Launch *)plan->launch->data, plan->launch->len, state);
    for (uint32_t i = 0; i < plan->graphs->len && state == NODE_STUCK; i++)
        if (plan_graph(plan, i)->is_argument)
            give_up_graph(stepper, i);
    return state;
}

bool stepper_walk(Stepper *stepper) {
    NodeState state = NODE_DONE;
    const uint64_t launches =
        stepper->stop == STOP_NEVER ? stepper->runner->stage->plan->launches : stepper->target.launch + 1;
    for (uint64_t launch = 0; launch < launches && state != NODE_ENDS_WALK; launch++) {
        stepper->now = (Moment){{stepper->builds->len > 1 ? (uint32_t)launch : 0, NONE}, launch};
        const bool is_last_of_use = state == NODE_STUCK && stepper->builds->len == 1;
        state = walk_launch(stepper, state);
        if (is_last_of_use)
            break;
    }
    return state != NODE_ENDS_WALK || stepper->has_stopped;
}
