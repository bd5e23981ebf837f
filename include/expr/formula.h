// Formulas: evaluated on the host, written back as text, or compiled for the GPU with the same arithmetic.
#pragma once

#include "expr/expr.h"

// The bytes of the arrays, by ExprLoad.array. Only those that a formula reads need be set.
typedef struct {
    const uint8_t *const *current;
    const uint8_t *const *initial;
} Arrays;

ExprFault formula_evaluate(const Expr *formula, uint64_t index, const Arrays *arrays, Number *result);

// Calls `visit` for each load, those in other loads' indexes too. A constant index is always an EXPR_NUMBER.
typedef void LoadVisitor(const ExprLoad *load, void *context);
void formula_visit_loads(const Expr *formula, LoadVisitor *visit, void *context);

// The size of a formula, and what it depends on.
typedef struct {
    uint64_t nodes;
    uint32_t free_levels; // a bit for each level of EXPR_INDEX that it uses and no reduction in it binds
    bool reads_arrays;
    bool has_reductions;
} FormulaSummary;

FormulaSummary formula_summarize(const Expr *formula);

static inline bool formula_uses_index(const Expr *formula) {
    return formula_summarize(formula).free_levels & 1;
}

// An estimate of the operations that evaluating a formula takes, from a few of its indexes.
typedef struct {
    double each; // for one index
    double once; // for the reductions that depend on no index, and so are evaluated once
} FormulaCost;

// For `count` indexes. Without `arrays`, a range that depends on their contents counts as empty.
FormulaCost formula_cost(const Expr *formula, uint64_t count, const Arrays *arrays);

// A number for a graph file. Infinities and NaNs keep their sign, and have YAML's spellings, which no name can hide.
ShortText number_literal(Number number);

// Appends text that means the same in a graph file. A load is written NAME(index)..., or inside initial().
void formula_write(GString *out, const Expr *formula, const char *const *array_names);

// What a condition kernel takes in place of a literal or an array, so that one kernel serves all formulas of one form.
typedef struct {
    bool is_array;
    uint32_t array; // passed as the address of its first element
    DType dtype;    // of a literal: DTYPE_I64, DTYPE_U64 or DTYPE_F64
    Number literal;
} FormulaSlot;

// Returns what follows `extern "C" __global__ void NAME` in a kernel for one thread, and appends to `slots`:
//     (cudaGraphConditionalHandle, unsigned long long *fault, unsigned id, one parameter a slot) { ... }
// It sets the handle to the formula's truth or, for a switch, to its value, with UINT_MAX for any that 32 unsigned
// bits cannot hold. On a fault it sets the handle to 0 (UINT_MAX for a switch) and *fault to id << 32 | ExprFault.
// The source must start with kernels/condition.cuh and be compiled with FORMULA_CUDA_OPTIONS, which ends with NULL.
char *formula_to_cuda(const Expr *formula, bool is_switch, GArray *slots);
extern const char *const FORMULA_CUDA_OPTIONS[];
