// Goes through the launches of a run as the GPU would, one node at a time.
#include "observer.h"

#include "base/terminal.h"

typedef enum {
    NODE_PENDING, // also while one of its waits is not over
    NODE_DONE,
    NODE_STUCK,
    NODE_FAILED, // and reported
} NodeState;

typedef struct {
    NodeObserver *observer;
    const Plan *plan;
    uint32_t plan_index;
    uint32_t *values; // by conditional
} Walk;

static uint32_t begin_turn(const NodeObserver *observer, uint32_t outer) {
    return g_array_append_val(observer->observation->turns, outer)->len - 1;
}

static void give_up_graph(const Walk *walk, uint32_t graph);

static void give_up_node(const Walk *walk, uint32_t index) {
    const Node *node = plan_node(walk->plan, index);
    if (node_touches_memory(node) && !node->is_disabled)
        make_opaque(walk->observer, (NodeId){walk->plan_index, index}, OPAQUE_NOT_REACHED);
    for (uint32_t k = 0; k < node->nested_count; k++)
        give_up_graph(walk, node->first_nested + k);
}

static void give_up_graph(const Walk *walk, uint32_t graph) {
    for (uint32_t i = 0; i < plan_graph(walk->plan, graph)->node_count; i++)
        give_up_node(walk, plan_graph(walk->plan, graph)->first_node + i);
}

static bool can_run_alone(const Walk *walk, NodeId id) {
    const Node *node = plan_node(walk->plan, id.node);
    const ObserverMemory *memory = &walk->observer->memory;
    for (uint32_t i = 0; i < memory->mishap_count; i++)
        if (!memory->mishaps[i].is_experiment && memory->mishaps[i].id.plan == id.plan &&
            memory->mishaps[i].id.node == id.node)
            return false;
    return node->type != NODE_KERNEL ||
           !(node_updates_on_device(node) || kernel_graph_calls(walk->plan, node->kernel).launch_graphs ||
             arguments_have(&node->kernel->arguments, ARGUMENT_GRAPH));
}

static NodeState walk_graph(const Walk *walk, uint32_t index, uint32_t turn);

static NodeState walk_conditional(const Walk *walk, const Node *node, uint32_t turn) {
    const uint32_t *value = &walk->values[node->conditional->handle];
    if (!node_is_loop(node)) {
        const uint32_t body = node->conditional->form == CONDITIONAL_SWITCH ? *value : !*value;
        return body < node->nested_count ? walk_graph(walk, node->first_nested + body, turn) : NODE_DONE;
    }
    NodeState state = NODE_DONE;
    while (*value && state == NODE_DONE)
        state = walk_graph(walk, node->first_nested, begin_turn(walk->observer, turn));
    return state;
}

// `next_operation` is where a batch goes on.
static NodeState walk_node(const Walk *walk, uint32_t index, uint32_t turn, uint32_t *next_operation) {
    const Node *node = plan_node(walk->plan, index);
    const NodeId id = {walk->plan_index, index};
    if (node->type == NODE_CONDITIONAL)
        return walk_conditional(walk, node, turn);
    if (node_is_child(node))
        return walk_graph(walk, node->first_nested, turn);
    if (node->is_disabled || (!node_touches_memory(node) && node->type != NODE_ALLOC))
        return NODE_DONE;
    for (bool is_done; node->type == NODE_BATCH_MEM_OP && *next_operation < node->batch->count; ++*next_operation) {
        if (!execute_operation(walk->observer, id, turn, &node->batch->ops[*next_operation], &is_done))
            return NODE_FAILED;
        if (!is_done)
            return NODE_PENDING;
    }
    if (!can_run_alone(walk, id)) {
        make_opaque(walk->observer, id, OPAQUE_NOT_ALONE);
        return NODE_STUCK;
    }
    progress_show("observing", (double)index / walk->plan->nodes->len);
    return node->type == NODE_BATCH_MEM_OP || execute_node(walk->observer, id, turn, walk->values) ? NODE_DONE
                                                                                                   : NODE_FAILED;
}

// A wait may be for a node that comes later, so the nodes are gone through for as long as that gets anywhere.
static NodeState walk_graph(const Walk *walk, uint32_t index, uint32_t turn) {
    const Graph *graph = plan_graph(walk->plan, index);
    g_autofree NodeState *states = g_new0(NodeState, graph->node_count + 1);
    g_autofree uint32_t *operations = g_new0(uint32_t, graph->node_count + 1);
    uint32_t done = 0;
    for (bool has_moved = true; has_moved && done < graph->node_count;) {
        const uint32_t executions = walk->observer->observation->executions->len;
        for (uint32_t i = 0; i < graph->node_count; i++) {
            const Node *node = plan_node(walk->plan, graph->first_node + i);
            bool is_ready = states[i] == NODE_PENDING;
            for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++)
                is_ready &= states[plan_edge(walk->plan, at)->from - graph->first_node] == NODE_DONE;
            if (is_ready && (states[i] = walk_node(walk, graph->first_node + i, turn, &operations[i])) == NODE_FAILED)
                return NODE_FAILED;
            done += is_ready && states[i] == NODE_DONE;
        }
        has_moved = walk->observer->observation->executions->len > executions;
    }
    for (uint32_t i = 0; i < graph->node_count; i++)
        if (states[i] != NODE_DONE)
            give_up_node(walk, graph->first_node + i);
    return done == graph->node_count ? NODE_DONE : NODE_STUCK;
}

// After a graph that is stuck, no data is true any more.
static NodeState walk_launch(const Walk *walk, NodeState state) {
    const Plan *plan = walk->plan;
    const uint32_t turn = begin_turn(walk->observer, NONE);
    for (uint32_t i = 0; i < plan->launch->len && state != NODE_FAILED; i++) {
        for (uint32_t handle = 0; handle < plan->conditionals->len; handle++)
            walk->values[handle] = plan_conditional(plan, handle)->conditional->initial;
        if (state == NODE_DONE)
            state = walk_graph(walk, plan_launch(plan, i)->graph, turn);
        else
            give_up_graph(walk, plan_launch(plan, i)->graph);
    }
    for (uint32_t i = 0; i < plan->graphs->len && state == NODE_STUCK; i++)
        if (plan_graph(plan, i)->is_argument)
            give_up_graph(walk, i);
    return state;
}

bool walk_run(NodeObserver *observer) {
    NodeState state = NODE_DONE;
    for (uint64_t launch = 0; launch < observer->runner->stage->plan->launches && state != NODE_FAILED; launch++) {
        const uint32_t index = observer->builds->len > 1 ? (uint32_t)launch : 0;
        const Plan *plan = ((const Build *)observer->builds->pdata[index])->plan;
        g_autofree uint32_t *values = g_new0(uint32_t, plan->conditionals->len + 1);
        const bool is_last_of_use = state == NODE_STUCK && observer->builds->len == 1;
        state = walk_launch(&(Walk){observer, plan, index, values}, state);
        if (is_last_of_use)
            break;
    }
    return state != NODE_FAILED;
}
