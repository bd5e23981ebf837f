// The kernels that rewrites add. The file gets their source as a module, where no kernel of its own can hide them.
#include "sketch.h"

#include "base/embedded.h"

#include <string.h>

enum { FILL_BLOCK = 256, MOST_FILL_BYTES = 1 << 20 };

static bool has_module(const Plan *plan, const char *name) {
    for (uint32_t i = 0; i < plan->builtin_module; i++)
        if (strcmp(plan_module(plan, i)->spec.name, name) == 0)
            return true;
    return false;
}

static uint32_t add_module(Plan *plan) {
    static const char *const NO_OPTIONS[] = {NULL};
    const char *name = "tune";
    while (has_module(plan, name))
        name = arena_printf(plan->arena, "%s_", name);
    const PlanModule module = {
        {name, MODULE_CUDA, .source = EMBEDDED_TUNE_CU, .directory = ".", .options = NO_OPTIONS}};
    g_array_insert_val(plan->modules, plan->builtin_module, module);
    for (uint32_t i = 0; i < plan->symbols->len; i++)
        plan_symbol(plan, i)->module += plan_symbol(plan, i)->module >= plan->builtin_module;
    return plan->builtin_module++;
}

static uint32_t find_function(Sketch *sketch, const char *name) {
    Plan *plan = sketch->plan;
    if (sketch->module == NONE)
        sketch->module = add_module(plan);
    for (uint32_t i = plan->symbols->len; i-- > 0 && plan_symbol(plan, i)->module == sketch->module;)
        if (g_strcmp0(plan_symbol(plan, i)->name, name) == 0)
            return i;
    g_array_append_val(plan->symbols, ((Symbol){SYMBOL_KERNEL, name, sketch->module}));
    return plan->symbols->len - 1;
}

static KernelNode *make_kernel(Sketch *sketch, Node *node, const char *function) {
    node->type = NODE_KERNEL;
    node->kernel = ARENA_NEW(sketch->plan->arena, KernelNode, 1);
    *node->kernel = (KernelNode){find_function(sketch, function), {1, 1, 1}, {1, 1, 1}};
    return node->kernel;
}

Vertex joint_vertex(Sketch *sketch, Node node) {
    make_kernel(sketch, &node, "joint");
    return (Vertex){node, .us = 1};
}

static bool is_small_memset(const Plan *plan, const Node *node) {
    if (node->type != NODE_MEMSET)
        return false;
    const MemsetNode *fill = node->fill;
    const MemoryKind memory = plan_buffer(plan, fill->to.buffer)->memory;
    return fill->height == 1 && fill->width * fill->element_size <= MOST_FILL_BYTES &&
           (memory == MEMORY_DEVICE || memory == MEMORY_GRAPH);
}

static void replace_memset(Sketch *sketch, Node *node) {
    static const struct {
        const char *function;
        DType dtype;
    } BY_SIZE[] = {[1] = {"fill<unsigned char>", DTYPE_U8},
                   [2] = {"fill<unsigned short>", DTYPE_U16},
                   [4] = {"fill<unsigned>", DTYPE_U32}};
    const MemsetNode *fill = node->fill;
    const Argument arguments[] = {
        {.kind = ARGUMENT_VIEW, .mode = ACCESS_WRITE, .view = fill->to},
        {.kind = ARGUMENT_NUMBER, .dtype = BY_SIZE[fill->element_size].dtype, .number = number_integer(fill->pattern)},
        {.kind = ARGUMENT_NUMBER, .dtype = DTYPE_U32, .number = number_integer((int64_t)fill->width)}};
    KernelNode *kernel = make_kernel(sketch, node, BY_SIZE[fill->element_size].function);
    kernel->block[0] = FILL_BLOCK;
    kernel->grid[0] = (uint32_t)((fill->width + FILL_BLOCK - 1) / FILL_BLOCK);
    kernel->arguments =
        (Arguments){arena_copy(sketch->plan->arena, arguments, sizeof arguments), G_N_ELEMENTS(arguments)};
}

uint32_t replace_memsets(Sketch *sketch, Dag *dag) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < dag->vertices->len; i++) {
        Node *node = &dag_vertex(dag, i)->node;
        if (is_small_memset(sketch->plan, node)) {
            replace_memset(sketch, node);
            count++;
        }
    }
    return count;
}
