// Evaluates a formula for one index at a time, and finds its loads, its size and its cost.
#include "expr/formula.h"

#include "ops.h"

#include <math.h>

// The value of each level of EXPR_INDEX, and the arrays.
typedef struct {
    uint64_t index[EXPR_MOST_LEVEL + 1];
    const Arrays *arrays;
} FormulaInputs;

static ExprFault evaluate(const Expr *formula, const FormulaInputs *inputs, Number *result);

static ExprFault evaluate_load(const ExprLoad *load, const FormulaInputs *inputs, Number *result) {
    const ExprFault fault = evaluate(load->index, inputs, result);
    if (!fault)
        *result = dtype_load(load->dtype, arrays_bytes(inputs->arrays, load) + result->large * dtype_size(load->dtype));
    return fault;
}

// For the kinds that start by evaluating their first operand: EXPR_APPLY, EXPR_BOUNDED, EXPR_AND and EXPR_OR.
static ExprFault evaluate_operation(const Expr *formula, const FormulaInputs *inputs, Number *result) {
    Number left;
    ExprFault fault = evaluate(formula->operand[0], inputs, &left);
    if (fault)
        return fault;
    if (formula->kind == EXPR_BOUNDED)
        return apply_bound(left, formula->operand[1]->number, result);
    if (formula->kind == EXPR_APPLY) {
        Number right = left;
        if (!op_is_unary(formula->op))
            fault = evaluate(formula->operand[1], inputs, &right);
        return fault ? fault : expr_apply(formula->op, left, right, result);
    }
    if (number_is_true(left) == (formula->kind == EXPR_AND))
        return evaluate(formula->operand[1], inputs, result);
    *result = left;
    return FAULT_NONE;
}

Number expr_identity(Op op) {
    return op == OP_ADD ? number_integer(0) : number_real(op == OP_MIN ? INFINITY : -INFINITY);
}

ExprFault reduction_length(Number length, uint64_t *count) {
    if (!number_make_whole(&length))
        return FAULT_NOT_WHOLE;
    *count = length.kind == NUMBER_INTEGER && length.integer < 0 ? 0 : length.large;
    return FAULT_NONE;
}

static ExprFault evaluate_length(const Expr *reduction, const FormulaInputs *inputs, uint64_t *count) {
    Number length;
    const ExprFault fault = evaluate(reduction->operand[1], inputs, &length);
    return fault ? fault : reduction_length(length, count);
}

static ExprFault evaluate_reduction(const Expr *reduction, FormulaInputs inputs, Number *result) {
    uint64_t count = 0;
    ExprFault fault = evaluate_length(reduction, &inputs, &count);
    *result = expr_identity(reduction->op);
    for (uint64_t k = 0; k < count && !fault; k++) {
        Number value;
        inputs.index[reduction->level] = k;
        fault = evaluate(reduction->operand[0], &inputs, &value);
        fault = fault ? fault : expr_apply(reduction->op, *result, value, result);
    }
    return fault;
}

static ExprFault evaluate(const Expr *formula, const FormulaInputs *inputs, Number *result) {
    switch (formula->kind) {
    case EXPR_NUMBER:
        *result = formula->number;
        return FAULT_NONE;
    case EXPR_INDEX:
        *result = number_unsigned(inputs->index[formula->level]);
        return FAULT_NONE;
    case EXPR_LOAD:
        return evaluate_load(&formula->load, inputs, result);
    case EXPR_REDUCE:
        return evaluate_reduction(formula, *inputs, result);
    case EXPR_CHOICE: {
        const ExprFault fault = evaluate(formula->operand[1], inputs, result);
        return fault ? fault : evaluate(formula->operand[number_is_true(*result) ? 0 : 2], inputs, result);
    }
    default:
        return evaluate_operation(formula, inputs, result);
    }
}

ExprFault formula_evaluate(const Expr *formula, uint64_t index, const Arrays *arrays, Number *result) {
    return evaluate(formula, &(FormulaInputs){{index}, arrays}, result);
}

static uint32_t operand_count(const Expr *formula) {
    if (formula->kind == EXPR_NUMBER || formula->kind == EXPR_INDEX)
        return 0;
    if (formula->kind == EXPR_LOAD || (formula->kind == EXPR_APPLY && op_is_unary(formula->op)))
        return 1;
    return formula->kind == EXPR_CHOICE ? 3 : 2;
}

static const Expr *operand_at(const Expr *formula, uint32_t k) {
    return formula->kind == EXPR_LOAD ? formula->load.index : formula->operand[k];
}

void formula_visit_loads(const Expr *formula, LoadVisitor *visit, void *context) {
    if (formula->kind == EXPR_LOAD)
        visit(&formula->load, context);
    for (uint32_t k = 0; k < operand_count(formula); k++)
        formula_visit_loads(operand_at(formula, k), visit, context);
}

FormulaSummary formula_summarize(const Expr *formula) {
    FormulaSummary summary = {1, (uint32_t)(formula->kind == EXPR_INDEX) << formula->level, formula->kind == EXPR_LOAD,
                              formula->kind == EXPR_REDUCE};
    for (uint32_t k = 0; k < operand_count(formula); k++) {
        const FormulaSummary part = formula_summarize(operand_at(formula, k));
        const uint32_t counted = (uint32_t)(formula->kind == EXPR_REDUCE && k == 0) << formula->level;
        summary.nodes += part.nodes;
        summary.free_levels |= part.free_levels & ~counted;
        summary.reads_arrays |= part.reads_arrays;
        summary.has_reductions |= part.has_reductions;
    }
    return summary;
}

// A reduction's body is taken at the middle of its range. Returns the cost of each evaluation, and adds to `once`.
static double estimate(const Expr *formula, const FormulaInputs *inputs, double *once) {
    enum { MOST_SPENT_ON_A_LENGTH = 1 << 16 };
    double cost = 1;
    if (formula->kind != EXPR_REDUCE) {
        for (uint32_t k = 0; k < operand_count(formula); k++)
            cost += estimate(operand_at(formula, k), inputs, once);
        return cost;
    }
    double once_in_length = 0;
    uint64_t count = 0;
    cost += estimate(formula->operand[1], inputs, &once_in_length);
    *once += once_in_length;
    if (cost + once_in_length < MOST_SPENT_ON_A_LENGTH &&
        (inputs->arrays || !formula_summarize(formula->operand[1]).reads_arrays))
        evaluate_length(formula, inputs, &count);
    FormulaInputs inner = *inputs;
    inner.index[formula->level] = count / 2;
    cost += (double)count * (1 + estimate(formula->operand[0], &inner, once));
    if (formula_summarize(formula).free_levels)
        return cost;
    *once += cost;
    return 1;
}

FormulaCost formula_cost(const Expr *formula, uint64_t count, const Arrays *arrays) {
    enum { SAMPLES = 8 };
    FormulaCost cost = {0};
    for (uint32_t k = 0; k < SAMPLES; k++) {
        const uint64_t index = (uint64_t)((double)count * (k + 0.5) / SAMPLES);
        cost.once = 0;
        cost.each += estimate(formula, &(FormulaInputs){{index}, arrays}, &cost.once) / SAMPLES;
    }
    return cost;
}
