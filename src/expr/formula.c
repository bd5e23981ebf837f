// The exact evaluator, one value at a time, and plain walks.
#include "expr/formula.h"

#include "ops.h"

static ExprFault evaluate_load(const ExprLoad *load, uint64_t index, const Arrays *arrays, Number *result) {
    const ExprFault fault = formula_evaluate(load->index, index, arrays, result);
    if (!fault)
        *result = dtype_load(load->dtype, arrays_bytes(arrays, load) + result->large * dtype_size(load->dtype));
    return fault;
}

// Those whose first operand is always evaluated, and first.
static ExprFault evaluate_operation(const Expr *formula, uint64_t index, const Arrays *arrays, Number *result) {
    Number left;
    ExprFault fault = formula_evaluate(formula->operand[0], index, arrays, &left);
    if (fault)
        return fault;
    if (formula->kind == EXPR_BOUNDED)
        return apply_bound(left, formula->operand[1]->number, result);
    if (formula->kind == EXPR_APPLY) {
        Number right = left;
        if (!op_is_unary(formula->op))
            fault = formula_evaluate(formula->operand[1], index, arrays, &right);
        return fault ? fault : expr_apply(formula->op, left, right, result);
    }
    if (number_is_true(left) == (formula->kind == EXPR_AND))
        return formula_evaluate(formula->operand[1], index, arrays, result);
    *result = left;
    return FAULT_NONE;
}

ExprFault formula_evaluate(const Expr *formula, uint64_t index, const Arrays *arrays, Number *result) {
    switch (formula->kind) {
    case EXPR_NUMBER:
        *result = formula->number;
        return FAULT_NONE;
    case EXPR_INDEX:
        *result = number_unsigned(index);
        return FAULT_NONE;
    case EXPR_LOAD:
        return evaluate_load(&formula->load, index, arrays, result);
    case EXPR_CHOICE: {
        const ExprFault fault = formula_evaluate(formula->operand[1], index, arrays, result);
        return fault ? fault
                     : formula_evaluate(formula->operand[number_is_true(*result) ? 0 : 2], index, arrays, result);
    }
    default:
        return evaluate_operation(formula, index, arrays, result);
    }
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
    FormulaSummary summary = {1, formula->kind == EXPR_INDEX, formula->kind == EXPR_LOAD};
    for (uint32_t k = 0; k < operand_count(formula); k++) {
        const FormulaSummary part = formula_summarize(operand_at(formula, k));
        summary.nodes += part.nodes;
        summary.uses_index |= part.uses_index;
        summary.reads_arrays |= part.reads_arrays;
    }
    return summary;
}
