// The schedule that a graph would have on a GPU without limits, and the rewrites that favour its critical path.
#include "rewriter.h"

// A node with less slack than this share of the whole is as good as on the critical path.
static const double LEAST_SLACK = 0.002;

NodeTimes *schedule_nodes(const Plan *plan, const double *node_us) {
    NodeTimes *times = g_new0(NodeTimes, plan->nodes->len + 1);
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        times[i].last_source = NONE;
        for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++) {
            const uint32_t from = plan_edge(plan, at)->from;
            if (times[from].end_us > times[i].start_us)
                times[i] = (NodeTimes){.start_us = times[from].end_us, .last_source = from};
        }
        times[i].us = node->origin == NONE ? NODE_US : node_us[node->origin];
        times[i].end_us = times[i].start_us + times[i].us;
    }
    for (uint32_t i = plan->nodes->len; i-- > 0;) {
        const Node *node = plan_node(plan, i);
        times[i].remaining_us += times[i].us;
        for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++) {
            NodeTimes *source = &times[plan_edge(plan, at)->from];
            source->remaining_us = MAX(source->remaining_us, times[i].remaining_us);
        }
    }
    return times;
}

uint32_t last_to_end(const Graph *graph, const NodeTimes *times) {
    uint32_t last = NONE;
    for (uint32_t i = graph->first_node; i < graph->first_node + graph->node_count; i++)
        last = last == NONE || times[i].end_us > times[last].end_us ? i : last;
    return last;
}

static int compare_urgency(gconstpointer a, gconstpointer b, gpointer times) {
    const double first = ((const NodeTimes *)times)[*(const uint32_t *)a].remaining_us;
    const double second = ((const NodeTimes *)times)[*(const uint32_t *)b].remaining_us;
    return (first < second) - (first > second);
}

// How the driver spreads a graph over its queues depends on the order in which the nodes were made.
uint32_t create_urgent_first(Rewriter *rewriter) {
    const Plan *plan = rewriter->builder.plan;
    g_autofree NodeTimes *times = schedule_nodes(plan, rewriter->node_us);
    uint32_t count = 0;
    for (uint32_t g = 0; g < plan->graphs->len; g++) {
        const Graph *graph = plan_graph(plan, g);
        g_autoptr(GArray) order = g_array_new(false, false, sizeof(uint32_t));
        for (uint32_t i = graph->first_node; i < graph->first_node + graph->node_count; i++)
            g_array_append_val(order, i);
        g_array_sort_with_data(order, compare_urgency, times);
        for (uint32_t i = 0; i < order->len && graph_is_timed(plan, g); i++) {
            builder_move_last(&rewriter->builder, g_array_index(order, uint32_t, i));
            count += g_array_index(order, uint32_t, i) != graph->first_node + i;
        }
    }
    return count;
}

static void raise_priority(Arena *arena, Node *node) {
    LaunchAttributes attributes = node->kernel->attributes ? *node->kernel->attributes : (LaunchAttributes){0};
    attributes.are_set |= 1U << ATTRIBUTE_PRIORITY;
    attributes.words[ATTRIBUTE_PRIORITY][0] = (uint32_t)-1;
    node->kernel = ARENA_COPY(arena, node->kernel);
    node->kernel->attributes = ARENA_COPY(arena, &attributes);
}

// A file that has priorities of its own keeps them.
uint32_t prioritise_critical_path(Rewriter *rewriter) {
    const Plan *plan = rewriter->builder.plan;
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        if (plan_node(plan, i)->type == NODE_KERNEL &&
            *kernel_attribute(plan_node(plan, i)->kernel, ATTRIBUTE_PRIORITY))
            return 0;
    g_autofree NodeTimes *times = schedule_nodes(plan, rewriter->node_us);
    uint32_t count = 0;
    for (uint32_t g = 0; g < plan->graphs->len; g++) {
        Graph *graph = plan_graph(plan, g);
        g_autoptr(GPtrArray) critical = g_ptr_array_new();
        const double whole_us = graph->node_count ? times[last_to_end(graph, times)].end_us : 0;
        bool has_slack = false;
        for (uint32_t i = graph->first_node; graph->is_launched && i < graph->first_node + graph->node_count; i++) {
            const bool is_critical = times[i].start_us + times[i].remaining_us >= whole_us * (1 - LEAST_SLACK);
            has_slack |= !is_critical;
            if (is_critical && plan_node(plan, i)->type == NODE_KERNEL)
                g_ptr_array_add(critical, plan_node(plan, i));
        }
        for (uint32_t i = 0; i < critical->len && has_slack; i++, count++) {
            raise_priority(plan->arena, critical->pdata[i]);
            graph->flags |= FLAG_NODE_PRIORITY;
        }
    }
    return count;
}
