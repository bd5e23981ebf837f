// Resolves one mapping of nodes, and the graphs nested in it.
#include "draft.h"

#include "model/labels.h"

static void append_nodes(GraphDraft *draft, const uint32_t *order) {
    Plan *plan = draft->reader->plan;
    const uint32_t first = plan->nodes->len;
    plan_graph(plan, draft->graph)->first_node = first;
    plan_graph(plan, draft->graph)->node_count = draft->live_count;
    g_array_set_size(plan->nodes, first + draft->live_count);
    for (uint32_t i = 0; i < draft->live_count; i++)
        *draft_node(draft, order[i]) = first + i;
    for (uint32_t i = 0; i < draft->live_count; i++) {
        Node *node = plan_node(plan, first + i);
        node->first_edge = plan->edges->len;
        for (uint32_t at = draft->first_edge[order[i]]; at < draft->first_edge[order[i] + 1]; at++) {
            Edge edge = g_array_index(draft->edges, Edge, at);
            edge.from = *draft_node(draft, edge.from);
            if (edge.from < first + i) // else it closes a cycle
                g_array_append_val(plan->edges, edge);
        }
        node->edge_count = plan->edges->len - node->first_edge;
    }
}

static uint32_t end_of_instances(const GraphDraft *draft, const Declaration *declaration) {
    const bool is_last = declaration + 1 == draft->declarations + draft->declaration_count;
    return is_last ? draft->nodes->len : declaration[1].family.first_instance;
}

static void fill_headers(GraphDraft *draft, Declaration *declaration) {
    Plan *plan = draft->reader->plan;
    Family *family = &declaration->family;
    g_auto(Cursor) cursor;
    cursor_open(&cursor, draft->reader, declaration);
    while (cursor_next(&cursor)) {
        if (*draft_node(draft, cursor.instance) == NONE)
            continue;
        Node *node = plan_node(plan, *draft_node(draft, cursor.instance));
        node->name = family->source->key.text;
        node->source = family->source;
        node->rank = family->rank;
        node->index = family->rank ? arena_copy(plan->arena, cursor.index, family->rank * sizeof(int64_t)) : NULL;
        node->graph = draft->graph;
        node->type = declaration->type;
        node->allowed = declaration->allowed;
        if (node->type == NODE_ALLOC)
            node->buffer = NONE;
    }
    // A family that has a name in scope may outlive the draft.
    if (!family->has_failed && has_name_in_scope(declaration)) {
        const uint32_t count = end_of_instances(draft, declaration) - family->first_instance;
        family->nodes = arena_copy(draft->reader->syntax, count ? draft_node(draft, family->first_instance) : NULL,
                                   count * sizeof(uint32_t));
    }
}

static void resolve_used(Resolver *resolver, const NestedGraph *nested) {
    Reader *reader = &resolver->reader;
    NamedGraph *named = &g_array_index(resolver->named, NamedGraph, nested->used);
    named->is_used = true;
    if (named->is_busy) {
        diag_error(reader->diags, DIAG_CYCLE, nested->place, "the graph '%s' uses itself",
                   plan_graph(reader->plan, nested->used)->name);
        reader->plan->is_partial = true;
        return;
    }
    named->is_busy = true;
    reader->repeat_depth++;
    resolve_graph(resolver, nested->graph, named->nodes, NULL);
    reader->repeat_depth--;
    named->is_busy = false;
}

// Resolves the graphs from `first` on in the reader's list, and takes them off it.
static void resolve_nested(Resolver *resolver, uint32_t first) {
    Reader *reader = &resolver->reader;
    for (uint32_t i = first; i < reader->nested->len; i++) {
        const NestedGraph nested = g_array_index(reader->nested, NestedGraph, i);
        if (reader->plan->graphs->len > LIMIT_NODES)
            reader_exhaust(reader, nested.place, LIMIT_NODES, "graphs");
        if (nested.used == NONE)
            resolve_graph(resolver, nested.graph, nested.nodes, NULL);
        else
            resolve_used(resolver, &nested);
    }
    g_array_set_size(reader->nested, first);
}

// The first instance took this many steps and nested nodes. So will each of the others, unless the indexes decide what
// is nested. A limit can thus be reported before the memory is spent.
static void foresee_limits(const GraphDraft *draft, const Cursor *cursor, uint64_t steps, uint64_t nodes) {
    for (uint32_t i = 0; i < cursor->scope.local_count; i++)
        if (cursor->scope.locals[i].shapes_graph)
            return;
    uint64_t others = 0;
    for (uint32_t i = cursor->instance + 1; i < end_of_instances(draft, cursor->declaration); i++)
        others += *draft_node(draft, i) != NONE;
    const Place place = cursor->declaration->loops->place;
    if (draft->reader->plan->nodes->len + others * nodes > LIMIT_NODES)
        reader_exhaust(draft->reader, place, LIMIT_NODES, "nodes");
    reader_afford(draft->reader, others * steps, place);
}

static bool read_label(Reader *reader, const Value *scalar, Node *node) {
    const uint32_t parent = node_holder(reader->plan, node);
    node->label = parent == NONE ? NULL : plan_node(reader->plan, parent)->label;
    const bool ok = read_text(reader, scalar, &node->label);
    node->label = node->label && *node->label ? node->label : NULL;
    if (node->label && label_levels(node->label) > MOST_LABEL_LEVELS) {
        diag_error(reader->diags, DIAG_LIMIT, scalar->place, "a label has at most %d levels", MOST_LABEL_LEVELS);
        node->label = NULL;
        return false;
    }
    g_autofree char *path = node->label ? node_path(reader->plan, node) : NULL;
    if (path)
        diag_add_label(reader->diags, path, node->label);
    return ok;
}

typedef enum { PASS_DECLARE, PASS_RESOLVE } ResolvePass;

// Calls the type's `declare` or `resolve` hook for each instance. After one has failed, the others fail in silence.
static void run_pass(GraphDraft *draft, const Declaration *declaration, ResolvePass pass) {
    Reader *reader = draft->reader;
    if (declaration->family.has_failed)
        return;
    const NodeKind *kind = NODE_KINDS[declaration->type];
    if (pass == PASS_DECLARE && !has_name_in_scope(declaration))
        return;
    const Value *common[NODE_KEY_COUNT];
    const Value *own[MOST_NODE_KEYS];
    declaration_keys(declaration, common, own, NULL);
    const uint64_t steps = reader->steps;
    const uint32_t nodes = reader->plan->nodes->len;
    bool has_others = declaration->family.rank;
    bool ok = true;
    g_auto(Cursor) cursor;
    cursor_open(&cursor, reader, declaration);
    while (cursor_next(&cursor)) {
        if (*draft_node(draft, cursor.instance) == NONE)
            continue;
        Node *node = plan_node(reader->plan, *draft_node(draft, cursor.instance));
        const uint32_t mark = diag_count(reader->diags);
        const uint32_t first_nested = reader->nested->len;
        reader->has_wrong_keys = declaration->has_wrong_keys;
        if (ok && !node->has_failed && pass == PASS_DECLARE) {
            ok = kind->declare(reader, node, own);
        } else if (ok && !node->has_failed) {
            ok = read_partition(reader, common[KEY_PARTITION], node);
            ok &= read_label(reader, common[KEY_LABEL], node);
            ok &= !kind->resolve || kind->resolve(reader, node, own);
        }
        node->has_failed |= !ok || (pass == PASS_RESOLVE && declaration->has_wrong_keys);
        draft_blame(draft, mark, declaration, cursor.index);
        if (reader->nested->len > first_nested)
            resolve_nested(draft->resolver, first_nested);
        if (has_others && ok)
            foresee_limits(draft, &cursor, reader->steps - steps, reader->plan->nodes->len - nodes);
        has_others = false;
    }
}

// Lets later graphs name the alloc and device-updatable nodes. A conditional's handle serves only its own graph.
static void export_names(const GraphDraft *draft, Scope *exports) {
    for (uint32_t i = 0; i < draft->declaration_count && draft->scope.table; i++) {
        const Declaration *declaration = &draft->declarations[i];
        Binding *binding = g_hash_table_lookup(draft->scope.table, declaration->family.source->key.text);
        if (!binding || declaration->type == NODE_CONDITIONAL)
            continue;
        binding->family = arena_copy(draft->reader->syntax, &declaration->family, sizeof(Family));
        g_hash_table_insert(exports->table, (gpointer)binding->name, binding);
    }
}

static void resolve_draft(GraphDraft *draft, const Value *nodes) {
    Reader *reader = draft->reader;
    reader->is_shaping = true;
    draft_declare(draft, nodes);
    if (!reader->is_exhausted)
        draft_read_edges(draft);
    reader->is_shaping = false;
    if (reader->is_exhausted)
        return;
    g_autofree uint32_t *order = draft_order(draft);
    append_nodes(draft, order);
    for (uint32_t i = 0; i < draft->declaration_count; i++)
        fill_headers(draft, &draft->declarations[i]);
    for (ResolvePass pass = PASS_DECLARE; pass <= PASS_RESOLVE; pass++)
        for (uint32_t i = 0; i < draft->declaration_count && !reader->is_exhausted; i++)
            run_pass(draft, &draft->declarations[i], pass);
}

void resolve_graph(Resolver *resolver, uint32_t graph, const Value *nodes, Scope *exports) {
    Reader *reader = &resolver->reader;
    if (resolver->depth == LIMIT_DEPTH)
        reader_exhaust(reader, plan_graph(reader->plan, graph)->place, LIMIT_DEPTH, "levels of graphs within graphs");
    if (reader->is_exhausted)
        return;
    GraphDraft draft = {resolver,
                        reader,
                        graph,
                        {reader->scope},
                        .nodes = g_array_new(false, false, sizeof(uint32_t)),
                        .edges = g_array_new(false, false, sizeof(Edge))};
    reader->scope = &draft.scope;
    resolver->depth++;
    resolve_draft(&draft, nodes);
    resolver->depth--;
    reader->scope = draft.scope.parent;
    if (exports)
        export_names(&draft, exports);

    g_clear_pointer(&draft.scope.table, g_hash_table_unref);
    g_clear_pointer(&draft.by_name, g_hash_table_unref);
    g_free(draft.declarations);
    g_free(draft.first_edge);
    g_array_unref(draft.nodes);
    g_array_unref(draft.edges);
}
