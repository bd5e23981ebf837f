// Sets the observer up for a stage, and has it walk through a run and prove what it saw.
#include "observer.h"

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

Observation *observe_run(const Instruments *instruments, Runner *runner, ObserverMemory memory) {
    g_autoptr(GPtrArray) builds = g_ptr_array_new_with_free_func((GDestroyNotify)build_unref);
    uint32_t conditionals = 0;
    for (uint32_t i = 0; i < stage_plan_count(runner->stage); i++) {
        g_ptr_array_add(builds, build_new(runner->buffers, stage_plan(runner->stage, i)));
        conditionals = MAX(conditionals, stage_plan(runner->stage, i)->conditionals->len);
        if (!builds->pdata[i])
            return NULL;
    }
    for (uint32_t i = 0; i < runner->buffers->count; i++)
        if (!buffers_copy_array(runner->buffers, i, ARRAY_TO_MIRROR))
            return NULL;
    g_autoptr(Observation) observation = observation_new();
    g_autoptr(Tracker) tracker = tracker_new(instruments, runner->buffers, builds, observation);
    g_autoptr(GArray) log = g_array_new(false, false, sizeof(LoggedRun));
    g_autoptr(GHashTable) opaque = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) foreign_readers = g_array_new(false, false, sizeof(NodeId));
    g_array_set_clear_func(log, logged_run_clear);
    NodeObserver observer = {runner, runner->device, builds,         tracker, observation, memory,
                             log,    opaque,         foreign_readers};
    if (!tracker || !tracker_allocate(tracker, conditionals * sizeof(uint32_t), &observer.answers) ||
        !sanitizer_is_sound(runner->device->diags) || !walk_run(&observer) || !prove_log(&observer) ||
        !sanitizer_is_sound(runner->device->diags))
        return NULL;
    // Memory outside the buffers that no node writes, such as a table of constants, cannot carry data between them.
    for (uint32_t i = 0; i < foreign_readers->len && observer.has_foreign_writer; i++)
        make_opaque(&observer, g_array_index(foreign_readers, NodeId, i), OPAQUE_FOREIGN_MEMORY);
    return g_steal_pointer(&observation);
}
