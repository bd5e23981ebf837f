// Loads, stores, rounds and formats numbers in each element type.
#include "base/dtype.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN); // as every host of CUDA is

const Word DTYPE_WORDS[] = {
    [DTYPE_I8] = {"i8", "int8"},
    [DTYPE_I16] = {"i16", "int16"},
    [DTYPE_I32] = {"i32", "int32"},
    [DTYPE_I64] = {"i64", "int64"},
    [DTYPE_U8] = {"u8", "uint8"},
    [DTYPE_U16] = {"u16", "uint16"},
    [DTYPE_U32] = {"u32", "uint32"},
    [DTYPE_U64] = {"u64", "uint64"},
    [DTYPE_F16] = {"f16", "float16 half"},
    [DTYPE_BF16] = {"bf16", "bfloat16"},
    [DTYPE_F32] = {"f32", "float32"},
    [DTYPE_F64] = {"f64", "float64 double"},
    [DTYPE_F8E4M3] = {"f8e4m3", "float8_e4m3fn"},
    [DTYPE_F8E5M2] = {"f8e5m2", "float8_e5m2"},
    [DTYPE_COUNT] = {NULL},
};

static const struct {
    uint32_t size;
    bool is_signed;
    double highest_real; // 0 for an integer type
} TRAITS[DTYPE_COUNT] = {
    [DTYPE_I8] = {1, true},           [DTYPE_I16] = {2, true},
    [DTYPE_I32] = {4, true},          [DTYPE_I64] = {8, true},
    [DTYPE_U8] = {1, false},          [DTYPE_U16] = {2, false},
    [DTYPE_U32] = {4, false},         [DTYPE_U64] = {8, false},
    [DTYPE_F16] = {2, true, 65504},   [DTYPE_BF16] = {2, true, 0x1.fep127},
    [DTYPE_F32] = {4, true, FLT_MAX}, [DTYPE_F64] = {8, true, DBL_MAX},
    [DTYPE_F8E4M3] = {1, true, 448},  [DTYPE_F8E5M2] = {1, true, 57344},
};

const char *dtype_name(DType dtype) {
    return DTYPE_WORDS[dtype].name;
}

uint32_t dtype_size(DType dtype) {
    return TRAITS[dtype].size;
}

bool dtype_is_real(DType dtype) {
    return TRAITS[dtype].highest_real > 0;
}

bool dtype_is_signed(DType dtype) {
    return TRAITS[dtype].is_signed;
}

Number dtype_highest(DType dtype) {
    if (dtype_is_real(dtype))
        return number_real(TRAITS[dtype].highest_real);
    return number_unsigned(UINT64_MAX >> (64 - 8 * dtype_size(dtype) + dtype_is_signed(dtype)));
}

Number dtype_lowest(DType dtype) {
    if (dtype_is_real(dtype))
        return number_real(-TRAITS[dtype].highest_real);
    return number_integer(dtype_is_signed(dtype) ? -dtype_highest(dtype).integer - 1 : 0);
}

typedef union {
    double real;
    uint64_t bits;
} RealBits;

enum { F64_FRACTION = 52, F64_BIAS = 1023, F16_FRACTION = 10, BF16_FRACTION = 7, SHORT_SIGN = 0x8000 };

static inline double power_of_two(int exponent) {
    return (RealBits){.bits = (uint64_t)(exponent + F64_BIAS) << F64_FRACTION}.real;
}

// f16 and bf16 differ only in how many of their 16 bits hold the fraction.
static inline int short_bias(int fraction) {
    return (1 << (14 - fraction)) - 1;
}

static inline uint32_t short_infinity(int fraction) {
    return SHORT_SIGN - (1U << fraction);
}

static inline uint64_t short_rebias(int fraction) {
    return (uint64_t)(F64_BIAS - short_bias(fraction)) << fraction;
}

static inline double widen_short(uint16_t bits, int fraction) {
    const uint32_t size = bits & (SHORT_SIGN - 1);
    RealBits wide = {.bits = (size + short_rebias(fraction)) << (F64_FRACTION - fraction)};
    if (size < 1U << fraction)
        wide.real = size * power_of_two(1 - short_bias(fraction) - fraction);
    else if (size >= short_infinity(fraction))
        wide.real = size == short_infinity(fraction) ? INFINITY : NAN;
    wide.bits |= (uint64_t)(bits & SHORT_SIGN) << 48;
    return wide.real;
}

// Straight from f64: a stop at f32 would round twice.
static inline uint16_t narrow_to_short(double real, int fraction) {
    const int dropped = F64_FRACTION - fraction;
    const RealBits size = {.real = fabs(real)};
    const uint64_t rounded = (size.bits + (1ULL << (dropped - 1)) - 1 + (size.bits >> dropped & 1)) >> dropped;
    uint64_t bits = MIN(rounded - short_rebias(fraction), short_infinity(fraction));
    if (size.real < power_of_two(1 - short_bias(fraction))) {
        // The last bit of this sum is worth the smallest subnormal, so the addition does the rounding.
        const RealBits anchor = {.real = power_of_two(1 - short_bias(fraction) + dropped)};
        bits = (RealBits){.real = size.real + anchor.real}.bits - anchor.bits;
    } else if (isnan(real)) {
        return (uint16_t)(short_infinity(fraction) | 1U << (fraction - 1));
    }
    return (uint16_t)(bits | ((RealBits){.real = real}.bits >> 48 & SHORT_SIGN));
}

// f8e5m2 is the upper byte of an f16. f8e4m3 has no infinity, and uses its highest exponent for numbers too.
enum { BYTE_SIGN = 0x80, BYTE_NAN = 0x7f, E4M3_FRACTION = 3, E5M2_FRACTION = 2 };

static inline double widen_e4m3(uint8_t bits) {
    const uint16_t as_f16 = (uint16_t)((bits & BYTE_SIGN) << 8 | (bits & BYTE_NAN) << (F16_FRACTION - E4M3_FRACTION));
    // The two biases differ by 8.
    return (bits & BYTE_NAN) == BYTE_NAN ? NAN : widen_short(as_f16, F16_FRACTION) * 0x1p8;
}

static inline uint8_t narrow_to_byte(double real, DType dtype) {
    if (isnan(real))
        return BYTE_NAN;
    const int fraction = dtype == DTYPE_F8E4M3 ? E4M3_FRACTION : E5M2_FRACTION;
    const int least_exponent = 2 - (1 << (6 - fraction));
    const double size = fmin(fabs(real), TRAITS[dtype].highest_real);
    const int exponent = size < power_of_two(least_exponent) ? least_exponent : ilogb(size);
    // The leading one of a normal number is among the steps, and so raises the exponent by one.
    const int steps = (int)nearbyint(size * power_of_two(fraction - exponent));
    return (uint8_t)((((exponent - least_exponent) << fraction) + steps) | (signbit(real) ? BYTE_SIGN : 0));
}

// `conversion` is an expression in `element`, for a load, and in `values[k]`, for a store.
#define LOAD_EACH(Type, conversion)                                                                                    \
    for (size_t k = 0; k < count; k++) {                                                                               \
        Type element;                                                                                                  \
        memcpy(&element, elements + k * sizeof element, sizeof element);                                               \
        values[k] = (conversion);                                                                                      \
    }

#define STORE_EACH(Type, conversion)                                                                                   \
    for (size_t k = 0; k < count; k++) {                                                                               \
        const Type element = (Type)(conversion);                                                                       \
        memcpy(elements + k * sizeof element, &element, sizeof element);                                               \
    }

void dtype_load_reals(DType dtype, const uint8_t *restrict elements, size_t count, double *restrict values) {
    if (dtype == DTYPE_F16) {
        LOAD_EACH(uint16_t, widen_short(element, F16_FRACTION))
    } else if (dtype == DTYPE_BF16) {
        LOAD_EACH(uint16_t, widen_short(element, BF16_FRACTION))
    } else if (dtype == DTYPE_F32) {
        LOAD_EACH(float, element)
    } else if (dtype == DTYPE_F8E4M3) {
        LOAD_EACH(uint8_t, widen_e4m3(element))
    } else if (dtype == DTYPE_F8E5M2) {
        LOAD_EACH(uint8_t, widen_short((uint16_t)(element << 8), F16_FRACTION))
    } else {
        LOAD_EACH(double, element)
    }
}

static void round_reals(DType dtype, const double *restrict values, size_t count, uint8_t *restrict elements) {
    if (dtype == DTYPE_F16) {
        STORE_EACH(uint16_t, narrow_to_short(values[k], F16_FRACTION))
    } else if (dtype == DTYPE_BF16) {
        STORE_EACH(uint16_t, narrow_to_short(values[k], BF16_FRACTION))
    } else if (dtype == DTYPE_F32) {
        STORE_EACH(float, values[k])
    } else if (dtype_size(dtype) == 1) {
        STORE_EACH(uint8_t, narrow_to_byte(values[k], dtype))
    } else {
        STORE_EACH(double, values[k])
    }
}

bool dtype_store_reals(DType dtype, const double *values, size_t count, uint8_t *elements) {
    round_reals(dtype, values, count, elements);
    const double highest = TRAITS[dtype].highest_real;
    for (size_t k = 0; k < count; k++)
        if (G_UNLIKELY(fabs(values[k]) > highest) && isfinite(values[k]) &&
            isinf(dtype_load(dtype, elements + k * dtype_size(dtype)).real))
            return false;
    return true;
}

void dtype_load_integers(DType dtype, const uint8_t *restrict elements, size_t count, int64_t *restrict values) {
    if (dtype == DTYPE_I8) {
        LOAD_EACH(int8_t, (int64_t)element)
    } else if (dtype == DTYPE_U8) {
        LOAD_EACH(uint8_t, element)
    } else if (dtype == DTYPE_I16) {
        LOAD_EACH(int16_t, element)
    } else if (dtype == DTYPE_U16) {
        LOAD_EACH(uint16_t, element)
    } else if (dtype == DTYPE_I32) {
        LOAD_EACH(int32_t, element)
    } else if (dtype == DTYPE_U32) {
        LOAD_EACH(uint32_t, element)
    } else {
        LOAD_EACH(int64_t, element)
    }
}

void dtype_store_integers(DType dtype, const int64_t *restrict values, size_t count, uint8_t *restrict elements) {
    if (dtype_size(dtype) == 1) {
        STORE_EACH(uint8_t, values[k])
    } else if (dtype_size(dtype) == 2) {
        STORE_EACH(uint16_t, values[k])
    } else if (dtype_size(dtype) == 4) {
        STORE_EACH(uint32_t, values[k])
    } else {
        STORE_EACH(uint64_t, values[k])
    }
}

Number dtype_load(DType dtype, const void *element) {
    Number number = {.kind = dtype_is_real(dtype) ? NUMBER_REAL : NUMBER_INTEGER};
    if (dtype_is_real(dtype))
        dtype_load_reals(dtype, element, 1, &number.real);
    else
        dtype_load_integers(dtype, element, 1, &number.integer);
    return dtype == DTYPE_U64 ? number_unsigned(number.large) : number;
}

// An f64 that rounds to `dtype` as the number itself would: the bits that f64 lacks leave a trace in a higher one.
static double real_for(DType dtype, Number number) {
    if (number.kind == NUMBER_REAL || dtype == DTYPE_F64)
        return number_to_real(number);
    const bool is_negative = number.kind == NUMBER_INTEGER && number.integer < 0;
    const uint64_t lost = (1U << (64 - DBL_MANT_DIG)) - 1;
    uint64_t size = is_negative ? -number.large : number.large;
    if (size >> DBL_MANT_DIG && size & lost)
        size = (size & ~lost) | (lost + 1);
    return is_negative ? -(double)size : (double)size;
}

double dtype_round(DType dtype, Number number) {
    const double real = real_for(dtype, number);
    uint8_t element[8];
    round_reals(dtype, &real, 1, element);
    return dtype_load(dtype, element).real;
}

bool dtype_store(DType dtype, Number number, void *element) {
    if (dtype_is_real(dtype)) {
        const double real = real_for(dtype, number);
        return dtype_store_reals(dtype, &real, 1, element);
    }
    if (!number_make_whole(&number))
        return false;
    const bool is_negative = number.kind == NUMBER_INTEGER && number.integer < 0;
    if (is_negative ? number.integer < dtype_lowest(dtype).integer : number.large > dtype_highest(dtype).large)
        return false;
    memcpy(element, &number.large, dtype_size(dtype));
    return true;
}

int64_t dtype_rank(DType dtype, const void *element) {
    uint64_t bits = 0;
    memcpy(&bits, element, dtype_size(dtype));
    const uint64_t sign = 1ULL << (8 * dtype_size(dtype) - 1);
    return bits & sign ? -(int64_t)(bits ^ sign) : (int64_t)bits;
}

Diagnostic *dtype_report_misfit(DType dtype, Number number, DiagCode code, Place place, Diagnostics *diags) {
    if (!dtype_is_real(dtype) && number.kind == NUMBER_REAL && number.real != floor(number.real)) {
        Diagnostic *error = diag_error(diags, code, place, "%s is not a whole number, which %s needs",
                                       number_format(number).text, dtype_name(dtype));
        return isnan(number.real) ? error : diag_help(error, "round with //, floor() or ceil()");
    }
    return diag_error(diags, code, place, "%s does not fit in %s, which holds %s to %s", number_format(number).text,
                      dtype_name(dtype), dtype_format(dtype, dtype_lowest(dtype)).text,
                      dtype_format(dtype, dtype_highest(dtype)).text);
}

double number_to_real(Number number) {
    if (number.kind == NUMBER_REAL)
        return number.real;
    return number.kind == NUMBER_LARGE ? (double)number.large : (double)number.integer;
}

bool number_is_true(Number number) {
    return number.kind == NUMBER_REAL ? number.real != 0 : number.integer != 0;
}

bool number_make_whole(Number *number) {
    if (number->kind != NUMBER_REAL)
        return true;
    const double real = number->real;
    if (!(real >= -0x1p63 && real < 0x1p64) || real != floor(real))
        return false;
    *number = real < 0 ? number_integer((int64_t)real) : number_unsigned((uint64_t)real);
    return true;
}

// Writes the fewest digits, from `digits` on, that read back as `real` in `dtype`. Returns what they say in f64.
static double write_digits(ShortText *out, double real, DType dtype, int digits) {
    for (;; digits++) {
        char format[8];
        g_snprintf(format, sizeof format, "%%.%dg", digits);
        const double said = g_ascii_strtod(g_ascii_formatd(out->text, sizeof out->text, format, real), NULL);
        if (digits == DBL_DECIMAL_DIG || dtype_round(dtype, number_real(said)) == real)
            return said;
    }
}

ShortText number_format(Number number) {
    ShortText result;
    if (number.kind == NUMBER_INTEGER) {
        g_snprintf(result.text, sizeof result.text, "%" PRId64, number.integer);
    } else if (number.kind == NUMBER_LARGE) {
        g_snprintf(result.text, sizeof result.text, "%" PRIu64, number.large);
    } else if (!isfinite(number.real)) {
        g_strlcpy(result.text, isnan(number.real) ? "nan" : number.real < 0 ? "-inf" : "inf", sizeof result.text);
    } else {
        write_digits(&result, number.real, DTYPE_F64, isnormal(number.real) ? DBL_DIG : 1);
        if (!strpbrk(result.text, ".e"))
            g_strlcat(result.text, ".0", sizeof result.text);
    }
    return result;
}

ShortText dtype_format(DType dtype, Number number) {
    if (!dtype_is_real(dtype) || number.kind != NUMBER_REAL || !isfinite(number.real))
        return number_format(number);
    // 1024 in bf16 would be 1020.0, which nobody would recognise.
    if (fabs(number.real) < 1e15 && number.real == floor(number.real))
        return number_format(number);
    ShortText digits;
    return number_format(number_real(write_digits(&digits, number.real, dtype, 1)));
}
