// Evaluates an expression in a scope, to a number, a formula or a name.
#include "evaluation.h"

#include <string.h>

const Word TRUTH_WORDS[] = {{"false", "no off"}, {"true", "yes on"}, {0}};

// Names can refer to names, so the parser's limits bound neither the depth nor the size here. A name counts as several
// levels, since it takes as much stack as several operators.
enum { MOST_DEPTH = 2 * EXPR_MOST_HEIGHT, NAME_DEPTH = 5, MOST_FORMULA_SIZE = EXPR_MOST_HEIGHT };

Term term_number(Number number) {
    return (Term){TERM_NUMBER, .number = number};
}

const Expr *term_formula(Arena *arena, Term term) {
    if (term.kind == TERM_FORMULA)
        return term.formula;
    return arena_copy(arena, &(Expr){EXPR_NUMBER, .number = term.number}, sizeof(Expr));
}

Term term_combine(const Evaluation *evaluation, const Expr *syntax, Expr shell, const Term *operands, uint32_t count) {
    Arena *arena = evaluation->reader->plan->arena;
    uint32_t size = 1;
    for (uint32_t i = 0; i < count; i++) {
        if (operands[i].kind == TERM_FAILED)
            return FAILED;
        size += operands[i].size;
        *(shell.kind == EXPR_LOAD ? &shell.load.index : &shell.operand[i]) = term_formula(arena, operands[i]);
    }
    if (size >= MOST_FORMULA_SIZE) {
        EVALUATION_ERROR(evaluation, DIAG_LIMIT, syntax, "this expression comes to more than %d operations",
                         MOST_FORMULA_SIZE);
        return FAILED;
    }
    return (Term){TERM_FORMULA, .size = size, .formula = ARENA_COPY(arena, &shell)};
}

Term term_apply(const Evaluation *evaluation, const Expr *syntax, Op op, Term left, Term right) {
    const bool is_unary = op_is_unary(op);
    if (left.kind != TERM_NUMBER || (!is_unary && right.kind != TERM_NUMBER))
        return term_combine(evaluation, syntax, (Expr){EXPR_APPLY, op}, (Term[]){left, right}, is_unary ? 1 : 2);
    Number result;
    const ExprFault fault = expr_apply(op, left.number, is_unary ? left.number : right.number, &result);
    if (fault == FAULT_NONE)
        return term_number(result);
    EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, syntax, "%s in '%.*s'", expr_fault_text(fault),
                     SPELLING(evaluation, syntax));
    return FAILED;
}

static Term evaluate(const Evaluation *evaluation, const Expr *syntax);

Term evaluate_value(const Evaluation *evaluation, const Expr *syntax) {
    const Term term = evaluate(evaluation, syntax);
    if (term.kind <= TERM_FORMULA)
        return term;
    static const char *const NOUNS[] = {[TERM_VIEW] = "a view",
                                        [TERM_HANDLE] = "a conditional node",
                                        [TERM_DEVICE_NODE] = "a kernel node",
                                        [TERM_GRAPH] = "a graph",
                                        [TERM_NULL] = "null"};
    Diagnostic *error = EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, syntax, "'%.*s' is %s, and a number is needed",
                                         SPELLING(evaluation, syntax), NOUNS[term.kind]);
    if (term.kind == TERM_VIEW)
        diag_help(error, "only 'expect', conditions and 'print' read contents; for an offset, write x(4..)");
    return FAILED;
}

static bool term_to_integer(const Evaluation *evaluation, const Expr *syntax, Term term, int64_t *integer) {
    if (term.kind != TERM_NUMBER)
        return false;
    Number number = term.number;
    if (number.kind != NUMBER_INTEGER && (!number_make_whole(&number) || number.kind != NUMBER_INTEGER)) {
        const double real = number_to_real(term.number);
        const bool is_fraction = real > -0x1p63 && real < 0x1p63;
        Diagnostic *error = EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, syntax, "'%.*s' is %s, which is %s",
                                             SPELLING(evaluation, syntax), number_format(term.number).text,
                                             is_fraction ? "not a whole number" : "out of range");
        if (is_fraction)
            diag_help(error, "round it with ceil(...) or floor(...), or divide with //");
        return false;
    }
    *integer = number.integer;
    return true;
}

bool evaluate_integer(const Evaluation *evaluation, const Expr *syntax, int64_t *integer) {
    return term_to_integer(evaluation, syntax, evaluate_value(evaluation, syntax), integer);
}

Term evaluate_binding(const Evaluation *evaluation, Binding *binding, const Expr *use) {
    binding->shapes_graph |= evaluation->reader->is_shaping;
    if (binding->is_known)
        return binding->term;
    if (binding->is_busy) {
        EVALUATION_ERROR(evaluation, DIAG_CYCLE, use, "'%s' is defined in terms of itself", binding->name);
        return FAILED;
    }
    if (binding->kind == BINDING_INDEX) {
        EVALUATION_ERROR(evaluation, DIAG_UNKNOWN_NAME, use, "a range can use only the indexes before it, not '%s'",
                         binding->name);
        return FAILED;
    }
    const Expr *syntax = read_syntax(evaluation->reader, binding->value);
    Evaluation inner = *evaluation;
    inner.scope = binding->home;
    inner.scalar = binding->value;
    if (binding->kind == BINDING_PARAM)
        inner.abilities = 0;
    binding->is_busy = true;
    const Term term = !syntax                          ? FAILED
                      : binding->kind == BINDING_PARAM ? evaluate_value(&inner, syntax)
                                                       : evaluate(&inner, syntax);
    binding->is_busy = false;
    // Only a number is kept. Whether x(0) is a view or a formula depends on where the name is used.
    binding->is_known = term.kind == TERM_NUMBER;
    binding->term = term;
    if (term.kind == TERM_FAILED && binding->kind == BINDING_PARAM && evaluation->reader->diags)
        binding->kind = BINDING_FAILED;
    return term;
}

// In its own expression, a name means what it meant before: `let: {n: 2 * n}`, `for: {n: n}`.
static Binding *find_binding(const Evaluation *evaluation, const char *name) {
    Binding *binding = scope_find(evaluation->scope, name);
    if (!binding || (binding->kind == BINDING_INDEX ? binding->is_known
                                                    : !binding->is_busy || binding->value != evaluation->scalar))
        return binding;
    Binding *earlier = binding->replaced ? binding->replaced : scope_find(binding->home->parent, name);
    return earlier ? earlier : binding;
}

static Term report_unknown(const Evaluation *evaluation, const Expr *name, bool is_called) {
    const char *graph = g_hash_table_lookup(evaluation->reader->allocs, name->name);
    if (graph) {
        diag_help(EVALUATION_ERROR(evaluation, DIAG_LIFETIME, name,
                                   "'%s' is allocated in '%s', which is not launched before this", name->name, graph),
                  "graph memory is known in its own graph, and in those after it in 'launch'");
        return FAILED;
    }
    Diagnostic *error = EVALUATION_ERROR(evaluation, DIAG_UNKNOWN_NAME, name, "unknown name '%s'", name->name);
    if (!error)
        return FAILED;
    Suggestion suggestion = {.wanted = name->name};
    scope_suggest(evaluation->scope, &suggestion);
    g_autoptr(GString) functions = g_string_new(NULL);
    for (Op op = OP_MIN; op < OP_COUNT; op++) {
        if (expr_function(expr_op_text(op)) == op) {
            suggestion_offer(&suggestion, expr_op_text(op));
            g_string_append_printf(functions, " %s", expr_op_text(op));
        }
    }
    if (strcmp(name->name, "i") == 0)
        diag_help(error, "'i' is the index in 'init' and 'expect'; a node gets one from 'for: {i: N}'");
    else if (strcmp(name->name, "launch") == 0)
        diag_help(error, "'launch' is known only in the params of 'each_launch'");
    else if (expr_function(name->name) != OP_COUNT)
        diag_help(error, "'%s' is a function: write %s(...)", name->name, name->name);
    else if (strcmp(name->name, "sum") == 0 && is_called)
        diag_help(error, "in 'expect', write sum(x(j) for j in range(n))");
    else if (strcmp(name->name, "random") == 0)
        diag_help(error, "random data is 'init: {random: uniform}', or 'normal'");
    else if (is_called)
        diag_suggest(diag_help(error, "it is no buffer, and the functions are%s; a power is a ** b", functions->str),
                     &suggestion);
    else
        diag_suggest(diag_help(error, "define it under 'params' or 'buffers'"), &suggestion);
    return FAILED;
}

static Term evaluate_builtin_name(const Evaluation *evaluation, const Expr *name) {
    Number constant;
    if (expr_constant(name->name, &constant))
        return term_number(constant);
    if (evaluation->abilities & READ_INDEX && strcmp(name->name, "i") == 0)
        return term_combine(evaluation, name, (Expr){EXPR_INDEX}, NULL, 0);
    if (strcmp(name->name, SM_COUNT_NAME) == 0)
        return term_number(
            number_integer(reader_device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, DEFAULT_SM_COUNT)));
    if (strcmp(name->name, "null") == 0)
        return (Term){TERM_NULL};
    const int truth = word_find(TRUTH_WORDS, name->name);
    return truth < 0 ? report_unknown(evaluation, name, false) : term_number(number_integer(truth));
}

static Term evaluate_function(const Evaluation *evaluation, const Expr *call, Op op) {
    const Expr *rest = call->operand[1];
    const bool takes_several = op == OP_MIN || op == OP_MAX;
    if ((rest->kind == EXPR_COMMA) != takes_several) {
        EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, call, "%s takes %s", expr_op_text(op),
                         takes_several ? "two values or more" : "one value");
        return FAILED;
    }
    if (!takes_several)
        return term_apply(evaluation, call, op, evaluate_value(evaluation, rest), FAILED);
    Term result = evaluate_value(evaluation, rest->operand[0]);
    while (rest->kind == EXPR_COMMA && result.kind != TERM_FAILED) {
        rest = rest->operand[1];
        const Expr *next = rest->kind == EXPR_COMMA ? rest->operand[0] : rest;
        result = term_apply(evaluation, call, op, result, evaluate_value(evaluation, next));
    }
    return result;
}

static Term evaluate_cast(const Evaluation *evaluation, const Expr *call, DType dtype) {
    const Term term = evaluate_value(evaluation, call->operand[1]);
    if (term.kind == TERM_FORMULA)
        EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, call, "%s(...) takes a constant", dtype_name(dtype));
    if (term.kind != TERM_NUMBER)
        return FAILED;
    uint64_t element;
    if (dtype_store(dtype, term.number, &element))
        return (Term){TERM_NUMBER, .is_typed = true, .dtype = dtype, .number = dtype_load(dtype, &element)};
    dtype_report_misfit(dtype, term.number, DIAG_BAD_VALUE,
                        tree_place_within(evaluation->scalar, call->offset, call->length), evaluation->reader->diags);
    return FAILED;
}

static Term evaluate_builtin_call(const Evaluation *evaluation, const Expr *call) {
    const Expr *name = call->operand[0];
    const Op op = expr_function(name->name);
    if (op != OP_COUNT)
        return evaluate_function(evaluation, call, op);
    const int dtype = word_find(DTYPE_WORDS, name->name);
    if (dtype >= 0)
        return evaluate_cast(evaluation, call, (DType)dtype);
    if (strcmp(name->name, "initial") != 0)
        return report_unknown(evaluation, name, true);
    if (!(evaluation->abilities & READ_INITIAL)) {
        EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, name, "initial(...) is known only in 'expect'");
        return FAILED;
    }
    Evaluation inner = *evaluation;
    inner.is_initial = true;
    return evaluate_value(&inner, call->operand[1]);
}

// Kept out of line: its frame is large, and evaluate() recurses.
G_GNUC_NO_INLINE static Term evaluate_reference(const Evaluation *evaluation, const Expr *syntax) {
    Subscripts subscripts;
    if (!reader_subscripts(evaluation->reader, evaluation->scalar, syntax, &subscripts))
        return FAILED;
    Binding *binding = find_binding(evaluation, subscripts.name->name);
    if (binding)
        return evaluate_subscripts(evaluation, binding, &subscripts, syntax);
    if (subscripts.count > 1)
        return report_unknown(evaluation, subscripts.name, false);
    return subscripts.count ? evaluate_builtin_call(evaluation, syntax) : evaluate_builtin_name(evaluation, syntax);
}

static Term evaluate_logic(const Evaluation *evaluation, const Expr *syntax) {
    const Term left = evaluate_value(evaluation, syntax->operand[0]);
    if (left.kind == TERM_FAILED ||
        (left.kind == TERM_NUMBER && number_is_true(left.number) == (syntax->kind == EXPR_OR)))
        return left;
    const Term right = evaluate_value(evaluation, syntax->operand[1]);
    return left.kind == TERM_NUMBER ? right
                                    : term_combine(evaluation, syntax, (Expr){syntax->kind}, (Term[]){left, right}, 2);
}

static Term evaluate_choice(const Evaluation *evaluation, const Expr *syntax) {
    if (!syntax->operand[2]) {
        diag_help(EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, syntax, "this 'if' needs an 'else'"),
                  "only an item of 'after' may end in a guard");
        return FAILED;
    }
    Term operands[3] = {[1] = evaluate_value(evaluation, syntax->operand[1])};
    if (operands[1].kind == TERM_NUMBER)
        return evaluate(evaluation, syntax->operand[number_is_true(operands[1].number) ? 0 : 2]);
    if (operands[1].kind != TERM_FAILED)
        operands[0] = evaluate_value(evaluation, syntax->operand[0]);
    if (operands[0].kind != TERM_FAILED)
        operands[2] = evaluate_value(evaluation, syntax->operand[2]);
    return term_combine(evaluation, syntax, (Expr){EXPR_CHOICE}, operands, 3);
}

static Term evaluate(const Evaluation *evaluation, const Expr *syntax) {
    if (syntax->kind == EXPR_NUMBER)
        return term_number(syntax->number);
    Evaluation inner = *evaluation;
    inner.depth += syntax->kind == EXPR_NAME || syntax->kind == EXPR_CALL ? NAME_DEPTH : 1;
    if (inner.depth > MOST_DEPTH) {
        EVALUATION_ERROR(evaluation, DIAG_LIMIT, syntax,
                         "names refer to names too deeply here: the limit is at most %d in a row",
                         MOST_DEPTH / NAME_DEPTH);
        return FAILED;
    }
    switch (syntax->kind) {
    case EXPR_APPLY: {
        const Term left = evaluate_value(&inner, syntax->operand[0]);
        const bool needs_right = !op_is_unary(syntax->op) && left.kind != TERM_FAILED;
        return term_apply(&inner, syntax, syntax->op, left,
                          needs_right ? evaluate_value(&inner, syntax->operand[1]) : FAILED);
    }
    case EXPR_AND:
    case EXPR_OR:
        return evaluate_logic(&inner, syntax);
    case EXPR_CHOICE:
        return evaluate_choice(&inner, syntax);
    case EXPR_NAME:
    case EXPR_CALL:
        return syntax->kind == EXPR_CALL && syntax->operand[1]->kind == EXPR_FOR ? evaluate_reduction(&inner, syntax)
                                                                                 : evaluate_reference(&inner, syntax);
    case EXPR_FOR:
        EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, syntax, "a 'for' must stand alone in sum, min or max");
        return FAILED;
    case EXPR_COMMA:
        diag_help(EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, syntax, "one value is needed here, not several"),
                  "each dimension has its own parentheses: x(1)(2)");
        return FAILED;
    default:
        EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, syntax, "a range cannot stand here");
        return FAILED;
    }
}

static Evaluation start(Reader *reader, const Value *scalar, uint32_t abilities) {
    return (Evaluation){.reader = reader, .scope = reader->scope, .scalar = scalar, .abilities = abilities};
}

Term reader_evaluate(Reader *reader, const Value *scalar, const Expr *syntax, uint32_t abilities) {
    const Evaluation evaluation = start(reader, scalar, abilities);
    return abilities ? evaluate_value(&evaluation, syntax) : evaluate(&evaluation, syntax);
}

bool reader_evaluate_number(Reader *reader, const Value *scalar, const Expr *syntax, Number *number) {
    const Evaluation evaluation = start(reader, scalar, 0);
    const Term term = evaluate_value(&evaluation, syntax);
    if (term.kind == TERM_NUMBER)
        *number = term.number;
    return term.kind == TERM_NUMBER;
}

bool reader_evaluate_integer(Reader *reader, const Value *scalar, const Expr *syntax, int64_t *integer) {
    const Evaluation evaluation = start(reader, scalar, 0);
    return evaluate_integer(&evaluation, syntax, integer);
}

Term reader_evaluate_binding(Reader *reader, Binding *binding) {
    const Evaluation evaluation = start(reader, binding->value, 0);
    return evaluate_binding(&evaluation, binding, &(Expr){EXPR_NAME, .name = binding->name});
}

bool reader_subscripts(Reader *reader, const Value *scalar, const Expr *syntax, Subscripts *subscripts) {
    const Expr *name = syntax;
    uint32_t count = 0;
    for (; name->kind == EXPR_CALL; name = name->operand[0])
        count++;
    if (name->kind != EXPR_NAME || count > MOST_INDEXES) {
        diag_error(reader->diags, DIAG_BAD_VALUE, tree_place_within(scalar, syntax->offset, syntax->length),
                   count > MOST_INDEXES ? "too many indexes" : "a name is needed here, with or without indexes");
        return false;
    }
    subscripts->name = name;
    subscripts->count = count;
    for (; count; syntax = syntax->operand[0])
        subscripts->index[--count] = syntax->operand[1];
    return true;
}
