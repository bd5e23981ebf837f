// Formulas for tests: made from text without a scope, or at random, over one array of each dtype that has its name.
#pragma once

#include "expr/block.h"

#include <math.h>
#include <string.h>

enum { SAMPLE_ELEMENTS = 2 * BLOCK_LANES };

static inline const char *const *sample_names(void) {
    static const char *names[DTYPE_COUNT];
    for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++)
        names[dtype] = dtype_name(dtype);
    return names;
}

static inline const Expr *keep(Arena *arena, Expr expr) {
    return arena_copy(arena, &expr, sizeof expr);
}

static inline const Expr *number_formula(Arena *arena, Number number) {
    return keep(arena, (Expr){.kind = EXPR_NUMBER, .number = number});
}

static inline const Expr *load_formula(Arena *arena, DType dtype, const Expr *index, uint64_t count, bool is_initial) {
    const Expr bounded = {.kind = EXPR_BOUNDED, .operand = {index, number_formula(arena, number_unsigned(count))}};
    return keep(arena, (Expr){.kind = EXPR_LOAD, .load = {keep(arena, bounded), dtype, dtype, is_initial}});
}

typedef struct {
    Arena *arena;
    uint64_t elements; // in each array
    bool is_initial;
} Binder;

static inline const Expr *bind_syntax(Binder binder, const Expr *syntax);

static inline const Expr *bind_function(Binder binder, Op op, const Expr *arguments) {
    const bool has_several = arguments->kind == EXPR_COMMA;
    if (has_several == op_is_unary(op))
        return NULL;
    const Expr *result = bind_syntax(binder, has_several ? arguments->operand[0] : arguments);
    if (result && !has_several)
        return keep(binder.arena, (Expr){.kind = EXPR_APPLY, .op = op, .operand = {result}});
    while (result && arguments->kind == EXPR_COMMA) {
        arguments = arguments->operand[1];
        const Expr *next = bind_syntax(binder, arguments->kind == EXPR_COMMA ? arguments->operand[0] : arguments);
        result = next ? keep(binder.arena, (Expr){.kind = EXPR_APPLY, .op = op, .operand = {result, next}}) : NULL;
    }
    return result;
}

static inline const Expr *bind_call(Binder binder, const Expr *callee, const Expr *arguments) {
    if (callee->kind != EXPR_NAME)
        return NULL;
    if (expr_function(callee->name) != OP_COUNT)
        return bind_function(binder, expr_function(callee->name), arguments);
    if (strcmp(callee->name, "initial") == 0)
        return bind_syntax((Binder){binder.arena, binder.elements, true}, arguments);
    const int dtype = word_find(DTYPE_WORDS, callee->name);
    const Expr *index = dtype < 0 ? NULL : bind_syntax(binder, arguments);
    return index ? load_formula(binder.arena, (DType)dtype, index, binder.elements, binder.is_initial) : NULL;
}

// NULL if the syntax is no formula.
static inline const Expr *bind_syntax(Binder binder, const Expr *syntax) {
    if (!syntax || syntax->kind == EXPR_COMMA || syntax->kind == EXPR_RANGE)
        return NULL;
    if (syntax->kind == EXPR_NUMBER)
        return syntax;
    if (syntax->kind == EXPR_CALL)
        return bind_call(binder, syntax->operand[0], syntax->operand[1]);
    if (syntax->kind == EXPR_NAME) {
        Number constant;
        if (expr_constant(syntax->name, &constant))
            return number_formula(binder.arena, constant);
        return strcmp(syntax->name, "i") == 0 ? keep(binder.arena, (Expr){.kind = EXPR_INDEX}) : NULL;
    }
    Expr formula = *syntax;
    for (int k = 0; k < 3; k++) {
        formula.operand[k] = bind_syntax(binder, syntax->operand[k]);
        if (!formula.operand[k] && (syntax->operand[k] || syntax->kind == EXPR_CHOICE))
            return NULL;
    }
    return keep(binder.arena, formula);
}

static inline const Expr *formula_over(Arena *arena, const char *text, uint64_t elements) {
    ExprError error;
    const Expr *syntax = expr_parse(arena, text, &error);
    const Expr *formula = bind_syntax((Binder){arena, elements}, syntax);
    if (!formula)
        g_error("'%s' is no formula: %s", text, syntax ? "it has a range, a guard or an unknown name" : error.message);
    return formula;
}

static inline const Expr *formula_of(Arena *arena, const char *text) {
    return formula_over(arena, text, SAMPLE_ELEMENTS);
}

// Mostly small, and otherwise next to a power of two or not finite.
static inline Number random_number(GRand *random) {
    static const int POWERS[] = {7, 8, 15, 16, 24, 31, 32, 52, 53, 54, 62, 63};
    static const double REALS[] = {0.0, -0.0, 0.1, 1e-320, 1e300, -1e300, 0x1p64, -0x1p63, INFINITY, -INFINITY, NAN};
    const uint64_t edge = (1ULL << POWERS[g_rand_int(random) % G_N_ELEMENTS(POWERS)]) + g_rand_int(random) % 3 - 1;
    const int small = g_rand_int_range(random, -4, 10);
    const Number choices[] = {
        number_unsigned(edge),
        number_integer((int64_t)-edge),
        number_real((double)edge),
        number_unsigned(UINT64_MAX - g_rand_int(random) % 2),
        number_real(REALS[g_rand_int(random) % G_N_ELEMENTS(REALS)]),
        number_real(small / 2.0),
        number_real(small / 3.0),
    };
    const uint32_t choice = g_rand_int(random) % 14;
    return choice < G_N_ELEMENTS(choices) ? choices[choice] : number_integer(small);
}

// The first block of each array is small numbers, which take the quick paths, and the second is edges and any bits.
static inline void fill_sample(GRand *random, DType dtype, uint8_t *bytes) {
    for (size_t k = 0; k < SAMPLE_ELEMENTS; k++) {
        uint8_t *element = bytes + k * dtype_size(dtype);
        const double small = g_rand_int_range(random, dtype_is_signed(dtype) ? -100 : 0, 100);
        const Number number =
            k < BLOCK_LANES ? number_real(small / (dtype_is_real(dtype) ? 4 : 1)) : random_number(random);
        if ((k % 5 == 4 && k >= BLOCK_LANES) || !dtype_store(dtype, number, element))
            for (size_t b = 0; b < dtype_size(dtype); b++)
                element[b] = (uint8_t)g_rand_int(random);
    }
}

static inline const Arrays *sample_arrays(void) {
    static uint64_t storage[2][DTYPE_COUNT][SAMPLE_ELEMENTS];
    static const uint8_t *starts[2][DTYPE_COUNT];
    static const Arrays ARRAYS = {starts[0], starts[1]};
    if (starts[0][0])
        return &ARRAYS;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int age = 0; age < 2; age++) {
        for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++) {
            fill_sample(random, dtype, (uint8_t *)storage[age][dtype]);
            starts[age][dtype] = (const uint8_t *)storage[age][dtype];
        }
    }
    return &ARRAYS;
}

// `index` stands wherever the formula would use i.
static inline const Expr *random_formula(Arena *arena, GRand *random, int height, const Expr *index, bool may_load) {
    const uint32_t choice = g_rand_int(random) % (height ? 16 : 4);
    const DType dtype = g_rand_int(random) % DTYPE_COUNT;
    if (choice < 2)
        return number_formula(arena, random_number(random));
    if (choice < 4)
        return choice == 3 && may_load ? load_formula(arena, dtype, index, SAMPLE_ELEMENTS, false) : index;
    Expr formula = {.kind = EXPR_APPLY, .op = g_rand_int(random) % OP_COUNT};
    formula.operand[0] = random_formula(arena, random, height - 1, index, may_load);
    if (choice == 4 && may_load)
        return load_formula(arena, dtype, formula.operand[0], SAMPLE_ELEMENTS, false);
    if (choice < 9)
        formula.kind = choice == 5 ? EXPR_AND : choice == 6 ? EXPR_OR : EXPR_CHOICE;
    if (formula.kind != EXPR_APPLY || !op_is_unary(formula.op))
        formula.operand[1] = random_formula(arena, random, height - 1, index, may_load);
    if (formula.kind == EXPR_CHOICE)
        formula.operand[2] = random_formula(arena, random, height - 1, index, may_load);
    return keep(arena, formula);
}

// To the bit, but for which NaN it is.
static inline bool is_same_number(Number a, Number b) {
    return a.kind == b.kind && (a.large == b.large || (a.kind == NUMBER_REAL && isnan(a.real) && isnan(b.real)));
}

static inline char *formula_text(const Expr *formula) {
    GString *text = g_string_new(NULL);
    formula_write(text, formula, sample_names());
    return g_string_free(text, FALSE);
}

static inline void assert_same_value(const Expr *a, const Expr *b, uint64_t index) {
    Number values[2];
    const ExprFault fault = formula_evaluate(a, index, sample_arrays(), &values[0]);
    if (fault != formula_evaluate(b, index, sample_arrays(), &values[1]) ||
        (!fault && !is_same_number(values[0], values[1])))
        g_error("'%s' and '%s' differ at %" G_GUINT64_FORMAT, formula_text(a), formula_text(b), index);
}

static inline void assert_stores_agree(const Block *block, DType dtype) {
    uint8_t together[BLOCK_LANES * sizeof(uint64_t)];
    const bool fits = block_store(block, dtype, together);
    bool all_fit = true;
    for (size_t k = 0; k < block->count; k++) {
        uint8_t alone[8];
        all_fit &= dtype_store(dtype, block_at(block, k), alone);
        if (fits || dtype_is_real(dtype))
            g_assert_cmpmem(alone, dtype_size(dtype), together + k * dtype_size(dtype), dtype_size(dtype));
    }
    g_assert_true(fits == all_fit);
}

// The block evaluator against the exact one. Returns whether the block was free of faults.
static inline bool assert_evaluators_agree(const Expr *formula, uint64_t first, size_t count, DType dtype) {
    g_autoptr(Evaluator) evaluator = evaluator_new(sample_arrays());
    Block block;
    const bool ok = evaluator_run(evaluator, formula, first, count, &block);
    bool faults = false;
    for (size_t k = 0; k < count && !faults; k++) {
        Number value;
        faults = formula_evaluate(formula, first + k, sample_arrays(), &value) != FAULT_NONE;
        if (ok && !faults && !is_same_number(value, block_at(&block, k)))
            g_error("'%s' at %" G_GUINT64_FORMAT " is %s, and %s in a block", formula_text(formula), first + k,
                    number_format(value).text, number_format(block_at(&block, k)).text);
    }
    if (ok == faults)
        g_error("'%s' from %" G_GUINT64_FORMAT " faults in one evaluator only", formula_text(formula), first);
    if (ok)
        assert_stores_agree(&block, dtype);
    return ok;
}
