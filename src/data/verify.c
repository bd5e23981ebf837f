// What can be told of `init` and `expect` before a run: whether every value of a formula fits its dtype, and whether a
// check would take too long.
#include "data/data.h"

#include "source.h"

#include <math.h>

// Bounds on a formula's values, found without evaluating it. They count only below 2^53, where f64 holds every integer.
// Rounding keeps order, so it cannot carry a value past a bound.
typedef struct {
    double low;
    double high;
    bool is_whole;
} ValueBounds;

// It may fault, or be NaN.
static const ValueBounds UNKNOWN = {-INFINITY, INFINITY};
static const ValueBounds TRUTH = {0, 1, true};

static bool is_known(ValueBounds bounds) {
    return bounds.low > -0x1p53 && bounds.high < 0x1p53;
}

static ValueBounds either(ValueBounds a, ValueBounds b) {
    return (ValueBounds){MIN(a.low, b.low), MAX(a.high, b.high), a.is_whole && b.is_whole};
}

static ValueBounds corners(double a, double b, double c, double d, bool is_whole) {
    return (ValueBounds){fmin(fmin(a, b), fmin(c, d)), fmax(fmax(a, b), fmax(c, d)), is_whole};
}

static ValueBounds bound_division(Op op, ValueBounds a, ValueBounds b) {
    if (b.low <= 0 && b.high >= 0)
        return UNKNOWN;
    const bool is_whole = a.is_whole && b.is_whole;
    if (op == OP_MODULO)
        return b.low > 0 ? (ValueBounds){0, b.high - is_whole, is_whole} : (ValueBounds){b.low + is_whole, 0, is_whole};
    const ValueBounds quotient = corners(a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high, false);
    if (op == OP_DIVIDE)
        return quotient;
    // Only for integers well below 2^53 is the floor of the rounded quotient the true one.
    const bool is_exact = is_whole && MAX(-a.low, a.high) < 0x1p50;
    return is_exact ? (ValueBounds){floor(quotient.low), floor(quotient.high), true} : UNKNOWN;
}

static ValueBounds bound_bits(Op op, ValueBounds a, ValueBounds b) {
    if (!a.is_whole || !b.is_whole || b.low < 0)
        return UNKNOWN;
    if (op == OP_BIT_AND)
        return (ValueBounds){0, a.low < 0 ? b.high : MIN(a.high, b.high), true};
    if (a.low < 0)
        return UNKNOWN;
    if (op == OP_BIT_OR || op == OP_BIT_XOR)
        return (ValueBounds){0, ldexp(1, ilogb(MAX(a.high, b.high) + 0.5) + 1) - 1, true};
    if (b.high > 63)
        return UNKNOWN;
    if (op == OP_SHIFT_LEFT)
        return (ValueBounds){ldexp(a.low, (int)b.low), ldexp(a.high, (int)b.high), true};
    return (ValueBounds){floor(ldexp(a.low, -(int)b.high)), floor(ldexp(a.high, -(int)b.low)), true};
}

static ValueBounds bound_apply(Op op, ValueBounds a, ValueBounds b) {
    const bool is_whole = a.is_whole && b.is_whole;
    switch (op) {
    case OP_ADD:
        return (ValueBounds){a.low + b.low, a.high + b.high, is_whole};
    case OP_SUBTRACT:
        return (ValueBounds){a.low - b.high, a.high - b.low, is_whole};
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
        return (ValueBounds){MIN(a.low, b.low), MIN(a.high, b.high), is_whole};
    case OP_MAX:
        return (ValueBounds){MAX(a.low, b.low), MAX(a.high, b.high), is_whole};
    case OP_NEGATE:
        return (ValueBounds){-a.high, -a.low, is_whole};
    case OP_CEIL:
        return (ValueBounds){ceil(a.low), ceil(a.high), true};
    case OP_FLOOR:
        return (ValueBounds){floor(a.low), floor(a.high), true};
    case OP_ABS:
        return (ValueBounds){0, MAX(-a.low, a.high), is_whole};
    case OP_SQRT:
        return a.low < 0 ? UNKNOWN : (ValueBounds){sqrt(a.low), sqrt(a.high)};
    case OP_SIN:
    case OP_COS:
        return (ValueBounds){-1, 1};
    default:
        return UNKNOWN;
    }
}

static ValueBounds bound(const Expr *formula, ValueBounds index) {
    if (formula->kind == EXPR_INDEX)
        return index;
    if (formula->kind == EXPR_NUMBER) {
        const double value = number_to_real(formula->number);
        return (ValueBounds){value, value, value == floor(value)};
    }
    if (formula->kind == EXPR_LOAD || formula->kind == EXPR_BOUNDED)
        return UNKNOWN;
    const bool is_apply = formula->kind == EXPR_APPLY;
    const ValueBounds a = bound(formula->operand[0], index);
    const ValueBounds b = is_apply && op_is_unary(formula->op) ? a : bound(formula->operand[1], index);
    const ValueBounds other = formula->kind == EXPR_CHOICE ? bound(formula->operand[2], index) : b;
    if (!is_known(a) || !is_known(b) || !is_known(other))
        return UNKNOWN;
    return is_apply ? bound_apply(formula->op, a, b) : either(a, other);
}

// True only if, for every index from `first` to `last`, the formula gives a value that `dtype` holds.
static bool formula_surely_fits(const Expr *formula, uint64_t first, uint64_t last, DType dtype) {
    const ValueBounds values = bound(formula, (ValueBounds){(double)first, (double)last, true});
    return is_known(values) && (values.is_whole || dtype_is_real(dtype)) &&
           values.low >= number_to_real(dtype_lowest(dtype)) && values.high <= number_to_real(dtype_highest(dtype));
}

// Operations on single values that one formula may take.
enum { BUDGET = 1 << 21 };

static bool verify_list(const Source *source, uint64_t count, Failure *failure) {
    uint8_t element[8];
    for (uint64_t i = 0; i < count; i++) {
        const FormulaSummary summary = formula_summarize(source->contents->list[i]);
        if (!summary.reads_arrays && !summary.has_reductions && !element_read(source, i, element, failure))
            return false;
    }
    return true;
}

// The first block whose values the bounds do not prove to fit. For `init: i`, it is where i outgrows the dtype.
static uint64_t first_unproven(const Source *source, uint64_t blocks) {
    uint64_t proven = 0;
    for (uint64_t unproven = blocks; unproven - proven > 1;) {
        const uint64_t middle = proven + (unproven - proven) / 2;
        if (formula_surely_fits(source->contents->formula, 0, middle * BLOCK_LANES - 1, source->dtype))
            proven = middle;
        else
            unproven = middle;
    }
    return proven;
}

static bool verify_formula(const Source *source, uint64_t count, Failure *failure) {
    const FormulaSummary summary = formula_summarize(source->contents->formula);
    uint8_t elements[BLOCK_LANES * sizeof(uint64_t)];
    if (summary.reads_arrays || summary.has_reductions || !count)
        return true;
    if (!summary.free_levels)
        return element_read(source, 0, elements, failure);
    if (formula_surely_fits(source->contents->formula, 0, count - 1, source->dtype))
        return true;

    // Half of the budget goes to the blocks that come next, and half to blocks spread from there to the last.
    const uint64_t blocks = (count - 1) / BLOCK_LANES + 1;
    const uint64_t half = MAX(BUDGET / 2 / BLOCK_LANES / summary.nodes, 1);
    const uint64_t start = first_unproven(source, blocks);
    const uint64_t stride = (blocks - start) / half + 1;
    g_autoptr(Evaluator) evaluator = evaluator_new(NULL);
    for (uint64_t block = start;; block = MIN(block + (block - start < half ? 1 : stride), blocks - 1)) {
        const uint64_t first = block * BLOCK_LANES;
        if (!source_read(source, evaluator, first, MIN(count - first, BLOCK_LANES), elements, failure))
            return false;
        if (block == blocks - 1)
            return true;
    }
}

static void add_cost(FormulaCost *total, const Expr *formula, uint64_t count, const Arrays *arrays, double share) {
    if (!formula || !formula_summarize(formula).has_reductions)
        return;
    const FormulaCost cost = formula_cost(formula, count, arrays);
    total->each += cost.each * share;
    total->once += cost.once;
}

double data_weigh(const Expectation *expectation, uint64_t count, const Arrays *arrays, Diagnostics *diags) {
    // The limit is the same on every machine: about half a minute for each of 16 cores.
    enum { ASSUMED_CORES = 16 };
    static const double MOST_OPERATIONS = 2e10;
    const Contents *equals = &expectation->equals;
    FormulaCost cost = {0};
    add_cost(&cost, equals->kind == CONTENTS_FORMULA ? equals->formula : NULL, count, arrays, 1);
    for (uint64_t i = 0; equals->kind == CONTENTS_LIST && i < count; i++)
        add_cost(&cost, equals->list[i], count, arrays, 1 / (double)count);
    add_cost(&cost, expectation->min, count, arrays, 1);
    add_cost(&cost, expectation->max, count, arrays, 1);
    if (cost.once + cost.each * MAX((double)count / ASSUMED_CORES, 1) <= MOST_OPERATIONS)
        return MAX(cost.each, 1);
    diag_help(diag_error(diags, DIAG_LIMIT, expectation->place,
                         "checking %s would take about %.0e operations on the CPU, which is too many",
                         expectation->text, cost.once + cost.each * (double)count),
              "check a part of it, such as a few rows, or compare it with a file");
    return 0;
}

bool data_verify(const Contents *contents, DType dtype, uint64_t count, Diagnostics *diags) {
    if (contents->kind == CONTENTS_NONE || contents->kind == CONTENTS_FILE)
        return true;
    Source source = {.contents = contents, .dtype = dtype};
    if (contents->kind == CONTENTS_UNIFORM || contents->kind == CONTENTS_NORMAL)
        return generator_start(&source.generator, contents, "", dtype, diags);
    Failure failure;
    if ((contents->kind == CONTENTS_LIST ? verify_list : verify_formula)(&source, count, &failure))
        return true;
    failure_report(&failure, contents, dtype, diags);
    return false;
}
