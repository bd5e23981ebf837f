// The arithmetic of expressions. The host includes this file as C and every condition kernel starts with it, so the
// two agree, except in the last bits of a real `**`, exp, log, log2, sin and cos, where each has its own library.
// It includes nothing on the GPU, which keeps NVRTC quick.

#ifdef __CUDACC__
#define ARITHMETIC __device__ inline // NVRTC would warn of each static one that is not used
#define HIGH_PRODUCT(a, b) __umul64hi(a, b)
#else
#include <math.h>
#include <stdbool.h>
#define ARITHMETIC static inline __attribute__((unused))
#define HIGH_PRODUCT(a, b) ((Bits)((unsigned __int128)(a) * (b) >> 64))
#endif

typedef unsigned long long Bits;

#define TOP_BIT (1ULL << 63)
#define TWO_TO_63 9223372036854775808.0

// Numbered as ExprFault is.
typedef enum {
    OUTCOME_OK,
    OUTCOME_OVERFLOW,
    OUTCOME_DIVISION_BY_ZERO,
    OUTCOME_NOT_WHOLE,
    OUTCOME_NEGATIVE_SHIFT,
    OUTCOME_OUT_OF_BOUNDS,
} Outcome;

// An integer is high * 2^64 + low, where `high` is 0 or -1. Whether a value is real is nearly always known when a
// kernel is compiled, so only one half of each operation is left in it.
typedef struct {
    bool is_real;
    int high;
    Bits low;
    double real;
} Value;

ARITHMETIC Value from_signed(long long integer) {
    const Value value = {false, integer < 0 ? -1 : 0, (Bits)integer, 0};
    return value;
}

ARITHMETIC Value from_unsigned(Bits integer) {
    const Value value = {false, 0, integer, 0};
    return value;
}

ARITHMETIC Value from_real(double real) {
    const Value value = {true, 0, 0, real};
    return value;
}

ARITHMETIC Value from_f64_bits(Bits bits) {
    const union {
        Bits bits;
        double real;
    } both = {bits};
    return from_real(both.real);
}

ARITHMETIC Value from_bf16_bits(unsigned bits) {
    const union {
        unsigned bits;
        float real;
    } both = {bits << 16};
    return from_real(both.real);
}

ARITHMETIC Value from_f16_bits(unsigned bits) {
    const Bits exponent = bits >> 10 & 31;
    const Bits fraction = bits & 1023;
    const double size = exponent ? from_f64_bits((exponent == 31 ? 2047 : exponent + 1008) << 52 | fraction << 42).real
                                 : (double)fraction / (1 << 24);
    return from_real(bits >> 15 ? -size : size);
}

ARITHMETIC Value from_e5m2_bits(unsigned bits) {
    return from_f16_bits(bits << 8);
}

ARITHMETIC Value from_e4m3_bits(unsigned bits) {
    const unsigned size = bits & 127;
    return from_real(from_f16_bits(size == 127 ? 0x7e00 : (bits & 128) << 8 | size << 7).real * 256);
}

ARITHMETIC Bits magnitude(Value integer) {
    return integer.high ? 0 - integer.low : integer.low;
}

ARITHMETIC double to_real(Value value) {
    if (value.is_real)
        return value.real;
    return value.high ? (double)(long long)value.low : (double)value.low;
}

ARITHMETIC bool is_true(Value value) {
    return value.is_real ? value.real != 0 : value.low != 0;
}

ARITHMETIC bool make_whole(Value *value) {
    if (!value->is_real)
        return true;
    const double real = value->real;
    if (!(real >= -TWO_TO_63 && real < 2 * TWO_TO_63) || real != floor(real))
        return false;
    *value = real < 0 ? from_signed((long long)real) : from_unsigned((Bits)real);
    return true;
}

// What a switch is given: a value that is no case becomes the highest, which is past every case.
ARITHMETIC unsigned to_case(Value value) {
    return make_whole(&value) && value.low >> 32 == 0 ? (unsigned)value.low : ~0U;
}

ARITHMETIC Outcome give(Value value, Value *result) {
    *result = value;
    return OUTCOME_OK;
}

ARITHMETIC Outcome give_real(double real, Value *result) {
    return give(from_real(real), result);
}

ARITHMETIC Outcome give_truth(bool truth, Value *result) {
    return give(from_unsigned(truth), result);
}

ARITHMETIC Outcome give_integer(int high, Bits low, Value *result) {
    const Value value = {false, high, low, 0};
    *result = value;
    return high == 0 || (high == -1 && low >= TOP_BIT) ? OUTCOME_OK : OUTCOME_OVERFLOW;
}

ARITHMETIC Outcome give_magnitude(bool is_negative, Bits size, Value *result) {
    return give_integer(is_negative && size ? -1 : 0, is_negative ? 0 - size : size, result);
}

ARITHMETIC Outcome op_add(Value a, Value b, Value *result) {
    if (a.is_real || b.is_real)
        return give_real(to_real(a) + to_real(b), result);
    return give_integer(a.high + b.high + (a.low + b.low < a.low), a.low + b.low, result);
}

ARITHMETIC Outcome op_subtract(Value a, Value b, Value *result) {
    if (a.is_real || b.is_real)
        return give_real(to_real(a) - to_real(b), result);
    return give_integer(a.high - b.high - (a.low < b.low), a.low - b.low, result);
}

ARITHMETIC Outcome op_multiply(Value a, Value b, Value *result) {
    if (a.is_real || b.is_real)
        return give_real(to_real(a) * to_real(b), result);
    if (HIGH_PRODUCT(magnitude(a), magnitude(b)))
        return OUTCOME_OVERFLOW;
    return give_magnitude(a.high != b.high, magnitude(a) * magnitude(b), result);
}

// Long division, for integers that f64 would round before it divides them. The last bit stands for all that is left.
ARITHMETIC double exact_quotient(Bits dividend, Bits divisor) {
    Bits quotient = dividend / divisor;
    Bits rest = dividend % divisor;
    double scale = 1;
    while (rest && quotient >> 55 == 0) {
        const bool fits = rest >= divisor - rest;
        rest = fits ? rest - (divisor - rest) : 2 * rest;
        quotient = 2 * quotient + fits;
        scale /= 2;
    }
    return (double)(quotient | (rest != 0)) * scale;
}

ARITHMETIC Outcome op_divide(Value a, Value b, Value *result) {
    if (!is_true(b))
        return OUTCOME_DIVISION_BY_ZERO;
    if (a.is_real || b.is_real || (magnitude(a) | magnitude(b)) >> 53 == 0)
        return give_real(to_real(a) / to_real(b), result);
    const double size = exact_quotient(magnitude(a), magnitude(b));
    return give_real(a.high != b.high ? -size : size, result);
}

ARITHMETIC double real_floor_quotient(double a, double b) {
    const double rest = fmod(a, b);
    const double nearly = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    if (nearly == 0)
        return copysign(0.0, a / b);
    return floor(nearly) + (nearly - floor(nearly) > 0.5);
}

ARITHMETIC Outcome op_floor_divide(Value a, Value b, Value *result) {
    if (!is_true(b))
        return OUTCOME_DIVISION_BY_ZERO;
    if (a.is_real || b.is_real)
        return give_real(real_floor_quotient(to_real(a), to_real(b)), result);
    const bool rounds_away = a.high != b.high && magnitude(a) % magnitude(b);
    return give_magnitude(a.high != b.high, magnitude(a) / magnitude(b) + rounds_away, result);
}

// The remainder has the sign of the divisor.
ARITHMETIC Outcome op_modulo(Value a, Value b, Value *result) {
    if (!is_true(b))
        return OUTCOME_DIVISION_BY_ZERO;
    if (a.is_real || b.is_real) {
        const double divisor = to_real(b);
        const double rest = fmod(to_real(a), divisor);
        if (rest == 0)
            return give_real(copysign(0.0, divisor), result);
        return give_real((rest < 0) != (divisor < 0) ? rest + divisor : rest, result);
    }
    const Bits rest = magnitude(a) % magnitude(b);
    return give_magnitude(b.high != 0, rest && a.high != b.high ? magnitude(b) - rest : rest, result);
}

ARITHMETIC Outcome op_power(Value a, Value b, Value *result) {
    if (a.is_real || b.is_real || b.high) {
        if (!is_true(a) && to_real(b) < 0)
            return OUTCOME_DIVISION_BY_ZERO;
        // A square is the usual power, and a product is rounded alike everywhere.
        return give_real(to_real(b) == 2 ? to_real(a) * to_real(a) : pow(to_real(a), to_real(b)), result);
    }
    Bits size = 1;
    Bits square = magnitude(a);
    for (Bits rest = b.low; rest; rest >>= 1) {
        if ((rest & 1 && HIGH_PRODUCT(size, square)) || (rest > 1 && square >> 32))
            return OUTCOME_OVERFLOW;
        size *= rest & 1 ? square : 1;
        square *= square;
    }
    return give_magnitude(a.high && b.low & 1, size, result);
}

ARITHMETIC Outcome need_whole(Value *value) {
    if (make_whole(value))
        return OUTCOME_OK;
    return value->real == floor(value->real) ? OUTCOME_OVERFLOW : OUTCOME_NOT_WHOLE;
}

ARITHMETIC Outcome need_both_whole(Value *a, Value *b) {
    const Outcome outcome = need_whole(a);
    return outcome ? outcome : need_whole(b);
}

ARITHMETIC Outcome need_shift(Value *a, Value *b) {
    const Outcome outcome = need_both_whole(a, b);
    return !outcome && b->high ? OUTCOME_NEGATIVE_SHIFT : outcome;
}

ARITHMETIC Outcome op_shift_left(Value a, Value b, Value *result) {
    const Outcome outcome = need_shift(&a, &b);
    if (outcome)
        return outcome;
    if (a.low && (b.low > 63 || magnitude(a) > ~0ULL >> b.low))
        return OUTCOME_OVERFLOW;
    return give_magnitude(a.high != 0, magnitude(a) << (b.low & 63), result);
}

ARITHMETIC Outcome op_shift_right(Value a, Value b, Value *result) {
    const Outcome outcome = need_shift(&a, &b);
    const Bits sign = a.high ? ~0ULL : 0;
    return outcome ? outcome : give_integer(a.high, sign ^ (b.low > 63 ? 0 : (sign ^ a.low) >> b.low), result);
}

ARITHMETIC Outcome op_bit_and(Value a, Value b, Value *result) {
    const Outcome outcome = need_both_whole(&a, &b);
    return outcome ? outcome : give_integer(a.high & b.high, a.low & b.low, result);
}

ARITHMETIC Outcome op_bit_or(Value a, Value b, Value *result) {
    const Outcome outcome = need_both_whole(&a, &b);
    return outcome ? outcome : give_integer(a.high | b.high, a.low | b.low, result);
}

ARITHMETIC Outcome op_bit_xor(Value a, Value b, Value *result) {
    const Outcome outcome = need_both_whole(&a, &b);
    return outcome ? outcome : give_integer(a.high ^ b.high, a.low ^ b.low, result);
}

enum { ORDER_NONE = 0, ORDER_LESS = 1, ORDER_EQUAL = 2, ORDER_GREATER = 4 };

// Exact: an integer that rounds to the real that it is compared with is compared as an integer.
ARITHMETIC int order(Value a, Value b) {
    if (a.is_real || b.is_real) {
        const double left = to_real(a);
        const double right = to_real(b);
        if (left != right)
            return left < right ? ORDER_LESS : left > right ? ORDER_GREATER : ORDER_NONE;
        if (a.is_real && b.is_real)
            return ORDER_EQUAL;
        if (!make_whole(&a))
            return ORDER_GREATER;
        if (!make_whole(&b))
            return ORDER_LESS;
    }
    if (a.high != b.high)
        return a.high ? ORDER_LESS : ORDER_GREATER;
    return a.low < b.low ? ORDER_LESS : a.low > b.low ? ORDER_GREATER : ORDER_EQUAL;
}

#define BINARY(name, outcome)                                                                                          \
    ARITHMETIC Outcome name(Value a, Value b, Value *result) {                                                         \
        return outcome;                                                                                                \
    }

BINARY(op_equal, give_truth(order(a, b) == ORDER_EQUAL, result))
BINARY(op_not_equal, give_truth(order(a, b) != ORDER_EQUAL, result))
BINARY(op_less, give_truth(order(a, b) == ORDER_LESS, result))
BINARY(op_less_equal, give_truth(order(a, b) & (ORDER_LESS | ORDER_EQUAL), result))
BINARY(op_greater, give_truth(order(a, b) == ORDER_GREATER, result))
BINARY(op_greater_equal, give_truth(order(a, b) & (ORDER_GREATER | ORDER_EQUAL), result))
BINARY(op_min, give(order(a, b) == ORDER_GREATER ? b : a, result))
BINARY(op_max, give(order(a, b) == ORDER_LESS ? b : a, result))

// An index: a whole number from 0 to below `limit`.
ARITHMETIC Outcome op_bounded(Value index, Value limit, Value *result) {
    const Outcome outcome = need_whole(&index);
    if (outcome == OUTCOME_NOT_WHOLE)
        return outcome;
    return outcome || index.high || order(index, limit) != ORDER_LESS ? OUTCOME_OUT_OF_BOUNDS : give(index, result);
}

ARITHMETIC Outcome give_rounded(double real, Value *result) {
    *result = from_real(real);
    make_whole(result);
    return OUTCOME_OK;
}

// These take a second operand only to be called as the others are.
#define UNARY(name, outcome)                                                                                           \
    ARITHMETIC Outcome name(Value a, Value unused, Value *result) {                                                    \
        (void)unused;                                                                                                  \
        return outcome;                                                                                                \
    }

UNARY(op_negate, a.is_real ? give_real(-a.real, result) : give_magnitude(!a.high, magnitude(a), result))
UNARY(op_invert, op_bit_xor(a, from_signed(-1), result))
UNARY(op_not, give_truth(!is_true(a), result))
UNARY(op_ceil, a.is_real ? give_rounded(ceil(a.real), result) : give(a, result))
UNARY(op_floor, a.is_real ? give_rounded(floor(a.real), result) : give(a, result))
UNARY(op_abs, give(a.is_real ? from_real(fabs(a.real)) : from_unsigned(magnitude(a)), result))
UNARY(op_sqrt, give_real(sqrt(to_real(a)), result))
UNARY(op_exp, give_real(exp(to_real(a)), result))
UNARY(op_log, give_real(log(to_real(a)), result))
UNARY(op_log2, give_real(log2(to_real(a)), result))
UNARY(op_sin, give_real(sin(to_real(a)), result))
UNARY(op_cos, give_real(cos(to_real(a)), result))
