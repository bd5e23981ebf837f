// Any text parses or is refused with a place. A formula means the same once written out, and to both evaluators.
#include "../unit/formula_fixture.h"

#include "data/data.h"

// Longer ones would spend the time on arithmetic.
enum { MOST_NODES = 200, LANES = 24 };

static void check_spans(const Expr *syntax, size_t length) {
    if (!syntax)
        return;
    g_assert_true(syntax->length && syntax->offset + syntax->length <= length);
    for (int k = 0; k < 3 && syntax->kind != EXPR_NUMBER && syntax->kind != EXPR_NAME; k++)
        check_spans(syntax->operand[k], length);
}

static void check_round_trip(Arena *arena, const Expr *formula) {
    g_autofree char *text = formula_text(formula);
    ExprError error;
    const Expr *syntax = expr_parse(arena, text, &error);
    if (!syntax) { // initial() around each load, and the sign of -.inf, can add a level
        g_assert_cmpint(error.code, ==, DIAG_LIMIT);
        return;
    }
    const Expr *again = bind_syntax((Binder){arena, SAMPLE_ELEMENTS}, syntax);
    assert_same_value(formula, again, 0);
    assert_same_value(formula, again, BLOCK_LANES + 3);
}

// A count this small is verified in full, so a proof must agree with a fill.
static void check_proof(const Expr *formula, DType dtype) {
    const Buffer buffer = {"x", .dtype = dtype, .shape = {1, {LANES}}, .init = {CONTENTS_FORMULA, .formula = formula}};
    uint8_t bytes[LANES * sizeof(uint64_t)];
    g_assert_true(data_verify(&buffer.init, dtype, LANES, NULL) == data_fill(&buffer, bytes, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(Arena) arena = arena_new();
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    double microseconds;
    if (expr_duration(text, &microseconds))
        g_assert_true(microseconds >= 0 && isfinite(microseconds));
    ExprError error;
    const Expr *syntax = expr_parse(arena, text, &error);
    if (!syntax) {
        g_assert_true(g_utf8_validate(error.message, -1, NULL) && error.offset + error.length <= strlen(text));
        return 0;
    }
    check_spans(syntax, strlen(text));
    const Expr *formula = bind_syntax((Binder){arena, SAMPLE_ELEMENTS}, syntax);
    if (!formula)
        return 0;
    check_round_trip(arena, formula);
    g_autoptr(GArray) slots = g_array_new(FALSE, FALSE, sizeof(FormulaSlot));
    g_free(formula_to_cuda(formula, size % 2, slots));
    const FormulaSummary summary = formula_summarize(formula);
    if (summary.nodes > MOST_NODES)
        return 0;
    const DType dtype = size % DTYPE_COUNT;
    assert_evaluators_agree(formula, 0, LANES, dtype);
    assert_evaluators_agree(formula, BLOCK_LANES, LANES, dtype);
    if (!summary.reads_arrays)
        check_proof(formula, dtype);
    return 0;
}
