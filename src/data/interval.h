// Bounds on a formula's values, found without evaluating it.
#pragma once

#include "expr/expr.h"

// True only if, for every index from `first` to `last`, the formula gives a value that `dtype` holds.
bool formula_surely_fits(const Expr *formula, uint64_t first, uint64_t last, DType dtype);
