// Evaluates a formula for many indexes at once on the CPU, with the results of formula_evaluate at a fraction of its
// cost. A block is a run of values, and a lane is one of them; neither is CUDA's.
#pragma once

#include "expr/formula.h"

enum { BLOCK_LANES = 512 };

// In a BLOCK_MIXED each lane has its own NumberKind. Nothing else holds a NUMBER_LARGE.
typedef enum { BLOCK_INTEGERS, BLOCK_REALS, BLOCK_MIXED } BlockKind;

typedef struct {
    union {
        int64_t integer[BLOCK_LANES];
        double real[BLOCK_LANES];
    };
    uint8_t kinds[BLOCK_LANES];
    BlockKind kind;
    size_t count;
} Block;

static inline Number block_at(const Block *block, size_t lane) {
    const NumberKind shared = block->kind == BLOCK_REALS ? NUMBER_REAL : NUMBER_INTEGER;
    return (Number){.kind = block->kind == BLOCK_MIXED ? block->kinds[lane] : shared, .integer = block->integer[lane]};
}

void block_load(Block *block, DType dtype, const uint8_t *elements, size_t count);
// False if dtype_store would refuse a lane. For a real type, all lanes are stored even then.
bool block_store(const Block *block, DType dtype, uint8_t *elements);
// `op` is a comparison.
void block_compare(Op op, const Block *left, const Block *right, bool *truths);

// The working memory of one thread.
typedef struct Evaluator Evaluator;

Evaluator *evaluator_new(const Arrays *arrays);
void evaluator_free(Evaluator *evaluator);
// For `count` indexes, from 1 to BLOCK_LANES. False if any of them faults; formula_evaluate tells which and why.
bool evaluator_run(Evaluator *evaluator, const Expr *formula, uint64_t first, size_t count, Block *result);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Evaluator, evaluator_free)
