// Runs one node on the true data, finds its sets, and logs what its proof will need.
#include "observer.h"

#include <string.h>

// The log is proved and emptied once it has this much.
static const uint64_t LOG_BYTES = 2ULL << 30;

typedef struct {
    ByteSet *of[SEEN_KIND_COUNT];
} SeenSets;

static SeenSets seen_sets_new(void) {
    SeenSets sets;
    for (SeenKind kind = 0; kind < SEEN_KIND_COUNT; kind++)
        sets.of[kind] = byte_set_new();
    return sets;
}

static void seen_sets_clear(SeenSets *sets) {
    for (SeenKind kind = 0; kind < SEEN_KIND_COUNT; kind++)
        g_array_unref(sets->of[kind]);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SeenSets, seen_sets_clear)

static Execution *add_execution(const NodeObserver *observer, Execution execution, const SeenSets *sets) {
    Observation *observation = observer->observation;
    execution.first_range = observation->ranges->len;
    for (SeenKind kind = 0; kind < SEEN_KIND_COUNT; kind++) {
        execution.counts[kind] = sets->of[kind]->len;
        g_array_append_vals(observation->ranges, sets->of[kind]->data, sets->of[kind]->len);
    }
    g_array_append_val(observation->executions, execution);
    return execution_at(observation, observation->executions->len - 1);
}

static bool act_once(Tracker *tracker, const ByteSet *set, PieceAction action) {
    const LogMark mark = log_mark(tracker);
    Pieces pieces;
    const bool ok = pieces_make(tracker, NULL, NULL, set, &pieces) && pieces_act(tracker, pieces, action, false);
    log_return(tracker, mark);
    return ok;
}

// An experiment has ended an earlier try, with this node or another of its function.
static bool spoils_experiments(const NodeObserver *observer, NodeId id) {
    const char *name = plan_symbol(build_of(observer, id)->plan, node_symbol(node_of(observer, id)))->name;
    for (uint32_t i = 0; i < observer->memory.mishap_count; i++) {
        const Mishap *mishap = &observer->memory.mishaps[i];
        if (mishap->is_experiment &&
            strcmp(name, plan_symbol(build_of(observer, mishap->id)->plan, node_symbol(node_of(observer, mishap->id)))
                             ->name) == 0)
            return true;
    }
    return false;
}

// The driver's own code keeps the values of handles, and the barrier of a cooperative grid, outside all buffers.
static void judge_foreign_memory(NodeObserver *observer, NodeId id, uint32_t found) {
    const Node *node = node_of(observer, id);
    if (node->type == NODE_KERNEL && kernel_has_attribute(node->kernel, ATTRIBUTE_COOPERATIVE))
        found &= ~(uint32_t)(FOUND_FOREIGN_ATOMIC | FOUND_FOREIGN_READ);
    if (arguments_have(node_arguments(node), ARGUMENT_HANDLE))
        return;
    if (found & (FOUND_FOREIGN_WRITE | FOUND_FOREIGN_ATOMIC)) {
        observer->has_foreign_writer = true;
        make_opaque(observer, id, OPAQUE_FOREIGN_MEMORY);
    } else if (found & FOUND_FOREIGN_READ) {
        g_array_append_val(observer->foreign_readers, id);
    }
}

// `before` has the values of the conditionals that it runs with, and `values` gets those that it leaves.
static bool find_sets(NodeObserver *observer, NodeId id, const uint32_t *before, uint32_t *values,
                      const SeenSets *sets) {
    Tracker *tracker = observer->tracker;
    g_auto(Suspects) suspects = {0};
    if (!suspects_find(observer, id, &suspects))
        return false;
    g_autoptr(ByteSet) tensors = byte_set_new();
    for (uint32_t i = 0; i < suspects.tensors->len; i++)
        byte_set_join(tensors, suspects.tensors->pdata[i]);
    uint32_t found = 0;
    bool is_scattered = false;
    if (!act_once(tracker, tensors, PIECE_SAVE) || !launch_observed(observer, id, LAUNCH_MARKING, values) ||
        !act_once(tracker, tensors, PIECE_MARK_CHANGED) ||
        !tracker_take_marks(tracker, sets->of, &found, &is_scattered))
        return false;
    judge_foreign_memory(observer, id, found);
    if (is_scattered || spoils_experiments(observer, id))
        make_opaque(observer, id, is_scattered ? OPAQUE_SCATTERED : OPAQUE_EXPERIMENT_FAILED);
    if (tensors->len && !is_opaque(observer, id) && !suspects_settle(observer, id, &suspects, before, sets->of))
        return false;
    byte_set_join(sets->of[SEEN_ASSUMED], suspects.read);
    const SeenKind excluded[][2] = {{SEEN_ASSUMED, SEEN_READ}, {SEEN_WRITE, SEEN_ATOMIC}};
    // A change that was found in a tensor may be that of an atomic update which was seen.
    for (size_t i = 0; i < (tensors->len ? G_N_ELEMENTS(excluded) : 1); i++) {
        g_autoptr(ByteSet) rest = byte_set_without(sets->of[excluded[i][0]], sets->of[excluded[i][1]]);
        byte_set_join(g_array_set_size(sets->of[excluded[i][0]], 0), rest);
    }
    return true;
}

static bool execute_kernel(NodeObserver *observer, NodeId id, uint32_t turn, uint32_t *values) {
    Tracker *tracker = observer->tracker;
    const size_t count = arguments_have(node_arguments(node_of(observer, id)), ARGUMENT_HANDLE)
                             ? build_of(observer, id)->plan->conditionals->len
                             : 0;
    g_autofree uint32_t *logged = count ? memcpy(g_new(uint32_t, 2 * count), values, count * sizeof *values) : NULL;
    g_auto(SeenSets) sets = seen_sets_new();
    Execution execution = {id, turn};
    if (!find_sets(observer, id, logged ? logged : values, values, &sets) ||
        !find_overrun(observer, sets.of, &execution))
        return false;
    const Execution *added = add_execution(observer, execution, &sets);
    if (is_opaque(observer, id))
        return pieces_act(tracker, tracker->everything, PIECE_SAVE, false);
    g_autoptr(ByteSet) inputs = execution_bytes(observer->observation, added, SEEN_INPUTS);
    g_autoptr(ByteSet) outputs = execution_bytes(observer->observation, added, SEEN_OUTPUTS);
    LoggedRun run = {id};
    if (!pieces_make(tracker, inputs, outputs, NULL, &run.pieces) ||
        !pieces_act(tracker, run.pieces, PIECE_RECORD, false))
        return false;
    if (logged)
        memcpy(logged + count, values, count * sizeof *values);
    run.values = g_steal_pointer(&logged);
    g_array_append_val(observer->log, run);
    return tracker->log_bytes < LOG_BYTES || prove_log(observer);
}

static void add_stated_sets(const NodeObserver *observer, NodeId id, const Node *node, const SeenSets *sets) {
    const Plan *plan = build_of(observer, id)->plan;
    g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
    node_accesses(plan, node, accesses);
    for (uint32_t i = 0; i < accesses->len; i++) {
        const Access *access = &g_array_index(accesses, Access, i);
        if (access->mode == ACCESS_READ || access->mode == ACCESS_WRITE || access->mode == ACCESS_WAIT)
            tracker_add_view(observer->tracker, plan, id.plan, access->view,
                             sets->of[access->mode == ACCESS_WRITE ? SEEN_WRITE : SEEN_READ]);
    }
    byte_set_tidy(sets->of[SEEN_READ]);
    byte_set_tidy(sets->of[SEEN_WRITE]);
}

// What a copy, a memset or a `print` touches is what its views say, and needs no proof.
bool execute_node(Stepper *stepper) {
    NodeObserver *observer = stepper->context;
    const NodeId id = stepper->now.id;
    const Node *node = node_of(observer, id);
    if (node->type == NODE_FREE)
        return true;
    if (node->type == NODE_KERNEL || node->is_call)
        return execute_kernel(observer, id, stepper->turn, stepper->values);
    g_auto(SeenSets) sets = seen_sets_new();
    add_stated_sets(observer, id, node, &sets);
    add_execution(observer, (Execution){id, stepper->turn}, &sets);
    const bool is_function = node->type == NODE_HOST && node->host->action == HOST_FUNCTION;
    if (is_function)
        make_opaque(observer, id, OPAQUE_HOST_FUNCTION);
    if (!is_function && node->type != NODE_MEMCPY && node->type != NODE_MEMSET)
        return true;
    return launch_observed(observer, id, LAUNCH_PLAIN, stepper->values) &&
           (is_function ? pieces_act(observer->tracker, observer->tracker->everything, PIECE_SAVE, false)
                        : act_once(observer->tracker, sets.of[SEEN_WRITE], PIECE_SAVE));
}

bool note_operation(Stepper *stepper, const MemOp *op) {
    const NodeObserver *observer = stepper->context;
    const NodeId id = stepper->now.id;
    g_auto(SeenSets) sets = seen_sets_new();
    add_stated_sets(observer, id, &(Node){.type = NODE_BATCH_MEM_OP, .batch = &(BatchNode){op, 1}}, &sets);
    add_execution(observer, (Execution){id, stepper->turn}, &sets);
    return act_once(observer->tracker, sets.of[SEEN_WRITE], PIECE_SAVE);
}
