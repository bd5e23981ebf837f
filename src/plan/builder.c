// Edits a plan in place. A node that gains an edge has its edges copied to the end of the plan's array of edges, and
// builder_finish closes the gaps.
#include "plan/builder.h"

#include <string.h>

enum { REMOVED_EDGE = (1 << 30) - 1 };

typedef struct {
    uint32_t position;  // in the builder's order, which may also hold stale entries for the node
    uint32_t last_edge; // where an edge from it was last added
    bool is_removed;
} NodeSlot;

static NodeSlot *slot_of(const PlanBuilder *builder, uint32_t node) {
    return &g_array_index(builder->slots, NodeSlot, node);
}

static void start_editing(PlanBuilder *builder) {
    g_array_set_size(g_array_set_size(builder->slots, 0), builder->plan->nodes->len);
    g_array_set_size(builder->order, 0);
    for (uint32_t i = 0; i < builder->plan->nodes->len; i++)
        builder_move_last(builder, i);
    g_hash_table_remove_all(builder->removed);
    builder->bound_buffers = builder->plan->buffers->len;
    builder->last_extended = NONE;
}

PlanBuilder builder_open(Plan *plan) {
    PlanBuilder builder = {plan, g_array_new(false, true, sizeof(NodeSlot)),
                           g_array_new(false, false, sizeof(uint32_t)), g_hash_table_new(NULL, NULL)};
    start_editing(&builder);
    return builder;
}

PlanBuilder builder_new(void) {
    Plan *plan = plan_new();
    g_array_append_val(plan->modules, BUILTIN_MODULE);
    g_array_append_val(plan->graphs, ((Graph){GRAPH_NAMED, "main", .parent = NONE, .is_launched = true}));
    g_array_append_val(plan->launch, (Launch){MAIN_GRAPH});
    g_array_append_val(plan->build_order, (uint32_t){MAIN_GRAPH});
    return builder_open(plan);
}

PlanBuilder builder_copy(const Plan *plan) {
    PlanBuilder builder = builder_open(plan_copy(plan));
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        plan_node(builder.plan, i)->origin = i;
        slot_of(&builder, i)->is_removed = plan_node(plan, i)->is_internal;
    }
    builder_finish(&builder);
    return builder;
}

void builder_clear(PlanBuilder *builder) {
    g_array_unref(builder->slots);
    g_array_unref(builder->order);
    g_hash_table_unref(builder->removed);
    g_free(builder->places);
}

uint32_t builder_add_node(PlanBuilder *builder, Node node) {
    const uint32_t index = builder->plan->nodes->len;
    node.edge_count = 0;
    g_array_append_val(builder->plan->nodes, node);
    g_array_set_size(builder->slots, index + 1);
    builder_move_last(builder, index);
    return index;
}

void builder_remove_node(PlanBuilder *builder, uint32_t node) {
    slot_of(builder, node)->is_removed = true;
}

void builder_move_last(PlanBuilder *builder, uint32_t node) {
    slot_of(builder, node)->position = builder->order->len;
    g_array_append_val(builder->order, node);
}

// The node's edges are the last in the array.
static bool append_edge(const PlanBuilder *builder, Node *node, Edge edge) {
    const Plan *plan = builder->plan;
    uint32_t *last = &slot_of(builder, edge.from)->last_edge;
    if (*last - node->first_edge < node->edge_count && plan_edge(plan, *last)->from == edge.from) {
        plan_edge(plan, *last)->kind = plan_edge(plan, *last)->kind == edge.kind ? edge.kind : EDGE_FULL;
        return false;
    }
    *last = plan->edges->len;
    g_array_append_val(plan->edges, edge);
    node->edge_count++;
    return true;
}

// Appends the edges that `source` has. An edge from a removed node is replaced by that node's own edges, as full ones.
static void append_edges_of(const PlanBuilder *builder, Node *node, Node source, bool are_inherited) {
    for (uint32_t at = source.first_edge; at < source.first_edge + source.edge_count; at++) {
        const Edge edge = *plan_edge(builder->plan, at);
        if (edge.from != REMOVED_EDGE && slot_of(builder, edge.from)->is_removed && !are_inherited)
            append_edges_of(builder, node, *plan_node(builder->plan, edge.from), true);
        else if (edge.from != REMOVED_EDGE)
            append_edge(builder, node, (Edge){edge.from, are_inherited ? EDGE_FULL : edge.kind});
    }
}

uint32_t builder_settle_edges(PlanBuilder *builder, uint32_t node) {
    Node *own = plan_node(builder->plan, node);
    const Node before = *own;
    own->first_edge = builder->plan->edges->len;
    own->edge_count = 0;
    append_edges_of(builder, own, before, false);
    builder->last_extended = node;
    return own->edge_count;
}

bool builder_add_edge(PlanBuilder *builder, uint32_t from, uint32_t to, EdgeKind kind) {
    if (builder->last_extended != to)
        builder_settle_edges(builder, to);
    return append_edge(builder, plan_node(builder->plan, to), (Edge){from, kind});
}

void builder_remove_edge(const PlanBuilder *builder, uint32_t at) {
    plan_edge(builder->plan, at)->from = REMOVED_EDGE;
}

void builder_move_edges(PlanBuilder *builder, uint32_t node, uint32_t heir) {
    builder_settle_edges(builder, heir);
    append_edges_of(builder, plan_node(builder->plan, heir), *plan_node(builder->plan, node), false);
    plan_node(builder->plan, node)->edge_count = 0;
}

uint32_t builder_add_buffer(const PlanBuilder *builder, Buffer buffer) {
    g_array_append_val(builder->plan->buffers, buffer);
    return builder->plan->buffers->len - 1;
}

void builder_remove_buffer(const PlanBuilder *builder, uint32_t buffer) {
    g_hash_table_add(builder->removed, GUINT_TO_POINTER(buffer));
}

uint32_t builder_add_module(const PlanBuilder *builder, ModuleSpec spec) {
    static const char *const NO_OPTIONS[] = {NULL};
    Plan *plan = builder->plan;
    spec.options = spec.options ? spec.options : NO_OPTIONS;
    g_array_insert_val(plan->modules, plan->builtin_module, (PlanModule){spec});
    for (uint32_t i = 0; i < plan->symbols->len; i++)
        plan_symbol(plan, i)->module +=
            plan_symbol(plan, i)->module != NONE && plan_symbol(plan, i)->module >= plan->builtin_module;
    return plan->builtin_module++;
}

void builder_remove_module(const PlanBuilder *builder, uint32_t module) {
    Plan *plan = builder->plan;
    g_array_remove_index(plan->modules, module);
    plan->builtin_module--;
    for (uint32_t i = 0; i < plan->symbols->len; i++) {
        uint32_t *own = &plan_symbol(plan, i)->module;
        *own = *own == module ? NONE : *own - (*own != NONE && *own > module);
    }
}

uint32_t builder_add_symbol(const PlanBuilder *builder, SymbolKind kind, const char *name, uint32_t module) {
    const Plan *plan = builder->plan;
    for (uint32_t i = plan->symbols->len; i-- > 0;) {
        const Symbol *symbol = plan_symbol(plan, i);
        if (symbol->kind == kind && symbol->module == module && strcmp(symbol->name, name) == 0)
            return i;
    }
    g_array_append_val(plan->symbols, ((Symbol){kind, name, module}));
    return plan->symbols->len - 1;
}

// The builder's order, except that what a node waits for is pulled in front of it. The caller frees it.
static uint32_t *sort_nodes(const PlanBuilder *builder) {
    const Plan *plan = builder->plan;
    const uint32_t count = plan->nodes->len;
    g_autofree uint32_t *followed = g_new0(uint32_t, count + 1); // how many of its edges, or NONE once it is sorted
    uint32_t *sorted = g_new0(uint32_t, count + 1);              // the stack grows down from its end
    uint32_t done = 0;
    for (uint32_t position = 0; position < builder->order->len; position++) {
        const uint32_t root = g_array_index(builder->order, uint32_t, position);
        if (slot_of(builder, root)->position != position || followed[root] == NONE)
            continue;
        sorted[count - 1] = root;
        for (uint32_t top = count - 1; top < count;) {
            const uint32_t index = sorted[top];
            const Node *node = plan_node(plan, index);
            if (followed[index] == node->edge_count) {
                followed[index] = NONE;
                sorted[done++] = index;
                top++;
                continue;
            }
            const uint32_t from = plan_edge(plan, node->first_edge + followed[index]++)->from;
            if (from == REMOVED_EDGE || followed[from] == NONE)
                continue;
            g_assert(!followed[from]); // else the edges form a cycle
            sorted[--top] = from;
        }
    }
    return sorted;
}

static bool is_gone(const PlanBuilder *builder, uint32_t node) {
    while (node != NONE && !slot_of(builder, node)->is_removed)
        node = node_holder(builder->plan, plan_node(builder->plan, node));
    return node != NONE;
}

// Sets the places of the nodes, and the range of each graph. Returns how many nodes stay.
static uint32_t place_nodes(PlanBuilder *builder) {
    const Plan *plan = builder->plan;
    g_autofree uint32_t *sorted = sort_nodes(builder);
    builder->places = g_renew(uint32_t, builder->places, plan->nodes->len + 1);
    for (uint32_t i = 0; i < plan->graphs->len; i++)
        plan_graph(plan, i)->node_count = 0;
    for (const uint32_t *node = sorted; node < sorted + plan->nodes->len; node++) {
        builder_settle_edges(builder, *node);
        builder->places[*node] =
            is_gone(builder, *node) ? NONE : plan_graph(plan, plan_node(plan, *node)->graph)->node_count++;
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < plan->graphs->len; count += plan_graph(plan, i++)->node_count)
        plan_graph(plan, i)->first_node = count;
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        if (builder->places[i] != NONE)
            builder->places[i] += plan_graph(plan, plan_node(plan, i)->graph)->first_node;
    return count;
}

// A graph that no node holds any more stays in the plan, with no nodes and no parent.
static void move_nodes(const PlanBuilder *builder, uint32_t count) {
    Plan *plan = builder->plan;
    g_autoptr(GArray) nodes = plan->nodes;
    g_autoptr(GArray) edges = plan->edges;
    plan->nodes = g_array_set_size(g_array_new(false, true, sizeof(Node)), count);
    plan->edges = g_array_new(false, true, sizeof(Edge));
    for (uint32_t i = 0; i < nodes->len; i++)
        if (builder->places[i] != NONE)
            *plan_node(plan, builder->places[i]) = g_array_index(nodes, Node, i);
    for (uint32_t i = 0; i < plan->graphs->len; i++)
        plan_graph(plan, i)->parent = NONE;
    for (uint32_t i = 0; i < plan->events->len; i++)
        plan_event(plan, i)->is_recorded = false;
    for (uint32_t i = 0; i < count; i++) {
        Node *node = plan_node(plan, i);
        for (uint32_t k = 0; k < node->edge_count; k++) {
            const Edge edge = g_array_index(edges, Edge, node->first_edge + k);
            g_array_append_val(plan->edges, ((Edge){builder->places[edge.from], edge.kind}));
        }
        node->first_edge = plan->edges->len - node->edge_count;
        for (uint32_t k = 0; k < node->nested_count; k++)
            plan_graph(plan, node->first_nested + k)->parent = i;
        if (node->type == NODE_EVENT_RECORD)
            plan_event(plan, node->event)->is_recorded = true;
    }
    for (uint32_t i = plan->spans->len; i-- > 0;)
        if (!plan_event(plan, plan_span(plan, i)->from)->is_recorded ||
            !plan_event(plan, plan_span(plan, i)->to)->is_recorded)
            g_array_remove_index(plan->spans, i);
}

// Declared buffers go by name, and graph memory follows in the order that it has.
static int compare_buffers(gconstpointer left, gconstpointer right) {
    const Buffer *a = *(const Buffer *const *)left;
    const Buffer *b = *(const Buffer *const *)right;
    return a->node == NONE && b->node == NONE ? strcmp(a->name, b->name) : (b->node == NONE) - (a->node == NONE);
}

// Fills `places` as a Renumbering has them, and returns whether any buffer was added, moved or removed.
static bool move_buffers(const PlanBuilder *builder, uint32_t *places) {
    Plan *plan = builder->plan;
    g_autoptr(GArray) old = plan->buffers;
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (uint32_t i = 0; i < old->len; i++) {
        Buffer *buffer = plan_buffer(plan, i);
        places[i] = NONE;
        if (!g_hash_table_contains(builder->removed, GUINT_TO_POINTER(i)) &&
            (buffer->node == NONE || (buffer->node = builder->places[buffer->node]) != NONE))
            g_ptr_array_add(kept, buffer);
    }
    g_ptr_array_sort(kept, compare_buffers);
    bool has_moved = kept->len != old->len || old->len != builder->bound_buffers;
    plan->buffers = g_array_new(false, true, sizeof(Buffer));
    for (uint32_t i = 0; i < kept->len; i++) {
        places[(const Buffer *)kept->pdata[i] - &g_array_index(old, Buffer, 0)] = i;
        has_moved |= kept->pdata[i] != &g_array_index(old, Buffer, i);
        g_array_append_vals(plan->buffers, kept->pdata[i], 1);
    }
    return has_moved;
}

// Likewise for the handles of conditionals, or of device-updatable nodes.
static bool move_handles(const PlanBuilder *builder, GArray *nodes, uint32_t *places) {
    const uint32_t count = nodes->len;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t node = builder->places[g_array_index(nodes, uint32_t, i)];
        places[i] = node == NONE ? NONE : kept;
        if (node != NONE)
            g_array_index(nodes, uint32_t, kept++) = node;
    }
    return g_array_set_size(nodes, kept)->len != count;
}

static void renumber_expectation(Renumbering *map, Expectation *expectation) {
    renumber_buffer(map, &expectation->view.buffer);
    renumber_formula(map, &expectation->min);
    renumber_formula(map, &expectation->max);
    Contents *equals = &expectation->equals;
    if (equals->kind == CONTENTS_FORMULA)
        renumber_formula(map, &equals->formula);
    if (equals->kind != CONTENTS_LIST || map->is_dangling)
        return;
    const uint64_t count = expectation_count(expectation, plan_buffer(map->plan, expectation->view.buffer));
    const Expr **list = arena_copy(map->plan->arena, equals->list, count * sizeof(Expr *));
    for (uint64_t i = 0; i < count; i++)
        renumber_formula(map, &list[i]);
    equals->list = list;
}

PlanUses builder_find_uses(const PlanBuilder *builder, const bool *is_removed) {
    Plan *plan = builder->plan;
    const uint32_t count = MAX(plan->buffers->len, MAX(plan->conditionals->len, plan->device_nodes->len));
    PlanUses uses = {ARENA_NEW(plan->arena, bool, count + 1), ARENA_NEW(plan->arena, bool, count + 1),
                     ARENA_NEW(plan->arena, bool, count + 1)};
    g_autofree uint32_t *same = g_new(uint32_t, count + 1);
    for (uint32_t i = 0; i < count; i++)
        same[i] = i;
    Renumbering map = {plan, same, same, same, .uses = &uses};
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        Node node = *plan_node(plan, i);
        if (!(is_removed && is_removed[i]) && NODE_KINDS[node.type]->renumber)
            NODE_KINDS[node.type]->renumber(&map, &node);
    }
    for (uint32_t i = 0; i < plan->expectations->len; i++)
        renumber_expectation(&map, plan_expectation(plan, i));
    return uses;
}

// For an index of plan_with_variables, in which the variables follow however many buffers there are.
static uint32_t place_with_variables(const PlanBuilder *builder, const uint32_t *buffers, uint32_t index) {
    return index < builder->bound_buffers ? buffers[index]
                                          : index - builder->bound_buffers + builder->plan->buffers->len;
}

static void renumber_references(const PlanBuilder *builder, Renumbering *map) {
    Plan *plan = builder->plan;
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        if (NODE_KINDS[plan_node(plan, i)->type]->renumber)
            NODE_KINDS[plan_node(plan, i)->type]->renumber(map, plan_node(plan, i));
    g_assert(!map->is_dangling);
    for (uint32_t i = plan->expectations->len; i-- > 0; map->is_dangling = false) {
        renumber_expectation(map, plan_expectation(plan, i));
        if (map->is_dangling)
            g_array_remove_index(plan->expectations, i);
    }
    for (uint32_t i = plan->saves->len; i-- > 0;)
        if ((plan_save(plan, i)->view.buffer = map->buffers[plan_save(plan, i)->view.buffer]) == NONE)
            g_array_remove_index(plan->saves, i);
    for (uint32_t i = 0; i < plan->symbols->len; i++) {
        Accesses *uses = &plan_symbol(plan, i)->variable_accesses;
        Access *items = ARENA_NEW(plan->arena, Access, uses->count);
        uint32_t kept = 0;
        for (uint32_t k = 0; k < uses->count; k++) {
            items[kept] = uses->items[k];
            items[kept].view.buffer = place_with_variables(builder, map->buffers, items[kept].view.buffer);
            kept += items[kept].view.buffer != NONE;
        }
        *uses = (Accesses){items, kept};
    }
    g_array_set_size(plan->final_flags, 0);
    g_array_set_size(plan->peeks, 0);
}

Plan *builder_finish(PlanBuilder *builder) {
    Plan *plan = builder->plan;
    move_nodes(builder, place_nodes(builder));
    g_autofree uint32_t *buffers = g_new0(uint32_t, plan->buffers->len + 1);
    g_autofree uint32_t *handles = g_new0(uint32_t, plan->conditionals->len + 1);
    const bool have_buffers_moved = move_buffers(builder, buffers);
    g_autofree uint32_t *device_nodes = g_new0(uint32_t, plan->device_nodes->len + 1);
    const bool have_device_nodes_moved = move_handles(builder, plan->device_nodes, device_nodes);
    if (move_handles(builder, plan->conditionals, handles) || have_device_nodes_moved || have_buffers_moved)
        renumber_references(builder, &(Renumbering){plan, buffers, handles, device_nodes});
    uint32_t kept = 0;
    for (uint32_t i = 0; i < plan->races->len; i++) {
        const Race old = g_array_index(plan->races, Race, i);
        const Race race = {builder->places[old.first], builder->places[old.second],
                           place_with_variables(builder, buffers, old.buffer)};
        if (race.first != NONE && race.second != NONE && race.buffer != NONE)
            g_array_index(plan->races, Race, kept++) = race;
    }
    g_array_set_size(plan->races, kept);
    start_editing(builder);
    return plan;
}
