// Buffers for the tests of data/, each named for its dtype so that formulas can read it.
#pragma once

#include "formula_fixture.h"
#include "yaml_fixture.h"

#include "data/data.h"

// Enough to be shared among threads, and no whole number of blocks.
enum { MANY = 1000003 };

typedef struct {
    Arena *arena;
    Diagnostics *diags;
} Fixture;

static inline void set_up(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
    *fixture = (Fixture){arena_new(), diagnostics_new(false)};
}

static inline void tear_down(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
    arena_free(fixture->arena);
    diagnostics_free(fixture->diags);
}

#define DATA_TEST(function) static void function(Fixture *fixture, G_GNUC_UNUSED gconstpointer data)
#define ADD_DATA_TEST(path, function) g_test_add(path, Fixture, NULL, set_up, function, tear_down)

// What has been reported since the last call, as assert_diagnostics takes it.
static inline void assert_reported(Fixture *fixture, const char *pattern) {
    assert_diagnostics(fixture->diags, pattern);
    diagnostics_free(fixture->diags);
    fixture->diags = diagnostics_new(false);
}

// A formula, or a list if there are semicolons.
static inline Contents contents_of(Fixture *fixture, const char *text, uint64_t count) {
    if (!strchr(text, ';'))
        return (Contents){CONTENTS_FORMULA, .formula = formula_over(fixture->arena, text, count)};
    g_auto(GStrv) items = g_strsplit(text, ";", -1);
    const Expr **list = ARENA_NEW(fixture->arena, const Expr *, count);
    for (uint64_t k = 0; k < count; k++)
        list[k] = formula_over(fixture->arena, items[k], count);
    return (Contents){CONTENTS_LIST, .list = list};
}

static inline Buffer buffer_of(DType dtype, uint64_t count, Contents init) {
    return (Buffer){"x", .dtype = dtype, .shape = {1, {count}}, .init = init};
}

// NULL if the fill fails.
static inline uint8_t *filled(Fixture *fixture, const Buffer *buffer) {
    uint8_t *bytes = arena_alloc(fixture->arena, buffer_bytes(buffer));
    return data_fill(buffer, bytes, fixture->diags) ? bytes : NULL;
}

static inline double element_at(const Buffer *buffer, const uint8_t *bytes, uint64_t index) {
    return number_to_real(dtype_load(buffer->dtype, bytes + index * dtype_size(buffer->dtype)));
}
