// The graph node, which holds a child graph, and the empty node.
#include "common.h"

enum { NODES, USE, OWNERSHIP };

static const Word OWNERSHIP_WORDS[] = {
    {"clone", "CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE cudaGraphChildGraphOwnershipClone"},
    {"move", "CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE cudaGraphChildGraphOwnershipMove"},
    {0},
};

static const Key KEYS[] = {
    [NODES] = {"nodes", "The child's nodes.", FORM_NODES},
    [USE] = {"use", "A name from graphs, in place of nodes.", FORM_SCALAR},
    [OWNERSHIP] = {"ownership", "Default: move if the child allocates or frees, else clone.", FORM_SCALAR,
                   .words = OWNERSHIP_WORDS},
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

static bool resolve(Reader *reader, Node *node, const Value *const *found) {
    int ownership = OWNERSHIP_EITHER;
    bool ok = read_word(reader, found[OWNERSHIP], OWNERSHIP_WORDS, "ownership", &ownership);
    node->ownership = (Ownership)ownership;
    const uint32_t chosen = read_choice(reader, KEYS, found, NODES, OWNERSHIP, &ok);
    if (chosen == OWNERSHIP) {
        diag_error(missing_key_diags(reader), DIAG_MISSING_KEY, node_place(node),
                   "a graph node needs 'nodes' or 'use'");
        return false;
    }
    NestedGraph nested = {.nodes = found[NODES], .used = NONE, .place = found[chosen]->place};
    if (chosen == USE && !read_use(reader, found[USE], &nested))
        return false;
    reader_nest(reader, node, NULL, nested);
    return ok;
}

static bool holds_memory_nodes(const Plan *plan, const Node *child) {
    const Graph *graph = plan_graph(plan, child->first_nested);
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const Node *node = plan_node(plan, graph->first_node + i);
        if (node->type == NODE_ALLOC || node->type == NODE_FREE ||
            (node->type == NODE_GRAPH && node->nested_count && holds_memory_nodes(plan, node)))
            return true;
    }
    return false;
}

static bool bind(const Plan *plan, Node *node, G_GNUC_UNUSED Diagnostics *diags) {
    if (node->ownership == OWNERSHIP_EITHER)
        node->ownership = holds_memory_nodes(plan, node) ? OWNERSHIP_MOVE : OWNERSHIP_CLONE;
    return true;
}

static void lower(const Lowering *lowering, const Node *node, CUgraphNodeParams *params) {
    params->graph.graph = lowering->graphs[node->first_nested];
#if CUDA_VERSION >= 12090
    params->graph.ownership = (CUgraphChildGraphNodeOwnership)node->ownership;
#else
    // Older headers lack the field, and a driver that has it reads it here.
    params->reserved1[1] = node->ownership;
#endif
}

static void write_keys(const NodeWriter *out, const Node *node) {
    if (node->ownership != OWNERSHIP_EITHER)
        writer_pair(out->writer, "ownership", "%s", OWNERSHIP_WORDS[node->ownership].name);
}

static uint32_t features(const Node *node) {
    return feature_if(node->ownership == OWNERSHIP_MOVE, FEATURE_MOVED_CHILD);
}

const NodeKind GRAPH_KIND = {
    .help = "Runs a child graph.",
    .keys = NODE_KEY_TABLE(KEYS),
    .traits = TRAIT_IN_BODY | TRAIT_IN_DEVICE_GRAPH,
    .resolve = resolve,
    .bind = bind,
    .lower = lower,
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
