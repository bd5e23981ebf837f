// Evaluates sum, min and max over `for NAME in range(...)` to formulas.
#include "evaluation.h"

#include <string.h>

// A counter runs from 0 to below `length`, and the name stands for start + step * counter.
typedef struct {
    Term start;
    Term stop;
    int64_t step;
    Term length;
} CounterRange;

static bool is_named(const Expr *syntax, const char *name) {
    return syntax->kind == EXPR_NAME && strcmp(syntax->name, name) == 0;
}

// A constant must be a whole number. A limit that depends on an index is checked when the formula is evaluated.
static Term evaluate_limit(const Evaluation *evaluation, const Expr *syntax) {
    const Term term = evaluate_value(evaluation, syntax);
    int64_t whole;
    if (term.kind != TERM_NUMBER)
        return term;
    return evaluate_integer(evaluation, syntax, &whole) ? term_number(number_integer(whole)) : FAILED;
}

// Leaves out an operation that changes nothing.
static Term apply_unless(const Evaluation *evaluation, const Expr *syntax, Op op, Term left, Term right,
                         int64_t neutral) {
    const bool is_neutral = right.kind == TERM_NUMBER && right.number.integer == neutral;
    return is_neutral ? left : term_apply(evaluation, syntax, op, left, right);
}

static bool evaluate_step(const Evaluation *evaluation, const Expr *syntax, int64_t *step) {
    Evaluation constant = *evaluation;
    constant.abilities = 0;
    const Term term = evaluate_limit(&constant, syntax);
    if (term.kind == TERM_NUMBER && term.number.integer) {
        *step = term.number.integer;
        return true;
    }
    if (term.kind != TERM_FAILED)
        EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, syntax, "the step of a range must be a constant, and not 0");
    return false;
}

static bool evaluate_range(const Evaluation *evaluation, const Expr *call, CounterRange *range) {
    const Expr *parts[3] = {0};
    uint32_t count = 0;
    const Expr *rest = call->kind == EXPR_CALL && is_named(call->operand[0], "range") ? call->operand[1] : NULL;
    for (; rest && count < G_N_ELEMENTS(parts); rest = rest->kind == EXPR_COMMA ? rest->operand[1] : NULL)
        parts[count++] = rest->kind == EXPR_COMMA ? rest->operand[0] : rest;
    if (!count || rest) {
        EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, call,
                         "'in' needs range(STOP), range(START, STOP) or range(START, STOP, STEP)");
        return false;
    }
    *range =
        (CounterRange){count > 1 ? evaluate_limit(evaluation, parts[0]) : term_number(number_integer(0)), .step = 1};
    range->stop = evaluate_limit(evaluation, parts[count > 1]);
    if (range->start.kind == TERM_FAILED || range->stop.kind == TERM_FAILED ||
        (parts[2] && !evaluate_step(evaluation, parts[2], &range->step)))
        return false;
    range->length = apply_unless(evaluation, call, OP_SUBTRACT, range->stop, range->start, 0);
    if (range->step != 1) {
        const Term steps =
            term_apply(evaluation, call, OP_DIVIDE, range->length, term_number(number_integer(range->step)));
        range->length = term_apply(evaluation, call, OP_CEIL, steps, FAILED);
    }
    return range->length.kind != TERM_FAILED;
}

static Term evaluate_loop(const Evaluation *evaluation, const Expr *loop, Op op);

// A value that its `if` leaves out is replaced by the identity of `op`, such as 0 for a sum.
static Term evaluate_body(const Evaluation *evaluation, const Expr *body, Op op) {
    if (body->kind == EXPR_FOR)
        return evaluate_loop(evaluation, body, op);
    if (body->kind != EXPR_CHOICE || body->operand[2])
        return evaluate_value(evaluation, body);
    const Term guard = evaluate_value(evaluation, body->operand[1]);
    const Term identity = term_number(expr_identity(op));
    if (guard.kind == TERM_NUMBER)
        return number_is_true(guard.number) ? evaluate_body(evaluation, body->operand[0], op) : identity;
    const Term operands[] = {evaluate_body(evaluation, body->operand[0], op), guard, identity};
    return term_combine(evaluation, body, (Expr){EXPR_CHOICE}, operands, G_N_ELEMENTS(operands));
}

static Term evaluate_loop(const Evaluation *evaluation, const Expr *loop, Op op) {
    CounterRange range;
    if (evaluation->level == EXPR_MOST_LEVEL) {
        EVALUATION_ERROR(evaluation, DIAG_LIMIT, loop, "'for' is nested more than %d deep", EXPR_MOST_LEVEL);
        return FAILED;
    }
    if (!evaluate_range(evaluation, loop->operand[2], &range))
        return FAILED;
    Evaluation inner = *evaluation;
    inner.level++;
    Term value = term_combine(evaluation, loop, (Expr){EXPR_INDEX, .level = inner.level}, NULL, 0);
    value = apply_unless(evaluation, loop, OP_MULTIPLY, value, term_number(number_integer(range.step)), 1);
    value = apply_unless(evaluation, loop, OP_ADD, value, range.start, 0);
    Expr reduction = {EXPR_REDUCE, op, inner.level};
    if (value.kind == TERM_FORMULA && value.formula->kind == EXPR_APPLY) {
        Arena *arena = evaluation->reader->plan->arena;
        Expr *marked = ARENA_COPY(arena, value.formula);
        marked->level = inner.level;
        value.formula = marked;
        const Expr written = {
            EXPR_RANGE,
            .operand = {term_formula(arena, range.start), term_formula(arena, range.stop),
                        range.step == 1 ? NULL : term_formula(arena, term_number(number_integer(range.step)))}};
        reduction.operand[2] = ARENA_COPY(arena, &written);
    }
    Binding name = {loop->operand[1]->name, .kind = BINDING_INDEX, .is_known = true, .term = value};
    const Scope scope = {(Scope *)evaluation->scope, .locals = &name, .local_count = 1};
    inner.scope = &scope;
    return term_combine(evaluation, loop, reduction,
                        (Term[]){evaluate_body(&inner, loop->operand[0], op), range.length}, 2);
}

Term evaluate_reduction(const Evaluation *evaluation, const Expr *call) {
    const Expr *name = call->operand[0];
    const Op op = is_named(name, "sum")   ? OP_ADD
                  : is_named(name, "min") ? OP_MIN
                  : is_named(name, "max") ? OP_MAX
                                          : OP_COUNT;
    if (op == OP_COUNT)
        EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, name, "only sum, min and max take a 'for'");
    else if (!(evaluation->abilities & READ_INITIAL))
        EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, name, "%s(... for ...) is known only in 'expect'", name->name);
    else
        return evaluate_loop(evaluation, call->operand[1], op);
    return FAILED;
}
