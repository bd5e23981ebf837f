// What the files that evaluate an expression share. evaluate.c does names and arithmetic, subscript.c views and
// contents, and reduction.c sum, min and max.
#pragma once

#include "reader/reader.h"

typedef struct {
    Reader *reader;
    const Scope *scope;
    const Value *scalar; // whose text the syntax came from
    uint32_t abilities;
    uint32_t depth;
    uint8_t level; // how many reductions are around
    bool is_initial;
} Evaluation;

extern const Word TRUTH_WORDS[];

// The built-in name for the number of the GPU's multiprocessors.
#define SM_COUNT_NAME "sm_count"

#define FAILED ((Term){TERM_FAILED})

// Reports an error at the text of `syntax`, and gives the diagnostic.
#define EVALUATION_ERROR(evaluation, code, syntax, ...)                                                                \
    diag_error((evaluation)->reader->diags, code,                                                                      \
               tree_place_within((evaluation)->scalar, (syntax)->offset, (syntax)->length), __VA_ARGS__)
// The arguments of "%.*s" for the text of `syntax`.
#define SPELLING(evaluation, syntax) (int)(syntax)->length, (evaluation)->scalar->text + (syntax)->offset

// Evaluates what read_syntax gave for `scalar`. With any of `abilities`, only a number or a formula is accepted.
Term reader_evaluate(Reader *reader, const Value *scalar, const Expr *syntax, uint32_t abilities);
// Reports anything but a number or a formula.
Term evaluate_value(const Evaluation *evaluation, const Expr *syntax);
bool evaluate_integer(const Evaluation *evaluation, const Expr *syntax, int64_t *integer);
Term evaluate_binding(const Evaluation *evaluation, Binding *binding, const Expr *use);
// A buffer, a `let` name or a node, with any subscripts.
Term evaluate_subscripts(const Evaluation *evaluation, Binding *binding, const Subscripts *subscripts,
                         const Expr *whole);

// sum, min or max over `for`.
Term evaluate_reduction(const Evaluation *evaluation, const Expr *call);

Term term_number(Number number);
// Folds constants. `right` is ignored by an op with one operand.
Term term_apply(const Evaluation *evaluation, const Expr *syntax, Op op, Term left, Term right);
// A formula that is a copy of `shell` with these operands.
Term term_combine(const Evaluation *evaluation, const Expr *syntax, Expr shell, const Term *operands, uint32_t count);
const Expr *term_formula(Arena *arena, Term term);
