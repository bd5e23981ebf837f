#include "model/plan.h"

#include <inttypes.h>
#include <string.h>

#define ARRAY_OF(type) g_array_new(false, true, sizeof(type))

Plan *plan_new(void) {
    Plan *plan = g_new(Plan, 1);
    *plan = (Plan){
        .arena = arena_new(),
        .params = ARRAY_OF(Param),
        .modules = ARRAY_OF(PlanModule),
        .symbols = ARRAY_OF(Symbol),
        .buffers = ARRAY_OF(Buffer),
        .graphs = ARRAY_OF(Graph),
        .nodes = ARRAY_OF(Node),
        .edges = ARRAY_OF(Edge),
        .conditionals = ARRAY_OF(uint32_t),
        .events = ARRAY_OF(Event),
        .spans = ARRAY_OF(Span),
        .semaphores = ARRAY_OF(Semaphore),
        .setup = NONE,
        .build_order = ARRAY_OF(uint32_t),
        .setup_order = ARRAY_OF(uint32_t),
        .launch = ARRAY_OF(Launch),
        .streams = g_ptr_array_new(),
        .launches = 1,
        .expectations = ARRAY_OF(Expectation),
        .saves = ARRAY_OF(Save),
        .updates = ARRAY_OF(UpdateStep),
        .variables = ARRAY_OF(Buffer),
        .races = ARRAY_OF(Race),
        .final_flags = ARRAY_OF(FlagValue),
    };
    g_ptr_array_add(plan->streams, NULL);
    return plan;
}

void plan_free(Plan *plan) {
    if (!plan)
        return;
    GArray *const arrays[] = {plan->params,  plan->modules,      plan->symbols,    plan->buffers,
                              plan->graphs,  plan->nodes,        plan->edges,      plan->conditionals,
                              plan->events,  plan->spans,        plan->semaphores, plan->build_order,
                              plan->launch,  plan->expectations, plan->saves,      plan->setup_order,
                              plan->updates, plan->variables,    plan->races,      plan->final_flags};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_ptr_array_unref(plan->streams);
    arena_free(plan->arena);
    g_free(plan);
}

uint64_t plan_bytes(const Plan *plan) {
    // An array may have room for twice its items, and an empty plan takes a few pages.
    return 4096 + arena_bytes(plan->arena) +
           2 * (plan->nodes->len * sizeof(Node) + plan->edges->len * sizeof(Edge) + plan->graphs->len * sizeof(Graph) +
                plan->buffers->len * sizeof(Buffer) + plan->expectations->len * sizeof(Expectation));
}

PlanWithVariables plan_with_variables(const Plan *plan) {
    Plan copy = *plan;
    copy.buffers = plan->variables->len ? g_array_copy(plan->buffers) : g_array_ref(plan->buffers);
    g_array_append_vals(copy.buffers, plan->variables->data, plan->variables->len);
    return copy;
}

void plan_with_variables_clear(PlanWithVariables *plan) {
    g_array_unref(plan->buffers);
}

Place node_place(const Node *node) {
    return node->source ? node->source->key.place : NOWHERE;
}

Place node_key_place(const Node *node, const char *key) {
    const Value *value = node->source ? tree_get(&node->source->value, key) : NULL;
    return value ? value->place : node_place(node);
}

static void append_path(GString *path, const Plan *plan, const Node *node) {
    const Graph *graph = plan_graph(plan, node->graph);
    if (graph->parent != NONE) {
        append_path(path, plan, plan_node(plan, graph->parent));
        g_string_append_c(path, '/');
    }
    if (graph->name && node->graph != MAIN_GRAPH)
        g_string_append_printf(path, "%s/", graph->name);
    g_string_append(path, node->name);
    for (uint32_t i = 0; i < node->rank; i++)
        g_string_append_printf(path, "(%" PRId64 ")", node->index[i]);
}

char *node_path(const Plan *plan, const Node *node) {
    GString *path = g_string_new(NULL);
    append_path(path, plan, node);
    return g_string_free(path, false);
}

char *view_text(const Plan *plan, View view, const char *name) {
    const Buffer *buffer = plan_buffer(plan, view.buffer);
    const Box box = view_box(view, &buffer->shape);
    GString *text = g_string_new(name ? name : buffer->name);
    uint32_t written = box.rank;
    while (written && box.extent[written - 1] == buffer->shape.extent[written - 1] &&
           !(view.fixed & (1U << (written - 1))))
        written--;
    while (written > 1 && view.first == view.end && !box.low[written - 1])
        written--;
    for (uint32_t d = 0; d < written; d++) {
        if (view.fixed & (1U << d) && box.extent[d])
            g_string_append_printf(text, "(%" PRIu64 ")", box.low[d]);
        else
            g_string_append_printf(text, "(%" PRIu64 "..%" PRIu64 ")", box.low[d], box.low[d] + box.extent[d]);
    }
    return g_string_free(text, false);
}

bool graph_is_in_loop(const Plan *plan, uint32_t graph) {
    while (plan_graph(plan, graph)->parent != NONE) {
        const Node *parent = plan_node(plan, plan_graph(plan, graph)->parent);
        if (parent->type == NODE_CONDITIONAL &&
            (parent->conditional->form == CONDITIONAL_WHILE || parent->conditional->form == CONDITIONAL_DO_WHILE))
            return true;
        graph = parent->graph;
    }
    return false;
}

bool buffer_keeps_address(const Plan *old_plan, const Buffer *old, const Plan *new_plan, const Buffer *new) {
    if (old->memory == MEMORY_GRAPH || old->memory != new->memory || old->address != new->address ||
        buffer_bytes(old) != buffer_bytes(new) || strcmp(old->name, new->name) != 0)
        return false;
    if (old->symbol == NONE || new->symbol == NONE)
        return old->symbol == new->symbol;
    const Symbol *old_symbol = plan_symbol(old_plan, old->symbol);
    const Symbol *new_symbol = plan_symbol(new_plan, new->symbol);
    return strcmp(old_symbol->name, new_symbol->name) == 0 &&
           plan_module(old_plan, old_symbol->module)->module == plan_module(new_plan, new_symbol->module)->module;
}
