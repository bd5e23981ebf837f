// Holds the kernels and variables of one image, and finds them by name.
#include "inventory.h"

#include "inputs.h"
#include "signature.h"

#include "base/elf_file.h"

#include <string.h>

enum { MOST_SYMBOLS_SHOWN = 4 };

struct RoutineCall {
    Routine *caller;
    const RoutineCall *next;
};

typedef struct {
    const KernelInfo *kernel;
    const char *why;
} NameLookup;

Inventory *inventory_new(void) {
    Inventory *inventory = g_new0(Inventory, 1);
    inventory->arena = arena_new();
    inventory->routines = g_hash_table_new(g_str_hash, g_str_equal);
    inventory->variables = g_hash_table_new(g_str_hash, g_str_equal);
    inventory->linkages = g_hash_table_new(g_str_hash, g_str_equal);
    inventory->image.variables = g_ptr_array_new();
    inventory->image.codes = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    inventory->kernel_answers = g_hash_table_new(g_str_hash, g_str_equal);
    inventory->variable_answers = g_hash_table_new(g_str_hash, g_str_equal);
    return inventory;
}

void inventory_free(Inventory *inventory) {
    if (!inventory)
        return;
    g_hash_table_unref(inventory->routines);
    g_hash_table_unref(inventory->variables);
    g_hash_table_unref(inventory->linkages);
    g_ptr_array_unref(inventory->image.variables);
    g_ptr_array_unref(inventory->image.codes);
    inventory_free(inventory->of_ptx);
    dwarf_free(inventory->dwarf);
    g_bytes_unref(inventory->ptx);
    g_hash_table_unref(inventory->kernel_answers);
    g_hash_table_unref(inventory->variable_answers);
    arena_free(inventory->arena);
    g_free(inventory);
}

bool symbol_is_provided(const char *symbol) {
    return matches("^([.$]|__|cuda[A-Z]|cnp|(vf?printf|malloc|free)$)", symbol);
}

// The driver supplies some functions to any image, but those that launch kernels are in the device runtime's library.
void inventory_set_linkage(Inventory *inventory, const char *symbol, Linkage linkage) {
    if (linkage == LINKAGE_LOCAL || !*symbol)
        return;
    if (linkage == LINKAGE_IMPORTED) {
        const bool launches = g_str_has_prefix(symbol, "__cudaCDP");
        inventory->image.needs_device_runtime |= launches || g_str_has_prefix(symbol, "cuda");
        inventory->image.needs_linking |= launches || !symbol_is_provided(symbol);
    }
    if (linkage > (Linkage)GPOINTER_TO_INT(g_hash_table_lookup(inventory->linkages, symbol)))
        g_hash_table_insert(inventory->linkages, arena_strdup(inventory->arena, symbol), GINT_TO_POINTER(linkage));
}

Routine *inventory_routine(Inventory *inventory, const char *symbol) {
    Routine *routine = g_hash_table_lookup(inventory->routines, symbol);
    if (!routine) {
        char *own = arena_strdup(inventory->arena, symbol);
        routine = ARENA_NEW(inventory->arena, Routine, 1);
        routine->info.symbol = own;
        routine->info.image = inventory->index;
        g_hash_table_insert(inventory->routines, own, routine);
    }
    return routine;
}

void inventory_set_parameters(Inventory *inventory, Routine *routine, const GArray *sizes) {
    routine->info.parameter_count = sizes->len;
    routine->info.parameters = routine->parameters = ARENA_NEW(inventory->arena, Parameter, sizes->len);
    for (uint32_t i = 0; i < sizes->len; i++)
        routine->parameters[i] = (Parameter){.kind = PARAMETER_UNKNOWN, .size = g_array_index(sizes, uint32_t, i)};
}

void inventory_add_call(Inventory *inventory, Routine *caller, Routine *callee) {
    if (!caller || !callee)
        return;
    callee->callers = arena_copy(inventory->arena, &(RoutineCall){caller, callee->callers}, sizeof(RoutineCall));
    caller->callees = arena_copy(inventory->arena, &(GSList){callee, caller->callees}, sizeof(GSList));
}

// False for string literals, the tables of the math library, and the empty objects of the toolkit's C++ headers.
static bool is_own_variable(const char *symbol) {
    return !matches("^([$.]|__(cudart_|unnamed_|const_?\\$|nv_|CNPRT)|_ZT[VIS])|4cuda3std|6thrust",
                    symbol_without_file(symbol));
}

void inventory_add_variable(Inventory *inventory, const char *symbol, uint64_t size, bool is_constant) {
    if (g_hash_table_contains(inventory->variables, symbol))
        return;
    VariableInfo *variable = ARENA_NEW(inventory->arena, VariableInfo, 1);
    *variable = (VariableInfo){arena_strdup(inventory->arena, symbol), size, inventory->index, is_constant};
    g_hash_table_insert(inventory->variables, (char *)variable->symbol, variable);
    if (size && is_own_variable(symbol))
        g_ptr_array_add(inventory->image.variables, variable);
}

void inventory_add_ptx(Inventory *inventory, GBytes *ptx) {
    inventory->ptx = g_bytes_get_size(ptx) ? g_bytes_ref(ptx) : NULL;
}

// Tells each routine that reaches this function of the driver or the device runtime what it uses.
static void mark_callers(Routine *external) {
    const bool launches = g_str_has_prefix(external->info.symbol, "cudaGraphLaunch");
    const bool updates = g_str_has_prefix(external->info.symbol, "cudaGraphKernelNode");
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    g_ptr_array_add(pending, external);
    while (pending->len) {
        const Routine *callee = g_ptr_array_steal_index(pending, pending->len - 1);
        for (const RoutineCall *call = callee->callers; call; call = call->next) {
            KernelInfo *info = &call->caller->info;
            if (launches ? !info->launches_graphs : updates ? !info->updates_graphs : !info->uses_device_runtime)
                g_ptr_array_add(pending, call->caller);
            info->launches_graphs |= launches;
            info->updates_graphs |= updates;
            info->uses_device_runtime = true;
        }
    }
}

// Works out what each kernel calls through others.
static void follow_calls(Inventory *inventory) {
    g_autoptr(GList) routines = g_hash_table_get_values(inventory->routines);
    for (const GList *link = routines; link; link = link->next) {
        Routine *routine = link->data;
        if (!routine->is_defined && symbol_is_provided(routine->info.symbol))
            mark_callers(routine);
    }
}

const char *inventory_read(Inventory *inventory, GBytes *code) {
    size_t size = 0;
    const uint8_t *bytes = g_bytes_get_data(code, &size);
    g_ptr_array_add(inventory->image.codes, g_bytes_ref(code));
    const char *problem = elf_has_magic(bytes, size) ? cubin_read(inventory, bytes, size)
                                                     : ptx_read(inventory, size ? (const char *)bytes : "", size);
    follow_calls(inventory);
    return problem;
}

static bool is_users_symbol(const Inventory *inventory, bool variables, const char *symbol) {
    if (variables)
        return symbol[0] != '$' && symbol[0] != '.' && !g_str_has_prefix(symbol, "__cudart_");
    const Routine *routine = g_hash_table_lookup(inventory->routines, symbol);
    return routine && routine->is_kernel && !strstr(symbol, SIGNATURE_PROBE);
}

// The sorted symbols of the kernels or variables that have `part` in them. This filter spares demangling thousands.
static GList *symbols_with(const Inventory *inventory, bool variables, const char *part) {
    GList *found = NULL;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, variables ? inventory->variables : inventory->routines);
    for (gpointer symbol; g_hash_table_iter_next(&iterator, &symbol, NULL);) {
        if (strstr(symbol, part) && is_users_symbol(inventory, variables, symbol))
            found = g_list_prepend(found, symbol);
    }
    return g_list_sort(found, (GCompareFunc)g_strcmp0);
}

static GPtrArray *symbols_named(const Inventory *inventory, bool variables, const char *name) {
    g_autofree char *identifier = name_identifier(name);
    g_autoptr(GList) candidates = symbols_with(inventory, variables, identifier);
    GPtrArray *symbols = g_ptr_array_new();
    for (const GList *link = candidates; link; link = link->next)
        if (symbol_has_name(link->data, name))
            g_ptr_array_add(symbols, link->data);
    return symbols;
}

static const KernelInfo *typed_kernel(Inventory *inventory, const char *symbol, const char *probe) {
    Routine *routine = g_hash_table_lookup(inventory->routines, symbol);
    if (!routine || !routine->is_kernel)
        return NULL;
    if (*probe || !routine->is_typed)
        signature_read(*probe ? probe : symbol, routine->parameters, routine->info.parameter_count, inventory->arena);
    if (!routine->is_typed)
        inventory_find_effects(inventory, routine);
    routine->is_typed = true;
    return &routine->info;
}

const KernelInfo *inventory_adopt(Inventory *linked, const KernelInfo *kernel) {
    Routine *routine = g_hash_table_lookup(linked->routines, kernel->symbol);
    routine->info.parameter_count = kernel->parameter_count;
    routine->info.parameters = kernel->parameters;
    if (!routine->is_typed)
        inventory_find_effects(linked, routine);
    routine->is_typed = true;
    return &routine->info;
}

// Nothing tells which kernels a call launches, so it may use every variable.
static const KernelInfo *typed_call(Inventory *inventory, const char *probe) {
    Routine *routine = g_hash_table_lookup(inventory->routines, probe);
    if (!routine || routine->is_typed)
        return routine ? &routine->info : NULL;
    typed_kernel(inventory, probe, probe);
    const GPtrArray *variables = inventory->image.variables;
    VariableUse *uses = ARENA_NEW(inventory->arena, VariableUse, variables->len);
    for (uint32_t i = 0; i < variables->len; i++)
        uses[i] = (VariableUse){variables->pdata[i], true};
    routine->info.uses = uses;
    routine->info.use_count = variables->len;
    return &routine->info;
}

const char *inventory_find_symbol(const Inventory *inventory, const char *part) {
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, inventory->routines);
    for (gpointer symbol, routine; g_hash_table_iter_next(&iterator, &symbol, &routine);)
        if (((const Routine *)routine)->is_kernel && strstr(symbol, part))
            return symbol;
    return NULL;
}

static const char *describe_overloads(Inventory *inventory, const GPtrArray *symbols) {
    g_autoptr(GString) text = g_string_new("it is overloaded; give one of the mangled names");
    for (uint32_t i = 0; i < MIN(symbols->len, MOST_SYMBOLS_SHOWN); i++)
        g_string_append_printf(text, "%s %s", i ? "," : "", (const char *)symbols->pdata[i]);
    return arena_printf(inventory->arena, "%s%s", text->str, symbols->len > MOST_SYMBOLS_SHOWN ? ", ..." : "");
}

static NameLookup search_kernel(Inventory *inventory, const char *name) {
    const KernelInfo *exact = typed_kernel(inventory, name, "");
    if (exact)
        return (NameLookup){exact};
    g_autoptr(GPtrArray) symbols = symbols_named(inventory, false, name);
    if (symbols->len > 1)
        return (NameLookup){.why = describe_overloads(inventory, symbols)};
    return (NameLookup){symbols->len ? typed_kernel(inventory, symbols->pdata[0], "") : NULL};
}

static const NameLookup *remember(Inventory *inventory, const char *name, NameLookup answer) {
    NameLookup *kept = ARENA_COPY(inventory->arena, &answer);
    g_hash_table_insert(inventory->kernel_answers, arena_strdup(inventory->arena, name), kept);
    return kept;
}

void inventory_learn(Inventory *inventory, const char *name, const char *symbol, const char *probe, const char *why) {
    NameLookup answer = *symbol ? (NameLookup){typed_kernel(inventory, symbol, probe)} : search_kernel(inventory, name);
    if (!answer.kernel && !answer.why && *why)
        answer.why = arena_strdup(inventory->arena, why);
    remember(inventory, name, answer);
}

void inventory_learn_call(Inventory *inventory, const char *key, const char *probe, const char *why) {
    remember(inventory, key,
             (NameLookup){typed_call(inventory, probe), *why ? arena_strdup(inventory->arena, why) : NULL});
}

const KernelInfo *inventory_kernel(Inventory *inventory, const char *name, const char **why) {
    const NameLookup *answer = g_hash_table_lookup(inventory->kernel_answers, name);
    if (!answer)
        answer = remember(inventory, name, search_kernel(inventory, name));
    if (why)
        *why = answer->why;
    return answer->kernel;
}

const VariableInfo *inventory_variable(Inventory *inventory, const char *name) {
    gpointer variable = NULL;
    if (g_hash_table_lookup_extended(inventory->variable_answers, name, NULL, &variable))
        return variable;
    g_autoptr(GPtrArray) symbols = symbols_named(inventory, true, name);
    if (symbols->len)
        variable = g_hash_table_lookup(inventory->variables, symbols->pdata[0]);
    g_hash_table_insert(inventory->variable_answers, arena_strdup(inventory->arena, name), variable);
    return variable;
}

void inventory_suggest(Inventory *inventory, bool variables, Suggestion *suggestion) {
    g_autofree char *wanted = name_identifier(suggestion->wanted);
    g_autoptr(GList) symbols = symbols_with(inventory, variables, "");
    for (const GList *link = symbols; link; link = link->next) {
        g_autofree char *name =
            g_str_has_prefix(suggestion->wanted, "_Z") ? g_strdup(link->data) : demangle(link->data);
        g_autofree char *identifier = name_identifier(name);
        suggestion_offer(suggestion, name);
        // A namespace or template arguments that were left out are many edits away, and yet a near miss.
        if (!suggestion->best && strcmp(identifier, wanted) == 0)
            *suggestion = (Suggestion){suggestion->wanted, name, 1};
        if (suggestion->best == name)
            suggestion->best = arena_strdup(inventory->arena, name);
    }
}
