// The kernels that rewrites add. The file gets their source as a module, where no kernel of its own can hide them.
#include "rewriter.h"

#include "base/embedded.h"

#include <string.h>

enum { FILL_BLOCK = 256, MOST_FILL_BYTES = 1 << 20 };

static bool has_module(const Plan *plan, const char *name) {
    for (uint32_t i = 0; i < plan->builtin_module; i++)
        if (strcmp(plan_module(plan, i)->spec.name, name) == 0)
            return true;
    return false;
}

KernelNode *make_kernel(Rewriter *rewriter, Node *node, const char *function) {
    Plan *plan = rewriter->builder.plan;
    if (rewriter->module == NONE) {
        const char *name = "tune";
        while (has_module(plan, name))
            name = arena_printf(plan->arena, "%s_", name);
        rewriter->module = builder_add_module(
            &rewriter->builder, (ModuleSpec){name, MODULE_CUDA, .source = EMBEDDED_TUNE_CU, .directory = "."});
    }
    const KernelNode kernel = {
        builder_add_symbol(&rewriter->builder, SYMBOL_KERNEL, function, rewriter->module), {1, 1, 1}, {1, 1, 1}};
    node->type = NODE_KERNEL;
    return node->kernel = ARENA_COPY(plan->arena, &kernel);
}

static bool is_small_memset(const Plan *plan, const Node *node) {
    if (node->type != NODE_MEMSET)
        return false;
    const MemsetNode *fill = node->fill;
    const MemoryKind memory = plan_buffer(plan, fill->to.buffer)->memory;
    return fill->height == 1 && fill->width * fill->element_size <= MOST_FILL_BYTES &&
           (memory == MEMORY_DEVICE || memory == MEMORY_GRAPH);
}

static void replace_memset(Rewriter *rewriter, Node *node) {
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
    KernelNode *kernel = make_kernel(rewriter, node, BY_SIZE[fill->element_size].function);
    kernel->block[0] = FILL_BLOCK;
    kernel->grid[0] = (uint32_t)((fill->width + FILL_BLOCK - 1) / FILL_BLOCK);
    kernel->arguments =
        (Arguments){arena_copy(rewriter->builder.plan->arena, arguments, sizeof arguments), G_N_ELEMENTS(arguments)};
}

uint32_t replace_memsets(Rewriter *rewriter) {
    const Plan *plan = rewriter->builder.plan;
    uint32_t count = 0;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        Node *node = plan_node(plan, i);
        if (graph_is_timed(plan, node->graph) && is_small_memset(plan, node)) {
            replace_memset(rewriter, node);
            count++;
        }
    }
    return count;
}
