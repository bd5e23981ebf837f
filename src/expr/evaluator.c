// Walks a formula once for a whole block. Both sides of a choice are evaluated, each with the lanes that take it live.
#include "ops.h"

#include <string.h>

struct Evaluator {
    const Arrays *arrays;
    GPtrArray *spare; // blocks: a formula may be too high for them to be on the stack
    uint64_t first;
    size_t count;
};

static bool evaluate(Evaluator *evaluator, const Expr *formula, const bool *live, Block *result);

Evaluator *evaluator_new(const Arrays *arrays) {
    Evaluator *evaluator = g_new0(Evaluator, 1);
    evaluator->arrays = arrays;
    evaluator->spare = g_ptr_array_new_with_free_func(g_free);
    return evaluator;
}

void evaluator_free(Evaluator *evaluator) {
    if (!evaluator)
        return;
    g_ptr_array_unref(evaluator->spare);
    g_free(evaluator);
}

static Block *borrow_block(Evaluator *evaluator) {
    GPtrArray *spare = evaluator->spare;
    return spare->len ? g_ptr_array_steal_index_fast(spare, spare->len - 1) : g_new(Block, 1);
}

static void return_block(Evaluator *evaluator, Block *block) {
    g_ptr_array_add(evaluator->spare, block);
}

static void count_up(Block *block, uint64_t first, size_t count) {
    block->count = count;
    block->kind = BLOCK_INTEGERS;
    EACH_LANE(block)
        block->integer[k] = (int64_t)(first + k);
    if (first + count - 1 > INT64_MAX) {
        EACH_LANE(block)
            block->kinds[k] = (uint8_t)number_unsigned(first + k).kind;
        block->kind = BLOCK_MIXED;
    }
}

static bool is_consecutive(const Block *indexes) {
    uint64_t differences = 0;
    EACH_LANE(indexes)
        differences |= (uint64_t)indexes->integer[k] - (uint64_t)indexes->integer[0] - k;
    return !differences;
}

// Puts the elements in the place of their indexes. Not inlined, to keep its room out of the recursion.
__attribute__((noinline)) static void fetch(const uint8_t *bytes, DType dtype, const bool *live, Block *block) {
    const size_t size = dtype_size(dtype);
    if (live[0] && live[block->count - 1] && is_consecutive(block)) {
        block_load(block, dtype, bytes + (size_t)block->integer[0] * size, block->count);
        return;
    }
    uint8_t elements[BLOCK_LANES * sizeof(uint64_t)] = {0};
    EACH_LANE(block)
        if (live[k])
            memcpy(elements + k * size, bytes + (size_t)block->integer[k] * size, size);
    block_load(block, dtype, elements, block->count);
}

static bool evaluate_apply(Evaluator *evaluator, const Expr *formula, const bool *live, Block *result) {
    if (!evaluate(evaluator, formula->operand[0], live, result))
        return false;
    if (op_is_unary(formula->op))
        return block_apply(formula->op, result, NULL, live);
    Block *right = borrow_block(evaluator);
    const bool ok =
        evaluate(evaluator, formula->operand[1], live, right) && block_apply(formula->op, result, right, live);
    return_block(evaluator, right);
    return ok;
}

// Gives the value of `formula` to the live lanes whose truth is `wanted`.
static bool evaluate_branch(Evaluator *evaluator, const Expr *formula, const bool *live, const bool *truths,
                            bool wanted, Block *result) {
    bool takes[BLOCK_LANES] = {0};
    EACH_LANE(result)
        takes[k] = live[k] & (truths[k] == wanted);
    if (!memchr(takes, true, result->count))
        return true;
    if (memcmp(takes, live, result->count) == 0)
        return evaluate(evaluator, formula, live, result);
    Block *branch = borrow_block(evaluator);
    const bool ok = evaluate(evaluator, formula, takes, branch);
    if (ok)
        block_select(result, branch, takes);
    return_block(evaluator, branch);
    return ok;
}

static bool evaluate_branches(Evaluator *evaluator, const Expr *formula, const bool *live, Block *result) {
    const bool is_choice = formula->kind == EXPR_CHOICE;
    if (!evaluate(evaluator, formula->operand[is_choice], live, result))
        return false;
    bool truths[BLOCK_LANES];
    block_truths(result, truths);
    if (!is_choice)
        return evaluate_branch(evaluator, formula->operand[1], live, truths, formula->kind == EXPR_AND, result);
    return evaluate_branch(evaluator, formula->operand[0], live, truths, true, result) &&
           evaluate_branch(evaluator, formula->operand[2], live, truths, false, result);
}

static bool evaluate(Evaluator *evaluator, const Expr *formula, const bool *live, Block *result) {
    switch (formula->kind) {
    case EXPR_NUMBER:
        block_repeat(result, formula->number, evaluator->count);
        return true;
    case EXPR_INDEX:
        count_up(result, evaluator->first, evaluator->count);
        return true;
    case EXPR_APPLY:
        return evaluate_apply(evaluator, formula, live, result);
    case EXPR_BOUNDED:
        return evaluate(evaluator, formula->operand[0], live, result) &&
               block_bound(result, formula->operand[1]->number, live);
    case EXPR_LOAD:
        if (!evaluate(evaluator, formula->load.index, live, result))
            return false;
        fetch(arrays_bytes(evaluator->arrays, &formula->load), formula->load.dtype, live, result);
        return true;
    default:
        return evaluate_branches(evaluator, formula, live, result);
    }
}

bool evaluator_run(Evaluator *evaluator, const Expr *formula, uint64_t first, size_t count, Block *result) {
    bool live[BLOCK_LANES];
    memset(live, true, sizeof live);
    evaluator->first = first;
    evaluator->count = count;
    return evaluate(evaluator, formula, live, result);
}
