// Chooses names for a flat file, in which no node has an index.
#include "flat.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    const Plan *plan;
    Arena *arena;
    const char **names;
    GHashTable *owners; // a name that expressions can use, to the name in the plan that it stands for
} Naming;

static int digits_of(uint64_t value) {
    int digits = 1;
    for (; value >= 10; value /= 10)
        digits++;
    return digits;
}

static uint64_t magnitude(int64_t index) {
    return index < 0 ? -(uint64_t)index : (uint64_t)index;
}

// For each name with indexes, the digits of its longest ones. Padded to these, names sort as their indexes do.
static GHashTable *measure_indexes(const Plan *plan, const Graph *graph) {
    GHashTable *widths = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const Node *node = plan_node(plan, graph->first_node + i);
        int *width = node->rank ? g_hash_table_lookup(widths, node->name) : NULL;
        if (node->rank && !width)
            g_hash_table_insert(widths, (gpointer)node->name, width = g_new0(int, MOST_RANK));
        for (uint32_t level = 0; level < node->rank; level++)
            width[level] = MAX(width[level], digits_of(magnitude(node->index[level])));
    }
    return widths;
}

static bool is_in_scope(const Node *node) {
    return node->type == NODE_KERNEL ? node->kernel->device_node != 0 : NODE_KINDS[node->type]->declare != NULL;
}

// A new name must not hide another, in whichever graph that is.
static void claim(const Naming *naming, const Node *node, GString *name) {
    const char *owner;
    while ((owner = g_hash_table_lookup(naming->owners, name->str)) && strcmp(owner, node->name) != 0)
        g_string_append_c(name, '_');
    g_hash_table_insert(naming->owners, arena_strdup(naming->arena, name->str), (gpointer)node->name);
}

static void name_nodes(const Naming *naming, const Graph *graph, bool with_positions) {
    g_autoptr(GHashTable) widths = measure_indexes(naming->plan, graph);
    g_autoptr(GString) name = g_string_new(NULL);
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const Node *node = plan_node(naming->plan, graph->first_node + i);
        g_string_truncate(name, 0);
        if (with_positions)
            g_string_printf(name, "n%0*u_", digits_of(graph->node_count - 1), i);
        g_string_append(name, node->name);
        const int *width = g_hash_table_lookup(widths, node->name);
        for (uint32_t level = 0; level < node->rank; level++)
            g_string_append_printf(name, "_%s%0*" PRIu64, node->index[level] < 0 ? "m" : "", width[level],
                                   magnitude(node->index[level]));
        if (is_in_scope(node))
            claim(naming, node, name);
        naming->names[graph->first_node + i] = arena_strdup(naming->arena, name->str);
    }
}

// Ties go by name, so each node must wait for the last one before it that has a later name, or for one after that.
static bool names_keep_order(const Naming *naming, const Graph *graph) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree uint32_t *falling = g_new(uint32_t, graph->node_count + 1);
    uint32_t height = 0;
    for (uint32_t i = graph->first_node; i < graph->first_node + graph->node_count; i++) {
        const Node *node = plan_node(naming->plan, i);
        while (height && strcmp(naming->names[falling[height - 1]], naming->names[i]) < 0)
            height--;
        bool is_held_back = !height;
        for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count && !is_held_back; at++)
            is_held_back = plan_edge(naming->plan, at)->from >= falling[height - 1];
        if (!is_held_back || !g_hash_table_add(seen, (gpointer)naming->names[i]))
            return false;
        falling[height++] = i;
    }
    return true;
}

static void reserve_names(const Naming *naming) {
    const Plan *plan = naming->plan;
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        if (is_in_scope(plan_node(plan, i)) && !plan_node(plan, i)->rank)
            g_hash_table_insert(naming->owners, (gpointer)plan_node(plan, i)->name, (gpointer)plan_node(plan, i)->name);
    for (uint32_t i = 0; i < plan->buffers->len; i++)
        if (plan_buffer(plan, i)->node == NONE)
            g_hash_table_insert(naming->owners, (gpointer)plan_buffer(plan, i)->name, "");
    for (uint32_t i = 0; i < plan->graphs->len; i++)
        if (i == MAIN_GRAPH || stands_alone(plan_graph(plan, i)))
            g_hash_table_insert(naming->owners, (gpointer)plan_graph(plan, i)->name, "");
}

// Through `let`, a nested graph can use the memory or the handle of a launched graph's node whose name it has itself.
static void reserve_launched_names(const Naming *naming) {
    for (uint32_t i = 0; i < naming->plan->nodes->len; i++) {
        const Node *node = plan_node(naming->plan, i);
        if (plan_graph(naming->plan, node->graph)->is_launched && node->type != NODE_CONDITIONAL && is_in_scope(node))
            g_hash_table_insert(naming->owners, (gpointer)naming->names[i], "");
    }
}

static void name_graphs(const Naming *naming, bool those_nested) {
    for (uint32_t i = 0; i < naming->plan->graphs->len; i++) {
        const Graph *graph = plan_graph(naming->plan, i);
        if ((graph->parent != NONE) != those_nested)
            continue;
        name_nodes(naming, graph, false);
        if (!names_keep_order(naming, graph))
            name_nodes(naming, graph, true);
    }
}

// Appends the children within a graph, and returns how deeply graphs nest in it.
static uint32_t list_children(const Plan *plan, const Graph *graph, GArray *children) {
    uint32_t depth = 0;
    for (uint32_t i = graph->first_node; i < graph->first_node + graph->node_count; i++) {
        const Node *node = plan_node(plan, i);
        g_array_append_vals(children, &node->first_nested, node_is_child(node));
        for (uint32_t k = 0; k < node->nested_count; k++) {
            const uint32_t inner = list_children(plan, plan_graph(plan, node->first_nested + k), children);
            depth = MAX(depth, inner + 1);
        }
    }
    return depth;
}

static void name_used_graphs(const Naming *naming, Flat *flat) {
    enum { MOST_DEPTH_IN_PLACE = 16 }; // each takes up to three levels of YAML
    const Plan *plan = naming->plan;
    uint32_t depth = 0;
    for (uint32_t i = 0; i < plan->graphs->len; i++) {
        const uint32_t own =
            plan_graph(plan, i)->root == i ? list_children(plan, plan_graph(plan, i), flat->used_order) : 0;
        depth = MAX(depth, own);
    }
    g_array_set_size(flat->used_order, depth > MOST_DEPTH_IN_PLACE ? flat->used_order->len : 0);
    flat->used_graphs = ARENA_NEW(flat->arena, const char *, plan->graphs->len);
    for (uint32_t i = 0; i < flat->used_order->len; i++) {
        const char *name = arena_printf(flat->arena, "child_%u", i);
        while (g_hash_table_contains(naming->owners, name))
            name = arena_printf(flat->arena, "%s_", name);
        flat->used_graphs[g_array_index(flat->used_order, uint32_t, i)] = name;
    }
}

static const char *const *names_of(const Naming *naming, const GArray *nodes) {
    const char **names = ARENA_NEW(naming->arena, const char *, nodes->len);
    for (uint32_t i = 0; i < nodes->len; i++)
        names[i] = naming->names[g_array_index(nodes, uint32_t, i)];
    return names;
}

void flat_choose_names(Flat *flat) {
    const Plan *plan = flat->out.plan;
    g_autoptr(GHashTable) owners = g_hash_table_new(g_str_hash, g_str_equal);
    const Naming naming = {plan, flat->arena, ARENA_NEW(flat->arena, const char *, plan->nodes->len), owners};
    reserve_names(&naming);
    name_graphs(&naming, false);
    reserve_launched_names(&naming);
    name_graphs(&naming, true);

    const char **buffers = ARENA_NEW(flat->arena, const char *, plan->buffers->len);
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        const Buffer *buffer = plan_buffer(plan, i);
        buffers[i] = buffer->node == NONE ? buffer->name : naming.names[buffer->node];
    }
    name_used_graphs(&naming, flat);
    flat->nodes = naming.names;
    flat->out.buffers = buffers;
    flat->out.handles = names_of(&naming, plan->conditionals);
    flat->out.device_nodes = names_of(&naming, plan->device_nodes);
}
