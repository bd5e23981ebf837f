// Condition kernels go through NVRTC, and are also built as host C and run against the evaluator.
#include "formula_fixture.h"
#include "scratch_fixture.h"

#include "base/embedded.h"
#include "compile/compile.h"

enum { KERNEL_ID = 77 };

static const char HOST_PRELUDE[] = "typedef unsigned *cudaGraphConditionalHandle;\n"
                                   "#define cudaGraphSetConditional(handle, value) (*(handle) = (value))\n";

typedef struct {
    const Expr *formula;
    bool is_switch;
    GArray *slots;
    char *name;
} Condition;

typedef struct {
    Arena *arena;
    GArray *conditions;
    GString *source;
    Diagnostics *diags;
    Compiler *compiler;
} Fixture;

static void set_up(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
    *fixture = (Fixture){arena_new(), g_array_new(FALSE, FALSE, sizeof(Condition)),
                         g_string_new(EMBEDDED_CONDITION_CUH), diagnostics_new(true)};
    fixture->compiler = compiler_new(fixture->diags);
}

static Condition *condition_at(const Fixture *fixture, uint32_t number) {
    return &g_array_index(fixture->conditions, Condition, number);
}

static void tear_down(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
    for (uint32_t c = 0; c < fixture->conditions->len; c++)
        g_array_unref(condition_at(fixture, c)->slots);
    g_array_unref(fixture->conditions);
    g_string_free(fixture->source, TRUE);
    compiler_free(fixture->compiler);
    diagnostics_free(fixture->diags);
    arena_free(fixture->arena);
}

// A host function of the kernel's name passes on its `args`, each cast to the type that the kernel declares.
static void append_host_function(GString *source, const char *name, const char *kernel) {
    g_autofree char *list = g_strndup(kernel + 1, strcspn(kernel, ")") - 1);
    g_auto(GStrv) parameters = g_strsplit(list, ", ", -1);
    g_string_append_printf(source, "static void %s_kernel%svoid %s(void **args) {\n    %s_kernel(", name, kernel, name,
                           name);
    for (int p = 0; parameters[p]; p++) {
        size_t length = strlen(parameters[p]);
        while (g_ascii_isalnum(parameters[p][length - 1]))
            length--;
        g_string_append_printf(source, "%s*(%.*s *)args[%d]", p ? ", " : "", (int)length, parameters[p], p);
    }
    g_string_append(source, ");\n}\n");
}

static void add_condition(Fixture *fixture, ModuleKind kind, const Expr *formula, bool is_switch) {
    const Condition condition = {formula, is_switch, g_array_new(FALSE, FALSE, sizeof(FormulaSlot)),
                                 arena_printf(fixture->arena, "condition%u", fixture->conditions->len)};
    g_autofree char *kernel = formula_to_cuda(formula, is_switch, condition.slots);
    if (kind == MODULE_C)
        append_host_function(fixture->source, condition.name, kernel);
    else
        g_string_append_printf(fixture->source, "extern \"C\" __global__ void %s%s", condition.name, kernel);
    g_array_append_val(fixture->conditions, condition);
}

// More literals than there are slots for, of every kind.
static const Expr *long_formula(Arena *arena) {
    g_autoptr(GString) text = g_string_new("u8(0)");
    for (int k = 0; k < 260; k++)
        g_string_append_printf(text, " + %d", k);
    g_string_append(text, " + floor(2.5) + 0xffffffffffffffff % 1000");
    const Expr sum = {.kind = EXPR_APPLY,
                      .op = OP_ADD,
                      .operand = {formula_of(arena, text->str), number_formula(arena, number_integer(-3))}};
    return keep(arena, sum);
}

// Every op and every dtype, and then some at random. u32(0) stands for the index, which a condition does not have.
static Module *build(Fixture *fixture, ModuleKind kind, int random_count) {
    Arena *arena = fixture->arena;
    const Expr *index = formula_of(arena, "u32(0)");
    for (Op op = 0; op < OP_COUNT; op++) {
        const Expr *left = load_formula(arena, op % DTYPE_COUNT, index, SAMPLE_ELEMENTS, false);
        const Expr *right = op_is_unary(op) ? NULL : formula_of(arena, "i8(u32(0)) % 5");
        add_condition(fixture, kind, keep(arena, (Expr){.kind = EXPR_APPLY, .op = op, .operand = {left, right}}), true);
    }
    add_condition(fixture, kind, long_formula(arena), true);
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int c = 0; c < random_count; c++)
        add_condition(fixture, kind, random_formula(arena, random, 2 + c % 3, index, true), c % 2);

    static const char *const HOST_OPTIONS[] = {"-O0", "-ffp-contract=off", NULL};
    if (kind == MODULE_C)
        g_string_prepend(fixture->source, HOST_PRELUDE);
    const ModuleSpec spec = {"conditions", kind, .source = fixture->source->str, .directory = ".",
                             .options = kind == MODULE_C ? HOST_OPTIONS : FORMULA_CUDA_OPTIONS};
    Module *module = compiler_module(fixture->compiler, &spec);
    for (uint32_t c = 0; c < fixture->conditions->len && kind == MODULE_CUDA; c++)
        module_want_kernel(module, condition_at(fixture, c)->name, false);
    compiler_build(fixture->compiler, "sm_90");
    compiler_open_host_modules(fixture->compiler);
    diag_print(fixture->diags, stderr);
    g_assert_cmpuint(diag_count(fixture->diags), ==, 0);
    return module;
}

static void test_compiles(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
    const Module *module = build(fixture, MODULE_CUDA, 12);
    for (uint32_t c = 0; c < fixture->conditions->len; c++) {
        const Condition *condition = condition_at(fixture, c);
        const KernelInfo *kernel = module_kernel(module, condition->name, NULL);
        g_assert_cmpuint(kernel->parameter_count, ==, 3 + condition->slots->len);
        for (uint32_t p = 0; p < kernel->parameter_count; p++)
            g_assert_cmpuint(kernel->parameters[p].size, ==, p == 2 ? 4 : 8);
    }
}

// Nearly all of the arithmetic is unused here, which is what diagnostic 177 is about.
static void test_draws_no_warning(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
    static const char *const OPTIONS[] = {"--diag-error=177", NULL};
    add_condition(fixture, MODULE_CUDA, formula_of(fixture->arena, "u8(0)"), false);
    const ModuleSpec spec = {"quiet", MODULE_CUDA, .source = fixture->source->str, .directory = ".",
                             .options = OPTIONS};
    const Module *module = compiler_module(fixture->compiler, &spec);
    compiler_build(fixture->compiler, "sm_90");
    diag_print(fixture->diags, stderr);
    g_assert_false(module_failed(module));
}

static void assert_runs_as_the_host(HostFunction *function, const Condition *condition, const Arrays *arrays) {
    uint32_t choice = 12345;
    uint64_t fault = 0;
    void *fixed[] = {&choice, &fault};
    uint32_t id = KERNEL_ID;
    g_autofree void **args = g_new(void *, 3 + condition->slots->len);
    args[0] = &fixed[0];
    args[1] = &fixed[1];
    args[2] = &id;
    for (uint32_t s = 0; s < condition->slots->len; s++) {
        FormulaSlot *slot = &g_array_index(condition->slots, FormulaSlot, s);
        args[3 + s] = slot->is_array ? (void *)&arrays->current[slot->array] : &slot->literal.large;
    }
    function(args);

    Number value;
    const ExprFault expected_fault = formula_evaluate(condition->formula, 0, arrays, &value);
    uint32_t expected = condition->is_switch ? UINT32_MAX : !expected_fault && number_is_true(value);
    if (condition->is_switch && !expected_fault)
        dtype_store(DTYPE_U32, value, &expected);
    if (choice != expected || fault != (expected_fault ? (uint64_t)KERNEL_ID << 32 | expected_fault : 0))
        g_error("'%s' sets %u, not %u, or has another fault", formula_text(condition->formula), choice, expected);
}

static void test_agrees_with_the_host(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
    const Module *module = build(fixture, MODULE_C, 300);
    const uint8_t *current[DTYPE_COUNT];
    uint32_t indexes[SAMPLE_ELEMENTS];
    memcpy(current, sample_arrays()->current, sizeof current);
    memcpy(indexes, current[DTYPE_U32], sizeof indexes);
    current[DTYPE_U32] = (const uint8_t *)indexes;
    for (uint32_t c = 0; c < fixture->conditions->len; c++) {
        HostFunction *function = module_host_function(module, condition_at(fixture, c)->name);
        for (indexes[0] = 0; indexes[0] <= SAMPLE_ELEMENTS; indexes[0]++)
            assert_runs_as_the_host(function, condition_at(fixture, c), &(Arrays){current});
    }
}

static void test_every_short_real_loads(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
    static const char *const TEXTS[] = {"(f16(0) == f64(0)) + 2 * (f16(0) != f16(0))",
                                        "(bf16(0) == f64(1)) + 2 * (bf16(0) != bf16(0))"};
    for (size_t t = 0; t < G_N_ELEMENTS(TEXTS); t++)
        add_condition(fixture, MODULE_C, formula_of(fixture->arena, TEXTS[t]), true);
    const Module *module = build(fixture, MODULE_C, 0);
    for (uint32_t pattern = 0; pattern <= UINT16_MAX; pattern++) {
        const uint16_t bits = (uint16_t)pattern;
        const double values[] = {dtype_load(DTYPE_F16, &bits).real, dtype_load(DTYPE_BF16, &bits).real};
        const uint8_t *const current[] = {[DTYPE_F16] = (const uint8_t *)&bits,
                                          [DTYPE_BF16] = (const uint8_t *)&bits,
                                          [DTYPE_F64] = (const uint8_t *)values};
        for (uint32_t t = 0; t < G_N_ELEMENTS(TEXTS); t++)
            assert_runs_as_the_host(module_host_function(module, condition_at(fixture, t)->name),
                                    condition_at(fixture, t), &(Arrays){current});
    }
}

static void test_one_kernel_for_one_form(void) {
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GArray) slots = g_array_new(FALSE, FALSE, sizeof(FormulaSlot));
    g_autofree char *first = formula_to_cuda(formula_over(arena, "f32(0) > 1e-6 * f32(1)", 2), false, slots);
    g_autofree char *second = formula_to_cuda(formula_over(arena, "f32(7) > 0.5 * f32(3)", 8), false, slots);
    g_assert_cmpstr(first, ==, second);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add("/condition/compiles", Fixture, NULL, set_up, test_compiles, tear_down);
    g_test_add("/condition/draws-no-warning", Fixture, NULL, set_up, test_draws_no_warning, tear_down);
    g_test_add("/condition/agrees-with-the-host", Fixture, NULL, set_up, test_agrees_with_the_host, tear_down);
    g_test_add("/condition/every-short-real-loads", Fixture, NULL, set_up, test_every_short_real_loads, tear_down);
    g_test_add_func("/condition/one-kernel-for-one-form", test_one_kernel_for_one_form);
    return run_tests_in_scratch_folder();
}
