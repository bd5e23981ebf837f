// Holds an observation, and finds the executions of each node in it.
#include "model/observation.h"

const char *const OPAQUE_REASONS[OPAQUE_REASON_COUNT] = {
    [OPAQUE_OTHER_RESULT] = "gives other results when memory that it was not seen to read is changed, or by chance",
    [OPAQUE_UNSEEN_WRITE] = "changes memory that it was not seen to write",
    [OPAQUE_EXPERIMENT_FAILED] = "faults or hangs when memory that it was not seen to read is changed",
    [OPAQUE_FOREIGN_MEMORY] = "uses memory that is no buffer of the file, such as the heap or a library's workspace",
    [OPAQUE_SCATTERED] = "touches too many separate ranges",
    [OPAQUE_HOST_FUNCTION] = "runs on the CPU",
    [OPAQUE_NOT_ALONE] = "cannot run alone",
    [OPAQUE_NOT_REACHED] = "may run after a node that cannot run alone",
};

Observation *observation_new(void) {
    const Observation observation = {
        g_array_new(false, false, sizeof(BufferId)), g_array_new(false, false, sizeof(uint32_t)),
        g_array_new(false, false, sizeof(Execution)), byte_set_new(), g_array_new(false, false, sizeof(OpaqueNode))};
    return g_memdup2(&observation, sizeof observation);
}

GArray *observation_array(const Observation *observation, uint32_t index) {
    return (GArray *[OBSERVATION_ARRAYS]){observation->buffers, observation->turns, observation->executions,
                                          observation->ranges, observation->opaque}[index];
}

void observation_free(Observation *observation) {
    for (uint32_t i = 0; observation && i < OBSERVATION_ARRAYS; i++)
        g_array_unref(observation_array(observation, i));
    g_free(observation);
}

void execution_add_ranges(const Observation *observation, const Execution *execution, uint32_t kinds, ByteSet *set) {
    uint64_t first = execution->first_range;
    for (SeenKind kind = 0; kind < SEEN_KIND_COUNT; first += execution->counts[kind++])
        if (kinds >> kind & 1 && execution->counts[kind])
            g_array_append_vals(set, byte_range_at(observation->ranges, (uint32_t)first), execution->counts[kind]);
}

ByteSet *execution_bytes(const Observation *observation, const Execution *execution, uint32_t kinds) {
    ByteSet *set = byte_set_new();
    execution_add_ranges(observation, execution, kinds, set);
    return byte_set_tidy(set);
}

ObservedRun *observed_run_new(const Observation *observation, const Plan *const *plans, uint32_t plan_count) {
    ObservedRun *run = g_new(ObservedRun, 1);
    *run = (ObservedRun){observation,
                         g_memdup2(plans, plan_count * sizeof(Plan *)),
                         plan_count,
                         g_array_new(false, false, sizeof(Buffer)),
                         g_new(GArray **, plan_count),
                         g_new(OpaqueReason *, plan_count)};
    for (uint32_t i = 0; i < plan_count; i++) {
        run->executions[i] = g_new0(GArray *, plans[i]->nodes->len + 1);
        run->opaque[i] = g_new0(OpaqueReason, plans[i]->nodes->len + 1);
    }
    for (uint32_t i = 0; i < observation->buffers->len; i++) {
        const BufferId id = g_array_index(observation->buffers, BufferId, i);
        const Plan *plan = plans[id.plan];
        g_array_append_vals(run->buffers,
                            id.buffer < plan->buffers->len
                                ? plan_buffer(plan, id.buffer)
                                : &g_array_index(plan->variables, Buffer, id.buffer - plan->buffers->len),
                            1);
    }
    for (uint32_t i = 0; i < observation->executions->len; i++) {
        const NodeId id = execution_at(observation, i)->id;
        GArray **own = &run->executions[id.plan][id.node];
        *own = g_array_append_val(*own ? *own : g_array_new(false, false, sizeof(uint32_t)), i);
    }
    for (uint32_t i = observation->opaque->len; i-- > 0;) {
        const OpaqueNode *node = &g_array_index(observation->opaque, OpaqueNode, i);
        run->opaque[node->id.plan][node->id.node] = node->reason;
    }
    return run;
}

void observed_run_free(ObservedRun *run) {
    if (!run)
        return;
    for (uint32_t i = 0; i < run->plan_count; i++) {
        for (uint32_t node = 0; node < run->plans[i]->nodes->len; node++)
            g_clear_pointer(&run->executions[i][node], g_array_unref);
        g_free(run->executions[i]);
        g_free(run->opaque[i]);
    }
    g_array_unref(run->buffers);
    g_free(run->executions);
    g_free(run->opaque);
    g_free((gpointer)run->plans);
    g_free(run);
}

ByteSet *observed_bytes(const ObservedRun *run, NodeId id, uint32_t kinds) {
    const GArray *own = run->executions[id.plan][id.node];
    ByteSet *set = byte_set_new();
    for (uint32_t i = 0; own && i < own->len; i++)
        execution_add_ranges(run->observation, execution_at(run->observation, g_array_index(own, uint32_t, i)), kinds,
                             set);
    return byte_set_tidy(set);
}

char *observed_text(const ObservedRun *run, const ByteSet *set) {
    const ByteRange *ranges = byte_range_at(set, 0);
    uint32_t count = 1;
    while (count < set->len && ranges[count].buffer == ranges->buffer)
        count++;
    g_autofree char *first = byte_ranges_text(observed_buffer(run, ranges->buffer), ranges, count);
    return g_strdup_printf("%s%s (%s)", first, count < set->len ? " and more" : "",
                           format_bytes(byte_set_count(set)).text);
}
