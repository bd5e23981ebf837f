// Usage: bench_data [MEBIBYTES]
// CPU seconds of all threads to fill and to check a buffer, scaled to 1 GiB, and CPU time to parse and to verify.
#include "../unit/formula_fixture.h"

#include "data/data.h"

#include <stdlib.h>
#include <time.h>

static double seconds_since(clock_t start) {
    return (double)(clock() - start) / CLOCKS_PER_SEC;
}

static void time_buffer(const char *label, const Buffer *buffer, const Arrays *arrays, uint8_t *bytes) {
    const double scale = 0x1p30 / (double)buffer_bytes(buffer);
    clock_t start = clock();
    g_assert_true(data_fill(buffer, bytes, NULL));
    const double fill = seconds_since(start) * scale;
    const Expectation expectation = {"x", .view = view_whole(buffer->dtype, &buffer->shape), .equals = buffer->init};
    start = clock();
    g_assert_true(data_check(&expectation, buffer, arrays, "", NULL).ok);
    printf("%-4s %-24s fill %5.2f s, check %5.2f s\n", dtype_name(buffer->dtype), label, fill,
           seconds_since(start) * scale);
}

static void time_check(const char *label, const Buffer *buffer, const Arrays *arrays, Expectation expectation) {
    expectation.view = view_whole(buffer->dtype, &buffer->shape);
    const clock_t start = clock();
    g_assert_true(data_check(&expectation, buffer, arrays, "", NULL).ok);
    printf("%-4s %-38s check %5.2f s\n", dtype_name(buffer->dtype), label,
           seconds_since(start) * 0x1p30 / (double)buffer_bytes(buffer));
}

static void time_dtype(Arena *arena, DType dtype, uint8_t *bytes, uint64_t size) {
    const uint64_t count = size / dtype_size(dtype);
    const uint8_t *current[DTYPE_COUNT] = {0};
    current[dtype] = bytes;
    const Arrays arrays = {current};
    Buffer buffer = {"x", .dtype = dtype, .shape = {1, {count}}};
    static const char *const FORMULAS[] = {"3", "i % 7", "i * 2654435761 % 251", "1 if i % 3 else 2.0"};
    for (size_t f = 0; f < G_N_ELEMENTS(FORMULAS); f++) {
        buffer.init = (Contents){CONTENTS_FORMULA, .formula = formula_of(arena, FORMULAS[f])};
        time_buffer(FORMULAS[f], &buffer, &arrays, bytes);
    }
    buffer.init = (Contents){CONTENTS_NORMAL, .random = {number_integer(50), number_integer(10)}};
    time_buffer("normal", &buffer, &arrays, bytes);
    buffer.init = (Contents){CONTENTS_UNIFORM, .random = {number_integer(0), number_integer(100)}};
    time_buffer("uniform", &buffer, &arrays, bytes);

    const char *name = dtype_name(dtype);
    const char *const readers[] = {arena_printf(arena, "1 * %s(i) + 0", name),
                                   arena_printf(arena, "2 * %s(i) + 1", name),
                                   arena_printf(arena, "max(%s(i), 50)", name)};
    for (size_t r = 0; r < G_N_ELEMENTS(readers); r++) {
        const Contents equals = {CONTENTS_FORMULA, .formula = formula_over(arena, readers[r], count)};
        time_check(arena_printf(arena, "%s%s", readers[r], r ? " within atol" : ""), &buffer, &arrays,
                   (Expectation){.equals = equals, .atol = 200});
    }
    time_check("min and max", &buffer, &arrays,
               (Expectation){.min = formula_of(arena, "0"), .max = formula_of(arena, "100")});
}

static void time_parsing(Arena *arena, const char *text) {
    enum { ROUNDS = 1000000 };
    const clock_t start = clock();
    for (int round = 0; round < ROUNDS; round++) {
        ExprError error;
        arena_reset(arena);
        g_assert_nonnull(expr_parse(arena, text, &error));
    }
    printf("parse  %-36s %.0f ns\n", text, seconds_since(start) * 1e9 / ROUNDS);
}

static void time_verifying(Arena *arena, const char *text) {
    const Contents contents = {CONTENTS_FORMULA, .formula = formula_of(arena, text)};
    const clock_t start = clock();
    g_assert_true(data_verify(&contents, DTYPE_F32, 1ULL << 40, NULL));
    printf("verify %-36s %.3f ms\n", text, seconds_since(start) * 1e3);
}

int main(int argc, char **argv) {
    const uint64_t size = (argc > 1 ? MAX(strtoull(argv[1], NULL, 10), 1) : 1024) << 20;
    g_autofree uint8_t *bytes = memset(g_malloc(size), 1, size);
    g_autoptr(Arena) arena = arena_new();
    time_dtype(arena, DTYPE_F32, bytes, size);
    time_dtype(arena, DTYPE_F16, bytes, size);
    time_dtype(arena, DTYPE_U8, bytes, size);
    time_parsing(arena, "n123456");
    time_parsing(arena, "step(i - 1) if i > 0");
    time_verifying(arena, "i % 7");
    time_verifying(arena, "exp(sin(i)) ** 1.5");
    return 0;
}
