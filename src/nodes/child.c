// The graph node, whose child graph is written out or made by a library call, and the empty node.
#include "common.h"

enum { NODES, USE, CALL, OWNERSHIP, MODULE, ARGS, READS, WRITES };

static const Word OWNERSHIP_WORDS[] = {
    {"clone", "CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE cudaGraphChildGraphOwnershipClone"},
    {"move", "CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE cudaGraphChildGraphOwnershipMove"},
    {0},
};

static const Key KEYS[] = {
    [NODES] = {"nodes", "The child's nodes.", FORM_NODES},
    [USE] = {"use", "A name from graphs, in place of nodes.", FORM_SCALAR},
    [CALL] = {"call", "A C++ function that takes a cudaStream_t first. What it queues is the child.", FORM_SCALAR},
    [OWNERSHIP] = {"ownership", "Default: move if the child allocates, frees or has a call, else clone.", FORM_SCALAR,
                   .words = OWNERSHIP_WORDS},
    [MODULE] = {"module", "The module, if several have the function.", FORM_SCALAR},
    [ARGS] = ARGUMENTS_KEY,
    [READS] = READS_KEY,
    [WRITES] = WRITES_KEY,
    {0},
};

static bool read_use(Reader *reader, const Value *scalar, NestedGraph *nested) {
    reader->is_shaping = true;
    const Term term = read_term(reader, scalar, 0);
    reader->is_shaping = false;
    if (term.kind == TERM_GRAPH)
        nested->used = term.graph;
    else if (term.kind != TERM_FAILED)
        diag_error(reader->diags, DIAG_BAD_VALUE, scalar->place, "'%s' is not a name from 'graphs'", scalar->text);
    return term.kind == TERM_GRAPH;
}

static bool resolve_call(Reader *reader, Node *node, const Value *const *found) {
    CallNode *call = node->call = ARENA_NEW(reader->plan->arena, CallNode, 1);
    node->is_call = true;
    call->function = NONE;
    bool ok = read_symbol(reader, SYMBOL_CALL, found[CALL], found[MODULE], &call->function);
    ok &= read_arguments(reader, found[ARGS], call->function, &call->arguments);
    ok &= read_stated(reader, found[READS], found[WRITES], &call->stated);
    if (found[OWNERSHIP])
        diag_error(reader->diags, DIAG_BAD_VALUE, found[OWNERSHIP]->place,
                   "a call takes no 'ownership': its graph is moved if it allocates, and else cloned");
    return ok && !found[OWNERSHIP];
}

static bool resolve(Reader *reader, Node *node, const Value *const *found) {
    int ownership = OWNERSHIP_EITHER;
    bool ok = read_word(reader, found[OWNERSHIP], OWNERSHIP_WORDS, "ownership", &ownership);
    node->ownership = (Ownership)ownership;
    const uint32_t chosen = read_choice(reader, KEYS, found, NODES, OWNERSHIP, &ok);
    if (chosen == OWNERSHIP) {
        diag_error(missing_key_diags(reader), DIAG_MISSING_KEY, node_place(node),
                   "a graph node needs 'nodes', 'use' or 'call'");
        return false;
    }
    if (chosen == CALL)
        return resolve_call(reader, node, found) && ok;
    ok = ok && refuse_keys_without(reader, node, KEYS, found, MODULE, WRITES, "call");
    NestedGraph nested = {.nodes = found[NODES], .used = NONE, .place = found[chosen]->place};
    if (chosen == USE && !read_use(reader, found[USE], &nested))
        return false;
    reader_nest(reader, node, NULL, nested);
    return ok;
}

// A library call counts as one, since only its capture will show whether it allocates.
static bool holds_memory_nodes(const Plan *plan, const Node *child) {
    const Graph *graph = plan_graph(plan, child->first_nested);
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const Node *node = plan_node(plan, graph->first_node + i);
        if (node->type == NODE_ALLOC || node->type == NODE_FREE || node->is_call ||
            (node->type == NODE_GRAPH && node->nested_count && holds_memory_nodes(plan, node)))
            return true;
    }
    return false;
}

static bool bind(const Plan *plan, Node *node, Diagnostics *diags) {
    if (node->is_call)
        return bind_arguments(plan, node, plan_symbol(plan, node->call->function)->kernel, &node->call->arguments,
                              diags);
    if (node->ownership == OWNERSHIP_EITHER)
        node->ownership = holds_memory_nodes(plan, node) ? OWNERSHIP_MOVE : OWNERSHIP_CLONE;
    return true;
}

static void accesses(const Plan *plan, const Node *node, GArray *out) {
    if (node->is_call)
        add_device_accesses(plan, node, node->call->stated, out);
}

static void lower(const Lowering *lowering, const Node *node, CUgraphNodeParams *params) {
    const CapturedCall *call = node->is_call ? &lowering->calls[node - plan_node(lowering->plan, 0)] : NULL;
    const Ownership ownership = !call ? node->ownership : call->allocates ? OWNERSHIP_MOVE : OWNERSHIP_CLONE;
    params->graph.graph = call ? call->graph : lowering->graphs[node->first_nested];
#if CUDA_VERSION >= 12090
    params->graph.ownership = (CUgraphChildGraphNodeOwnership)ownership;
#else
    // Older headers lack the field, and a driver that has it reads it here.
    params->reserved1[1] = ownership;
#endif
}

static bool diff(const UpdateContext *update, const Node *old, const Node *new, Refusal *refusal) {
    if (!old->is_call && !new->is_call)
        return false;
    if (old->is_call != new->is_call) {
        refuse(refusal, update->method == METHOD_NODES ? UPDATE_NOT_SUPPORTED : UPDATE_UNKNOWN, NULL,
               "keep it a call in both graphs", "changed between a call and a child graph that is written out");
        return true;
    }
    const bool is_changed = !same_function(update, old->call->function, new->call->function) ||
                            old->partition != new->partition ||
                            !same_arguments(update, &old->call->arguments, &new->call->arguments);
    const char *name = plan_symbol(update->new_plan, new->call->function)->name;
    if (update->method == METHOD_GRAPH)
        refuse(refusal, UPDATE_UNKNOWN, "call", NULL,
               "calls '%s', whose nodes only a capture shows; the driver refuses them if they differ in number or type "
               "from those before, or if one is a memset on memory that the call frees",
               name);
    else if (is_changed)
        refuse(refusal, UPDATE_UNKNOWN, "call", "'method: graph' can update a call that allocates",
               "changed its call of '%s', whose nodes only a capture shows; cuGraphExecNodeSetParams refuses them if "
               "they differ in number or type from those before, or if one allocates, as in cuBLAS",
               name);
    return is_changed;
}

static void renumber(Renumbering *map, Node *node) {
    if (!node->is_call)
        return;
    node->call = ARENA_COPY(map->plan->arena, node->call);
    renumber_arguments(map, &node->call->arguments);
    renumber_stated(map, &node->call->stated);
}

static void write_keys(const NodeWriter *out, const Node *node) {
    if (node->is_call) {
        write_symbol(out, node->call->function);
        write_arguments(out, &node->call->arguments);
        write_stated(out, node->call->stated);
    } else if (node->ownership != OWNERSHIP_EITHER) {
        writer_pair(out->writer, "ownership", "%s", OWNERSHIP_WORDS[node->ownership].name);
    }
}

static Features features(const Node *node) {
    return feature_if(!node->is_call && node->ownership == OWNERSHIP_MOVE, FEATURE_MOVED_CHILD);
}

const NodeKind GRAPH_KIND = {
    .help = "Runs a child graph.",
    .keys = NODE_KEY_TABLE(KEYS),
    .traits = TRAIT_IN_BODY | TRAIT_IN_DEVICE_GRAPH,
    .resolve = resolve,
    .bind = bind,
    .accesses = accesses,
    .lower = lower,
    .diff = diff,
    .renumber = renumber,
    .write = write_keys,
    .features = features,
    .look = {"folder", "", "#e1e4e8"},
};

const NodeKind EMPTY_KIND = {
    .help = "Does nothing: a meeting point for edges.",
    .keys = (const Key[]){{0}},
    .traits = TRAIT_IN_BODY,
    .look = {"ellipse", "", "#ffffff"},
};
