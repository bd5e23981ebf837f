#include "data_fixture.h"

#include <float.h>

static Contents uniform(Number low, Number high, uint64_t seed) {
    return (Contents){CONTENTS_UNIFORM, .random = {low, high, seed}};
}

static Contents normal(double mean, double deviation) {
    return (Contents){CONTENTS_NORMAL, .random = {number_real(mean), number_real(deviation)}};
}

DATA_TEST(test_formulas) {
    for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        const Buffer varied = buffer_of(dtype, MANY, contents_of(fixture, "i % 7", MANY));
        const Buffer constant = buffer_of(dtype, MANY, contents_of(fixture, "6 * 8", MANY));
        const uint8_t *varied_bytes = filled(fixture, &varied);
        const uint8_t *constant_bytes = filled(fixture, &constant);
        for (uint64_t i = 0; i < MANY; i++)
            g_assert_true(element_at(&varied, varied_bytes, i) == i % 7 &&
                          element_at(&constant, constant_bytes, i) == 48);
    }
}

DATA_TEST(test_constants) {
    uint8_t element[8];
    Buffer buffer = buffer_of(DTYPE_F16, 3, contents_of(fixture, "1; 1.0; 1.0001", 3));
    g_assert_true(data_constant(&buffer, element));
    g_assert_cmpmem(element, 2, "\0\x3c", 2);
    static const char *const OTHERS[] = {"0; 0; -0.0", "i", "1e6", "1 / 0"};
    for (size_t k = 0; k < G_N_ELEMENTS(OTHERS); k++) {
        buffer.init = contents_of(fixture, OTHERS[k], 3);
        g_assert_false(data_constant(&buffer, element));
    }
}

DATA_TEST(test_fill_names_the_first_fault) {
    Buffer buffer = buffer_of(DTYPE_F32, MANY, contents_of(fixture, "1 / (i % 300_000 - 299_999)", MANY));
    g_assert_null(filled(fixture, &buffer));
    assert_reported(fixture, "0:0 bad-value: at i = 299999: division by zero");
    buffer = buffer_of(DTYPE_U8, MANY, contents_of(fixture, "i // 3000", MANY));
    g_assert_null(filled(fixture, &buffer));
    assert_reported(fixture, "0:0 bad-value: at i = 768000: 256 does not fit in u8, which holds 0 to 255 | *& 0xff");
}

static void assert_verifies(Fixture *fixture, DType dtype, uint64_t count, const char *text, const char *pattern) {
    const Contents contents = contents_of(fixture, text, count);
    g_assert_true(data_verify(&contents, dtype, count, fixture->diags) == !*pattern);
    assert_reported(fixture, pattern);
}

DATA_TEST(test_verify) {
    const uint64_t huge = 1ULL << 40;
    assert_verifies(fixture, DTYPE_U8, huge, "i % 256", "");
    assert_verifies(fixture, DTYPE_U8, huge, "2 ** (i % 8)", "");
    assert_verifies(fixture, DTYPE_U8, UINT64_MAX, "i & 0xff", "");
    assert_verifies(fixture, DTYPE_U8, huge, "u8(i) / 0", "");
    assert_verifies(fixture, DTYPE_U8, 0, "i / 0", "");
    assert_verifies(fixture, DTYPE_U8, huge, "300", "0:0 bad-value: 300 does not fit in u8, which holds 0 to 255");
    assert_verifies(fixture, DTYPE_I32, huge, "i", "*at i = 2147483648: 2147483648 does not fit in i32*");
    assert_verifies(fixture, DTYPE_F16, huge, "i", "*at i = 65520: 65520 does not fit in f16*");
    assert_verifies(fixture, DTYPE_I32, huge, "i / 2", "*at i = 1: 0.5 is not a whole number, which i32 needs*");
    assert_verifies(fixture, DTYPE_F32, huge, "1 / (2 ** 40 - 1 - i)", "*at i = 1099511627775: division by zero");
    assert_verifies(fixture, DTYPE_I8, 3, "1; i8(0); -129", "*at i = 2: -129 does not fit in i8*");
}

// So few elements are all evaluated unless there is a proof, so a wrong proof shows.
DATA_TEST(test_proofs_are_sound) {
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int round = 0; round < 100000; round++) {
        arena_reset(fixture->arena);
        const Expr *formula =
            random_formula(fixture->arena, random, 1 + round % 3, formula_of(fixture->arena, "i"), false);
        const Buffer buffer = buffer_of(g_rand_int(random) % DTYPE_COUNT, 1 + g_rand_int(random) % 150,
                                        (Contents){CONTENTS_FORMULA, .formula = formula});
        uint8_t bytes[BLOCK_LANES * sizeof(uint64_t)];
        if (data_verify(&buffer.init, buffer.dtype, buffer.shape.extent[0], NULL) != data_fill(&buffer, bytes, NULL))
            g_error("'%s' in %s", formula_text(formula), dtype_name(buffer.dtype));
    }
}

static void assert_digest(Fixture *fixture, const char *name, DType dtype, Contents init, const char *expected) {
    Buffer buffer = buffer_of(dtype, MANY, init);
    buffer.name = name;
    g_autofree char *digest =
        g_compute_checksum_for_data(G_CHECKSUM_MD5, filled(fixture, &buffer), buffer_bytes(&buffer));
    if (strcmp(digest, expected) != 0)
        g_test_fail_printf("random %s has changed to %s", dtype_name(dtype), digest);
}

// Users' saved results depend on these. Never update them.
DATA_TEST(test_random_data_never_changes) {
    const Number zero = number_integer(0);
    const Number one = number_integer(1);
    const Buffer buffer = buffer_of(DTYPE_F64, 1, uniform(zero, one, 0));
    g_assert_cmpfloat(element_at(&buffer, filled(fixture, &buffer), 0), ==, 0.19356254328850608);
    assert_digest(fixture, "x", DTYPE_F32, uniform(zero, one, 0), "741665237f9f49590392758cf2ddf3e6");
    assert_digest(fixture, "x", DTYPE_F32, uniform(zero, one, 1), "35ca32be008077cf18bb2ace3400cfd5");
    assert_digest(fixture, "y", DTYPE_F16, uniform(number_integer(-2), one, 0), "d8c73f4d6fceb39fdd4d7c67402f6d44");
    assert_digest(fixture, "x", DTYPE_I32, uniform(number_integer(-5), number_integer(1000), 0),
                  "3fbf1c66e96676bd4e992199e68a8516");
    assert_digest(fixture, "x", DTYPE_F64, normal(0, 1), "7b336aca158b9866ad84e1479fee1668");
    assert_digest(fixture, "x", DTYPE_I8, normal(3, 50), "04abd725e652b8bc37b543798bd45380");
}

static void assert_spans(Fixture *fixture, DType dtype, Contents init, double lowest, double highest) {
    const Buffer buffer = buffer_of(dtype, 100000, init);
    const uint8_t *bytes = filled(fixture, &buffer);
    double low = INFINITY;
    double high = -INFINITY;
    for (uint64_t i = 0; i < buffer.shape.extent[0]; i++) {
        low = fmin(low, element_at(&buffer, bytes, i));
        high = fmax(high, element_at(&buffer, bytes, i));
    }
    g_assert_cmpfloat(low, ==, lowest);
    g_assert_cmpfloat(high, ==, highest);
}

DATA_TEST(test_random_ranges) {
    assert_spans(fixture, DTYPE_BF16, uniform(number_integer(1), number_integer(2), 0), 1, 2 - 0x1p-7);
    assert_spans(fixture, DTYPE_F16, uniform(number_real(0.1), number_real(0.2), 0), 0x1.99cp-4, 0x1.998p-3);
    assert_spans(fixture, DTYPE_F16, uniform(number_real(-0x1p-23), number_integer(0), 0), -0x1p-23, -0x1p-24);
    assert_spans(fixture, DTYPE_I8, uniform(number_integer(-128), number_real(127), 0), -128, 127);
    assert_spans(fixture, DTYPE_U8, uniform(number_integer(7), number_integer(7), 0), 7, 7);
    assert_spans(fixture, DTYPE_U8, normal(100, 100), 0, 255);
    assert_spans(fixture, DTYPE_U64, normal(0, DBL_MAX), 0, 0x1p64 - 2048);
    assert_spans(fixture, DTYPE_F16, normal(0, 1e5), -65504, 65504);
}

// The share of elements below `threshold` is within five standard errors of `share`.
static void assert_share_below(const Buffer *buffer, const uint8_t *bytes, double threshold, double share) {
    uint64_t below = 0;
    for (uint64_t i = 0; i < MANY; i++)
        below += element_at(buffer, bytes, i) < threshold;
    g_assert_cmpfloat_with_epsilon((double)below / MANY, share, 5 * sqrt(share * (1 - share) / MANY));
}

DATA_TEST(test_random_distributions) {
    Buffer buffer = buffer_of(DTYPE_F64, MANY, normal(10, 2));
    const uint8_t *bytes = filled(fixture, &buffer);
    for (int half = -8; half <= 8; half++)
        assert_share_below(&buffer, bytes, 10 + half, erfc(-half / 2.0 / G_SQRT2) / 2);
    buffer = buffer_of(DTYPE_F64, MANY, uniform(number_real(-DBL_MAX), number_real(DBL_MAX), 0));
    assert_share_below(&buffer, filled(fixture, &buffer), DBL_MAX / 2, 0.75);
    buffer = buffer_of(DTYPE_U64, MANY, uniform(number_integer(0), number_unsigned(UINT64_MAX), 0));
    assert_share_below(&buffer, filled(fixture, &buffer), 0x1p62, 0.25);
    buffer = buffer_of(DTYPE_I64, MANY, uniform(number_integer(INT64_MIN), number_integer(1LL << 62), 0));
    assert_share_below(&buffer, filled(fixture, &buffer), 0, 2.0 / 3);
}

static void assert_refused(Fixture *fixture, DType dtype, Contents contents, const char *pattern) {
    g_assert_false(data_verify(&contents, dtype, 1, fixture->diags));
    assert_reported(fixture, pattern);
}

DATA_TEST(test_bad_random_parameters) {
    const Number one = number_integer(1);
    assert_refused(fixture, DTYPE_F32, uniform(number_integer(2), one, 0), "*'min' of random data, 2, is above*");
    assert_refused(fixture, DTYPE_F32, uniform(one, one, 0), "*f32 has no value from 1 to below 1*");
    assert_refused(fixture, DTYPE_F32, uniform(one, number_real(INFINITY), 0), "*'max' * must be finite*");
    assert_refused(fixture, DTYPE_U8, uniform(one, number_integer(256), 0), "*256 does not fit in u8*");
    assert_refused(fixture, DTYPE_F32, normal(0, -1), "*'std' * cannot be negative*");
    assert_refused(fixture, DTYPE_U8, normal(-1, 1), "*-1.0 does not fit in u8*");
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    ADD_DATA_TEST("/fill/formulas", test_formulas);
    ADD_DATA_TEST("/fill/constants", test_constants);
    ADD_DATA_TEST("/fill/names-the-first-fault", test_fill_names_the_first_fault);
    ADD_DATA_TEST("/verify/finds-faults", test_verify);
    ADD_DATA_TEST("/verify/proofs-are-sound", test_proofs_are_sound);
    ADD_DATA_TEST("/random/never-changes", test_random_data_never_changes);
    ADD_DATA_TEST("/random/ranges", test_random_ranges);
    ADD_DATA_TEST("/random/distributions", test_random_distributions);
    ADD_DATA_TEST("/random/bad-parameters", test_bad_random_parameters);
    return g_test_run();
}
