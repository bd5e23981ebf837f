// Gives an observation to the search for races, and reports overruns and reads of graph memory that nothing wrote.
#include "analysis/analyse.h"

#include "checks.h"

#include <inttypes.h>

static void find_races(const ObservedRun *run, uint32_t index, GArray *byte_buffers, GArray *races,
                       Diagnostics *diags) {
    g_auto(PlanWithVariables) whole = plan_with_variables(run->plans[index]);
    g_autoptr(GArray) flags = g_array_new(false, false, sizeof(FlagValue));
    whole.final_flags = flags;
    g_autoptr(Timeline) timeline = timeline_new(&whole);
    follow_waits(timeline, NULL, NULL);
    Plan seen = whole;
    seen.buffers = byte_buffers;
    seen.races = races;
    timeline->plan = &seen;
    timeline->observed = run;
    timeline->observed_plan = index;
    check_observed_races(timeline, diags);
    report_incomplete(timeline, diags);
}

static void report_overrun(const ObservedRun *run, const Execution *execution, Diagnostics *diags) {
    const Node *node = observed_node(run, execution->id);
    const ByteRange *range = &execution->overrun;
    const Buffer *buffer = observed_buffer(run, range->buffer);
    const int64_t size = (int64_t)buffer_bytes(buffer);
    const bool has_stated = node_stated(node);
    g_autofree char *path = node_path(run->plans[execution->id.plan], node);
    g_autofree char *bytes = byte_ranges_text(buffer, range, 1);
    g_autofree char *where =
        range->first >= size || range->end <= 0
            ? g_strdup_printf("up to %" PRId64 " bytes %s of '%s'", range->end > 0 ? range->end - size : -range->first,
                              range->end > 0 ? "past the end" : "before the start", buffer->name)
            : g_strdup_printf("%s, which is outside %s", bytes,
                              has_stated ? "its 'reads' and 'writes'" : "the views that it is given");
    Diagnostic *error = diag_error(diags, DIAG_OVERRUN, node_place(node), "'%s' %s %s", path,
                                   execution->overrun_writes ? "writes" : "reads", where);
    diag_help(diag_node(error, path), "%s",
              has_stated ? "mend the kernel, or the views that the node states"
                         : "mend the kernel's bounds, or give it the whole view that it uses; one element stands for a "
                           "bare pointer");
}

static void collect_unwritten(void *unwritten, ByteRange part, uint32_t writer) {
    g_array_append_vals(unwritten, &part, writer == NONE);
}

// Returns whether it found bytes to warn of.
static bool check_initialised(const ObservedRun *run, const Execution *execution, const ByteMap *writers,
                              Diagnostics *diags) {
    const Plan *plan = run->plans[execution->id.plan];
    const Node *node = observed_node(run, execution->id);
    g_autoptr(ByteSet) inputs = execution_bytes(run->observation, execution, SEEN_BIT(READ) | SEEN_BIT(ATOMIC));
    g_autoptr(ByteSet) unwritten = byte_set_new();
    for (uint32_t i = 0; i < inputs->len; i++) {
        const ByteRange *range = byte_range_at(inputs, i);
        const Buffer *buffer = observed_buffer(run, range->buffer);
        if (buffer->memory == MEMORY_GRAPH)
            byte_map_visit(
                writers,
                (ByteRange){range->buffer, MAX(range->first, 0), MIN(range->end, (int64_t)buffer_bytes(buffer))},
                collect_unwritten, unwritten);
    }
    if (!unwritten->len || is_allowed(plan, node, DIAG_UNINITIALISED))
        return false;
    g_autofree char *path = node_path(plan, node);
    g_autofree char *bytes = observed_text(run, byte_set_tidy(unwritten));
    diag_help(diag_node(diag_warning(diags, DIAG_UNINITIALISED, node_place(node),
                                     "'%s' reads %s, which nothing has written", path, bytes),
                        path),
              "graph memory starts with whatever was there; fill it first, as a memset does");
    return true;
}

// The buffer of an alloc node, or NONE. Launches share it by its name.
static uint32_t allocated_by(const ObservedRun *run, const Plan *plan, const Node *node) {
    const Buffer *own = node->type == NODE_ALLOC ? plan_buffer(plan, node->buffer) : NULL;
    for (uint32_t i = 0; own && i < run->buffers->len; i++)
        if (observed_buffer(run, i)->memory == MEMORY_GRAPH &&
            buffer_bytes(observed_buffer(run, i)) == buffer_bytes(own) &&
            g_str_equal(observed_buffer(run, i)->name, own->name))
            return i;
    return NONE;
}

// All the nodes of one `for` share one report. An opaque node may have written all that was allocated before it.
static void check_executions(const ObservedRun *run, Diagnostics *diags) {
    g_autoptr(ByteMap) writers = byte_map_new();
    g_autoptr(GHashTable) overrunning = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) warned = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < run->observation->executions->len; i++) {
        const Execution *execution = execution_at(run->observation, i);
        const Node *node = observed_node(run, execution->id);
        const uint32_t allocated = allocated_by(run, run->plans[execution->id.plan], node);
        const bool is_opaque = run->opaque[execution->id.plan][execution->id.node];
        if (execution->overrun.first < execution->overrun.end && g_hash_table_add(overrunning, (gpointer)node->source))
            report_overrun(run, execution, diags);
        if (!is_opaque && !g_hash_table_contains(warned, node->source) &&
            check_initialised(run, execution, writers, diags))
            g_hash_table_add(warned, (gpointer)node->source);
        g_autoptr(ByteSet) written = execution_bytes(run->observation, execution, SEEN_OUTPUTS);
        for (uint32_t k = 0; is_opaque && k < run->buffers->len; k++)
            g_array_append_val(written, ((ByteRange){k, 0, INT64_MAX}));
        for (uint32_t k = 0; k < written->len; k++)
            if (observed_buffer(run, byte_range_at(written, k)->buffer)->memory == MEMORY_GRAPH)
                byte_map_set(writers, *byte_range_at(written, k), i);
        if (allocated != NONE)
            byte_map_set(writers, (ByteRange){allocated, 0, INT64_MAX}, NONE);
    }
}

uint32_t analyse_observed(const ObservedRun *run, GArray *races, Diagnostics *diags) {
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(Race));
    g_autoptr(GArray) byte_buffers = g_array_copy(run->buffers);
    for (uint32_t i = 0; i < byte_buffers->len; i++) {
        Buffer *buffer = &g_array_index(byte_buffers, Buffer, i);
        buffer->shape = (Shape){1, {buffer_bytes(buffer)}};
        buffer->dtype = DTYPE_U8;
    }
    check_executions(run, diags);
    uint32_t most = 0;
    for (uint32_t i = 0; i < run->plan_count; i++) {
        const uint32_t before = found->len;
        if (!plan_is_chain(run->plans[i]))
            find_races(run, i, byte_buffers, found, diags);
        most = MAX(most, found->len - before);
    }
    if (races)
        g_array_append_vals(races, found->data, found->len);
    return most;
}
