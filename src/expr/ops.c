// Applies each operator to single numbers, and knows its spelling and precedence.
#include "ops.h"

#include "condition.cuh"

#include <string.h>

G_STATIC_ASSERT((int)OUTCOME_OK == FAULT_NONE && (int)OUTCOME_OVERFLOW == FAULT_OVERFLOW &&
                (int)OUTCOME_DIVISION_BY_ZERO == FAULT_DIVISION_BY_ZERO && (int)OUTCOME_NOT_WHOLE == FAULT_NOT_WHOLE &&
                (int)OUTCOME_NEGATIVE_SHIFT == FAULT_NEGATIVE_SHIFT &&
                (int)OUTCOME_OUT_OF_BOUNDS == FAULT_OUT_OF_BOUNDS);

typedef Outcome Operation(Value a, Value b, Value *result);

#define FUNCTION(function) function, #function

static const struct {
    const char *text;
    Precedence binding;
    Operation *function;
    const char *function_name;
} OPS[OP_COUNT] = {
    [OP_ADD] = {"+", BINDS_SUM, FUNCTION(op_add)},
    [OP_SUBTRACT] = {"-", BINDS_SUM, FUNCTION(op_subtract)},
    [OP_MULTIPLY] = {"*", BINDS_PRODUCT, FUNCTION(op_multiply)},
    [OP_DIVIDE] = {"/", BINDS_PRODUCT, FUNCTION(op_divide)},
    [OP_FLOOR_DIVIDE] = {"//", BINDS_PRODUCT, FUNCTION(op_floor_divide)},
    [OP_MODULO] = {"%", BINDS_PRODUCT, FUNCTION(op_modulo)},
    [OP_POWER] = {"**", BINDS_POWER, FUNCTION(op_power)},
    [OP_SHIFT_LEFT] = {"<<", BINDS_SHIFT, FUNCTION(op_shift_left)},
    [OP_SHIFT_RIGHT] = {">>", BINDS_SHIFT, FUNCTION(op_shift_right)},
    [OP_BIT_AND] = {"&", BINDS_BIT_AND, FUNCTION(op_bit_and)},
    [OP_BIT_OR] = {"|", BINDS_BIT_OR, FUNCTION(op_bit_or)},
    [OP_BIT_XOR] = {"^", BINDS_BIT_XOR, FUNCTION(op_bit_xor)},
    [OP_EQUAL] = {"==", BINDS_COMPARISON, FUNCTION(op_equal)},
    [OP_NOT_EQUAL] = {"!=", BINDS_COMPARISON, FUNCTION(op_not_equal)},
    [OP_LESS] = {"<", BINDS_COMPARISON, FUNCTION(op_less)},
    [OP_LESS_EQUAL] = {"<=", BINDS_COMPARISON, FUNCTION(op_less_equal)},
    [OP_GREATER] = {">", BINDS_COMPARISON, FUNCTION(op_greater)},
    [OP_GREATER_EQUAL] = {">=", BINDS_COMPARISON, FUNCTION(op_greater_equal)},
    [OP_MIN] = {"min", BINDS_CALL, FUNCTION(op_min)},
    [OP_MAX] = {"max", BINDS_CALL, FUNCTION(op_max)},
    [OP_NEGATE] = {"-", BINDS_SIGN, FUNCTION(op_negate)},
    [OP_INVERT] = {"~", BINDS_SIGN, FUNCTION(op_invert)},
    [OP_NOT] = {"not", BINDS_NOT, FUNCTION(op_not)},
    [OP_CEIL] = {"ceil", BINDS_CALL, FUNCTION(op_ceil)},
    [OP_FLOOR] = {"floor", BINDS_CALL, FUNCTION(op_floor)},
    [OP_ABS] = {"abs", BINDS_CALL, FUNCTION(op_abs)},
    [OP_SQRT] = {"sqrt", BINDS_CALL, FUNCTION(op_sqrt)},
    [OP_EXP] = {"exp", BINDS_CALL, FUNCTION(op_exp)},
    [OP_LOG] = {"log", BINDS_CALL, FUNCTION(op_log)},
    [OP_LOG2] = {"log2", BINDS_CALL, FUNCTION(op_log2)},
    [OP_SIN] = {"sin", BINDS_CALL, FUNCTION(op_sin)},
    [OP_COS] = {"cos", BINDS_CALL, FUNCTION(op_cos)},
};

static Value from_number(Number number) {
    if (number.kind == NUMBER_REAL)
        return from_real(number.real);
    return number.kind == NUMBER_LARGE ? from_unsigned(number.large) : from_signed(number.integer);
}

static inline ExprFault apply(Operation *operation, Number left, Number right, Number *result) {
    Value value;
    const Outcome outcome = operation(from_number(left), from_number(right), &value);
    if (outcome)
        return (ExprFault)outcome;
    if (value.is_real)
        *result = number_real(value.real);
    else
        *result = value.high ? number_integer((int64_t)value.low) : number_unsigned(value.low);
    return FAULT_NONE;
}

ExprFault expr_apply(Op op, Number left, Number right, Number *result) {
    return apply(OPS[op].function, left, op_is_unary(op) ? left : right, result);
}

ExprFault apply_bound(Number index, Number limit, Number *result) {
    return apply(op_bounded, index, limit, result);
}

Precedence op_precedence(Op op) {
    return OPS[op].binding;
}

const char *expr_op_function(Op op) {
    return OPS[op].function_name;
}

const char *expr_op_text(Op op) {
    return OPS[op].text;
}

Op expr_function(const char *name) {
    for (Op op = OP_MIN; op < OP_COUNT; op++)
        if (OPS[op].binding == BINDS_CALL && name[0] == OPS[op].text[0] && strcmp(name, OPS[op].text) == 0)
            return op;
    return OP_COUNT;
}

bool expr_constant(const char *name, Number *value) {
    static const struct {
        const char *spellings[4];
        Number value;
    } CONSTANTS[] = {
        {{"true", "True", "TRUE"}, {NUMBER_INTEGER, .integer = 1}},
        {{"false", "False", "FALSE"}, {NUMBER_INTEGER, .integer = 0}},
        {{"inf", "Inf", "INF", "Infinity"}, {NUMBER_REAL, .real = INFINITY}},
        {{"nan", "NaN", "NAN"}, {NUMBER_REAL, .real = NAN}},
    };
    for (size_t c = 0; c < G_N_ELEMENTS(CONSTANTS); c++) {
        for (size_t s = 0; s < G_N_ELEMENTS(CONSTANTS[c].spellings); s++) {
            if (g_strcmp0(name, CONSTANTS[c].spellings[s]) == 0) {
                *value = CONSTANTS[c].value;
                return true;
            }
        }
    }
    return false;
}

const char *expr_fault_text(ExprFault fault) {
    static const char *const TEXTS[] = {
        [FAULT_NONE] = "no fault",
        [FAULT_OVERFLOW] = "integer overflow",
        [FAULT_DIVISION_BY_ZERO] = "division by zero",
        [FAULT_NOT_WHOLE] = "a fraction where a whole number is needed",
        [FAULT_NEGATIVE_SHIFT] = "a shift by a negative count",
        [FAULT_OUT_OF_BOUNDS] = "an index out of bounds",
    };
    // A fault can come from GPU memory, which a stray kernel may have overwritten.
    return (size_t)fault < G_N_ELEMENTS(TEXTS) ? TEXTS[fault] : "an unknown fault";
}
