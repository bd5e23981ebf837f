#include "base/dtype.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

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
