// Sets the observer up for a stage, and has it walk through a run and prove what it saw.
#include "observer.h"

#include "base/watchdog.h"

static gpointer key_of(NodeId id) {
    return GSIZE_TO_POINTER((uint64_t)id.plan << 32 | id.node);
}

void make_opaque(NodeObserver *observer, NodeId id, OpaqueReason reason) {
    if (g_hash_table_add(observer->opaque, key_of(id)))
        g_array_append_val(observer->observation->opaque, ((OpaqueNode){id, reason}));
}

bool is_opaque(const NodeObserver *observer, NodeId id) {
    return g_hash_table_contains(observer->opaque, key_of(id));
}

static void logged_run_clear(gpointer run) {
    g_free(((LoggedRun *)run)->values);
}

bool launch_observed(const NodeObserver *observer, NodeId id, LaunchPurpose purpose, uint32_t *values) {
    *observer->memory.now = (Mishap){id, purpose == LAUNCH_EXPERIMENT};
    sanitizer_set_tracking(purpose == LAUNCH_MARKING ? observer->tracker->on_device : 0);
    watchdog_begin("a node that was observed");
    const bool ok = launch_alone(observer->stepper, id, values);
    watchdog_end();
    sanitizer_set_tracking(0);
    if (ok)
        observer->memory.now->id.node = NONE;
    return ok;
}

static bool has_ended_a_try(const Stepper *stepper, NodeId id) {
    const ObserverMemory *memory = &((const NodeObserver *)stepper->context)->memory;
    for (uint32_t i = 0; i < memory->mishap_count; i++)
        if (!memory->mishaps[i].is_experiment && key_of(memory->mishaps[i].id) == key_of(id))
            return true;
    return false;
}

static void give_up(const Stepper *stepper, NodeId id, OpaqueReason reason) {
    make_opaque(stepper->context, id, reason);
}

Observation *observe_run(const Instruments *instruments, Runner *runner, ObserverMemory memory) {
    NodeObserver observer;
    g_autoptr(Stepper) stepper =
        stepper_new(runner, (StepHooks){execute_node, note_operation, has_ended_a_try, give_up}, &observer);
    if (!stepper)
        return NULL;
    g_autoptr(Observation) observation = observation_new();
    stepper->turns = observation->turns;
    g_autoptr(Tracker) tracker = tracker_new(instruments, runner->buffers, stepper->builds, observation);
    g_autoptr(GArray) log = g_array_new(false, false, sizeof(LoggedRun));
    g_autoptr(GHashTable) opaque = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) foreign_readers = g_array_new(false, false, sizeof(NodeId));
    g_array_set_clear_func(log, logged_run_clear);
    observer =
        (NodeObserver){runner, runner->device, stepper, tracker, observation, memory, log, opaque, foreign_readers};
    if (!tracker || !sanitizer_is_sound(runner->device->diags) || !stepper_walk(stepper) || !prove_log(&observer) ||
        !sanitizer_is_sound(runner->device->diags))
        return NULL;
    // Memory outside the buffers that no node writes, such as a table of constants, cannot carry data between them.
    for (uint32_t i = 0; i < foreign_readers->len && observer.has_foreign_writer; i++)
        make_opaque(&observer, g_array_index(foreign_readers, NodeId, i), OPAQUE_FOREIGN_MEMORY);
    return g_steal_pointer(&observation);
}
