// Puts the tool's own kernels, which set the handles of conditionals, among the nodes of the file.
#include "plan/builder.h"
#include "plan/resolve.h"

// The kernel is named CONDITIONAL.ROLE, which cannot clash, since no name in a file has a dot.
static uint32_t add_kernel(PlanBuilder *builder, uint32_t graph, uint32_t conditional, KernelNode *kernel,
                           const char *role) {
    const Node *served = plan_node(builder->plan, conditional);
    return builder_add_node(builder, (Node){.name = arena_printf(builder->plan->arena, "%s.%s", served->name, role),
                                            .label = served->label,
                                            .index = served->index,
                                            .rank = served->rank,
                                            .source = served->source,
                                            .kernel = kernel,
                                            .graph = graph,
                                            .origin = NONE,
                                            .type = NODE_KERNEL,
                                            .partition = served->partition,
                                            .is_internal = true});
}

static const ConditionalNode *conditional_at(const Plan *plan, uint32_t node) {
    static const ConditionalNode NO_KERNELS = {0};
    return node != NONE && plan_node(plan, node)->type == NODE_CONDITIONAL ? plan_node(plan, node)->conditional
                                                                           : &NO_KERNELS;
}

// Adds the chain of kernels that goes before all else in the graph. Returns its last, or NONE.
static uint32_t add_opening(PlanBuilder *builder, uint32_t index, Graph graph) {
    KernelNode *clear = conditional_at(builder->plan, graph.parent)->body_start;
    uint32_t last = clear ? add_kernel(builder, index, graph.parent, clear, "clear") : NONE;
    for (uint32_t i = graph.first_node; i < graph.first_node + graph.node_count; i++) {
        if (!conditional_at(builder->plan, i)->arm)
            continue;
        const uint32_t arm = add_kernel(builder, index, i, conditional_at(builder->plan, i)->arm, "arm");
        if (last != NONE)
            builder_add_edge(builder, last, arm, EDGE_FULL);
        last = arm;
    }
    return last;
}

static void add_to_graph(PlanBuilder *builder, uint32_t index, const uint32_t *waiters) {
    const Plan *plan = builder->plan;
    const Graph graph = *plan_graph(plan, index);
    const uint32_t opening = add_opening(builder, index, graph);
    for (uint32_t i = graph.first_node; i < graph.first_node + graph.node_count; i++) {
        if (opening != NONE && !plan_node(plan, i)->edge_count)
            builder_add_edge(builder, opening, i, EDGE_FULL);
        if (!conditional_at(plan, i)->before)
            continue;
        const uint32_t before = add_kernel(builder, index, i, conditional_at(plan, i)->before, "condition");
        builder_move_edges(builder, i, before);
        builder_add_edge(builder, before, i, EDGE_FULL);
    }
    if (!conditional_at(plan, graph.parent)->body_end)
        return;
    const uint32_t test =
        add_kernel(builder, index, graph.parent, conditional_at(plan, graph.parent)->body_end, "test");
    for (uint32_t i = graph.first_node; i < graph.first_node + graph.node_count; i++)
        if (!waiters[i])
            builder_add_edge(builder, i, test, EDGE_FULL);
}

void plan_add_condition_kernels(Plan *plan) {
    if (plan->modules->len == plan->builtin_module + 1)
        return;
    g_autofree uint32_t *waiters = plan_count_waiters(plan);
    g_auto(PlanBuilder) builder = builder_open(plan);
    for (uint32_t i = 0; i < plan->graphs->len; i++)
        add_to_graph(&builder, i, waiters);
    builder_finish(&builder);
}
