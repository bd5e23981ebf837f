// Gives a graph just the edges that its data needs: of two nodes that were in order, the later one still waits if they
// share bytes and one of them writes those.
#include "rewriter.h"
#include "values.h"

typedef struct {
    ByteSet *touched;
    ByteSet *written;
    bool keeps_order;
} NodeData;

// A value that has moved counts as a buffer of its own.
static NodeData node_data(const Values *values, uint32_t origin, const bool *is_moved) {
    const NodeData data = {byte_set_new(), byte_set_new(), origin != NONE && values->keeps_order[origin]};
    for (uint32_t i = 0; origin != NONE && i < values->operands[origin]->len; i++) {
        const Operand *operand = operand_at(values, origin, i);
        const ByteSet *whole = value_at(values, operand->value)->bytes;
        for (uint32_t k = 0; k < (operand->is_bare ? whole->len : 1); k++) {
            ByteRange range = operand->is_bare ? *byte_range_at(whole, k) : operand->span;
            if (is_moved && is_moved[operand->value])
                range.buffer = values->buffer_count + (uint64_t)operand->value;
            g_array_append_val(data.touched, range);
            g_array_append_vals(data.written, &range, operand->writes);
        }
    }
    byte_set_tidy(data.touched);
    byte_set_tidy(data.written);
    return data;
}

static bool must_stay_in_order(const NodeData *a, const NodeData *b) {
    return a->keeps_order || b->keeps_order || byte_sets_meet(a->written, b->touched) ||
           byte_sets_meet(a->touched, b->written);
}

// For each node of a graph, a bit for each that it waits for, directly or not.
typedef struct {
    uint64_t *bits;
    size_t words;
} Ancestors;

static bool is_ancestor(Ancestors ancestors, uint32_t earlier, uint32_t node) {
    return ancestors.bits[node * ancestors.words + earlier / 64] >> earlier % 64 & 1;
}

static void add_ancestor(Ancestors ancestors, uint32_t earlier, uint32_t node) {
    uint64_t *own = &ancestors.bits[node * ancestors.words];
    for (size_t i = 0; i <= earlier / 64; i++)
        own[i] |= ancestors.bits[earlier * ancestors.words + i];
    own[earlier / 64] |= 1ULL << earlier % 64;
}

// An edge from another port stays, and its two nodes keep their order with all others. Returns how many edges went that
// no path has replaced.
static uint32_t relax_graph(PlanBuilder *builder, Graph graph, const NodeData *data) {
    const Plan *plan = builder->plan;
    const size_t words = graph.node_count / 64 + 1;
    g_autofree uint64_t *bits = g_new0(uint64_t, 2 * words * graph.node_count + 1);
    const Ancestors before = {bits, words};
    const Ancestors after = {bits + words * graph.node_count, words};
    g_autoptr(GArray) sources = g_array_new(false, false, sizeof(uint32_t));
    uint32_t dropped = 0;
    for (uint32_t i = 0; i < graph.node_count; i++) {
        const Node *node = plan_node(plan, graph.first_node + i);
        g_array_set_size(sources, 0);
        for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++) {
            if (plan_edge(plan, at)->kind != EDGE_FULL)
                continue;
            const uint32_t source = plan_edge(plan, at)->from - graph.first_node;
            g_array_append_val(sources, source);
            add_ancestor(before, source, i);
            builder_remove_edge(builder, at);
        }
        for (uint32_t k = i; k-- > 0;) {
            if (!is_ancestor(before, k, i) || is_ancestor(after, k, i) || !must_stay_in_order(&data[k], &data[i]))
                continue;
            add_ancestor(after, k, i);
            builder_add_edge(builder, graph.first_node + k, graph.first_node + i, EDGE_FULL);
        }
        for (uint32_t k = 0; k < sources->len; k++)
            dropped += !is_ancestor(after, g_array_index(sources, uint32_t, k), i);
    }
    return dropped;
}

uint32_t drop_unneeded_edges(Rewriter *rewriter) {
    const Plan *plan = rewriter->builder.plan;
    const Values *values = rewriter->basis->values;
    uint32_t dropped = 0;
    for (uint32_t g = 0; g < plan->graphs->len; g++) {
        const Graph graph = *plan_graph(plan, g);
        if (!graph_is_timed(plan, g))
            continue;
        g_autofree NodeData *data = g_new0(NodeData, graph.node_count + 1);
        for (uint32_t i = 0; i < graph.node_count; i++)
            data[i] = node_data(values, plan_node(plan, graph.first_node + i)->origin, rewriter->is_moved);
        dropped += relax_graph(&rewriter->builder, graph, data);
        for (uint32_t i = 0; i < graph.node_count; i++) {
            g_array_unref(data[i].touched);
            g_array_unref(data[i].written);
        }
    }
    return dropped;
}
