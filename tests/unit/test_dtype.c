#include "base/dtype.h"

#include <float.h>
#include <math.h>

static uint64_t stored_bits(DType dtype, Number number) {
    uint64_t bits = 0;
    g_assert_true(dtype_store(dtype, number, &bits));
    return bits;
}

static bool fits(DType dtype, Number number) {
    uint64_t bits;
    return dtype_store(dtype, number, &bits);
}

static void test_integer_ranges(void) {
    static const struct {
        DType dtype;
        int64_t lowest;
        uint64_t highest;
    } RANGES[] = {
        {DTYPE_I8, INT8_MIN, INT8_MAX},    {DTYPE_I16, INT16_MIN, INT16_MAX}, {DTYPE_I32, INT32_MIN, INT32_MAX},
        {DTYPE_I64, INT64_MIN, INT64_MAX}, {DTYPE_U8, 0, UINT8_MAX},          {DTYPE_U16, 0, UINT16_MAX},
        {DTYPE_U32, 0, UINT32_MAX},        {DTYPE_U64, 0, UINT64_MAX},
    };
    for (size_t r = 0; r < G_N_ELEMENTS(RANGES); r++) {
        const DType dtype = RANGES[r].dtype;
        uint64_t bits = stored_bits(dtype, number_integer(RANGES[r].lowest));
        g_assert_cmpint(dtype_load(dtype, &bits).integer, ==, RANGES[r].lowest);
        bits = stored_bits(dtype, number_unsigned(RANGES[r].highest));
        g_assert_cmpuint(dtype_load(dtype, &bits).large, ==, RANGES[r].highest);
        g_assert_cmpint(dtype_load(dtype, &bits).kind, ==, dtype == DTYPE_U64 ? NUMBER_LARGE : NUMBER_INTEGER);
        g_assert_false(fits(dtype, dtype == DTYPE_I64 ? number_real(-1e19) : number_integer(RANGES[r].lowest - 1)));
        g_assert_false(fits(dtype, dtype == DTYPE_U64 ? number_real(0x1p64) : number_unsigned(RANGES[r].highest + 1)));
        g_assert_cmpuint(stored_bits(dtype, number_real(1e2)), ==, 100);
        g_assert_false(fits(dtype, number_real(3.5)) || fits(dtype, number_real(NAN)));
    }
}

// Every finite value comes back, and the point halfway to the next goes to the even one of the two.
static void test_short_reals(gconstpointer data) {
    const DType dtype = GPOINTER_TO_INT(data);
    const uint16_t last = (uint16_t)stored_bits(dtype, dtype_highest(dtype));
    for (uint16_t bits = 0; bits < last; bits++) {
        const uint16_t next = bits + 1;
        const double value = dtype_load(dtype, &bits).real;
        const double halfway = (value + dtype_load(dtype, &next).real) / 2;
        g_assert_cmpuint(stored_bits(dtype, number_real(value)), ==, bits);
        g_assert_cmpuint(stored_bits(dtype, number_real(-value)), ==, bits | 0x8000);
        g_assert_cmpuint(stored_bits(dtype, number_real(halfway)), ==, bits + bits % 2);
        g_assert_cmpuint(stored_bits(dtype, number_real(nextafter(halfway, 0))), ==, bits);
        g_assert_cmpuint(stored_bits(dtype, number_real(nextafter(halfway, INFINITY))), ==, next);
    }
    g_assert_cmpuint(stored_bits(dtype, number_real(INFINITY)), ==, last + 1U);
    g_assert_true(isnan(dtype_round(dtype, number_real(NAN))));
}

static void test_known_reals(void) {
    g_assert_cmphex(stored_bits(DTYPE_F16, number_integer(1)), ==, 0x3c00);
    g_assert_cmphex(stored_bits(DTYPE_F16, number_real(0x1p-24)), ==, 1);
    g_assert_cmphex(stored_bits(DTYPE_F16, number_real(65519.9)), ==, 0x7bff);
    g_assert_cmphex(stored_bits(DTYPE_BF16, number_real(-3.14159)), ==, 0xc049);
    g_assert_false(fits(DTYPE_F16, number_integer(65520)));
    g_assert_false(fits(DTYPE_BF16, number_real(FLT_MAX)));
    g_assert_false(fits(DTYPE_F32, number_real(-1e39)));
    g_assert_true(fits(DTYPE_F64, number_real(DBL_MAX)));
}

static void test_large_integers_round_once(void) {
    const int64_t just_above_a_tie = (1LL << 60) + (1LL << 36) + 1;
    g_assert_cmpfloat(dtype_round(DTYPE_F32, number_integer(just_above_a_tie)), ==, 0x1p60 + 0x1p37);
    g_assert_cmpfloat(dtype_round(DTYPE_F32, number_integer(1 - just_above_a_tie)), ==, -0x1p60);
}

static void test_formats(void) {
    static const struct {
        double value;
        const char *text;
    } REALS[] = {{3, "3.0"},     {1e-5, "1e-05"},    {0.1, "0.1"},        {0.1 + 0.2, "0.30000000000000004"},
                 {-0.0, "-0.0"}, {5e-324, "5e-324"}, {1e6, "1000000.0"},  {1e22, "1e+22"},
                 {NAN, "nan"},   {INFINITY, "inf"},  {-INFINITY, "-inf"}, {-DBL_MAX, "-1.7976931348623157e+308"}};
    for (size_t r = 0; r < G_N_ELEMENTS(REALS); r++) {
        const ShortText text = number_format(number_real(REALS[r].value));
        g_assert_cmpstr(text.text, ==, REALS[r].text);
    }
    const ShortText texts[] = {number_format(number_unsigned(UINT64_MAX)), dtype_format(DTYPE_F32, number_real(0.1F)),
                               dtype_format(DTYPE_BF16, number_real(1024))};
    g_assert_cmpstr(texts[0].text, ==, "18446744073709551615");
    g_assert_cmpstr(texts[1].text, ==, "0.1");
    g_assert_cmpstr(texts[2].text, ==, "1024.0");
}

static void test_names(void) {
    g_assert_cmpint(word_find(DTYPE_WORDS, "float32"), ==, DTYPE_F32);
    g_assert_cmpint(word_find(DTYPE_WORDS, "BFloat16"), ==, DTYPE_BF16);
    // NumPy's float has 64 bits and C's has 32.
    g_assert_cmpint(word_find(DTYPE_WORDS, "float"), ==, -1);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/dtype/integer-ranges", test_integer_ranges);
    g_test_add_data_func("/dtype/f16", GINT_TO_POINTER(DTYPE_F16), test_short_reals);
    g_test_add_data_func("/dtype/bf16", GINT_TO_POINTER(DTYPE_BF16), test_short_reals);
    g_test_add_func("/dtype/known-reals", test_known_reals);
    g_test_add_func("/dtype/large-integers-round-once", test_large_integers_round_once);
    g_test_add_func("/dtype/formats", test_formats);
    g_test_add_func("/dtype/names", test_names);
    return g_test_run();
}
