// Rewrites that remove or add the places where edges meet: empty nodes, child graphs, and a graph's two ends.
#include "rewriter.h"

#include <inttypes.h>

// To remove an empty node with a edges in and b edges out takes a times b edges. Above this many, it becomes a kernel.
enum { MOST_CROSSING_EDGES = 16 };

// Removes the empty nodes that stand for the two ends of a dissolved child, which have no source, and with
// `those_of_file` the file's own too.
static uint32_t remove_empties(Rewriter *rewriter, bool those_of_file) {
    const Plan *plan = rewriter->builder.plan;
    g_autofree uint32_t *waiters = plan_count_waiters(plan);
    uint32_t count = 0;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        Node *node = plan_node(plan, i);
        if (node->type != NODE_EMPTY || (node->source && !those_of_file) || !graph_is_timed(plan, node->graph))
            continue;
        const uint64_t awaited = builder_settle_edges(&rewriter->builder, i);
        if (awaited <= 1 || waiters[i] <= 1 || awaited * waiters[i] <= MOST_CROSSING_EDGES)
            builder_remove_node(&rewriter->builder, i);
        else
            make_kernel(rewriter, node, "joint");
        count++;
    }
    return count;
}

uint32_t dissolve_empties(Rewriter *rewriter) {
    return remove_empties(rewriter, true);
}

// Moves a node into the graph of the one that held it. step(3) and its node a give step_3_a.
static void adopt(Arena *arena, const Node *holder, Node *node) {
    g_autoptr(GString) name = g_string_new(holder->name);
    for (uint32_t level = 0; level < holder->rank; level++)
        g_string_append_printf(name, "_%" PRId64, holder->index[level]);
    g_string_append_printf(name, "_%s", node->name);
    node->name = arena_strdup(arena, g_strdelimit(name->str, "-", 'm'));
    node->allowed |= holder->allowed;
    node->graph = holder->graph;
}

// Puts the node last. A child becomes its nodes between two empty ones, the second of which takes the child's index.
// Returns how many children that dissolved.
static uint32_t dissolve(PlanBuilder *builder, uint32_t index, const uint32_t *waiters) {
    const Plan *plan = builder->plan;
    const Node holder = *plan_node(plan, index);
    if (!node_is_child(&holder)) {
        builder_move_last(builder, index);
        return 0;
    }
    Node joint = {.name = "joint", .origin = NONE, .type = NODE_EMPTY};
    adopt(plan->arena, &holder, &joint);
    const uint32_t entry = builder_add_node(builder, joint);
    builder_move_edges(builder, index, entry);
    *plan_node(plan, index) = joint;
    const Graph inner = *plan_graph(plan, holder.first_nested);
    uint32_t count = 1;
    for (uint32_t i = inner.first_node; i < inner.first_node + inner.node_count; i++) {
        adopt(plan->arena, &holder, plan_node(plan, i));
        if (!plan_node(plan, i)->edge_count)
            builder_add_edge(builder, entry, i, EDGE_FULL);
        count += dissolve(builder, i, waiters);
    }
    for (uint32_t i = inner.first_node; i < inner.first_node + inner.node_count; i++)
        if (!waiters[i])
            builder_add_edge(builder, i, index, EDGE_FULL);
    if (!inner.node_count)
        builder_add_edge(builder, entry, index, EDGE_FULL);
    builder_move_last(builder, index);
    return count;
}

uint32_t dissolve_children(Rewriter *rewriter) {
    const Plan *plan = rewriter->builder.plan;
    g_autofree uint32_t *waiters = plan_count_waiters(plan);
    uint32_t count = 0;
    for (const Graph *graph = plan_graph(plan, 0); graph < plan_graph(plan, plan->graphs->len); graph++)
        for (uint32_t i = 0; i < graph->node_count && graph->role != GRAPH_CHILD && graph_is_timed(plan, graph->root);
             i++)
            count += dissolve(&rewriter->builder, graph->first_node + i, waiters);
    builder_finish(&rewriter->builder);
    remove_empties(rewriter, false);
    return count;
}

static uint32_t add_joint(Rewriter *rewriter, uint32_t graph, const char *name) {
    Node node = {name, .graph = graph, .origin = NONE};
    make_kernel(rewriter, &node, "joint");
    return builder_add_node(&rewriter->builder, node);
}

uint32_t join_ends(Rewriter *rewriter) {
    const Plan *plan = rewriter->builder.plan;
    g_autofree uint32_t *waiters = plan_count_waiters(plan);
    uint32_t count = 0;
    for (uint32_t graph = 0; graph < plan->graphs->len; graph++) {
        const uint32_t first = plan_graph(plan, graph)->first_node;
        const uint32_t end = first + (graph_is_timed(plan, graph) ? plan_graph(plan, graph)->node_count : 0);
        uint32_t roots = 0;
        uint32_t sinks = 0;
        for (uint32_t i = first; i < end; i++) {
            roots += !plan_node(plan, i)->edge_count;
            sinks += !waiters[i];
        }
        const uint32_t root = roots > 1 ? add_joint(rewriter, graph, "root") : NONE;
        for (uint32_t i = first; i < end && root != NONE; i++)
            if (!plan_node(plan, i)->edge_count)
                builder_add_edge(&rewriter->builder, root, i, EDGE_FULL);
        const uint32_t sink = sinks > 1 ? add_joint(rewriter, graph, "sink") : NONE;
        for (uint32_t i = first; i < end && sink != NONE; i++)
            if (!waiters[i])
                builder_add_edge(&rewriter->builder, i, sink, EDGE_FULL);
        count += (root != NONE) + (sink != NONE);
    }
    return count;
}
