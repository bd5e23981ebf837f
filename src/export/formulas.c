// A formula as C, in the terms of program/formula.h.
#include "exporter.h"

#include "expr/formula.h"

#include <string.h>

// Compilers limit how deep brackets may nest.
enum { DEEPEST_EXPRESSION = 40, SCOPE_SLOTS = 16 };

const char *dtype_constant(Exporter *exporter, DType dtype) {
    char *name = g_ascii_strup(dtype_name(dtype), -1);
    arena_adopt(exporter->arena, name);
    return name;
}

static const char *number_text(Exporter *exporter, Number number) {
    if (number.kind == NUMBER_REAL)
        return FORMAT(exporter, "from_real(%s)", real_literal(exporter, number.real));
    if (number.kind == NUMBER_LARGE)
        return FORMAT(exporter, "from_unsigned(%" PRIu64 "U)", number.large);
    return number.integer == INT64_MIN ? "from_signed(INT64_MIN)"
                                       : FORMAT(exporter, "from_signed(%" PRId64 ")", number.integer);
}

// `first` is a statement that comes before the result, or NULL.
static const char *define(const FormulaWriter *writer, const char *prefix, const char *name, const char *first,
                          const char *result) {
    Exporter *exporter = writer->exporter;
    const char *function = unique_name(exporter, exporter->identifiers, prefix, name);
    g_string_append_printf(writer->out, "static Value %s(Scope *s) {\n", function);
    if (first)
        append_wrapped(writer->out, 4, first);
    if (!g_regex_match_simple("\\bs\\b|\\bOP1?\\(", FORMAT(exporter, "%s %s", first ? first : "", result), 0, 0))
        g_string_append(writer->out, "    (void)s;\n");
    append_wrapped(writer->out, 4, FORMAT(exporter, "return %s;", result));
    g_string_append(writer->out, "}\n\n");
    return function;
}

static const char *expression(FormulaWriter *writer, const Expr *formula, uint32_t depth);

static const char *reduction(FormulaWriter *writer, const Expr *formula, uint32_t depth) {
    Exporter *exporter = writer->exporter;
    const char *term = define(writer, "term", "", NULL, expression(writer, formula->operand[0], 0));
    const char *whole = FORMAT(exporter, "reduce(s, %s, %s, %s, %u, %s)", expr_op_function(formula->op),
                               number_text(exporter, expr_identity(formula->op)), term, formula->level,
                               expression(writer, formula->operand[1], depth));
    if (formula_summarize(formula).free_levels || writer->slots == SCOPE_SLOTS)
        return whole;
    return FORMAT(exporter, "once(s, %u, %s)", writer->slots++, define(writer, "reduction", "", NULL, whole));
}

// The value of `and` and `or` is one of the operands, and the first is evaluated once.
static const char *short_circuit(FormulaWriter *writer, const Expr *formula) {
    Exporter *exporter = writer->exporter;
    const char *first = FORMAT(exporter, "const Value first = %s;", expression(writer, formula->operand[0], 0));
    const char *result = FORMAT(exporter, "%sis_true(first) ? first : %s", formula->kind == EXPR_AND ? "!" : "",
                                expression(writer, formula->operand[1], 0));
    return FORMAT(exporter, "%s(s)", define(writer, formula->kind == EXPR_AND ? "both" : "either", "", first, result));
}

static const char *expression(FormulaWriter *writer, const Expr *formula, uint32_t depth) {
    Exporter *exporter = writer->exporter;
    if (depth++ == DEEPEST_EXPRESSION)
        return FORMAT(exporter, "%s(s)", define(writer, "part", "", NULL, expression(writer, formula, 0)));
    switch (formula->kind) {
    case EXPR_NUMBER:
        return number_text(exporter, formula->number);
    case EXPR_INDEX:
        return FORMAT(exporter, "from_unsigned(s->index[%u])", formula->level);
    case EXPR_LOAD: {
        const char *array = writer->array_text(exporter, &formula->load, writer->context);
        return FORMAT(exporter, "element(%s, %s, %s)", array, dtype_constant(exporter, formula->load.dtype),
                      expression(writer, formula->load.index, depth));
    }
    case EXPR_REDUCE:
        return reduction(writer, formula, depth);
    case EXPR_AND:
    case EXPR_OR:
        return short_circuit(writer, formula);
    default:
        break;
    }
    const char *first = expression(writer, formula->operand[0], depth);
    const char *operation = formula->kind == EXPR_APPLY ? expr_op_function(formula->op) + strlen("op_") : "bounded";
    if (formula->kind == EXPR_APPLY && op_is_unary(formula->op))
        return FORMAT(exporter, "OP1(%s, %s)", operation, first);
    const char *second = expression(writer, formula->operand[1], depth);
    if (formula->kind != EXPR_CHOICE)
        return FORMAT(exporter, "OP(%s, %s, %s)", operation, first, second);
    return FORMAT(exporter, "(is_true(%s) ? %s : %s)", second, first, expression(writer, formula->operand[2], depth));
}

const char *formula_expression(FormulaWriter *writer, const Expr *formula) {
    return expression(writer, formula, 0);
}

const char *formula_function(FormulaWriter *writer, const char *prefix, const char *name, const Expr *formula) {
    return define(writer, prefix, name, NULL, expression(writer, formula, 0));
}

const char *list_function(FormulaWriter *writer, const char *prefix, const char *name, const Expr *const *list,
                          uint64_t count) {
    g_autoptr(GString) values = g_string_new("const Value values[] = {");
    for (uint64_t i = 0; i < count; i++) {
        const char *value = expression(writer, list[i], 0);
        // An item may fault for any index but its own.
        if (list[i]->kind != EXPR_NUMBER)
            value = FORMAT(writer->exporter, "s->index[0] == %" PRIu64 " ? %s : from_signed(0)", i, value);
        g_string_append(g_string_append(values, i ? ", " : ""), value);
    }
    return define(writer, prefix, name, g_string_append(values, "};")->str, "values[s->index[0]]");
}
