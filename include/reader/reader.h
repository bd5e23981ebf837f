// Reads a scalar of a graph file as what its key calls for: a number, a view, a formula, a word or a path.
//
// Each read_ function reports its own errors and returns false or NULL. One that is given an absent value, NULL,
// succeeds and leaves its result as it was, so that the caller's default stands.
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
    TERM_DEVICE_NODE,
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

// Those up to BINDING_INDEX can stand for a number.
typedef enum {
    BINDING_FAILED, // its definition has had an error, so its uses give none
    BINDING_PARAM,
    BINDING_LET,
    BINDING_INDEX,
    BINDING_BUFFER,
    BINDING_GRAPH,
    BINDING_NODES, // alloc, conditional or device-updatable
} BindingKind;

typedef struct Scope Scope;

// A name and what it stands for. Params and `let` names are evaluated where they are used, so they may come in any
// order.
typedef struct Binding {
    const char *name;
    Place place;
    BindingKind kind;
    bool is_busy;      // it is being evaluated, so to meet it again is a cycle
    bool is_known;     // `term` holds its value
    bool shapes_graph; // it has helped to decide which nodes and edges there are
    Term term;
    const Value *value;       // the expression of a param or a `let` name
    Scope *home;              // in which that is evaluated
    struct Binding *replaced; // what its own name means in its expression, if not what the parent scope says
    const Family *family;
} Binding;

// The file and each graph keep their names in `table`, where none may hide another. A node keeps its few indexes and
// `let` names in `locals`, which may hide outer names.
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

// A graph within the node that is being read. It is resolved, in that node's scope, once the node is.
typedef struct {
    uint32_t graph;
    const Value *nodes; // NULL for none
    uint32_t used;      // the named graph that it copies, or NONE
    Place place;
} NestedGraph;

typedef struct {
    Plan *plan;
    Diagnostics *diags;
    Scope *scope;
    Arena *scratch;        // lasts while one scalar is read
    Arena *syntax;         // lasts as long as the reader
    GHashTable *parsed;    // text to Expr, kept for nodes that repeat
    GHashTable *symbols;   // key to index + 1
    GHashTable *events;    // name to index + 1
    GHashTable *allocs;    // the name of an alloc node at the top of a named graph, to the graph's name
    GHashTable *files;     // path to GBytes, for arguments
    GArray *nested;        // NestedGraph
    uint32_t repeat_depth; // how many `for` and `use` are around
    uint64_t steps;        // values and loop steps so far
    bool has_wrong_keys;   // of the node that is being read
    bool is_shaping;       // what is being read decides which nodes and edges there are
    bool is_exhausted;     // a limit has been reported
} Reader;

void reader_init(Reader *reader, Plan *plan, Diagnostics *diags);
void reader_clear(Reader *reader);
// Sets how the limits of the GPU in use are found. The query returns 0 if there is no GPU. It is called only for a file
// that needs to know, so that other files need no driver.
void reader_ask_device_with(int (*query)(CUdevice_attribute));
// `otherwise` stands in without a GPU. Callers give what an H100 SXM or an H200 has.
int reader_device_attribute(CUdevice_attribute attribute, int otherwise);

enum { DEFAULT_SM_COUNT = 132 };

// Counts against the limit on values and loop steps.
bool reader_spend(Reader *reader, uint64_t steps, Place place);
// Reports now if steps that are sure to come would pass that limit. It does not count them.
bool reader_afford(Reader *reader, uint64_t steps, Place place);
// Reports a limit of the whole file, once.
Diagnostic *reader_exhaust(Reader *reader, Place place, uint64_t limit, const char *what);

// What an expression may use besides numbers. With no READ_CONTENTS, x(3) is a view.
typedef enum { READ_INDEX = 1, READ_CONTENTS = 2, READ_INITIAL = 4 } ReadAbility;

const Expr *read_syntax(Reader *reader, const Value *scalar);
// `syntax` is a part of what read_syntax gave for `scalar`.
bool reader_evaluate_number(Reader *reader, const Value *scalar, const Expr *syntax, Number *number);
bool reader_evaluate_integer(Reader *reader, const Value *scalar, const Expr *syntax, int64_t *integer);
// The value of a param or a `let` name.
Term reader_evaluate_binding(Reader *reader, Binding *binding);

enum { MOST_INDEXES = 2 * MOST_RANK };

// NAME(a)(b..c), taken apart.
typedef struct {
    const Expr *name;
    const Expr *index[MOST_INDEXES];
    uint32_t count;
} Subscripts;

bool reader_subscripts(Reader *reader, const Value *scalar, const Expr *syntax, Subscripts *subscripts);

Term read_term(Reader *reader, const Value *scalar, uint32_t abilities);
bool read_number(Reader *reader, const Value *scalar, Number *number);
bool read_real(Reader *reader, const Value *scalar, double *real);
// `what` is the field's name.
bool read_integer(Reader *reader, const Value *scalar, const char *what, int64_t least, int64_t most, int64_t *integer);
bool read_unsigned(Reader *reader, const Value *scalar, const char *what, uint64_t *integer);
bool read_boolean(Reader *reader, const Value *scalar, bool *truth);
bool read_view(Reader *reader, const Value *scalar, View *view);
// `scalar` is not NULL. A constant is an EXPR_NUMBER.
const Expr *read_formula(Reader *reader, const Value *scalar, uint32_t abilities);
// A count or a list of counts.
bool read_shape(Reader *reader, const Value *value, DType dtype, Shape *shape);

// These replace $name, ${name} and $$. Texts are in the plan's arena or in the tree.
bool read_text(Reader *reader, const Value *scalar, const char **text);
bool read_path(Reader *reader, const Value *scalar, const char **path);
bool read_word(Reader *reader, const Value *scalar, const Word *words, const char *what, int *word);
bool read_dtype(Reader *reader, const Value *scalar, DType *dtype);
#define VIEW_DTYPE_KEY                                                                                                 \
    { "dtype", "What the view's bytes are read as. Default: the buffer's.", FORM_SCALAR, .words = DTYPE_WORDS }
// What the bytes of a view are read as: this dtype, or else the buffer's. `box` gets the view, merged, in that dtype.
bool read_view_dtype(Reader *reader, const Value *scalar, View view, DType *dtype, Box *box);
bool read_duration(Reader *reader, const Value *scalar, double *microseconds);
// The folder that paths at this place start from.
const char *reader_directory(const Reader *reader, Place place);
// Whether a key is a C identifier. `what` is a noun.
bool read_name(Reader *reader, const Value *key, const char *what);

// A plain or mangled name that is longer than this may be broken by spaces, and so over several lines.
enum { LONG_SYMBOL = 100 };

// These add to the plan, once for each name. `module` may be NULL.
bool read_symbol(Reader *reader, SymbolKind kind, const Value *name, const Value *module, uint32_t *symbol);
bool read_event(Reader *reader, const Value *scalar, uint32_t *event);
uint32_t reader_event(Reader *reader, const char *name, Place place);
// Gives the node a further graph, to be resolved after it. `name` is the body's, or NULL for a child graph.
void reader_nest(Reader *reader, Node *node, const char *name, NestedGraph nested);
