// Loads, stores, converts and compares blocks of numbers.
#include "ops.h"

#include <float.h>
#include <math.h>
#include <string.h>

void block_repeat(Block *block, Number number, size_t count) {
    block->count = count;
    EACH_LANE(block)
        block->integer[k] = number.integer;
    block->kind = number.kind == NUMBER_LARGE ? BLOCK_MIXED : number.kind == NUMBER_REAL ? BLOCK_REALS : BLOCK_INTEGERS;
    if (block->kind == BLOCK_MIXED)
        memset(block->kinds, NUMBER_LARGE, count);
}

void block_settle(Block *block) {
    const bool is_uniform = memcmp(block->kinds, block->kinds + 1, block->count - 1) == 0;
    if (!is_uniform || block->kinds[0] == NUMBER_LARGE)
        block->kind = BLOCK_MIXED;
    else
        block->kind = block->kinds[0] == NUMBER_REAL ? BLOCK_REALS : BLOCK_INTEGERS;
}

static const double *as_reals(const Block *block, double *room) {
    if (block->kind == BLOCK_REALS)
        return block->real;
    if (block->kind == BLOCK_INTEGERS) {
        EACH_LANE(block)
            room[k] = (double)block->integer[k];
        return room;
    }
    EACH_LANE(block) {
        // Picked by an index: the kinds may follow random data, where a branch would be guessed wrong.
        const double readings[] = {(double)block->integer[k], block->real[k]};
        room[k] = G_UNLIKELY(block->kinds[k] == NUMBER_LARGE) ? number_to_real(block_at(block, k))
                                                              : readings[block->kinds[k] == NUMBER_REAL];
    }
    return room;
}

void block_make_real(Block *block) {
    double room[BLOCK_LANES];
    if (as_reals(block, room) == room)
        memcpy(block->real, room, block->count * sizeof *room);
    block->kind = BLOCK_REALS;
}

uint32_t block_width(const Block *block) {
    uint64_t bits = 0;
    if (block->kind == BLOCK_INTEGERS) {
        EACH_LANE(block) {
            const uint64_t sign = -((uint64_t)block->integer[k] >> 63);
            bits |= ((uint64_t)block->integer[k] ^ sign) - sign;
        }
    } else if (block->kind == BLOCK_MIXED) {
        if (memchr(block->kinds, NUMBER_LARGE, block->count))
            return 64;
        EACH_LANE(block) {
            const uint64_t integer = (uint64_t)block->integer[k] * (block->kinds[k] == NUMBER_INTEGER);
            bits |= integer >> 63 ? -integer : integer;
        }
    }
    return bits ? 64 - (uint32_t)__builtin_clzll(bits) : 0;
}

bool block_is_within(const Block *block, int64_t low, int64_t high) {
    if (block->kind != BLOCK_INTEGERS)
        return false;
    if (low == INT64_MIN && high == INT64_MAX)
        return true;
    // `high - low` is below 2^63, so a lane is in the range just when neither of its distances has the top bit.
    uint64_t distances = 0;
    EACH_LANE(block)
        distances |= ((uint64_t)block->integer[k] - (uint64_t)low) | ((uint64_t)high - (uint64_t)block->integer[k]);
    return distances >> 63 == 0;
}

void block_truths(const Block *block, bool *truths) {
    if (block->kind == BLOCK_INTEGERS) {
        EACH_LANE(block)
            truths[k] = block->integer[k] != 0;
        return;
    }
    double room[BLOCK_LANES];
    const double *reals = as_reals(block, room);
    EACH_LANE(block)
        truths[k] = reals[k] != 0;
}

void block_select(Block *restrict block, const Block *restrict other, const bool *restrict takes) {
    if (block->kind != other->kind || block->kind == BLOCK_MIXED) {
        EACH_LANE(block) {
            const uint8_t kinds[] = {(uint8_t)block_at(block, k).kind, (uint8_t)block_at(other, k).kind};
            block->kinds[k] = kinds[takes[k]];
        }
        block_settle(block);
    }
    EACH_LANE(block)
        block->integer[k] ^= (block->integer[k] ^ other->integer[k]) & -(int64_t)takes[k];
}

#define COMPARE_LANES(a, b)                                                                                            \
    if (op == OP_EQUAL || op == OP_NOT_EQUAL) {                                                                        \
        EACH_LANE(left)                                                                                                \
            truths[k] = ((a)[k] == (b)[k]) == (op == OP_EQUAL);                                                        \
    } else if (op == OP_LESS) {                                                                                        \
        EACH_LANE(left)                                                                                                \
            truths[k] = (a)[k] < (b)[k];                                                                               \
    } else {                                                                                                           \
        EACH_LANE(left)                                                                                                \
            truths[k] = (a)[k] <= (b)[k];                                                                              \
    }

void block_compare(Op op, const Block *left, const Block *right, bool *truths) {
    if (op == OP_GREATER || op == OP_GREATER_EQUAL) {
        block_compare(op == OP_GREATER ? OP_LESS : OP_LESS_EQUAL, right, left, truths);
    } else if (left->kind == BLOCK_INTEGERS && right->kind == BLOCK_INTEGERS) {
        COMPARE_LANES(left->integer, right->integer)
    } else if (block_width(left) <= DBL_MANT_DIG && block_width(right) <= DBL_MANT_DIG) {
        double room[2][BLOCK_LANES];
        const double *a = as_reals(left, room[0]);
        const double *b = as_reals(right, room[1]);
        COMPARE_LANES(a, b)
    } else {
        EACH_LANE(left) {
            Number truth;
            expr_apply(op, block_at(left, k), block_at(right, k), &truth);
            truths[k] = number_is_true(truth);
        }
    }
}

void block_load(Block *block, DType dtype, const uint8_t *elements, size_t count) {
    block->count = count;
    block->kind = dtype_is_real(dtype) ? BLOCK_REALS : BLOCK_INTEGERS;
    if (dtype_is_real(dtype))
        dtype_load_reals(dtype, elements, count, block->real);
    else
        dtype_load_integers(dtype, elements, count, block->integer);
    if (dtype == DTYPE_U64 && !block_is_within(block, 0, INT64_MAX)) {
        EACH_LANE(block)
            block->kinds[k] = block->integer[k] < 0 ? NUMBER_LARGE : NUMBER_INTEGER;
        block->kind = BLOCK_MIXED;
    }
}

// False, with nothing stored, unless all lanes are plainly whole numbers that fit the dtype.
static bool store_as_integers(const Block *block, DType dtype, uint8_t *elements) {
    if (block->kind != BLOCK_INTEGERS && block_width(block) <= DBL_MANT_DIG) {
        double room[BLOCK_LANES];
        const double *reals = as_reals(block, room);
        Block whole;
        whole.kind = BLOCK_INTEGERS;
        whole.count = block->count;
        EACH_LANE(block) {
            whole.integer[k] = fabs(reals[k]) < 0x1p63 ? (int64_t)reals[k] : 0;
            if ((double)whole.integer[k] != reals[k])
                return false;
        }
        return store_as_integers(&whole, dtype, elements);
    }
    if (!block_is_within(block, dtype_lowest(dtype).integer, (int64_t)MIN(dtype_highest(dtype).large, INT64_MAX)))
        return false;
    dtype_store_integers(dtype, block->integer, block->count, elements);
    return true;
}

bool block_store(const Block *block, DType dtype, uint8_t *elements) {
    if (dtype_is_real(dtype) && block_width(block) <= DBL_MANT_DIG) {
        double room[BLOCK_LANES];
        return dtype_store_reals(dtype, as_reals(block, room), block->count, elements);
    }
    if (!dtype_is_real(dtype) && store_as_integers(block, dtype, elements))
        return true;
    const size_t size = dtype_size(dtype);
    bool all_fit = true;
    EACH_LANE(block)
        all_fit &= dtype_store(dtype, block_at(block, k), elements + k * size);
    return all_fit;
}
