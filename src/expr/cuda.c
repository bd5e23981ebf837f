// A formula as a kernel: flat statements over a stack of values, in the order in which the host evaluates.
// The code is both C and CUDA C++, so that a test can run it without a GPU.
#include "expr/formula.h"

#include "ops.h"

#include <inttypes.h>

const char *const FORMULA_CUDA_OPTIONS[] = {"--fmad=false", NULL};

// Further literals go into the source, since a kernel's parameters are limited in size.
enum { MOST_LITERAL_SLOTS = 256 };

static const struct {
    const char *type;
    const char *to_value;
} ELEMENTS[DTYPE_COUNT] = {
    [DTYPE_I8] = {"signed char", "from_signed"},
    [DTYPE_I16] = {"short", "from_signed"},
    [DTYPE_I32] = {"int", "from_signed"},
    [DTYPE_I64] = {"long long", "from_signed"},
    [DTYPE_U8] = {"unsigned char", "from_unsigned"},
    [DTYPE_U16] = {"unsigned short", "from_unsigned"},
    [DTYPE_U32] = {"unsigned", "from_unsigned"},
    [DTYPE_U64] = {"unsigned long long", "from_unsigned"},
    [DTYPE_F16] = {"unsigned short", "from_f16_bits"},
    [DTYPE_BF16] = {"unsigned short", "from_bf16_bits"},
    [DTYPE_F32] = {"float", "from_real"},
    [DTYPE_F64] = {"double", "from_real"},
    [DTYPE_F8E4M3] = {"unsigned char", "from_e4m3_bits"},
    [DTYPE_F8E5M2] = {"unsigned char", "from_e5m2_bits"},
};

typedef struct {
    GString *parameters;
    GString *body;
    GArray *slots;
    uint32_t first_slot;
    uint32_t literal_slots;
    uint32_t labels;
    uint32_t top; // the highest value in use
} Kernel;

static void emit(Kernel *kernel, const Expr *formula, uint32_t target);

static uint32_t add_slot(Kernel *kernel, FormulaSlot slot) {
    const uint32_t number = kernel->slots->len - kernel->first_slot;
    g_array_append_val(kernel->slots, slot);
    // volatile, so that a load is never served by a cache that is not coherent with the host or another graph.
    g_string_append_printf(kernel->parameters, slot.is_array ? ", const volatile %s *s%u" : ", %s s%u",
                           ELEMENTS[slot.dtype].type, number);
    return number;
}

static uint32_t array_slot(Kernel *kernel, const ExprLoad *load) {
    for (uint32_t s = kernel->first_slot; s < kernel->slots->len; s++) {
        const FormulaSlot *slot = &g_array_index(kernel->slots, FormulaSlot, s);
        if (slot->is_array && slot->array == load->array)
            return s - kernel->first_slot;
    }
    return add_slot(kernel, (FormulaSlot){.is_array = true, .array = load->array, .dtype = load->dtype});
}

static void emit_number(Kernel *kernel, Number number, uint32_t target) {
    const DType dtype = number.kind == NUMBER_REAL ? DTYPE_F64 : number.kind == NUMBER_LARGE ? DTYPE_U64 : DTYPE_I64;
    if (kernel->literal_slots++ < MOST_LITERAL_SLOTS)
        g_string_append_printf(kernel->body, "    v%u = %s(s%u);\n", target, ELEMENTS[dtype].to_value,
                               add_slot(kernel, (FormulaSlot){.dtype = dtype, .literal = number}));
    else if (dtype == DTYPE_F64)
        g_string_append_printf(kernel->body, "    v%u = from_f64_bits(0x%" PRIx64 "ULL);\n", target, number.large);
    else
        g_string_append_printf(kernel->body, "    v%u = %s((%s)0x%" PRIx64 "ULL);\n", target, ELEMENTS[dtype].to_value,
                               ELEMENTS[dtype].type, number.large);
}

static void emit_load(Kernel *kernel, const ExprLoad *load, uint32_t target) {
    emit(kernel, load->index, target);
    g_string_append_printf(kernel->body, "    v%u = %s(s%u[v%u.low]);\n", target, ELEMENTS[load->dtype].to_value,
                           array_slot(kernel, load), target);
}

static void emit_call(Kernel *kernel, const Expr *formula, uint32_t target) {
    const bool is_bound = formula->kind == EXPR_BOUNDED;
    const uint32_t second = !is_bound && op_is_unary(formula->op) ? target : target + 1;
    emit(kernel, formula->operand[0], target);
    if (second != target)
        emit(kernel, formula->operand[1], second);
    g_string_append_printf(kernel->body, "    if ((outcome = %s(v%u, v%u, &v%u))) goto done;\n",
                           is_bound ? "op_bounded" : expr_op_function(formula->op), target, second, target);
}

// Jumps over what follows if the condition's truth is `skip_on`. Returns the label to place after it.
static uint32_t emit_skip(Kernel *kernel, const Expr *condition, bool skip_on, uint32_t target) {
    emit(kernel, condition, target);
    g_string_append_printf(kernel->body, "    if (%sis_true(v%u)) goto l%u;\n", skip_on ? "" : "!", target,
                           kernel->labels);
    return kernel->labels++;
}

static void emit_branches(Kernel *kernel, const Expr *formula, uint32_t target) {
    uint32_t end;
    if (formula->kind == EXPR_CHOICE) {
        const uint32_t other = emit_skip(kernel, formula->operand[1], false, target);
        emit(kernel, formula->operand[0], target);
        end = kernel->labels++;
        g_string_append_printf(kernel->body, "    goto l%u;\nl%u:\n", end, other);
        emit(kernel, formula->operand[2], target);
    } else {
        end = emit_skip(kernel, formula->operand[0], formula->kind == EXPR_OR, target);
        emit(kernel, formula->operand[1], target);
    }
    g_string_append_printf(kernel->body, "l%u:\n", end);
}

static void emit(Kernel *kernel, const Expr *formula, uint32_t target) {
    kernel->top = MAX(kernel->top, target);
    if (formula->kind == EXPR_NUMBER)
        emit_number(kernel, formula->number, target);
    else if (formula->kind == EXPR_INDEX) // a condition is one value, the first
        emit_number(kernel, number_integer(0), target);
    else if (formula->kind == EXPR_LOAD)
        emit_load(kernel, &formula->load, target);
    else if (formula->kind == EXPR_APPLY || formula->kind == EXPR_BOUNDED)
        emit_call(kernel, formula, target);
    else
        emit_branches(kernel, formula, target);
}

char *formula_to_cuda(const Expr *formula, bool is_switch, GArray *slots) {
    GString *out = g_string_new("(cudaGraphConditionalHandle handle, unsigned long long *fault, unsigned id");
    g_autoptr(GString) body = g_string_new(NULL);
    Kernel kernel = {.parameters = out, .body = body, .slots = slots, .first_slot = slots->len};
    emit(&kernel, formula, 0);
    g_string_append_printf(out, ") {\n    Outcome outcome = OUTCOME_OK;\n    unsigned choice = %s;\n    Value v0",
                           is_switch ? "~0U" : "0");
    for (uint32_t v = 1; v <= kernel.top; v++)
        g_string_append_printf(out, ", v%u", v);
    g_string_append_printf(out,
                           ";\n%s"
                           "    choice = %s(v0);\n"
                           "    goto done;\n" // a label that nothing uses draws a warning
                           "done:\n"
                           "    if (outcome) *fault = (Bits)id << 32 | outcome;\n"
                           "    cudaGraphSetConditional(handle, choice);\n"
                           "}\n",
                           body->str, is_switch ? "to_case" : "is_true");
    return g_string_free(out, FALSE);
}
