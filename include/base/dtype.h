// Numbers, and the element types that store them.
#pragma once

#include "base/text.h"

// Integers are exact from -2^63 to 2^64 - 1. NUMBER_LARGE is used only above INT64_MAX.
typedef enum { NUMBER_INTEGER, NUMBER_LARGE, NUMBER_REAL } NumberKind;

typedef struct {
    NumberKind kind;
    union {
        int64_t integer;
        uint64_t large;
        double real;
    };
} Number;

static inline Number number_integer(int64_t value) {
    return (Number){.kind = NUMBER_INTEGER, .integer = value};
}

static inline Number number_unsigned(uint64_t value) {
    return (Number){.kind = value > INT64_MAX ? NUMBER_LARGE : NUMBER_INTEGER, .large = value};
}

static inline Number number_real(double value) {
    return (Number){.kind = NUMBER_REAL, .real = value};
}

double number_to_real(Number number);
bool number_is_true(Number number);
// Turns a real with no fraction, such as 1e6, into an integer. False if it has one or is out of range.
bool number_make_whole(Number *number);
// The shortest text that an expression reads back as the same number of the same kind: 3, 3.0, 1e-05, inf, nan.
ShortText number_format(Number number);

typedef enum {
    DTYPE_I8,
    DTYPE_I16,
    DTYPE_I32,
    DTYPE_I64,
    DTYPE_U8,
    DTYPE_U16,
    DTYPE_U32,
    DTYPE_U64,
    DTYPE_F16,
    DTYPE_BF16,
    DTYPE_F32,
    DTYPE_F64,
    DTYPE_F8E4M3,
    DTYPE_F8E5M2,
    DTYPE_COUNT
} DType;

// By DType, with NumPy's names as aliases.
extern const Word DTYPE_WORDS[];

const char *dtype_name(DType dtype);
uint32_t dtype_size(DType dtype);
bool dtype_is_real(DType dtype);
bool dtype_is_signed(DType dtype);

// `element` need not be aligned.
Number dtype_load(DType dtype, const void *element);
// Rounds to nearest even. False for a fraction or a value out of range in an integer type, and for a finite value
// that would become infinite. The 8-bit reals saturate instead, as the conversions of cuda_fp8.h do.
bool dtype_store(DType dtype, Number number, void *element);
// Reports, under `code`, why dtype_store refused.
Diagnostic *dtype_report_misfit(DType dtype, Number number, DiagCode code, Place place, Diagnostics *diags);
// As number_format, with no more digits than tell the values of `dtype` apart.
ShortText dtype_format(DType dtype, Number number);
// The lowest and the highest finite value.
Number dtype_lowest(DType dtype);
Number dtype_highest(DType dtype);

// Many elements at once, for a real type. All are stored; false if a finite value became infinite.
void dtype_load_reals(DType dtype, const uint8_t *elements, size_t count, double *values);
bool dtype_store_reals(DType dtype, const double *values, size_t count, uint8_t *elements);
// Likewise for an integer type, with no check: values wrap.
void dtype_load_integers(DType dtype, const uint8_t *elements, size_t count, int64_t *values);
void dtype_store_integers(DType dtype, const int64_t *values, size_t count, uint8_t *elements);
// The value of a real type that is nearest, perhaps infinite.
double dtype_round(DType dtype, Number number);
// An element's rank among the values of its real type: neighbours differ by one, and both zeros are 0.
int64_t dtype_rank(DType dtype, const void *element);
