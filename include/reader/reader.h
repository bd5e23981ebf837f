// Reads the scalars of a file by the fields that they stand in, into a plan.
//
// Each read_ function reports its own errors and returns false or NULL. One that is given an absent value, NULL,
// succeeds and leaves its result as it was, so that the caller's default stands.
#pragma once

#include "reader/scope.h"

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
    GHashTable *allocs;    // the name of an alloc node at the top of a named graph, to that graph's
    GArray *nested;        // NestedGraph
    uint32_t repeat_depth; // how many `for` and `use` are around
    uint64_t steps;        // values and loop steps so far
    bool has_wrong_keys;   // of the node that is being read
    bool is_shaping;       // what is being read decides which nodes and edges there are
    bool is_exhausted;     // a limit has been reported
} Reader;

void reader_init(Reader *reader, Plan *plan, Diagnostics *diags);
void reader_clear(Reader *reader);
// Counts against the limit on values and loop steps.
bool reader_spend(Reader *reader, uint64_t steps, Place place);
// As reader_spend, for steps that are sure to come, and are counted then.
bool reader_afford(Reader *reader, uint64_t steps, Place place);
// Reports a limit of the whole file, once.
Diagnostic *reader_exhaust(Reader *reader, Place place, uint64_t limit, const char *what);

// What an expression may use besides numbers. With no READ_CONTENTS, x(3) is a view.
typedef enum { READ_INDEX = 1, READ_CONTENTS = 2, READ_INITIAL = 4 } ReadAbility;

const Expr *read_syntax(Reader *reader, const Value *scalar);
// `syntax` is a part of what read_syntax gave for `scalar`.
Term reader_evaluate(Reader *reader, const Value *scalar, const Expr *syntax, uint32_t abilities);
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

// These add to the plan, once for each name. `module` may be NULL.
bool read_symbol(Reader *reader, SymbolKind kind, const Value *name, const Value *module, uint32_t *symbol);
bool read_event(Reader *reader, const Value *scalar, uint32_t *event);
uint32_t reader_event(Reader *reader, const char *name, Place place);
// `name` is the body's, or NULL for a child graph.
void reader_nest(Reader *reader, Node *node, const char *name, NestedGraph nested);
