// Binds a plan without a compiler. A kernel's name is its signature, a letter for each parameter.
#pragma once

#include "nodes/nodes.h"
#include "plan/resolve.h"

#include <string.h>

static inline Parameter parameter_for(char letter) {
    switch (letter) {
    case 'i':
        return (Parameter){PARAMETER_NUMBER, DTYPE_I32, true, false, 4, "int"};
    case 'h':
        return (Parameter){PARAMETER_NUMBER, DTYPE_F16, true, false, 2, "__half"};
    case 'u':
        return (Parameter){PARAMETER_NUMBER, DTYPE_U64, true, false, 8, "unsigned long long"};
    case 'b':
        return (Parameter){PARAMETER_BOOL, .size = 1, .spelling = "bool"};
    case 'r':
        return (Parameter){PARAMETER_POINTER, DTYPE_I32, true, true, 8, "const int *"};
    case 'w':
        return (Parameter){PARAMETER_POINTER, .size = 8, .spelling = "void *"};
    case 'g':
        return (Parameter){PARAMETER_GRAPH, .size = 8, .spelling = "cudaGraphExec_t"};
    case 's':
        return (Parameter){PARAMETER_OPAQUE, .size = 24, .spelling = "Struct"};
    default:
        return (Parameter){PARAMETER_UNKNOWN};
    }
}

// The signature is what follows the first '_'.
static inline const KernelInfo *invent_kernel(Arena *arena, const char *name) {
    const char *letters = strchr(name, '_') ? strchr(name, '_') + 1 : "";
    const uint32_t count = (uint32_t)strlen(letters);
    Parameter *parameters = ARENA_NEW(arena, Parameter, count);
    for (uint32_t i = 0; i < count; i++)
        parameters[i] = parameter_for(letters[i]);
    return arena_copy(arena, &(KernelInfo){name, true, count, parameters}, sizeof(KernelInfo));
}

static inline void bind_by_names(Plan *plan, Diagnostics *diags) {
    static const VariableInfo VARIABLE = {"variable"};
    for (uint32_t i = 0; i < plan->symbols->len; i++) {
        Symbol *symbol = plan_symbol(plan, i);
        symbol->module = symbol->module == NONE ? plan->builtin_module : symbol->module;
        symbol->kernel = symbol->kind == SYMBOL_KERNEL ? invent_kernel(plan->arena, symbol->name) : NULL;
        symbol->variable = symbol->kind == SYMBOL_VARIABLE ? &VARIABLE : NULL;
    }
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        Node *node = plan_node(plan, i);
        if (!node->has_failed && NODE_KINDS[node->type]->bind)
            node->has_failed = !NODE_KINDS[node->type]->bind(plan, node, diags);
    }
}
