#include "reader/scope.h"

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
        [BINDING_NODES] = "an alloc or conditional node",
    };
    return NOUNS[binding->kind];
}
