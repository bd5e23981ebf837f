// Recognises a graph whose shape is known to launch slowly.
#include "analysis/analyse.h"

// The driver's time for a launch grows with each root, and with each node that follows a root that is empty.
enum { MANY_ROOTS = 200 };

static uint32_t count_starters(const Plan *plan, const Graph *graph) {
    g_autofree bool *is_idle = g_new0(bool, graph->node_count + 1);
    uint32_t count = 0;
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const Node *node = plan_node(plan, graph->first_node + i);
        bool starts = true;
        for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++)
            starts &= is_idle[plan_edge(plan, at)->from - graph->first_node];
        is_idle[i] = starts && node->type == NODE_EMPTY;
        count += starts && !is_idle[i];
    }
    return count;
}

const char *find_slow_shape(const Plan *plan, Arena *arena) {
    for (uint32_t i = 0; i < plan->graphs->len; i++) {
        const Graph *graph = plan_graph(plan, i);
        const uint32_t count = graph->is_launched ? count_starters(plan, graph) : 0;
        if (count >= MANY_ROOTS)
            return arena_printf(arena, "%s nodes start at once", format_count(count).text);
    }
    return NULL;
}
