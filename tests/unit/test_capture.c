// How `capture` names kernels, and what it expects of bytes that replays do not reproduce exactly.
#include "../../src/capture/conversion.h"

#include <math.h>

enum { COUNT = 512, RUNS = 1000 };

typedef struct {
    uint8_t bytes[sizeof(double) * 2 * COUNT];
    size_t size;
} Memory;

// Appends COUNT values of both signs and several sizes.
static void add_array(Memory *memory, DType dtype) {
    for (size_t i = 0; i < COUNT; i++, memory->size += dtype_size(dtype))
        g_assert_true(dtype_store(dtype, number_real(sin((double)i + 1)), memory->bytes + memory->size));
}

// With the last bit flipped of every `step`-th value among the first `count` of the array at `start`.
static Memory flipped(Memory memory, size_t start, DType dtype, size_t step, size_t count) {
    for (size_t i = 0; i < count; i += step)
        memory.bytes[start + i * dtype_size(dtype)] ^= 1;
    return memory;
}

// The checks after a first replay and one at `run`, of RUNS in all. The caller frees them.
static GArray *judge(const Memory *recorded, const Memory *first, const Memory *second, uint32_t run) {
    g_autoptr(Spread) spread = spread_new(0, recorded->size, false);
    spread_add(spread, recorded->bytes, first->bytes, 0);
    spread_add(spread, recorded->bytes, second->bytes, run);
    GArray *checks = g_array_new(false, false, sizeof(ReplayCheck));
    spread_judge(spread, recorded->bytes,
                 (SpreadContext){RUNS, spread_varies(spread) || spread_is_last_bits(spread, recorded->bytes)}, checks);
    uint64_t end = 0;
    for (uint32_t i = 0; i < checks->len; end += g_array_index(checks, ReplayCheck, i++).size)
        g_assert_cmpuint(g_array_index(checks, ReplayCheck, i).offset, ==, end);
    g_assert_cmpuint(end, ==, recorded->size);
    return checks;
}

// Takes over the checks, which must be one.
static ReplayCheck only(GArray *given) {
    g_autoptr(GArray) checks = given;
    g_assert_cmpuint(checks->len, ==, 1);
    return g_array_index(checks, ReplayCheck, 0);
}

static void test_equal_bytes_are_exact(void) {
    Memory memory = {0};
    add_array(&memory, DTYPE_F32);
    g_assert_cmpint(only(judge(&memory, &memory, &memory, 1)).match, ==, MATCH_EXACT);
}

static void test_rounding_gets_a_tolerance_in_its_own_type(void) {
    static const DType DTYPES[] = {DTYPE_F64, DTYPE_F32, DTYPE_BF16, DTYPE_F16};
    for (size_t i = 0; i < G_N_ELEMENTS(DTYPES); i++) {
        Memory memory = {0};
        add_array(&memory, DTYPES[i]);
        const Memory other = flipped(memory, 0, DTYPES[i], 3, COUNT);
        const ReplayCheck check = only(judge(&memory, &memory, &other, 1));
        g_assert_cmpint(check.match, ==, MATCH_CLOSE);
        g_assert_cmpint(check.dtype, ==, DTYPES[i]);
        g_assert_cmpfloat(check.atol + check.rtol, <, 1e-4);
        g_assert_cmpuint(check.ulp, ==, dtype_size(DTYPES[i]) == 2);
    }
}

static void test_one_flipped_f32_is_never_f64_and_loosens_its_whole_array(void) {
    Memory memory = {0};
    add_array(&memory, DTYPE_F32);
    for (size_t i = 0; i < COUNT; i++) {
        const Memory other = flipped(memory, i * sizeof(float), DTYPE_F32, 1, 1);
        const ReplayCheck check = only(judge(&memory, &memory, &other, 1));
        g_assert_cmpint(check.match, ==, MATCH_CLOSE);
        g_assert_cmpint(check.dtype, ==, DTYPE_F32);
    }
}

static void test_a_result_beside_varying_scratch_stays_exact(void) {
    Memory memory = {0};
    add_array(&memory, DTYPE_F32);
    add_array(&memory, DTYPE_BF16);
    const Memory other = flipped(memory, 0, DTYPE_F32, 5, COUNT);
    g_autoptr(GArray) checks = judge(&memory, &memory, &other, 1);
    g_assert_cmpuint(checks->len, ==, 2);
    g_assert_cmpuint(g_array_index(checks, ReplayCheck, 1).offset, ==, COUNT * sizeof(float));
    g_assert_cmpint(g_array_index(checks, ReplayCheck, 1).match, ==, MATCH_EXACT);
}

static void test_16_bit_values_that_flip_get_a_tolerance_each_until_new_ones_keep_coming(void) {
    Memory memory = {0};
    add_array(&memory, DTYPE_BF16);
    const Memory other = flipped(memory, 0, DTYPE_BF16, 33, COUNT);
    g_autoptr(GArray) checks = judge(&memory, &memory, &other, 1);
    g_assert_cmpuint(checks->len, ==, 32);
    for (uint32_t i = 0; i < checks->len; i++)
        g_assert_cmpint(g_array_index(checks, ReplayCheck, i).match, ==, i % 2 ? MATCH_EXACT : MATCH_CLOSE);
    g_assert_cmpint(only(judge(&memory, &memory, &other, RUNS - 1)).match, ==, MATCH_CLOSE);
}

static void test_larger_differences_are_left_out_or_wrong(void) {
    Memory memory = {0};
    add_array(&memory, DTYPE_F32);
    const Memory other = flipped(memory, 3, DTYPE_F32, 1, COUNT);
    g_assert_cmpint(only(judge(&memory, &memory, &other, 1)).match, ==, MATCH_LEFT_OUT);
    g_assert_cmpint(only(judge(&memory, &other, &other, 1)).match, ==, MATCH_WRONG);
}

static void test_a_steady_difference_is_rounding_only_in_the_last_bits_of_a_wide_real(void) {
    Memory memory = {0};
    add_array(&memory, DTYPE_F32);
    Memory other = flipped(memory, 0, DTYPE_F32, 1, 1);
    g_assert_cmpint(only(judge(&memory, &other, &other, 1)).match, ==, MATCH_CLOSE);
    other = flipped(memory, 1, DTYPE_F32, 1, 1);
    g_assert_cmpint(only(judge(&memory, &other, &other, 1)).match, ==, MATCH_WRONG);
    memory.size = 0;
    add_array(&memory, DTYPE_BF16);
    other = flipped(memory, 0, DTYPE_BF16, 1, 1);
    g_assert_cmpint(only(judge(&memory, &other, &other, 1)).match, ==, MATCH_WRONG);
}

static void test_integers_get_no_tolerance_even_beside_a_real(void) {
    const Memory memory = {{0xe8, 0x03, 0, 0, 0x01, 0x02, 0x80, 0x3f}, 8};
    const Memory other = flipped(memory, 0, DTYPE_F32, 1, 2);
    g_assert_cmpint(only(judge(&memory, &memory, &other, 1)).match, ==, MATCH_LEFT_OUT);
    const Memory counted = flipped(memory, 0, DTYPE_U32, 1, 1);
    g_assert_cmpint(only(judge(&memory, &counted, &counted, 1)).match, ==, MATCH_WRONG);
}

static void test_names_tell_generic_kernels_apart(void) {
    static const char *const CASES[][2] = {
        {"triton_poi_fused__to_copy_0", "triton_poi_fused_to_copy_0"},
        {"_ZN3ops5scaleIfLi4EEEvPT_", "scale"},
        {"_ZN12_GLOBAL__N_14fillEPf", "fill"},
        {"_ZN3ops5applyILi4ENS_3AddIN3c104HalfEEES3_EEvT0_", "apply_Add_Half"},
        {"_Z29vectorized_elementwise_kernelI23direct_copy_kernel_cudaEvv", "elementwise_direct_copy"},
        {"$", "unnamed"},
    };
    g_autoptr(Arena) arena = arena_new();
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        g_assert_cmpstr(function_short_name(arena, CASES[i][0]), ==, CASES[i][1]);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/names", test_names_tell_generic_kernels_apart);
    g_test_add_func("/judge/equal", test_equal_bytes_are_exact);
    g_test_add_func("/judge/rounding", test_rounding_gets_a_tolerance_in_its_own_type);
    g_test_add_func("/judge/f32", test_one_flipped_f32_is_never_f64_and_loosens_its_whole_array);
    g_test_add_func("/judge/result", test_a_result_beside_varying_scratch_stays_exact);
    g_test_add_func("/judge/flips", test_16_bit_values_that_flip_get_a_tolerance_each_until_new_ones_keep_coming);
    g_test_add_func("/judge/large", test_larger_differences_are_left_out_or_wrong);
    g_test_add_func("/judge/steady", test_a_steady_difference_is_rounding_only_in_the_last_bits_of_a_wide_real);
    g_test_add_func("/judge/integers", test_integers_get_no_tolerance_even_beside_a_real);
    return g_test_run();
}
