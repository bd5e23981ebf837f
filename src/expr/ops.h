// What the files of this folder know about each operation.
#pragma once

#include "expr/block.h"

// From the loosest to the tightest.
typedef enum {
    BINDS_CHOICE,
    BINDS_OR,
    BINDS_AND,
    BINDS_NOT,
    BINDS_COMPARISON,
    BINDS_BIT_OR,
    BINDS_BIT_XOR,
    BINDS_BIT_AND,
    BINDS_SHIFT,
    BINDS_SUM,
    BINDS_PRODUCT,
    BINDS_SIGN,
    BINDS_POWER,
    BINDS_CALL,
} Precedence;

Precedence op_precedence(Op op);

static inline const uint8_t *arrays_bytes(const Arrays *arrays, const ExprLoad *load) {
    return (load->is_initial ? arrays->initial : arrays->current)[load->array];
}

// What EXPR_BOUNDED does.
ExprFault apply_bound(Number index, Number limit, Number *result);
// How many values an EXPR_REDUCE has when its operand 1 is `length`.
ExprFault reduction_length(Number length, uint64_t *count);

// Fills `count` lanes with one number.
void block_repeat(Block *block, Number number, size_t count);
void block_truths(const Block *block, bool *truths);
// Takes the lanes of `other` where `takes` is true.
void block_select(Block *block, const Block *other, const bool *takes);
// Gives a block whose `kinds` are set the simplest kind that fits them.
void block_settle(Block *block);
void block_make_real(Block *block);
// The bits that the magnitude of any integer lane takes; 64 if there is a NUMBER_LARGE.
uint32_t block_width(const Block *block);
// True if the lanes are integers from `low` to `high`.
bool block_is_within(const Block *block, int64_t low, int64_t high);

// The result takes the place of the first operand, and the second may be spoilt. These return false for a fault in a
// lane that is `live`. Any other lane that faults is given 0.
bool block_apply(Op op, Block *left, Block *right, const bool *live);
bool block_bound(Block *block, Number limit, const bool *live);

#define EACH_LANE(block) for (size_t k = 0, lanes = (block)->count; k < lanes; k++)
