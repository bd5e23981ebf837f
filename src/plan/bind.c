// Requests the plan's symbols from the compiler, finds the module of each, and has each node bind its arguments.
#include "resolver.h"

#include "base/embedded.h"

#include <inttypes.h>

static const char *const SYMBOL_NOUNS[] = {[SYMBOL_KERNEL] = "kernel",
                                           [SYMBOL_HOST_FUNCTION] = "host function",
                                           [SYMBOL_VARIABLE] = "variable",
                                           [SYMBOL_CALL] = "function"};

static bool may_hold(const Plan *plan, uint32_t module, const Symbol *symbol) {
    const PlanModule *candidate = plan_module(plan, module);
    if (symbol->module != NONE)
        return symbol->module == module;
    const ModuleKind kind = candidate->spec.kind;
    if (candidate->is_internal || kind == MODULE_SHARED_OBJECT)
        return !candidate->is_internal;
    return symbol->kind == SYMBOL_CALL ? kind == MODULE_CUDA
                                       : (kind == MODULE_C) == (symbol->kind == SYMBOL_HOST_FUNCTION);
}

static const char *condition_source(const Plan *plan) {
    g_autoptr(GString) source = g_string_append_c(g_string_new(EMBEDDED_CONDITION_CUH), '\n');
    for (uint32_t i = 0; i < plan->symbols->len; i++)
        if (plan_symbol(plan, i)->source)
            g_string_append_printf(source, "extern \"C\" __global__ void %s%s\n", plan_symbol(plan, i)->name,
                                   plan_symbol(plan, i)->source);
    return arena_strdup(plan->arena, source->str);
}

void plan_request(Plan *plan, Compiler *compiler) {
    static const char *const BUILTIN_KERNELS[] = {"nop", "spin", GATE_KERNEL, CHECKSUM_KERNEL};
    for (uint32_t m = 0; m < plan->modules->len; m++) {
        PlanModule *module = plan_module(plan, m);
        if (module->has_failed)
            continue;
        if (m > plan->builtin_module)
            module->spec.source = condition_source(plan);
        module->module = compiler_module(compiler, &module->spec);
        for (size_t i = 0; i < G_N_ELEMENTS(BUILTIN_KERNELS) && m == plan->builtin_module; i++)
            module_want_kernel(module->module, BUILTIN_KERNELS[i], false);
        for (uint32_t s = 0; s < plan->symbols->len; s++) {
            const Symbol *symbol = plan_symbol(plan, s);
            if (!may_hold(plan, m, symbol))
                continue;
            if (symbol->kind == SYMBOL_KERNEL)
                module_want_kernel(module->module, symbol->name, symbol->takes_struct);
            else if (symbol->kind == SYMBOL_CALL)
                module_want_call(module->module, symbol->name, symbol->takes_struct);
            else if (symbol->kind == SYMBOL_HOST_FUNCTION)
                module_want_host_function(module->module, symbol->name);
        }
    }
}

// Why a symbol could not be bound. It is reported at each place that names the symbol.
typedef struct {
    bool is_missing;
    bool is_excused; // a module that might have held it has had an error
    const char *why;
    uint32_t holders[2]; // modules that both have it, or NONE
} Search;

static bool look_in(const Module *module, Symbol *symbol, const char **why) {
    if (symbol->kind == SYMBOL_HOST_FUNCTION)
        return module_has_host_function(module, symbol->name);
    if (symbol->kind == SYMBOL_VARIABLE)
        return (symbol->variable = module_variable(module, symbol->name, why));
    return (symbol->kernel = (symbol->kind == SYMBOL_CALL ? module_call : module_kernel)(module, symbol->name, why));
}

static bool is_usable(const PlanModule *module) {
    return !module->has_failed && !module_failed(module->module);
}

// A shared object that is there for its host functions may have been built from the source of another module.
static bool is_last_resort(const PlanModule *module, const Symbol *symbol) {
    return module_is_guessing(module->module, symbol->name) ||
           (module->spec.kind == MODULE_SHARED_OBJECT &&
            (symbol->kind == SYMBOL_KERNEL || symbol->kind == SYMBOL_VARIABLE));
}

// It looks first in the modules whose symbols are known, then among the built-in kernels, and then in the last resorts.
static Search find_symbol(const Plan *plan, Symbol *symbol) {
    enum { KNOWN, BUILT_IN, LAST_RESORT, TIER_COUNT };
    Search search = {.holders = {NONE, NONE}};
    for (int tier = KNOWN; tier < TIER_COUNT && search.holders[0] == NONE && !search.why && !search.is_excused;
         tier++) {
        for (uint32_t m = 0; m < plan->modules->len; m++) {
            const PlanModule *module = plan_module(plan, m);
            if (tier == BUILT_IN ? m != plan->builtin_module || symbol->module != NONE : !may_hold(plan, m, symbol))
                continue;
            search.is_excused |= !is_usable(module);
            const char *why = NULL;
            if (is_usable(module) && is_last_resort(module, symbol) == (tier == LAST_RESORT) &&
                look_in(module->module, symbol, &why))
                search.holders[search.holders[0] != NONE] = m;
            search.why = why ? why : search.why;
        }
    }
    search.is_missing = search.holders[0] == NONE || search.holders[1] != NONE;
    if (!search.is_missing) {
        symbol->module = search.holders[0];
        look_in(plan_module(plan, symbol->module)->module, symbol, &(const char *){NULL});
    }
    return search;
}

static Diagnostic *report_missing(const Plan *plan, const Symbol *symbol, const Search *search, Place place,
                                  Diagnostics *diags) {
    const char *noun = SYMBOL_NOUNS[symbol->kind];
    if (search->holders[1] != NONE) {
        const char *first = plan_module(plan, search->holders[0])->spec.name;
        return diag_help(diag_error(diags, DIAG_MISSING_KEY, place, "the %s '%s' can be in the module '%s' or in '%s'",
                                    noun, symbol->name, first, plan_module(plan, search->holders[1])->spec.name),
                         "say which, as in 'module: %s'", first);
    }
    if (search->is_excused)
        return NULL;
    if (search->why) {
        Diagnostic *error = diag_error(diags, DIAG_UNKNOWN_NAME, place, "the %s '%s' cannot be used: %s", noun,
                                       symbol->name, search->why);
        if (g_str_has_suffix(search->why, "is undefined"))
            return diag_help(error, "a param needs its '$', as in f<$n>");
        if (symbol->kind == SYMBOL_CALL)
            return diag_help(error, "call it from a function of your own, in a 'source' that has #include \"FILE.cu\"");
        return strstr(search->why, "type name is not allowed") ? diag_help(error, "name a kernel with its namespace")
                                                               : error;
    }
    Diagnostic *error = symbol->module == NONE
                            ? diag_error(diags, DIAG_UNKNOWN_NAME, place, "no module has a %s '%s'", noun, symbol->name)
                            : diag_error(diags, DIAG_UNKNOWN_NAME, place, "the module '%s' has no %s '%s'",
                                         plan_module(plan, symbol->module)->spec.name, noun, symbol->name);
    Suggestion suggestion = {.wanted = symbol->name};
    for (uint32_t m = 0; m <= plan->builtin_module && error; m++)
        if ((may_hold(plan, m, symbol) || (m == plan->builtin_module && symbol->kind == SYMBOL_KERNEL)) &&
            is_usable(plan_module(plan, m)))
            module_suggest(plan_module(plan, m)->module, symbol->kind, &suggestion);
    if (!plan->builtin_module)
        diag_help(error, "put its source, or the path of its file, under 'modules'");
    else if (symbol->kind == SYMBOL_KERNEL)
        diag_help(error, "a kernel is a __global__ function, named with its namespace; built code has only the "
                         "instances of a template that were built");
    else if (symbol->kind == SYMBOL_CALL)
        diag_help(error, "a call is a host function, named with its namespace, in a shared object or in CUDA source "
                         "without 'compiler: nvrtc'");
    return diag_suggest(error, &suggestion);
}

// The analysis takes different buffers for different memory.
static void warn_of_shared_variable(const Plan *plan, const Buffer *buffer, Diagnostics *diags) {
    const Symbol *symbol = plan_symbol(plan, buffer->symbol);
    for (const Buffer *other = plan_buffer(plan, 0); other < buffer; other++)
        if (other->symbol != NONE && plan_symbol(plan, other->symbol)->variable == symbol->variable) {
            diag_help(diag_warning(diags, DIAG_RACE_INCOMPLETE, buffer->place,
                                   "'%s' and '%s' are both the variable '%s', so races between the two are not found",
                                   other->name, buffer->name, symbol->name),
                      "use one buffer for it");
            return;
        }
}

static void bind_buffer(const Plan *plan, const Buffer *buffer, const Search *searches, Diagnostics *diags) {
    const Symbol *symbol = plan_symbol(plan, buffer->symbol);
    if (searches[buffer->symbol].is_missing)
        report_missing(plan, symbol, &searches[buffer->symbol], buffer->place, diags);
    else if (buffer_bytes(buffer) > symbol->variable->size)
        diag_error(diags, DIAG_BOUNDS, buffer->place, "'%s' has %" PRIu64 " bytes, and the variable '%s' only %" PRIu64,
                   buffer->name, buffer_bytes(buffer), symbol->name, symbol->variable->size);
    else
        warn_of_shared_variable(plan, buffer, diags);
}

// By VariableInfo, a GArray with a View of each buffer that stands for it.
static GHashTable *index_variables(const Plan *plan) {
    GHashTable *buffers_of = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        const uint32_t symbol = plan_buffer(plan, i)->symbol;
        gpointer variable = symbol == NONE ? NULL : (gpointer)plan_symbol(plan, symbol)->variable;
        if (variable && !g_hash_table_contains(buffers_of, variable))
            g_hash_table_insert(buffers_of, variable, g_array_new(false, false, sizeof(View)));
        if (variable)
            g_array_append_vals(g_hash_table_lookup(buffers_of, variable),
                                (View[]){view_whole(i, &plan_buffer(plan, i)->shape)}, 1);
    }
    return buffers_of;
}

static const GArray *views_of_variable(Plan *plan, GHashTable *known, const VariableInfo *variable) {
    GArray *views = g_hash_table_lookup(known, variable);
    if (views)
        return views;
    char *name = demangle(variable->symbol);
    arena_adopt(plan->arena, name);
    const Buffer buffer = {name, .dtype = DTYPE_U8, .shape = {1, {variable->size}}, .symbol = NONE, .node = NONE};
    const View whole = view_whole(plan->buffers->len + plan->variables->len, &buffer.shape);
    g_array_append_val(plan->variables, buffer);
    views = g_array_new(false, false, sizeof(View));
    g_hash_table_insert(known, (gpointer)variable, g_array_append_val(views, whole));
    return views;
}

// A kernel's code shows that it may write a variable, but not which of its elements.
static void bind_variable_uses(Plan *plan) {
    g_array_set_size(plan->variables, 0);
    g_autoptr(GHashTable) known = index_variables(plan);
    g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
    for (uint32_t i = 0; i < plan->symbols->len; i++) {
        Symbol *symbol = plan_symbol(plan, i);
        g_array_set_size(accesses, 0);
        for (uint32_t k = 0; symbol->kernel && k < symbol->kernel->use_count; k++) {
            const VariableUse use = symbol->kernel->uses[k];
            const GArray *views = views_of_variable(plan, known, use.variable);
            for (uint32_t v = 0; v < views->len; v++) {
                const Access access = {g_array_index(views, View, v), use.may_write ? ACCESS_UNKNOWN : ACCESS_READ};
                g_array_append_val(accesses, access);
            }
        }
        symbol->variable_accesses =
            (Accesses){arena_copy(plan->arena, accesses->data, accesses->len * sizeof(Access)), accesses->len};
    }
}

// A shared object loads its device code by itself, besides the copy that the graph's own nodes and buffers use.
static void require_one_copy(const Plan *plan, const Symbol *call, Diagnostics *diags) {
    const ModuleSpec *spec = call->kernel ? &plan_module(plan, call->module)->spec : NULL;
    for (uint32_t i = 0; spec && spec->kind == MODULE_SHARED_OBJECT && i < plan->symbols->len; i++) {
        const Symbol *other = plan_symbol(plan, i);
        if (other->module == call->module && (other->variable || (other->kernel && other->kernel->use_count)))
            diag_help(diag_error(diags, DIAG_NOT_ALLOWED, spec->place,
                                 "the call of '%s' would use another copy of the variables of '%s' than '%s' does",
                                 call->name, spec->name, other->name),
                      "give the module as source, or reach its variables through calls alone");
    }
}

static void link_modules(const Plan *plan) {
    g_autofree Module **modules = g_new(Module *, plan->builtin_module + 1);
    for (uint32_t m = 0; m < plan->builtin_module; m++)
        modules[m] = plan_module(plan, m)->module;
    modules_link(modules, plan->builtin_module);
    for (uint32_t m = 0; m < plan->builtin_module; m++)
        plan_module(plan, m)->module = modules[m];
}

void plan_bind(Plan *plan, Diagnostics *diags) {
    link_modules(plan);
    g_autofree Search *searches = g_new0(Search, plan->symbols->len + 1);
    for (uint32_t i = 0; i < plan->symbols->len; i++)
        searches[i] = find_symbol(plan, plan_symbol(plan, i));
    for (uint32_t i = 0; i < plan->buffers->len; i++)
        if (plan_buffer(plan, i)->symbol != NONE)
            bind_buffer(plan, plan_buffer(plan, i), searches, diags);
    bind_variable_uses(plan);
    for (uint32_t i = 0; i < plan->symbols->len; i++)
        if (plan_symbol(plan, i)->kind == SYMBOL_CALL && !searches[i].is_missing)
            require_one_copy(plan, plan_symbol(plan, i), diags);

    // Of the nodes of one `for` that fail in a row, only the first is reported.
    const Pair *failed_source = NULL;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        Node *node = plan_node(plan, i);
        const uint32_t symbol = node_symbol(node);
        const uint32_t mark = diag_count(diags);
        Diagnostics *own_diags = node->source == failed_source ? NULL : diags;
        const bool is_missing = symbol != NONE && searches[symbol].is_missing;
        const NodeKind *kind = NODE_KINDS[node->type];
        if (is_missing)
            report_missing(plan, plan_symbol(plan, symbol), &searches[symbol],
                           node_key_place(node, node->is_call ? "call" : "function"), own_diags);
        if (is_missing || (!node->has_failed && kind->bind && !kind->bind(plan, node, own_diags))) {
            node->has_failed = true;
            failed_source = node->source;
        }
        blame_node(plan, node, mark, diags);
    }
}

void plan_check_host_functions(const Plan *plan, Diagnostics *diags) {
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        if (node->type != NODE_HOST || node_symbol(node) == NONE)
            continue;
        Symbol symbol = *plan_symbol(plan, node_symbol(node));
        const Search search = find_symbol(plan, &symbol);
        const uint32_t mark = diag_count(diags);
        if (search.is_missing)
            report_missing(plan, &symbol, &search, node_key_place(node, "function"), diags);
        blame_node(plan, node, mark, diags);
    }
}
