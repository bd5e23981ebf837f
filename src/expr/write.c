// A formula as text, with no more parentheses than it needs.
#include "expr/formula.h"

#include "ops.h"

#include <math.h>

typedef struct {
    GString *out;
    const char *const *array_names;
    bool is_in_initial;
    const char *counter; // with a level after it, the name of a reduction's counter
} FormulaText;

static void write_formula(FormulaText writer, const Expr *formula, Precedence loosest);

// Whether it is written as the name that a reduction's `for` gives.
static bool is_counter(const Expr *formula) {
    return formula->level && formula->kind != EXPR_REDUCE;
}

static Precedence binding_of(const Expr *formula) {
    switch (formula->kind) {
    case EXPR_NUMBER:
        return signbit(number_to_real(formula->number)) ? BINDS_SIGN : BINDS_CALL;
    case EXPR_APPLY:
        return is_counter(formula) ? BINDS_CALL : op_precedence(formula->op);
    case EXPR_AND:
        return BINDS_AND;
    case EXPR_OR:
        return BINDS_OR;
    case EXPR_CHOICE:
        return BINDS_CHOICE;
    default:
        return BINDS_CALL;
    }
}

ShortText number_literal(Number number) {
    if (number.kind != NUMBER_REAL || isfinite(number.real))
        return number_format(number);
    ShortText out;
    g_snprintf(out.text, sizeof out.text, "%s.%s", signbit(number.real) ? "-" : "", isnan(number.real) ? "nan" : "inf");
    return out;
}

// The dimensions stay apart, since each has its own bounds.
static void write_indexes(FormulaText writer, const Expr *index) {
    const bool has_outer = index->kind == EXPR_APPLY;
    if (has_outer)
        write_indexes(writer, index->operand[0]->operand[0]);
    g_string_append_c(writer.out, '(');
    write_formula(writer, has_outer ? index->operand[1] : index, BINDS_CHOICE);
    g_string_append_c(writer.out, ')');
}

static void write_load(FormulaText writer, const ExprLoad *load) {
    const bool opens_initial = load->is_initial && !writer.is_in_initial;
    writer.is_in_initial |= load->is_initial;
    g_string_append_printf(writer.out, "%s%s", opens_initial ? "initial(" : "", writer.array_names[load->array]);
    write_indexes(writer, load->index);
    g_string_append(writer.out, opens_initial ? ")" : "");
}

// min(min(a, b), c) is written min(a, b, c), so that a long list does not nest too deep.
static void write_arguments(FormulaText writer, const Expr *call) {
    const Expr *first = call->operand[0];
    if (!op_is_unary(call->op) && first->kind == EXPR_APPLY && first->op == call->op)
        write_arguments(writer, first);
    else
        write_formula(writer, first, BINDS_CHOICE);
    if (!op_is_unary(call->op)) {
        g_string_append(writer.out, ", ");
        write_formula(writer, call->operand[1], BINDS_CHOICE);
    }
}

static void write_infix(FormulaText writer, const Expr *formula, const char *operator_text) {
    const Precedence binding = binding_of(formula);
    const bool leans_left = binding != BINDS_POWER && binding != BINDS_COMPARISON;
    write_formula(writer, formula->operand[0], leans_left ? binding : binding + 1);
    g_string_append_printf(writer.out, " %s ", operator_text);
    write_formula(writer, formula->operand[1], binding == BINDS_POWER ? BINDS_SIGN : binding + 1);
}

static void write_apply(FormulaText writer, const Expr *formula) {
    const char *text = expr_op_text(formula->op);
    if (op_precedence(formula->op) == BINDS_CALL) {
        g_string_append_printf(writer.out, "%s(", text);
        write_arguments(writer, formula);
        g_string_append_c(writer.out, ')');
    } else if (op_is_unary(formula->op)) {
        g_string_append_printf(writer.out, "%s%s", text, formula->op == OP_NOT ? " " : "");
        write_formula(writer, formula->operand[0], op_precedence(formula->op));
    } else {
        write_infix(writer, formula, text);
    }
}

static void write_choice(FormulaText writer, const Expr *choice) {
    write_formula(writer, choice->operand[0], BINDS_OR);
    g_string_append(writer.out, " if ");
    write_formula(writer, choice->operand[1], BINDS_OR);
    g_string_append(writer.out, " else ");
    write_formula(writer, choice->operand[2], BINDS_CHOICE);
}

static void write_reduction(FormulaText writer, const Expr *reduction) {
    g_string_append_printf(writer.out, "%s(", reduction->op == OP_ADD ? "sum" : expr_op_text(reduction->op));
    write_formula(writer, reduction->operand[0], BINDS_CHOICE);
    g_string_append_printf(writer.out, " for %s%u in range(", writer.counter, reduction->level);
    const Expr *range = reduction->operand[2];
    write_formula(writer, range ? range->operand[0] : reduction->operand[1], BINDS_CHOICE);
    for (size_t k = 1; range && k < G_N_ELEMENTS(range->operand) && range->operand[k]; k++) {
        g_string_append(writer.out, ", ");
        write_formula(writer, range->operand[k], BINDS_CHOICE);
    }
    g_string_append(writer.out, "))");
}

static void write_formula(FormulaText writer, const Expr *formula, Precedence loosest) {
    if (binding_of(formula) < loosest) {
        g_string_append_c(writer.out, '(');
        write_formula(writer, formula, BINDS_CHOICE);
        g_string_append_c(writer.out, ')');
    } else if (formula->kind == EXPR_NUMBER) {
        g_string_append(writer.out, number_literal(formula->number).text);
    } else if (formula->kind == EXPR_REDUCE) {
        write_reduction(writer, formula);
    } else if (is_counter(formula)) {
        g_string_append_printf(writer.out, "%s%u", writer.counter, formula->level);
    } else if (formula->kind == EXPR_INDEX) {
        g_string_append_c(writer.out, 'i');
    } else if (formula->kind == EXPR_BOUNDED) {
        write_formula(writer, formula->operand[0], loosest);
    } else if (formula->kind == EXPR_LOAD) {
        write_load(writer, &formula->load);
    } else if (formula->kind == EXPR_APPLY) {
        write_apply(writer, formula);
    } else if (formula->kind == EXPR_CHOICE) {
        write_choice(writer, formula);
    } else {
        write_infix(writer, formula, formula->kind == EXPR_AND ? "and" : "or");
    }
}

typedef struct {
    const char *const *array_names;
    GString *name;
} CounterNaming;

// A counter would hide an array of its name, so the counters get a prefix that no array has.
static void avoid_array(const ExprLoad *load, void *context) {
    const CounterNaming *naming = context;
    while (g_str_has_prefix(naming->array_names[load->array], naming->name->str))
        g_string_append_c(naming->name, '_');
}

void formula_write(GString *out, const Expr *formula, const char *const *array_names) {
    g_autoptr(GString) counter = g_string_new("j");
    formula_visit_loads(formula, avoid_array, &(CounterNaming){array_names, counter});
    write_formula((FormulaText){out, array_names, false, counter->str}, formula, BINDS_CHOICE);
}
