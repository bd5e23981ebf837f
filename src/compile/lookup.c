// Finds kernels, variables, library calls and host functions in a module that has been built.
#include "inputs.h"
#include "module.h"
#include "nvcc.h"
#include "signature.h"

#include <string.h>

static const char IN_SEVERAL_IMAGES[] =
    "several of the files that the module was built from each define their own; give the one object file as the module";

bool module_failed(const Module *module) {
    return module_unlinked(module)->has_failed;
}

bool module_is_guessing(const Module *module, const char *name) {
    return module->scan && !module->functions && !scan_has(module->scan, name);
}

const DeviceImage *module_image(const Module *module, uint32_t index) {
    if (index < FIRST_LINKED_IMAGE)
        return index < module->images->len ? &((const Inventory *)module->images->pdata[index])->image : NULL;
    for (uint32_t i = 0; i < module->images->len; i++)
        if (((const Inventory *)module->images->pdata[i])->index == index)
            return &((const Inventory *)module->images->pdata[i])->image;
    return NULL;
}

// Code that can run goes before code that cannot, and code that has been linked before what it was linked from.
static int preference(const Inventory *inventory) {
    return 2 * !inventory->image.misfit + !inventory->image.needs_linking;
}

// Positive if the module's image `index` goes before its image `other`, and 0 if neither does.
static int lead_over(const Module *module, uint32_t index, uint32_t other) {
    return preference(module->images->pdata[index]) - preference(module->images->pdata[other]);
}

// A template or a static kernel from a header is in each file that uses it.
static bool is_same_kernel(const Module *module, const KernelInfo *a, const KernelInfo *b) {
    g_autofree char *name = demangle(a->symbol);
    const KernelInfo *const kernels[] = {a, b};
    Token code[2];
    for (size_t i = 0; i < 2; i++) {
        const Inventory *inventory = module->images->pdata[kernels[i]->image];
        code[i] = ((const Routine *)g_hash_table_lookup(inventory->routines, kernels[i]->symbol))->body;
    }
    const size_t size = (size_t)(code[0].limit - code[0].start);
    return (strchr(name, '<') && strcmp(a->symbol, b->symbol) == 0) ||
           (size && size == (size_t)(code[1].limit - code[1].start) && memcmp(code[0].start, code[1].start, size) == 0);
}

static const KernelInfo *find_kernel(const Module *module, const char *name, const char **why) {
    const KernelInfo *best = NULL;
    const char *reason = NULL;
    bool is_ambiguous = false;
    for (uint32_t i = 0; !module->has_failed && i < module->images->len; i++) {
        const char *own_reason = NULL;
        const KernelInfo *kernel = inventory_kernel(module->images->pdata[i], name, &own_reason);
        reason = reason ? reason : own_reason;
        const int lead = !kernel ? -1 : !best ? 1 : lead_over(module, i, best->image);
        is_ambiguous = lead > 0 ? false : is_ambiguous || (lead == 0 && !is_same_kernel(module, best, kernel));
        best = lead > 0 ? kernel : best;
    }
    if (why)
        *why = is_ambiguous ? IN_SEVERAL_IMAGES : best ? NULL : reason;
    return is_ambiguous ? NULL : best;
}

static const KernelInfo *find_with_layouts(const Module *module, const char *name, const char **why) {
    const KernelInfo *kernel = find_kernel(module, name, why);
    if (!kernel || !module->debug || module->debug->has_failed)
        return kernel;
    const KernelInfo *in_debug = find_kernel(module->debug, name, NULL);
    inventory_add_layouts(module->images->pdata[kernel->image], kernel,
                          in_debug ? module->debug->images->pdata[in_debug->image] : NULL, in_debug);
    return kernel;
}

static bool fits(const Inventory *inventory, const char **why) {
    if (inventory->image.misfit && why)
        *why = inventory->image.misfit;
    return !inventory->image.misfit;
}

const KernelInfo *module_kernel(const Module *module, const char *name, const char **why) {
    const KernelInfo *kernel = find_with_layouts(module_unlinked(module), name, why);
    Inventory *inventory = kernel ? module->images->pdata[kernel->image] : NULL;
    if (!kernel || !fits(inventory, why))
        return NULL;
    return inventory->index == kernel->image ? kernel : inventory_adopt(inventory, kernel);
}

const VariableInfo *module_variable(const Module *module, const char *name, const char **why) {
    const Module *own = module_unlinked(module);
    const VariableInfo *best = NULL;
    bool is_ambiguous = false;
    for (uint32_t i = 0; !own->has_failed && i < own->images->len; i++) {
        const VariableInfo *variable = inventory_variable(own->images->pdata[i], name);
        const int lead = !variable ? -1 : !best ? 1 : lead_over(own, i, best->image);
        is_ambiguous = lead == 0 || (is_ambiguous && lead < 0);
        best = lead > 0 ? variable : best;
    }
    if (is_ambiguous && why)
        *why = IN_SEVERAL_IMAGES;
    const Inventory *inventory = best && !is_ambiguous ? module->images->pdata[best->image] : NULL;
    return inventory && fits(inventory, why) ? g_hash_table_lookup(inventory->variables, best->symbol) : NULL;
}

GPtrArray *module_functions_named(const Module *module, const char *name) {
    g_autofree char *identifier = name_identifier(name);
    GPtrArray *symbols = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, module->functions);
    for (gpointer symbol; g_hash_table_iter_next(&iterator, &symbol, NULL);)
        if (strstr(symbol, identifier) && symbol_has_name(symbol, name))
            g_ptr_array_add(symbols, symbol);
    return symbols;
}

static const KernelInfo *find_shared_call(const Module *module, const char *name, const char **why) {
    const Module *wrapper = g_hash_table_lookup(module->calls, name);
    if (wrapper)
        return module_call(wrapper, WRAPPED_CALL, why);
    g_autoptr(GPtrArray) symbols = module->functions ? module_functions_named(module, name) : g_ptr_array_new();
    if (why && symbols->len > 1)
        *why = "it is overloaded; give its mangled name";
    else if (why && symbols->len)
        *why = "its symbol does not show a cudaStream_t and then numbers and pointers; declare it in a module of "
               "source, and name this file in that module's 'libraries'";
    return NULL;
}

const KernelInfo *module_call(const Module *module, const char *name, const char **why) {
    const Module *own = module_unlinked(module);
    if (own->spec.kind == MODULE_SHARED_OBJECT)
        return find_shared_call(own, name, why);
    g_autofree char *key = call_key(name);
    const KernelInfo *probe = find_with_layouts(own, key, why);
    return probe && fits(own->images->pdata[probe->image], why) ? probe : NULL;
}

char *module_call_symbol(const Module *module, const char *name) {
    return call_entry_symbol(module_unlinked(module)->spec.kind == MODULE_SHARED_OBJECT ? WRAPPED_CALL : name);
}

LibraryCall *module_call_entry(const Module *module, const char *name) {
    const Module *own = module_unlinked(module);
    g_autofree char *symbol = module_call_symbol(own, name);
    return (LibraryCall *)host_symbol(
        own->spec.kind == MODULE_SHARED_OBJECT ? g_hash_table_lookup(own->calls, name) : own, symbol);
}

bool module_has_host_function(const Module *module, const char *name) {
    module = module_unlinked(module);
    if (module->functions)
        return g_hash_table_contains(module->functions, name);
    const Scan *scan = module->scan;
    return scan && (scan_has(scan, name) || scan->pastes_names || scan->includes_by_quotes ||
                    options_name_headers(module->options));
}

HostFunction *module_host_function(const Module *module, const char *name) {
    return module_has_host_function(module, name) ? (HostFunction *)host_symbol(module_unlinked(module), name) : NULL;
}

static void suggest_from(GHashTable *set, bool demangles, Suggestion *suggestion, Arena *arena) {
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(set), (GCompareFunc)g_strcmp0);
    for (const GList *link = names; link; link = link->next) {
        g_autofree char *name = demangles ? demangle(link->data) : g_strdup(link->data);
        if (strcmp(name, suggestion->wanted) != 0)
            suggestion_offer(suggestion, name);
        if (suggestion->best == name)
            suggestion->best = arena_strdup(arena, name);
    }
}

void module_suggest(const Module *module, SymbolKind kind, Suggestion *suggestion) {
    module = module_unlinked(module);
    Arena *arena = module->compiler->arena;
    if (kind == SYMBOL_KERNEL || kind == SYMBOL_VARIABLE) {
        for (uint32_t i = 0; i < module->images->len; i++)
            inventory_suggest(module->images->pdata[i], kind == SYMBOL_VARIABLE, suggestion);
    } else if (module->functions || module->scan) {
        suggest_from(module->functions ? module->functions : module->scan->functions, kind == SYMBOL_CALL, suggestion,
                     arena);
    } else if (module->spec.kind == MODULE_CUDA && module->contents) {
        g_autoptr(Scan) scan = scan_new();
        scan_add(scan, module->contents);
        suggest_from(scan->functions, false, suggestion, arena);
    }
}
