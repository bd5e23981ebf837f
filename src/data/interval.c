// Bounds stay below 2^53, where f64 holds every integer. Rounding keeps order, so it cannot carry a value past a bound.
#include "interval.h"

#include <math.h>

typedef struct {
    double low;
    double high;
    bool is_whole;
} Interval;

// It may fault, or be NaN.
static const Interval UNKNOWN = {-INFINITY, INFINITY};
static const Interval TRUTH = {0, 1, true};

static bool is_known(Interval interval) {
    return interval.low > -0x1p53 && interval.high < 0x1p53;
}

static Interval either(Interval a, Interval b) {
    return (Interval){MIN(a.low, b.low), MAX(a.high, b.high), a.is_whole && b.is_whole};
}

static Interval corners(double a, double b, double c, double d, bool is_whole) {
    return (Interval){fmin(fmin(a, b), fmin(c, d)), fmax(fmax(a, b), fmax(c, d)), is_whole};
}

static Interval bound_division(Op op, Interval a, Interval b) {
    if (b.low <= 0 && b.high >= 0)
        return UNKNOWN;
    const bool is_whole = a.is_whole && b.is_whole;
    if (op == OP_MODULO)
        return b.low > 0 ? (Interval){0, b.high - is_whole, is_whole} : (Interval){b.low + is_whole, 0, is_whole};
    const Interval quotient = corners(a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high, false);
    if (op == OP_DIVIDE)
        return quotient;
    // Only for integers well below 2^53 is the floor of the rounded quotient the true one.
    const bool is_exact = is_whole && MAX(-a.low, a.high) < 0x1p50;
    return is_exact ? (Interval){floor(quotient.low), floor(quotient.high), true} : UNKNOWN;
}

static Interval bound_bits(Op op, Interval a, Interval b) {
    if (!a.is_whole || !b.is_whole || b.low < 0)
        return UNKNOWN;
    if (op == OP_BIT_AND)
        return (Interval){0, a.low < 0 ? b.high : MIN(a.high, b.high), true};
    if (a.low < 0)
        return UNKNOWN;
    if (op == OP_BIT_OR || op == OP_BIT_XOR)
        return (Interval){0, ldexp(1, ilogb(MAX(a.high, b.high) + 0.5) + 1) - 1, true};
    if (b.high > 63)
        return UNKNOWN;
    if (op == OP_SHIFT_LEFT)
        return (Interval){ldexp(a.low, (int)b.low), ldexp(a.high, (int)b.high), true};
    return (Interval){floor(ldexp(a.low, -(int)b.high)), floor(ldexp(a.high, -(int)b.low)), true};
}

static Interval bound_apply(Op op, Interval a, Interval b) {
    const bool is_whole = a.is_whole && b.is_whole;
    switch (op) {
    case OP_ADD:
        return (Interval){a.low + b.low, a.high + b.high, is_whole};
    case OP_SUBTRACT:
        return (Interval){a.low - b.high, a.high - b.low, is_whole};
    case OP_MULTIPLY:
        return corners(a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high, is_whole);
    case OP_DIVIDE ... OP_MODULO:
        return bound_division(op, a, b);
    case OP_POWER:
        return b.low == 2 && b.high == 2 ? bound_apply(OP_MULTIPLY, a, a) : UNKNOWN;
    case OP_SHIFT_LEFT ... OP_BIT_XOR:
        return bound_bits(op, a, b);
    case OP_EQUAL ... OP_GREATER_EQUAL:
    case OP_NOT:
        return TRUTH;
    case OP_MIN:
        return (Interval){MIN(a.low, b.low), MIN(a.high, b.high), is_whole};
    case OP_MAX:
        return (Interval){MAX(a.low, b.low), MAX(a.high, b.high), is_whole};
    case OP_NEGATE:
        return (Interval){-a.high, -a.low, is_whole};
    case OP_CEIL:
        return (Interval){ceil(a.low), ceil(a.high), true};
    case OP_FLOOR:
        return (Interval){floor(a.low), floor(a.high), true};
    case OP_ABS:
        return (Interval){0, MAX(-a.low, a.high), is_whole};
    case OP_SQRT:
        return a.low < 0 ? UNKNOWN : (Interval){sqrt(a.low), sqrt(a.high)};
    case OP_SIN:
    case OP_COS:
        return (Interval){-1, 1};
    default:
        return UNKNOWN;
    }
}

static Interval bound(const Expr *formula, Interval index) {
    if (formula->kind == EXPR_INDEX)
        return index;
    if (formula->kind == EXPR_NUMBER) {
        const double value = number_to_real(formula->number);
        return (Interval){value, value, value == floor(value)};
    }
    if (formula->kind == EXPR_LOAD || formula->kind == EXPR_BOUNDED)
        return UNKNOWN;
    const bool is_apply = formula->kind == EXPR_APPLY;
    const Interval a = bound(formula->operand[0], index);
    const Interval b = is_apply && op_is_unary(formula->op) ? a : bound(formula->operand[1], index);
    const Interval other = formula->kind == EXPR_CHOICE ? bound(formula->operand[2], index) : b;
    if (!is_known(a) || !is_known(b) || !is_known(other))
        return UNKNOWN;
    return is_apply ? bound_apply(formula->op, a, b) : either(a, other);
}

bool formula_surely_fits(const Expr *formula, uint64_t first, uint64_t last, DType dtype) {
    const Interval values = bound(formula, (Interval){(double)first, (double)last, true});
    return is_known(values) && (values.is_whole || dtype_is_real(dtype)) &&
           values.low >= number_to_real(dtype_lowest(dtype)) && values.high <= number_to_real(dtype_highest(dtype));
}
