// Sums an observation up by node, and follows the data from writers to readers.
#include "result/observed.h"

// Where a set has more ranges than this in one buffer, they are given as one span.
enum { MOST_VIEWS_PER_BUFFER = 16 };

static GPtrArray *list_views(const ObservedRun *run, const ByteSet *set) {
    GPtrArray *views = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t first = 0, end = 0; first < set->len; first = end) {
        const ByteRange *ranges = byte_range_at(set, first);
        while (end < set->len && byte_range_at(set, end)->buffer == ranges->buffer)
            end++;
        const Buffer *buffer = observed_buffer(run, ranges->buffer);
        const uint32_t count = end - first;
        const bool is_split =
            count <= MOST_VIEWS_PER_BUFFER && !byte_ranges_are_view(buffer, ranges, count, &(View){0});
        for (uint32_t i = 0; i < (is_split ? count : 1); i++)
            g_ptr_array_add(views, byte_ranges_text(buffer, ranges + i, is_split ? 1 : count));
    }
    return views;
}

static void seen_node_clear(gpointer node) {
    g_ptr_array_unref(((SeenNode *)node)->reads);
    g_ptr_array_unref(((SeenNode *)node)->writes);
}

// Nodes of several plans count as one if they have the same path. Returns its index by plan and node.
static uint32_t **list_nodes(const ObservedRun *run, ObservedSummary *summary) {
    uint32_t **indexes = ARENA_NEW(summary->arena, uint32_t *, run->plan_count);
    g_autoptr(GHashTable) by_path = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t p = 0; p < run->plan_count; p++) {
        const Plan *plan = run->plans[p];
        indexes[p] = ARENA_NEW(summary->arena, uint32_t, plan->nodes->len + 1);
        for (uint32_t i = 0; i < plan->nodes->len; i++) {
            const Node *node = plan_node(plan, i);
            const Graph *root = root_graph(plan, node);
            indexes[p][i] = NONE;
            if (!node_touches_memory(node) || !graph_is_instantiated(root))
                continue;
            g_autofree char *path = node_path(plan, node);
            if (!g_hash_table_contains(by_path, path)) {
                const SeenNode seen = {arena_strdup(summary->arena, path), node};
                g_hash_table_insert(by_path, (gpointer)seen.path, GUINT_TO_POINTER(summary->nodes->len));
                g_array_append_val(summary->nodes, seen);
            }
            indexes[p][i] = GPOINTER_TO_UINT(g_hash_table_lookup(by_path, path));
            SeenNode *seen = seen_node(summary, indexes[p][i]);
            seen->opacity = seen->opacity ? seen->opacity : run->opaque[p][i];
        }
    }
    return indexes;
}

// Adds to `all` the bytes that the execution accessed in those ways, and returns how many they are.
static uint64_t add_execution(const Observation *observation, const Execution *execution, uint32_t kinds,
                              ByteSet *all) {
    g_autoptr(ByteSet) own = byte_set_new();
    execution_add_ranges(observation, execution, kinds, own);
    byte_set_tidy(own);
    g_array_append_vals(all, own->data, own->len);
    return byte_set_count(own);
}

static void add_sets(const ObservedRun *run, ObservedSummary *summary, uint32_t *const *indexes) {
    const Observation *observation = run->observation;
    const uint32_t count = summary->nodes->len;
    g_autoptr(GPtrArray) sets = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    // The reads and the writes each have a set for each node, and then one for all nodes.
    for (uint32_t i = 0; i < 2 * count + 2; i++)
        g_ptr_array_add(sets, byte_set_new());
    ByteSet *const *reads = (ByteSet *const *)sets->pdata;
    ByteSet *const *writes = reads + count + 1;
    for (uint32_t i = 0; i < count; i++)
        seen_node(summary, i)->is_exact = !seen_node(summary, i)->opacity;
    for (uint32_t i = 0; i < observation->executions->len; i++) {
        const Execution *execution = execution_at(observation, i);
        const uint32_t index = indexes[execution->id.plan][execution->id.node];
        if (index == NONE)
            continue;
        seen_node(summary, index)->count++;
        seen_node(summary, index)->is_exact &= !execution->counts[SEEN_ASSUMED];
        seen_node(summary, index)->moved_bytes +=
            add_execution(observation, execution, SEEN_ALL & ~SEEN_BIT(WRITE), reads[index]) +
            add_execution(observation, execution, SEEN_OUTPUTS, writes[index]);
    }
    for (uint32_t i = 0; i < count; i++) {
        SeenNode *seen = seen_node(summary, i);
        seen->read_bytes = byte_set_count(byte_set_tidy(reads[i]));
        seen->written_bytes = byte_set_count(byte_set_tidy(writes[i]));
        seen->reads = list_views(run, reads[i]);
        seen->writes = list_views(run, writes[i]);
        g_array_append_vals(reads[count], reads[i]->data, reads[i]->len);
        g_array_append_vals(writes[count], writes[i]->data, writes[i]->len);
    }
    summary->read_bytes = byte_set_count(byte_set_tidy(reads[count]));
    summary->written_bytes = byte_set_count(byte_set_tidy(writes[count]));
}

typedef struct {
    GArray *flows;
    GHashTable *known; // by the two nodes: an index plus 1
    uint32_t reader;
} FlowFinder;

static void add_flow(void *context, ByteRange part, uint32_t writer) {
    const FlowFinder *finder = context;
    if (writer == NONE)
        return;
    gpointer key = GSIZE_TO_POINTER((uint64_t)writer << 32 | finder->reader);
    if (!g_hash_table_contains(finder->known, key))
        g_hash_table_insert(
            finder->known, key,
            GUINT_TO_POINTER(g_array_append_val(finder->flows, ((DataFlow){writer, finder->reader}))->len));
    g_array_index(finder->flows, DataFlow, GPOINTER_TO_UINT(g_hash_table_lookup(finder->known, key)) - 1).bytes +=
        (uint64_t)(part.end - part.first);
}

static void add_flows(const Observation *observation, const ObservedSummary *summary, uint32_t *const *indexes) {
    g_autoptr(ByteMap) writers = byte_map_new();
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < observation->executions->len; i++) {
        const Execution *execution = execution_at(observation, i);
        FlowFinder finder = {summary->flows, known, indexes[execution->id.plan][execution->id.node]};
        g_autoptr(ByteSet) inputs = execution_bytes(observation, execution, SEEN_INPUTS);
        g_autoptr(ByteSet) outputs = execution_bytes(observation, execution, SEEN_OUTPUTS);
        for (uint32_t k = 0; k < inputs->len; k++)
            byte_map_visit(writers, *byte_range_at(inputs, k), add_flow, &finder);
        for (uint32_t k = 0; k < outputs->len; k++)
            byte_map_set(writers, *byte_range_at(outputs, k), finder.reader);
    }
}

ObservedSummary *observed_summary_new(const ObservedRun *run) {
    ObservedSummary *summary = g_new(ObservedSummary, 1);
    *summary = (ObservedSummary){g_array_new(false, false, sizeof(SeenNode)),
                                 g_array_new(false, false, sizeof(DataFlow)), .arena = arena_new()};
    g_array_set_clear_func(summary->nodes, seen_node_clear);
    uint32_t *const *indexes = list_nodes(run, summary);
    for (uint32_t i = 0; i < summary->nodes->len; i++)
        summary->opaque_count += seen_node(summary, i)->opacity != OPAQUE_NOT;
    add_sets(run, summary, indexes);
    add_flows(run->observation, summary, indexes);
    return summary;
}

// A node that ran another number of times in the profile has no time to go with its bytes.
void observed_add_times(const ObservedSummary *summary, const Profile *profile) {
    g_autoptr(GHashTable) by_path = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < profile->nodes->len; i++)
        g_hash_table_insert(by_path, (gpointer)profile_node(profile, i)->path, profile_node(profile, i));
    for (uint32_t i = 0; i < summary->nodes->len; i++) {
        SeenNode *seen = seen_node(summary, i);
        const NodeTime *time = g_hash_table_lookup(by_path, seen->path);
        seen->total_us = time && time->count == seen->count && !seen->opacity ? time->total_us : 0;
    }
}

void observed_summary_free(ObservedSummary *summary) {
    if (!summary)
        return;
    g_array_unref(summary->nodes);
    g_array_unref(summary->flows);
    arena_free(summary->arena);
    g_free(summary);
}
