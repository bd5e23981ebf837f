// Applies an operator to whole blocks. Usual operands get tight loops, each behind a test that no lane can fault or
// lose a bit. A static function here that returns false has changed no value, and expr_apply then takes each lane in
// turn.
#include "ops.h"

#include <float.h>
#include <math.h>
#include <string.h>

// Sets each lane `k` of the block `a`, and returns true from the function that it stands in.
#define SET_LANES(field, value)                                                                                        \
    do {                                                                                                               \
        EACH_LANE(a)                                                                                                   \
            a->field[k] = (value);                                                                                     \
        return true;                                                                                                   \
    } while (0)

static bool divide_integers(Op op, Block *restrict a, const Block *restrict b) {
    // 32-bit division is several times faster on many processors.
    if (block_is_within(a, 0, UINT32_MAX) && block_is_within(b, 1, UINT32_MAX)) {
        if (op == OP_MODULO)
            SET_LANES(integer, (uint32_t)a->integer[k] % (uint32_t)b->integer[k]);
        SET_LANES(integer, (uint32_t)a->integer[k] / (uint32_t)b->integer[k]);
    }
    if (!block_is_within(b, 1, INT64_MAX))
        return false;
    EACH_LANE(a) {
        const int64_t quotient = a->integer[k] / b->integer[k];
        const int64_t rest = a->integer[k] % b->integer[k];
        a->integer[k] = op == OP_MODULO ? rest + (rest < 0) * b->integer[k] : quotient - (rest < 0);
    }
    return true;
}

static bool apply_bits(Op op, Block *restrict a, const Block *restrict b) {
    if (op == OP_BIT_AND)
        SET_LANES(integer, a->integer[k] & b->integer[k]);
    if (op == OP_BIT_OR)
        SET_LANES(integer, a->integer[k] | b->integer[k]);
    if (op == OP_BIT_XOR)
        SET_LANES(integer, a->integer[k] ^ b->integer[k]);
    if (op == OP_SHIFT_RIGHT && block_is_within(b, 0, 63))
        SET_LANES(integer, a->integer[k] >> b->integer[k]);
    if (op == OP_SHIFT_LEFT && block_width(a) < 63 && block_is_within(b, 0, 63 - (int64_t)block_width(a)))
        SET_LANES(integer, (int64_t)((uint64_t)a->integer[k] << b->integer[k]));
    return false;
}

static bool apply_integers(Op op, Block *restrict a, const Block *restrict b) {
    if (op == OP_ADD && block_width(a) < 63 && block_width(b) < 63)
        SET_LANES(integer, a->integer[k] + b->integer[k]);
    if (op == OP_SUBTRACT && block_width(a) < 63 && block_width(b) < 63)
        SET_LANES(integer, a->integer[k] - b->integer[k]);
    if (op == OP_MULTIPLY && block_width(a) + block_width(b) < 64)
        SET_LANES(integer, a->integer[k] * b->integer[k]);
    if (op == OP_POWER && block_is_within(b, 2, 2) && block_width(a) < 32)
        SET_LANES(integer, a->integer[k] * a->integer[k]);
    return op == OP_FLOOR_DIVIDE || op == OP_MODULO ? divide_integers(op, a, b) : apply_bits(op, a, b);
}

static bool has_zero(const Block *block) {
    bool truths[BLOCK_LANES];
    block_truths(block, truths);
    return memchr(truths, false, block->count);
}

static bool apply_reals(Op op, Block *restrict a, Block *restrict b) {
    const bool has_real = a->kind == BLOCK_REALS || b->kind == BLOCK_REALS;
    if (op == OP_DIVIDE) {
        if (has_zero(b) || (!has_real && MAX(block_width(a), block_width(b)) > DBL_MANT_DIG))
            return false;
    } else if (op == OP_POWER && a->kind == BLOCK_REALS && block_is_within(b, 2, 2)) {
        SET_LANES(real, a->real[k] * a->real[k]);
    } else if (!has_real || (op != OP_ADD && op != OP_SUBTRACT && op != OP_MULTIPLY)) {
        return false;
    }
    block_make_real(a);
    block_make_real(b);
    if (op == OP_ADD)
        SET_LANES(real, a->real[k] + b->real[k]);
    if (op == OP_SUBTRACT)
        SET_LANES(real, a->real[k] - b->real[k]);
    if (op == OP_MULTIPLY)
        SET_LANES(real, a->real[k] * b->real[k]);
    SET_LANES(real, a->real[k] / b->real[k]);
}

static bool apply_binary(Op op, Block *restrict a, Block *restrict b) {
    bool truths[BLOCK_LANES];
    if (op == OP_MIN || op == OP_MAX) {
        block_compare(op == OP_MIN ? OP_GREATER : OP_LESS, a, b, truths);
        block_select(a, b, truths);
        return true;
    }
    if (op_precedence(op) == BINDS_COMPARISON) {
        block_compare(op, a, b, truths);
        a->kind = BLOCK_INTEGERS;
        SET_LANES(integer, truths[k]);
    }
    if (a->kind == BLOCK_INTEGERS && b->kind == BLOCK_INTEGERS && op != OP_DIVIDE)
        return apply_integers(op, a, b);
    return apply_reals(op, a, b);
}

static bool round_reals(Op op, Block *a) {
    EACH_LANE(a)
        if (!(fabs(a->real[k]) < 0x1p63))
            return false;
    a->kind = BLOCK_INTEGERS;
    EACH_LANE(a) {
        const double real = a->real[k];
        const int64_t cut = (int64_t)real;
        a->integer[k] = op == OP_CEIL ? cut + ((double)cut < real) : cut - ((double)cut > real);
    }
    return true;
}

static bool apply_unary(Op op, Block *a) {
    static double (*const FUNCTIONS[OP_COUNT])(double) = {
        [OP_SQRT] = sqrt, [OP_EXP] = exp, [OP_LOG] = log, [OP_LOG2] = log2, [OP_SIN] = sin, [OP_COS] = cos,
    };
    if (FUNCTIONS[op]) {
        block_make_real(a);
        SET_LANES(real, FUNCTIONS[op](a->real[k]));
    }
    if (a->kind == BLOCK_REALS) {
        if (op == OP_NEGATE)
            SET_LANES(real, -a->real[k]);
        if (op == OP_ABS)
            SET_LANES(real, fabs(a->real[k]));
        return (op == OP_CEIL || op == OP_FLOOR) && round_reals(op, a);
    }
    if (a->kind != BLOCK_INTEGERS || block_width(a) == 64)
        return false;
    if (op == OP_NEGATE)
        SET_LANES(integer, -a->integer[k]);
    if (op == OP_ABS)
        SET_LANES(integer, ABS(a->integer[k]));
    if (op == OP_INVERT)
        SET_LANES(integer, ~a->integer[k]);
    if (op == OP_NOT)
        SET_LANES(integer, !a->integer[k]);
    return true; // ceil and floor
}

static void set_lane(Block *block, size_t lane, ExprFault fault, const Number *number) {
    block->integer[lane] = fault ? 0 : number->integer;
    block->kinds[lane] = (uint8_t)(fault ? NUMBER_INTEGER : number->kind);
}

bool block_apply(Op op, Block *left, Block *right, const bool *live) {
    if (op_is_unary(op) ? apply_unary(op, left) : apply_binary(op, left, right))
        return true;
    EACH_LANE(left) {
        Number result;
        const ExprFault fault = expr_apply(op, block_at(left, k), block_at(op_is_unary(op) ? left : right, k), &result);
        if (fault && live[k])
            return false;
        set_lane(left, k, fault, &result);
    }
    block_settle(left);
    return true;
}

bool block_bound(Block *block, Number limit, const bool *live) {
    if (limit.kind == NUMBER_INTEGER && limit.integer > 0 && block_is_within(block, 0, limit.integer - 1))
        return true;
    EACH_LANE(block) {
        Number result;
        const ExprFault fault = apply_bound(block_at(block, k), limit, &result);
        if (fault && live[k])
            return false;
        set_lane(block, k, fault, &result);
    }
    block_settle(block);
    return true;
}
