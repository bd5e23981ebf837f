// One graph while it is resolved: declare.c counts its instances, edges.c reads `after`, order.c sorts, and graph.c
// drives them and resolves each node.
#pragma once

#include "resolver.h"

// One name in a mapping of nodes. It has one instance, or with `for` one for each choice of its indexes. An instance is
// live, and becomes a node, unless `when` leaves it out.
typedef struct {
    Family family;
    const Value *after;
    const Value *loops;
    const Value *lets;
    uint32_t allowed;
    NodeType type : 8;
    bool has_wrong_keys;
} Declaration;

typedef struct {
    Resolver *resolver;
    Reader *reader;
    uint32_t graph;
    Scope scope;               // the nodes of the graph that expressions can name
    Declaration *declarations; // by name
    uint32_t declaration_count;
    GHashTable *by_name; // only where there are many
    // Instances are numbered by name and then by index.
    GArray *nodes;        // uint32_t by instance: NONE if `when` leaves it out; its node, once the graph is ordered
    uint32_t live_count;  // of those that are not left out
    uint32_t *first_edge; // by instance, and one more
    GArray *edges;        // Edge, from instances
} GraphDraft;

// Steps through the instances of a declaration, with its indexes and `let` names in the reader's scope.
typedef struct {
    Reader *reader;
    const Declaration *declaration;
    Scope scope;
    uint32_t instance; // among those of the graph
    bool has_started;
    int64_t index[MOST_RANK];
    uint32_t range[MOST_RANK];
    uint32_t offset[MOST_RANK];
} Cursor;

void cursor_open(Cursor *cursor, Reader *reader, const Declaration *declaration);
// Forgets the indexes from `level` on, and the values of `let` names.
void cursor_forget(Cursor *cursor, uint32_t level);
void cursor_set_index(Cursor *cursor, uint32_t level, int64_t value);
bool cursor_next(Cursor *cursor);
void cursor_close(Cursor *cursor);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cursor, cursor_close)

static inline uint32_t *draft_node(const GraphDraft *draft, uint32_t instance) {
    return &g_array_index(draft->nodes, uint32_t, instance);
}

// Finds the keys that all nodes take, and those of its type. To keep them would take more memory than the node itself.
bool declaration_keys(const Declaration *declaration, const Value **common, const Value **own, Diagnostics *diags);
// Whether expressions can name its nodes. Its type is known.
bool has_name_in_scope(const Declaration *declaration);

// The declaration of an instance, and its name with its indexes, which the caller frees.
const Declaration *draft_declaration(const GraphDraft *draft, uint32_t instance);
char *draft_instance_name(const GraphDraft *draft, uint32_t instance);
const Declaration *draft_find(const GraphDraft *draft, const char *name);

// Names the node in the diagnostics from number `mark` on. `index` may be NULL.
void draft_blame(const GraphDraft *draft, uint32_t mark, const Declaration *declaration, const int64_t *index);

void draft_declare(GraphDraft *draft, const Value *nodes);
// Leaves edges between live instances only, each once.
void draft_read_edges(GraphDraft *draft);
// Returns the live instances in the order that they reach the driver in, and reports cycles. The caller frees it.
uint32_t *draft_order(const GraphDraft *draft);
