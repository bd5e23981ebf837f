// What the sections of the resolver share: declaring a name, blaming a node and visiting scalars.
#include "resolver.h"

#include <string.h>

Binding *declare_name(Resolver *resolver, Scope *scope, const Value *key, BindingKind kind) {
    if (!scope->table)
        scope->table = g_hash_table_new(g_str_hash, g_str_equal);
    for (const Scope *outer = scope; outer; outer = outer->parent) {
        const bool is_shared = outer->table && outer != &resolver->launched_scope;
        const Binding *other = is_shared ? g_hash_table_lookup(outer->table, key->text) : NULL;
        if (!other)
            continue;
        if (kind == BINDING_FAILED || other->kind == BINDING_FAILED)
            return NULL;
        Diagnostic *error = diag_error(resolver->reader.diags, DIAG_DUPLICATE_KEY, key->place, "'%s' already names %s",
                                       key->text, binding_noun(other));
        diag_help(error,
                  "params, buffers, graphs, and alloc, conditional and device-updatable nodes share one namespace");
        if (other->place.line)
            diag_note(error, other->place, "it is defined here");
        return NULL;
    }
    Binding *binding = ARENA_NEW(resolver->reader.syntax, Binding, 1);
    *binding = (Binding){.name = key->text, .place = key->place, .kind = kind, .home = scope};
    g_hash_table_insert(scope->table, (gpointer)key->text, binding);
    return binding;
}

void blame_node(const Plan *plan, const Node *node, uint32_t mark, Diagnostics *diags) {
    if (mark == diag_count(diags))
        return;
    g_autofree char *path = node_path(plan, node);
    for (; mark < diag_count(diags); mark++)
        diag_node(diag_at(diags, mark), path);
}

void visit_scalars(const Value *value, const char *key, ScalarVisitor *visit, GHashTable *found) {
    if (value->kind == VALUE_SCALAR)
        visit(key, value->text, found);
    for (uint32_t i = 0; i < value->count; i++) {
        if (value->kind == VALUE_LIST)
            visit_scalars(&value->items[i], NULL, visit, found);
        else
            visit_scalars(&value->pairs[i].value, value->pairs[i].key.text, visit, found);
    }
}
