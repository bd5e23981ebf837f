// Adds up when each node ran, and finds the critical path.
#include "result/profile.h"

// The longest chain that ends in a node.
typedef struct {
    NodeTime *time; // or NULL
    double length_us;
    uint32_t previous; // or NONE
} Link;

typedef struct {
    const Plan *plan;
    Profile *profile;
    GHashTable *by_path; // the index in the profile's nodes, plus one
    Link *links;         // by node
    uint32_t *lasts;     // by graph: the end of its longest chain, or NONE
} ProfileBuilder;

DEFINE_ORDER(compare_starts, NodeExecution, item->start_ns)

static const char *function_of(const Plan *plan, const Node *node) {
    const uint32_t symbol = node_symbol(node);
    return symbol != NONE && !node->is_internal ? plan_symbol(plan, symbol)->name : NULL;
}

static uint32_t find_or_add_node(const ProfileBuilder *builder, const NodeExecution *execution) {
    Profile *profile = builder->profile;
    g_autofree char *path = node_path(execution->plan, execution->node);
    const uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(builder->by_path, path));
    if (known)
        return known - 1;
    const NodeTime time = {arena_strdup(profile->arena, path), execution->plan, execution->node,
                           function_of(execution->plan, execution->node)};
    g_array_append_val(profile->nodes, time);
    g_hash_table_insert(builder->by_path, (gpointer)time.path, GUINT_TO_POINTER(profile->nodes->len));
    return profile->nodes->len - 1;
}

static void add_activities(const ProfileBuilder *builder, const GArray *executions) {
    Profile *profile = builder->profile;
    for (uint32_t i = 0; i < executions->len; i++) {
        const NodeExecution *execution = &g_array_index(executions, NodeExecution, i);
        const uint64_t origin = g_array_index(executions, NodeExecution, 0).start_ns;
        const Activity activity = {find_or_add_node(builder, execution), (double)(execution->start_ns - origin) / 1e3,
                                   (double)(execution->end_ns - origin) / 1e3};
        g_array_append_val(profile->activities, activity);
        profile_node(profile, activity.node)->count++;
        profile_node(profile, activity.node)->total_us += activity.end_us - activity.start_us;
        profile->span_us = MAX(profile->span_us, activity.end_us);
    }
}

static double graph_length(const ProfileBuilder *builder, uint32_t graph) {
    return builder->lasts[graph] == NONE ? 0 : builder->links[builder->lasts[graph]].length_us;
}

static Link link_node(const ProfileBuilder *builder, const Node *node) {
    g_autofree char *path = node_path(builder->plan, node);
    const uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(builder->by_path, path));
    Link link = {known ? profile_node(builder->profile, known - 1) : NULL, 0, NONE};
    for (uint32_t i = 0; i < node->edge_count; i++) {
        const uint32_t from = plan_edge(builder->plan, node->first_edge + i)->from;
        if (link.previous == NONE || builder->links[from].length_us > link.length_us) {
            link.length_us = builder->links[from].length_us;
            link.previous = from;
        }
    }
    link.length_us += link.time ? link.time->total_us : 0;
    for (uint32_t i = 0; i < node->nested_count; i++)
        link.length_us += graph_length(builder, node->first_nested + i);
    return link;
}

// Backwards, so that the graphs in a node are done before it. Of equal chains the later is taken, which ends in a sink.
static void link_graphs(const ProfileBuilder *builder) {
    for (uint32_t index = builder->plan->graphs->len; index-- > 0;) {
        const Graph *graph = plan_graph(builder->plan, index);
        builder->lasts[index] = NONE;
        for (uint32_t i = graph->first_node; i < graph->first_node + graph->node_count; i++) {
            builder->links[i] = link_node(builder, plan_node(builder->plan, i));
            if (builder->links[i].length_us >= graph_length(builder, index))
                builder->lasts[index] = i;
        }
    }
}

// `pending` is a stack of nodes, so a chain goes on it from its end.
static void push_chain(const ProfileBuilder *builder, uint32_t graph, GArray *pending) {
    for (uint32_t at = builder->lasts[graph]; at != NONE; at = builder->links[at].previous)
        g_array_append_val(pending, at);
}

static void name_chain(const ProfileBuilder *builder, uint32_t graph) {
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(uint32_t));
    push_chain(builder, graph, pending);
    while (pending->len) {
        const uint32_t index = g_array_index(pending, uint32_t, pending->len - 1);
        const Node *node = plan_node(builder->plan, index);
        g_array_set_size(pending, pending->len - 1);
        if (builder->links[index].time)
            builder->links[index].time->is_critical = true;
        if (!node->nested_count && !node->is_internal && !node->is_disabled)
            g_ptr_array_add(builder->profile->critical_path, node_path(builder->plan, node));
        for (uint32_t i = node->nested_count; i-- > 0;)
            if (graph_length(builder, node->first_nested + i) > 0)
                push_chain(builder, node->first_nested + i, pending);
    }
}

// A graph that is launched twice has the times of both launches in it already.
static double stream_length(const ProfileBuilder *builder, uint32_t stream, GArray *graphs) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    double length_us = 0;
    g_array_set_size(graphs, 0);
    for (uint32_t i = 0; i < builder->plan->launch->len; i++) {
        const Launch *launch = plan_launch(builder->plan, i);
        if (launch->stream == stream && g_hash_table_add(seen, GUINT_TO_POINTER(launch->graph))) {
            length_us += graph_length(builder, launch->graph);
            g_array_append_val(graphs, launch->graph);
        }
    }
    return length_us;
}

static void find_critical_path(const ProfileBuilder *builder) {
    g_autoptr(GArray) graphs = g_array_new(false, false, sizeof(uint32_t));
    link_graphs(builder);
    uint32_t longest = 0;
    for (uint32_t stream = 1; stream < builder->plan->streams->len; stream++)
        if (stream_length(builder, stream, graphs) > stream_length(builder, longest, graphs))
            longest = stream;
    builder->profile->critical_us = stream_length(builder, longest, graphs);
    for (uint32_t i = 0; i < graphs->len; i++)
        name_chain(builder, g_array_index(graphs, uint32_t, i));
}

Profile *profile_new(const Plan *plan, GArray *executions) {
    Profile *profile = g_new(Profile, 1);
    *profile = (Profile){g_array_new(false, false, sizeof(NodeTime)),
                         g_array_new(false, false, sizeof(Activity)),
                         .critical_path = g_ptr_array_new_with_free_func(g_free),
                         .arena = arena_new(),
                         g_array_new(false, false, sizeof(FunctionTime)),
                         g_array_new(false, false, sizeof(LabelTime))};
    g_autoptr(GHashTable) by_path = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree Link *links = g_new0(Link, plan->nodes->len + 1);
    g_autofree uint32_t *lasts = g_new0(uint32_t, plan->graphs->len + 1);
    const ProfileBuilder builder = {plan, profile, by_path, links, lasts};
    g_array_sort(executions, compare_starts);
    add_activities(&builder, executions);
    find_critical_path(&builder);
    return profile;
}

void profile_free(Profile *profile) {
    if (!profile)
        return;
    g_array_unref(profile->nodes);
    g_array_unref(profile->activities);
    g_array_unref(profile->functions);
    g_array_unref(profile->labels);
    g_ptr_array_unref(profile->critical_path);
    arena_free(profile->arena);
    g_free(profile);
}
