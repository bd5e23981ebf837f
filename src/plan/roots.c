// Resolves the outermost graphs, which are `setup` and the named ones, and finds the order in which to build them.
#include "resolver.h"

#include <string.h>

static NamedGraph *named_graph(const Resolver *resolver, uint32_t graph) {
    return &g_array_index(resolver->named, NamedGraph, graph);
}

static void resolve_named(Resolver *resolver, uint32_t graph) {
    NamedGraph *named = named_graph(resolver, graph);
    if (named->is_resolved)
        return;
    const bool is_launched = plan_graph(resolver->reader.plan, graph)->is_launched;
    resolver->reader.scope = is_launched ? &resolver->launched_scope : &resolver->file_scope;
    named->is_resolved = named->is_busy = true;
    resolve_graph(resolver, graph, named->nodes, is_launched ? &resolver->launched_scope : NULL);
    named->is_busy = false;
}

// Resolves the graphs that kernels are given, whose own kernels may be given further ones.
static void resolve_argument_graphs(Resolver *resolver) {
    for (bool is_done = false; !is_done;) {
        is_done = true;
        for (uint32_t graph = 0; graph < resolver->named->len; graph++) {
            if (plan_graph(resolver->reader.plan, graph)->is_argument && !named_graph(resolver, graph)->is_resolved) {
                resolve_named(resolver, graph);
                is_done = false;
            }
        }
    }
}

static void collect_uses(const char *key, const char *text, GHashTable *names) {
    if (g_strcmp0(key, "use") != 0)
        return;
    g_autofree char **words = g_strsplit_set(text, " ()", -1);
    for (char **word = words; *word; word++)
        g_hash_table_add(names, *word);
}

// Graphs that nothing runs are resolved for their errors. One that a `use` names is not, even if `when` leaves that
// node out, since it may need the node's `let` names.
static void resolve_unused_graphs(Resolver *resolver) {
    g_autoptr(GHashTable) uses = NULL;
    for (uint32_t graph = 0; graph < resolver->named->len; graph++) {
        if (named_graph(resolver, graph)->is_resolved || named_graph(resolver, graph)->is_used)
            continue;
        if (!uses) {
            uses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
            visit_scalars(resolver->root, NULL, collect_uses, uses);
        }
        if (!g_hash_table_contains(uses, plan_graph(resolver->reader.plan, graph)->name))
            resolve_named(resolver, graph);
    }
}

typedef struct {
    uint32_t graph;
    Place place;
} GraphArgument;

static void collect_needs(const Arguments *arguments, GArray *needs) {
    for (uint32_t i = 0; i < arguments->count; i++) {
        const Argument *argument = &arguments->items[i];
        if (argument->kind == ARGUMENT_STRUCT)
            collect_needs(&argument->fields, needs);
        else if (argument->kind == ARGUMENT_GRAPH)
            g_array_append_val(needs, ((GraphArgument){argument->graph, argument->place}));
    }
}

// For each outermost graph, the graphs that its kernels are given.
static GPtrArray *find_needs(const Plan *plan, uint32_t root_count) {
    GPtrArray *needs = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (uint32_t graph = 0; graph < root_count; graph++)
        g_ptr_array_add(needs, g_array_new(false, false, sizeof(GraphArgument)));
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        if (!node->has_failed && node_symbol(node) != NONE)
            collect_needs(node_arguments(node), needs->pdata[plan_graph(plan, node->graph)->root]);
    }
    return needs;
}

typedef enum { UNSEEN, VISITING, ORDERED } Mark;

typedef struct {
    Reader *reader;
    const GPtrArray *needs;
    Mark *marks;
    GArray *order;
} Ordering;

static void order_graph(Ordering *ordering, GraphArgument need, uint32_t depth) {
    if (ordering->marks[need.graph] == VISITING)
        diag_help(diag_error(ordering->reader->diags, DIAG_CYCLE, need.place,
                             "the graph '%s' would need its own handle before it is instantiated",
                             plan_graph(ordering->reader->plan, need.graph)->name),
                  "a kernel gets the graph that it runs in from cudaGetCurrentGraphExec()");
    if (ordering->marks[need.graph] != UNSEEN)
        return;
    if (depth > LIMIT_DEPTH) {
        reader_exhaust(ordering->reader, need.place, LIMIT_DEPTH, "levels of graphs that launch graphs");
        return;
    }
    ordering->marks[need.graph] = VISITING;
    const GArray *needs = ordering->needs->pdata[need.graph];
    for (uint32_t i = 0; i < needs->len; i++)
        order_graph(ordering, g_array_index(needs, GraphArgument, i), depth + 1);
    ordering->marks[need.graph] = ORDERED;
    g_array_append_val(ordering->order, need.graph);
}

static void order_builds(Resolver *resolver) {
    Plan *plan = resolver->reader.plan;
    const uint32_t root_count = resolver->named->len + 1;
    g_autoptr(GPtrArray) needs = find_needs(plan, root_count);
    g_autofree Mark *marks = g_new0(Mark, root_count);
    Ordering ordering = {&resolver->reader, needs, marks, plan->build_order};
    for (uint32_t i = 0; i < plan->launch->len; i++)
        order_graph(&ordering, (GraphArgument){plan_launch(plan, i)->graph}, 0);
    memset(marks, 0, root_count * sizeof *marks);
    ordering.order = plan->setup_order;
    if (plan->setup != NONE)
        order_graph(&ordering, (GraphArgument){plan->setup}, 0);
}

// For a better error than "unknown name" where graph memory is used too early.
static void list_allocs(Resolver *resolver) {
    for (uint32_t graph = 0; graph < resolver->named->len; graph++) {
        const Value *nodes = named_graph(resolver, graph)->nodes;
        for (uint32_t i = 0; i < pair_count(nodes); i++) {
            const Value *type = tree_get(&nodes->pairs[i].value, "type");
            if (type && type->kind == VALUE_SCALAR && word_find(NODE_TYPE_WORDS, type->text) == NODE_ALLOC)
                g_hash_table_insert(resolver->reader.allocs, (gpointer)nodes->pairs[i].key.text,
                                    (gpointer)plan_graph(resolver->reader.plan, graph)->name);
        }
    }
}

// The setup runs once, before any launch, so in the plan of a launch too it goes by the file's own params.
static void resolve_setup(Resolver *resolver, const Value *setup) {
    Plan *plan = resolver->reader.plan;
    plan->setup = plan->graphs->len;
    const Graph graph = {GRAPH_SETUP, "setup", setup->place, .parent = NONE, .root = plan->setup};
    g_array_append_val(plan->graphs, graph);
    GHashTable *names = resolver->file_scope.table;
    g_autoptr(GHashTable) stage_names = resolver->stage_root ? names_with_stage_params(resolver) : NULL;
    resolver->file_scope.table = stage_names ? stage_names : names;
    resolve_graph(resolver, plan->setup, setup, NULL);
    resolver->file_scope.table = names;
}

void resolve_graphs(Resolver *resolver, const Value *setup) {
    Plan *plan = resolver->reader.plan;
    if (setup || resolver->named->len > 1)
        list_allocs(resolver);
    if (setup)
        resolve_setup(resolver, setup);
    for (uint32_t i = 0; i < plan->launch->len; i++)
        resolve_named(resolver, plan_launch(plan, i)->graph);
    resolve_argument_graphs(resolver);
    resolve_unused_graphs(resolver);
    for (uint32_t graph = 0; graph < resolver->named->len; graph++)
        if (plan_graph(plan, graph)->is_argument)
            plan_graph(plan, graph)->flags |= FLAG_DEVICE_LAUNCH | FLAG_UPLOAD;
    if (!resolver->reader.is_exhausted)
        order_builds(resolver);
}
