// What the files of this folder know about each operation.
#pragma once

#include "expr/expr.h"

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
} Binding;

Binding op_binding(Op op);
// The name of its function in kernels/condition.cuh.
const char *op_function_name(Op op);

// What EXPR_BOUNDED does.
ExprFault apply_bound(Number index, Number limit, Number *result);
