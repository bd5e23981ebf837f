// Element types, and what the formulas of a graph file are made of once they are C.
#ifndef FORMULA_H
#define FORMULA_H

#include "arithmetic.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, F8E4M3, F8E5M2 } DType;

static inline size_t dtype_size(DType dtype) {
    static const unsigned char SIZES[] = {1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
    return dtype <= F64 ? SIZES[dtype] : 1;
}

static inline Value from_bits(DType dtype, Bits bits) {
    const union {
        uint32_t bits;
        float real;
    } single = {(uint32_t)bits};
    const size_t unused = 64 - 8 * dtype_size(dtype);
    switch (dtype) {
    case F16:
        return from_f16_bits(single.bits);
    case BF16:
        return from_bf16_bits(single.bits);
    case F32:
        return from_real(single.real);
    case F64:
        return from_f64_bits(bits);
    case F8E4M3:
        return from_e4m3_bits(single.bits);
    case F8E5M2:
        return from_e5m2_bits(single.bits);
    default:
        return dtype >= U8 ? from_unsigned(bits) : from_signed((long long)(bits << unused) >> unused);
    }
}

// Rounds to nearest even, in a real type with so many bits of exponent and fraction. `most` has the bits of infinity,
// or of the largest value in a type that saturates.
static inline Bits small_real_bits(double real, int exponent_bits, int fraction_bits, Bits most) {
    const Bits sign = (Bits)1 << (exponent_bits + fraction_bits);
    if (isnan(real))
        return sign - 1;
    const double size = fmin(fabs(real), 1e300);
    const int least = 2 - (1 << (exponent_bits - 1));
    const int exponent = size < ldexp(1, least) ? least : ilogb(size);
    const Bits bits = ((Bits)(exponent - least) << fraction_bits) + (Bits)rint(ldexp(size, fraction_bits - exponent));
    return (signbit(real) ? sign : 0) | (bits < most ? bits : most);
}

// Integers wrap, and reals are rounded.
static inline Bits to_bits(DType dtype, Value value) {
    const union {
        float real;
        uint32_t bits;
    } single = {value.is_real ? (float)value.real : value.high ? (float)(long long)value.low : (float)value.low};
    const union {
        double real;
        Bits bits;
    } wide = {to_real(value)};
    switch (dtype) {
    case F16:
        return small_real_bits(wide.real, 5, 10, 0x7c00);
    case BF16:
        return small_real_bits(wide.real, 8, 7, 0x7f80);
    case F32:
        return single.bits;
    case F64:
        return wide.bits;
    case F8E4M3:
        return small_real_bits(wide.real, 4, 3, 0x7e);
    case F8E5M2:
        return small_real_bits(wide.real, 5, 2, 0x7b);
    default:
        make_whole(&value);
        return value.low & ~0ULL >> (64 - 8 * dtype_size(dtype));
    }
}

static inline Bits element_bits(const void *elements, DType dtype, Bits index) {
    Bits bits = 0;
    memcpy(&bits, (const char *)elements + index * dtype_size(dtype), dtype_size(dtype));
    return bits;
}

static inline Value element(const void *elements, DType dtype, Value index) {
    return from_bits(dtype, element_bits(elements, dtype, index.low));
}

typedef struct {
    char text[32];
} ValueText;

// A real gets no more digits than tell the values of `dtype` apart.
static inline ValueText value_text(Value value, DType dtype) {
    ValueText out = {""};
    if (!value.is_real)
        snprintf(out.text, sizeof out.text, "%s%llu", value.high ? "-" : "", magnitude(value));
    for (int digits = 1; value.is_real && digits <= 17; digits++) {
        snprintf(out.text, sizeof out.text, "%.*g", digits, value.real);
        const Value read = from_real(strtod(out.text, NULL));
        if (to_bits(dtype, read) != to_bits(dtype, value))
            continue;
        if (fabs(read.real) >= 1 && fabs(read.real) < 1e15)
            snprintf(out.text, sizeof out.text, read.real == floor(read.real) ? "%.*f" : "%.*g",
                     read.real == floor(read.real) ? 1 : digits, read.real);
        break;
    }
    return out;
}

// index[0] is the `i` of the graph file, and the others count through sum, min and max. `fault` keeps the first one.
typedef struct {
    Bits index[9];
    Outcome fault;
    // Reductions that depend on no index are worked out once.
    bool is_known[16];
    Value known[16];
    void **arguments; // in a host node
} Scope;

typedef Value Formula(Scope *s);

static inline Value apply(Scope *s, Outcome (*operation)(Value, Value, Value *), Value a, Value b) {
    Value result = from_signed(0);
    const Outcome outcome = operation(a, b, &result);
    if (outcome && !s->fault)
        s->fault = outcome;
    return outcome ? from_signed(0) : result;
}

#define OP(name, a, b) apply(s, op_##name, a, b)
#define OP1(name, a) apply(s, op_##name, a, from_signed(0))

// The sum, the least or the greatest of `term`, as the index of that level goes from 0 to below `count`.
static inline Value reduce(Scope *s, Outcome (*operation)(Value, Value, Value *), Value start, Formula *term, int level,
                           Value count) {
    if (!make_whole(&count) && !s->fault)
        s->fault = OUTCOME_NOT_WHOLE;
    const Bits outer = s->index[level];
    for (Bits k = 0; !count.high && k < count.low && !s->fault; k++) {
        s->index[level] = k;
        start = apply(s, operation, start, term(s));
    }
    s->index[level] = outer;
    return start;
}

static inline Value once(Scope *s, int slot, Formula *formula) {
    if (!s->is_known[slot])
        s->known[slot] = formula(s);
    s->is_known[slot] = true;
    return s->known[slot];
}

static inline const char *fault_text(Outcome fault) {
    static const char *const TEXTS[] = {"no fault",         "an integer overflows",
                                        "division by zero", "a number is not whole",
                                        "a negative shift", "an index is out of bounds"};
    return TEXTS[fault];
}

static inline void print_value(Scope *s, Value value, DType dtype) {
    if (s->fault)
        fprintf(stderr, "<%s>", fault_text(s->fault));
    else
        fputs(value_text(value, dtype).text, stderr);
    s->fault = OUTCOME_OK;
}

#endif
