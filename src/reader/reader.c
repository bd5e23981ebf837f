// The reader's state, and what it adds to the plan by name.
#include "reader/reader.h"

#include <inttypes.h>
#include <string.h>

Binding *scope_find(const Scope *scope, const char *name) {
    for (; scope; scope = scope->parent) {
        for (uint32_t i = 0; i < scope->local_count; i++)
            if (strcmp(scope->locals[i].name, name) == 0)
                return &scope->locals[i];
        Binding *binding = scope->table ? g_hash_table_lookup(scope->table, name) : NULL;
        if (binding)
            return binding;
    }
    return NULL;
}

static void offer_name(gpointer name, G_GNUC_UNUSED gpointer binding, gpointer suggestion) {
    suggestion_offer(suggestion, name);
}

void scope_suggest(const Scope *scope, Suggestion *suggestion) {
    for (; scope; scope = scope->parent) {
        for (uint32_t i = 0; i < scope->local_count; i++)
            suggestion_offer(suggestion, scope->locals[i].name);
        if (scope->table)
            g_hash_table_foreach(scope->table, offer_name, suggestion);
    }
}

const char *binding_noun(const Binding *binding) {
    static const char *const NOUNS[] = {
        [BINDING_FAILED] = "another name",
        [BINDING_PARAM] = "a param",
        [BINDING_LET] = "a 'let' name",
        [BINDING_INDEX] = "a loop index",
        [BINDING_BUFFER] = "a buffer",
        [BINDING_GRAPH] = "a graph",
        [BINDING_NODES] = "an alloc, conditional or device-updatable node",
    };
    return NOUNS[binding->kind];
}

static int (*device_query)(CUdevice_attribute);

void reader_ask_device_with(int (*query)(CUdevice_attribute)) {
    device_query = query;
}

int reader_device_attribute(CUdevice_attribute attribute, int otherwise) {
    const int value = device_query ? device_query(attribute) : 0;
    return value ? value : otherwise;
}

void reader_init(Reader *reader, Plan *plan, Diagnostics *diags) {
    *reader = (Reader){
        .plan = plan,
        .diags = diags,
        .scratch = arena_new(),
        .syntax = arena_new(),
        .parsed = g_hash_table_new(NULL, NULL),
        .symbols = g_hash_table_new(g_str_hash, g_str_equal),
        .events = g_hash_table_new(g_str_hash, g_str_equal),
        .allocs = g_hash_table_new(g_str_hash, g_str_equal),
        .files = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_bytes_unref),
        .nested = g_array_new(false, false, sizeof(NestedGraph)),
    };
}

void reader_clear(Reader *reader) {
    arena_free(reader->scratch);
    arena_free(reader->syntax);
    g_hash_table_unref(reader->parsed);
    g_hash_table_unref(reader->symbols);
    g_hash_table_unref(reader->events);
    g_hash_table_unref(reader->allocs);
    g_hash_table_unref(reader->files);
    g_array_unref(reader->nested);
}

Diagnostic *reader_exhaust(Reader *reader, Place place, uint64_t limit, const char *what) {
    if (reader->is_exhausted)
        return NULL;
    reader->is_exhausted = true;
    reader->plan->is_partial = true;
    return diag_error(reader->diags, DIAG_LIMIT, place, "the file comes to more than %s %s", format_count(limit).text,
                      what);
}

bool reader_afford(Reader *reader, uint64_t steps, Place place) {
    if (steps > LIMIT_VALUES - reader->steps)
        reader_exhaust(reader, place, LIMIT_VALUES, "values and loop steps");
    return !reader->is_exhausted;
}

bool reader_spend(Reader *reader, uint64_t steps, Place place) {
    const bool can_afford = reader_afford(reader, steps, place);
    reader->steps += can_afford ? steps : 0;
    return can_afford;
}

static bool read_module(Reader *reader, const Value *scalar, uint32_t *module) {
    const char *name = NULL;
    if (!read_text(reader, scalar, &name))
        return false;
    if (!name)
        return true;
    Suggestion suggestion = {.wanted = name};
    for (*module = 0; *module < reader->plan->modules->len; ++*module) {
        const PlanModule *candidate = plan_module(reader->plan, *module);
        if (!candidate->is_internal && strcmp(candidate->spec.name, name) == 0)
            return true;
        suggestion_offer(&suggestion, candidate->spec.name);
    }
    diag_suggest(diag_error(reader->diags, DIAG_UNKNOWN_NAME, scalar->place, "there is no module '%s'", name),
                 &suggestion);
    return false;
}

// Removes the spaces by which a flat file breaks a long symbol over several lines.
static const char *without_breaks(const Reader *reader, const char *name) {
    if (strlen(name) <= LONG_SYMBOL || !strchr(name, ' '))
        return name;
    g_autoptr(GString) joined = g_string_new(name);
    g_string_replace(joined, " ", "", 0);
    return text_is_identifier(joined->str) ? arena_strdup(reader->scratch, joined->str) : name;
}

bool read_symbol(Reader *reader, SymbolKind kind, const Value *name, const Value *module, uint32_t *symbol) {
    Symbol wanted = {.kind = kind, .module = NONE};
    const bool has_name = read_text(reader, name, &wanted.name) && wanted.name;
    if (!read_module(reader, module, &wanted.module) || !has_name)
        return false;
    wanted.name = without_breaks(reader, wanted.name);
    // The usual symbol, a kernel without a module, has its name as its key in the table.
    const bool is_plain = kind == SYMBOL_KERNEL && wanted.module == NONE;
    g_autofree char *qualified = is_plain ? NULL : g_strdup_printf("%d\n%u\n%s", kind, wanted.module, wanted.name);
    const char *key = is_plain ? wanted.name : qualified;
    *symbol = GPOINTER_TO_UINT(g_hash_table_lookup(reader->symbols, key)) - 1;
    if (*symbol == NONE) {
        *symbol = reader->plan->symbols->len;
        wanted.name = arena_strdup(reader->plan->arena, wanted.name);
        g_array_append_val(reader->plan->symbols, wanted);
        g_hash_table_insert(reader->symbols, arena_strdup(reader->syntax, key), GUINT_TO_POINTER(*symbol + 1));
    }
    return true;
}

uint32_t reader_event(Reader *reader, const char *name, Place place) {
    const uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(reader->events, name));
    if (known)
        return known - 1;
    char *own_name = arena_strdup(reader->plan->arena, name);
    const Event event = {.name = own_name, .place = place};
    g_array_append_val(reader->plan->events, event);
    g_hash_table_insert(reader->events, own_name, GUINT_TO_POINTER(reader->plan->events->len));
    return reader->plan->events->len - 1;
}

bool read_event(Reader *reader, const Value *scalar, uint32_t *event) {
    const Expr *syntax = read_syntax(reader, scalar);
    Subscripts subscripts;
    if (!syntax || !reader_subscripts(reader, scalar, syntax, &subscripts))
        return false;
    g_autoptr(GString) name = g_string_new(subscripts.name->name);
    for (uint32_t i = 0; i < subscripts.count; i++) {
        int64_t index;
        if (!reader_evaluate_integer(reader, scalar, subscripts.index[i], &index))
            return false;
        g_string_append_printf(name, "(%" PRId64 ")", index);
    }
    *event = reader_event(reader, name->str, scalar->place);
    return true;
}

void reader_nest(Reader *reader, Node *node, const char *name, NestedGraph nested) {
    nested.graph = plan_nest_graph(reader->plan, node, name, nested.place);
    g_array_append_val(reader->nested, nested);
}
