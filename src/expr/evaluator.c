// Walks a formula once for a whole block. Both sides of a choice are evaluated, each with the lanes that take it live.
#include "ops.h"

#include <string.h>

// One level of EXPR_INDEX counts up from lane to lane, and the others are the same in all lanes.
typedef struct {
    uint64_t first[EXPR_MOST_LEVEL + 1];
    uint32_t counting_level;
    size_t count;
} Lanes;

struct Evaluator {
    const Arrays *arrays;
    GPtrArray *spare;      // blocks to reuse; the stack could not hold one for each level of a deep formula
    GHashTable *constants; // by reduction that depends on no index: its Number
    Lanes lanes;
};

static bool evaluate(Evaluator *evaluator, const Expr *formula, const bool *live, Block *result);

Evaluator *evaluator_new(const Arrays *arrays) {
    Evaluator *evaluator = g_new0(Evaluator, 1);
    evaluator->arrays = arrays;
    evaluator->spare = g_ptr_array_new_with_free_func(g_free);
    evaluator->constants = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return evaluator;
}

void evaluator_free(Evaluator *evaluator) {
    if (!evaluator)
        return;
    g_ptr_array_unref(evaluator->spare);
    g_hash_table_unref(evaluator->constants);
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

// Puts the elements in the place of their indexes. Not inlined, to keep its array out of the recursion's frames.
G_GNUC_NO_INLINE static void fetch(const uint8_t *bytes, DType dtype, const bool *live, Block *block) {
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

static bool fold_block(Op op, const Block *values, Number *total) {
    if (op == OP_ADD && values->kind == BLOCK_REALS) {
        double sum = number_to_real(*total);
        EACH_LANE(values)
            sum += values->real[k];
        *total = number_real(sum);
        return true;
    }
    EACH_LANE(values)
        if (expr_apply(op, *total, block_at(values, k), total) != FAULT_NONE)
            return false;
    return true;
}

// For long ranges: the reduction of one lane, with its counter spread over all lanes.
static bool reduce_one_lane(Evaluator *evaluator, const Expr *reduction, size_t lane, uint64_t length, Number *total) {
    const Lanes outer = evaluator->lanes;
    bool live[BLOCK_LANES];
    memset(live, true, sizeof live);
    Block *values = borrow_block(evaluator);
    evaluator->lanes.first[outer.counting_level] += lane;
    evaluator->lanes.counting_level = reduction->level;
    *total = expr_identity(reduction->op);
    bool ok = true;
    for (uint64_t first = 0; first < length && ok; first += BLOCK_LANES) {
        evaluator->lanes.first[reduction->level] = first;
        evaluator->lanes.count = MIN(length - first, BLOCK_LANES);
        ok = evaluate(evaluator, reduction->operand[0], live, values) && fold_block(reduction->op, values, total);
    }
    return_block(evaluator, values);
    evaluator->lanes = outer;
    return ok;
}

// For short ranges: all lanes take each step together, and drop out as their ranges end.
static bool reduce_in_step(Evaluator *evaluator, const Expr *reduction, const Block *lengths, uint64_t longest,
                           Block *result) {
    const Lanes outer = evaluator->lanes;
    Block *values = borrow_block(evaluator);
    Block *next = borrow_block(evaluator);
    bool takes[BLOCK_LANES] = {0};
    bool ok = true;
    block_repeat(result, expr_identity(reduction->op), outer.count);
    for (uint64_t step = 0; step < longest && ok; step++) {
        EACH_LANE(lengths)
            takes[k] = step < (uint64_t)lengths->integer[k];
        evaluator->lanes.first[reduction->level] = step;
        Block *total = memchr(takes, false, outer.count) ? memcpy(next, result, sizeof *next) : result;
        ok = evaluate(evaluator, reduction->operand[0], takes, values) &&
             block_apply(reduction->op, total, values, takes);
        if (ok && total != result)
            block_select(result, total, takes);
    }
    return_block(evaluator, next);
    return_block(evaluator, values);
    evaluator->lanes = outer;
    return ok;
}

// `lengths` is 0 in a lane that is not live.
static bool reduce(Evaluator *evaluator, const Expr *reduction, const Block *lengths, Block *result) {
    uint64_t longest = 0;
    EACH_LANE(lengths)
        longest = MAX(longest, (uint64_t)lengths->integer[k]);
    const bool is_constant = longest && !formula_summarize(reduction).free_levels;
    if (is_constant) {
        Number total;
        const Number *known = g_hash_table_lookup(evaluator->constants, reduction);
        if (!known && !reduce_one_lane(evaluator, reduction, 0, longest, &total))
            return false;
        if (!known)
            g_hash_table_insert(evaluator->constants, (gpointer)reduction, g_memdup2(&total, sizeof total));
        block_repeat(result, known ? *known : total, lengths->count);
        return true;
    }
    if (longest <= lengths->count && reduction->level != evaluator->lanes.counting_level)
        return reduce_in_step(evaluator, reduction, lengths, longest, result);
    result->count = lengths->count;
    EACH_LANE(lengths) {
        Number total;
        if (!reduce_one_lane(evaluator, reduction, k, (uint64_t)lengths->integer[k], &total))
            return false;
        result->integer[k] = total.integer;
        result->kinds[k] = (uint8_t)total.kind;
    }
    block_settle(result);
    return true;
}

static bool evaluate_reduction(Evaluator *evaluator, const Expr *reduction, const bool *live, Block *result) {
    Block *lengths = borrow_block(evaluator);
    bool ok = evaluate(evaluator, reduction->operand[1], live, lengths);
    for (size_t k = 0; ok && k < lengths->count; k++) {
        uint64_t length = 0;
        ok = !live[k] || reduction_length(block_at(lengths, k), &length) == FAULT_NONE;
        lengths->integer[k] = (int64_t)length;
    }
    ok = ok && reduce(evaluator, reduction, lengths, result);
    return_block(evaluator, lengths);
    return ok;
}

static bool evaluate(Evaluator *evaluator, const Expr *formula, const bool *live, Block *result) {
    const Lanes *lanes = &evaluator->lanes;
    switch (formula->kind) {
    case EXPR_NUMBER:
        block_repeat(result, formula->number, lanes->count);
        return true;
    case EXPR_INDEX:
        if (formula->level == lanes->counting_level)
            count_up(result, lanes->first[formula->level], lanes->count);
        else
            block_repeat(result, number_unsigned(lanes->first[formula->level]), lanes->count);
        return true;
    case EXPR_REDUCE:
        return evaluate_reduction(evaluator, formula, live, result);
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
    evaluator->lanes = (Lanes){{first}, 0, count};
    return evaluate(evaluator, formula, live, result);
}
