// Makes, copies and frees plans, and names their nodes and views.
#include "model/plan.h"

#include "base/embedded.h"

#include <inttypes.h>
#include <string.h>

const PlanModule BUILTIN_MODULE = {{"built-in", MODULE_CUDA, .source = EMBEDDED_BUILTIN_CU, .directory = "/"},
                                   .is_internal = true};

// clang-format off
#define PLAN_ARRAYS(X) \
    X(params, Param) X(modules, PlanModule) X(symbols, Symbol) X(buffers, Buffer) X(graphs, Graph) X(nodes, Node) \
    X(edges, Edge) X(conditionals, uint32_t) X(events, Event) X(spans, Span) X(semaphores, Semaphore) \
    X(build_order, uint32_t) X(setup_order, uint32_t) X(launch, Launch) X(expectations, Expectation) X(saves, Save) X(peeks, Save) \
    X(updates, UpdateStep) X(variables, Buffer) X(races, Race) X(final_flags, FlagValue) X(device_nodes, uint32_t) \
    X(partitions, Partition)
// clang-format on
#define NEW_ARRAY(field, Type) plan->field = g_array_new(false, true, sizeof(Type));
#define COPY_ARRAY(field, Type) copy->field = g_array_copy(plan->field);
#define FREE_ARRAY(field, Type) g_array_unref(plan->field);

Plan *plan_new(void) {
    Plan *plan = g_new(Plan, 1);
    *plan =
        (Plan){.arena = arena_new(), .setup = NONE, .streams = g_ptr_array_new(), .launches = 1, .launch_index = NONE};
    PLAN_ARRAYS(NEW_ARRAY)
    g_ptr_array_add(plan->streams, NULL);
    return plan;
}

Plan *plan_copy(const Plan *plan) {
    Plan *copy = g_memdup2(plan, sizeof *plan);
    PLAN_ARRAYS(COPY_ARRAY)
    copy->arena = arena_new();
    copy->streams = g_ptr_array_copy(plan->streams, NULL, NULL);
    return copy;
}

void plan_free(Plan *plan) {
    if (!plan)
        return;
    PLAN_ARRAYS(FREE_ARRAY)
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

bool plan_is_chain(const Plan *plan) {
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        const Graph *graph = plan_graph(plan, node->graph);
        bool follows = i == graph->first_node || graph->root == plan->setup;
        for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++)
            follows |= plan_edge(plan, at)->from == i - 1 && plan_edge(plan, at)->kind != EDGE_LAUNCH_ORDER;
        if (!follows || graph->is_argument)
            return false;
    }
    return plan->streams->len <= 1;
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

char *buffer_view_text(const Buffer *buffer, View view, const char *name) {
    const Box box = view_box(view, &buffer->shape);
    GString *text = g_string_new(name);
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

char *view_text(const Plan *plan, View view, const char *name) {
    const Buffer *buffer = plan_buffer(plan, view.buffer);
    return buffer_view_text(buffer, view, name ? name : buffer->name);
}

uint32_t *indexes_new(uint32_t count) {
    return memset(g_new(uint32_t, count + 1), 0xff, count * sizeof(uint32_t));
}

static void match_graphs(const Plan *plan, const Graph *graph, const Plan *other, const Graph *twin,
                         uint32_t *matches) {
    const uint32_t end = twin->first_node + twin->node_count;
    for (uint32_t i = graph->first_node, k = twin->first_node; i < graph->first_node + graph->node_count; i++) {
        const Node *node = plan_node(plan, i);
        while (k < end && plan_node(other, k)->is_internal)
            k++;
        if (node->is_internal || k == end)
            continue;
        const Node *match = plan_node(other, matches[i] = k++);
        for (uint32_t n = 0; n < MIN(node->nested_count, match->nested_count); n++)
            match_graphs(plan, plan_graph(plan, node->first_nested + n), other,
                         plan_graph(other, match->first_nested + n), matches);
    }
}

uint32_t *plan_match_nodes(const Plan *plan, const Plan *other) {
    uint32_t *matches = indexes_new(plan->nodes->len);
    for (uint32_t i = 0; i < plan->graphs->len; i++) {
        const Graph *graph = plan_graph(plan, i);
        for (uint32_t k = 0; k < other->graphs->len && graph->root == i; k++)
            if (plan_graph(other, k)->root == k && g_strcmp0(plan_graph(other, k)->name, graph->name) == 0)
                match_graphs(plan, graph, other, plan_graph(other, k), matches);
    }
    return matches;
}

// A call into a shared object has no image of that module's, since the object loads its own.
const DeviceImage *symbol_image(const Plan *plan, const Symbol *symbol) {
    const PlanModule *module = plan_module(plan, symbol->module);
    if (symbol->kind == SYMBOL_HOST_FUNCTION || (symbol->kind == SYMBOL_CALL && module->spec.kind != MODULE_CUDA))
        return NULL;
    return module_image(module->module, symbol->kernel ? symbol->kernel->image : symbol->variable->image);
}

bool plan_has_calls(const Plan *plan) {
    for (uint32_t i = 0; i < plan->symbols->len; i++)
        if (plan_symbol(plan, i)->kind == SYMBOL_CALL)
            return true;
    return false;
}

uint32_t plan_declared_buffers(const Plan *plan) {
    uint32_t count = 0;
    while (count < plan->buffers->len && plan_buffer(plan, count)->memory != MEMORY_GRAPH)
        count++;
    return count;
}

uint32_t plan_find_buffer(const Plan *plan, const char *name) {
    for (uint32_t i = 0; i < plan->buffers->len && plan_buffer(plan, i)->memory != MEMORY_GRAPH; i++)
        if (strcmp(plan_buffer(plan, i)->name, name) == 0)
            return i;
    return NONE;
}

const Node *enclosing(const Plan *plan, const Node *node, GraphRole role) {
    const Graph *graph = plan_graph(plan, node->graph);
    while (graph->role != role && graph->parent != NONE)
        graph = plan_graph(plan, plan_node(plan, graph->parent)->graph);
    return graph->parent == NONE ? NULL : plan_node(plan, graph->parent);
}

uint32_t *plan_count_waiters(const Plan *plan) {
    uint32_t *waiters = g_new0(uint32_t, plan->nodes->len + 1);
    for (uint32_t i = 0; i < plan->edges->len; i++)
        waiters[plan_edge(plan, i)->from] += plan_edge(plan, i)->kind == EDGE_FULL;
    return waiters;
}

uint32_t plan_nest_graph(Plan *plan, Node *node, const char *name, Place place) {
    const Graph graph = {name ? GRAPH_BODY : GRAPH_CHILD, name, place, .parent = (uint32_t)(node - plan_node(plan, 0)),
                         .root = plan_graph(plan, node->graph)->root};
    if (!node->nested_count++)
        node->first_nested = plan->graphs->len;
    g_array_append_val(plan->graphs, graph);
    return plan->graphs->len - 1;
}

bool graph_is_in_loop(const Plan *plan, uint32_t graph) {
    while (plan_graph(plan, graph)->parent != NONE) {
        const Node *parent = plan_node(plan, plan_graph(plan, graph)->parent);
        if (node_is_loop(parent))
            return true;
        graph = parent->graph;
    }
    return false;
}

static bool same_shape(const Shape *a, const Shape *b) {
    return a->rank == b->rank && memcmp(a->extent, b->extent, a->rank * sizeof *a->extent) == 0;
}

bool buffer_keeps_address(const Plan *old_plan, const Buffer *old, const Plan *new_plan, const Buffer *new) {
    if (old->memory == MEMORY_GRAPH || old->memory != new->memory || old->address != new->address ||
        buffer_bytes(old) != buffer_bytes(new) || strcmp(old->name, new->name) != 0 ||
        g_strcmp0(old->alias, new->alias) != 0)
        return false;
    if (old->memory == MEMORY_ARRAY)
        return old->dtype == new->dtype && old->channels == new->channels &&
               old->layout == new->layout &&same_shape(&old->shape, &new->shape);
    if (old->symbol == NONE || new->symbol == NONE)
        return old->symbol == new->symbol;
    const Symbol *old_symbol = plan_symbol(old_plan, old->symbol);
    const Symbol *new_symbol = plan_symbol(new_plan, new->symbol);
    return strcmp(old_symbol->name, new_symbol->name) == 0 &&
           plan_module(old_plan, old_symbol->module)->module == plan_module(new_plan, new_symbol->module)->module;
}
