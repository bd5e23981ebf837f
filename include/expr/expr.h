// Expressions: parsed once, evaluated often.
//
// The parser gives syntax, with names, calls and ranges. A scope (reader/reader.h) turns that into a number, a view or
// a formula: a tree of the same type without names, calls and ranges, which may use an index and read arrays.
#pragma once

#include "base/arena.h"
#include "base/dtype.h"

typedef enum {
    EXPR_NUMBER,
    EXPR_APPLY,  // `op` on operand 0, and on operand 1 if it takes two
    EXPR_AND,    // as in Python: short-circuit, and the value is one of the operands
    EXPR_OR,     // likewise
    EXPR_CHOICE, // operand 0 `if` operand 1 `else` operand 2. In syntax the last may be NULL: a guard

    // In syntax only. true, false, inf and nan are names, which the user's own may shadow; .inf and .nan are numbers.
    EXPR_NAME,
    EXPR_CALL,  // operand 0, a name or a call, with operand 1 in parentheses
    EXPR_COMMA, // the arguments of a call that has several: operand 0, then the rest in operand 1
    EXPR_RANGE, // operand 0 `..` operand 1; either may be NULL

    EXPR_FOR, // operand 0, for the name in operand 1, in operand 2. An `if` after it is a guard around operand 0

    // In formulas only.
    EXPR_INDEX, // i at level 0, else the counter of the EXPR_REDUCE of that level
    // `op` over the values of operand 0, as the counter of `level` goes from 0 to below operand 1. For a range with a
    // start or a step, operand 2 is an EXPR_RANGE of the start, the stop and any step, which serves only to write it,
    // and the EXPR_APPLY that makes the range's value from the counter has the same `level`.
    EXPR_REDUCE,
    EXPR_BOUNDED, // operand 0, which must be a whole number from 0 to below operand 1, an EXPR_NUMBER
    // The element of an array at a flat index. That is a number, an EXPR_BOUNDED or, with an index for each dimension,
    // OUTER * extent + LAST, where OUTER has one of these three forms and LAST one of the first two.
    EXPR_LOAD,
} ExprKind;

typedef enum {
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_FLOOR_DIVIDE,
    OP_MODULO,
    OP_POWER,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_BIT_AND,
    OP_BIT_OR,
    OP_BIT_XOR,
    OP_EQUAL,
    OP_NOT_EQUAL,
    OP_LESS,
    OP_LESS_EQUAL,
    OP_GREATER,
    OP_GREATER_EQUAL,
    OP_MIN,
    OP_MAX,
    OP_NEGATE, // the first with one operand
    OP_INVERT,
    OP_NOT,
    OP_CEIL,
    OP_FLOOR,
    OP_ABS,
    OP_SQRT,
    OP_EXP,
    OP_LOG,
    OP_LOG2,
    OP_SIN,
    OP_COS,
    OP_COUNT
} Op;

static inline bool op_is_unary(Op op) {
    return op >= OP_NEGATE;
}

typedef struct Expr Expr;

typedef struct {
    const Expr *index;
    uint32_t array;
    DType dtype;
    bool is_initial; // as it was before the run
} ExprLoad;

struct Expr {
    ExprKind kind : 8;
    Op op : 8;
    uint8_t level;
    uint32_t offset; // the span in the parsed text, in bytes
    uint32_t length;
    union {
        Number number;
        const char *name;
        const Expr *operand[3];
        ExprLoad load;
    };
};

// No tree is higher than this, so walks over one may recurse.
enum { EXPR_MOST_HEIGHT = 1024 };
enum { EXPR_MOST_LEVEL = 8 };

// What an EXPR_REDUCE with OP_ADD, OP_MIN or OP_MAX gives for no values.
Number expr_identity(Op op);

typedef struct {
    DiagCode code; // DIAG_BAD_VALUE, or DIAG_LIMIT
    uint32_t offset;
    uint32_t length;
    const char *message; // in the arena
    const char *help;    // may be NULL
} ExprError;

// `a < b < c` becomes an EXPR_AND of two comparisons. Returns NULL and fills `error` on a mistake.
const Expr *expr_parse(Arena *arena, const char *text, ExprError *error);

typedef enum {
    FAULT_NONE,
    FAULT_OVERFLOW,
    FAULT_DIVISION_BY_ZERO,
    FAULT_NOT_WHOLE,
    FAULT_NEGATIVE_SHIFT,
    FAULT_OUT_OF_BOUNDS,
} ExprFault;

// A phrase such as "division by zero".
const char *expr_fault_text(ExprFault fault);

// `right` is ignored by an op with one operand.
ExprFault expr_apply(Op op, Number left, Number right, Number *result);
// The operator, or the name of the function for OP_MIN, OP_MAX and from OP_CEIL on.
const char *expr_op_text(Op op);
// The name of its function in kernels/condition.cuh.
const char *expr_op_function(Op op);
// The built-in function of that name, or OP_COUNT.
Op expr_function(const char *name);
// The built-in constant of that name: true, false, inf or nan, in any spelling that YAML and JSON writers use.
bool expr_constant(const char *name, Number *value);
// A number with a unit: ns, us, µs, ms or s.
bool expr_duration(const char *text, double *microseconds);
