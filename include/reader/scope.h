// Names and what they stand for.
#pragma once

#include "model/plan.h"

// One `for` range, for given values of the indexes before it.
typedef struct {
    int64_t low;
    uint32_t count;
    uint32_t first; // its first value's own range in Family.ranges or, for the last index, its instance
} IndexRange;

// The nodes that one name of a graph stands for. An instance is one choice of indexes, which `when` may leave out.
typedef struct {
    const Pair *source;
    const IndexRange *ranges; // the outermost first; NULL without `for`
    const uint32_t *nodes;    // by instance: its node, or NONE. NULL until the graph is ordered
    uint32_t first_instance;  // among those of its graph
    uint8_t rank;
    bool has_failed;
} Family;

typedef enum {
    TERM_FAILED, // and reported
    TERM_NUMBER,
    TERM_FORMULA,
    TERM_VIEW,
    TERM_HANDLE,
    TERM_GRAPH,
    TERM_NULL,
} TermKind;

// What an expression comes to.
typedef struct {
    TermKind kind;
    bool is_typed; // a number written as f32(0.5)
    DType dtype;
    uint32_t size; // of a formula, in operations
    union {
        Number number;
        const Expr *formula;
        View view;
        uint32_t handle;
        uint32_t graph;
    };
} Term;

typedef enum {
    BINDING_FAILED,
    BINDING_PARAM,
    BINDING_LET,
    BINDING_INDEX,
    BINDING_BUFFER,
    BINDING_GRAPH,
    BINDING_NODES, // alloc or conditional
} BindingKind;

typedef struct Scope Scope;

// Params and `let` names are evaluated where they are used, so they may come in any order.
typedef struct Binding {
    const char *name;
    Place place;
    BindingKind kind;
    bool is_busy;
    bool is_known;     // `term` holds its value
    bool shapes_graph; // it has been used while the reader was shaping
    Term term;
    const Value *value;
    Scope *home;
    struct Binding *replaced; // what its own name means in its expression, if not what the parent scope says
    const Family *family;
} Binding;

// A scope has a table, of names that may not clash, or a node's few indexes and `let` names.
struct Scope {
    Scope *parent;
    GHashTable *table;
    Binding *locals;
    uint32_t local_count;
};

Binding *scope_find(const Scope *scope, const char *name);
void scope_suggest(const Scope *scope, Suggestion *suggestion);
// "a param", "a buffer" and so on.
const char *binding_noun(const Binding *binding);
