// What the sections of the resolver share: sorting a mapping, declaring a name and visiting scalars.
#include "resolver.h"

#include <stdlib.h>
#include <string.h>

// Most names differ in their first bytes, so a million are sorted without a visit to their text.
typedef struct {
    uint64_t prefix;
    const Pair *pair;
} SortEntry;

static int compare_entries(const void *left, const void *right) {
    const SortEntry *a = left;
    const SortEntry *b = right;
    if (a->prefix != b->prefix)
        return a->prefix < b->prefix ? -1 : 1;
    return strcmp(a->pair->key.text, b->pair->key.text);
}

const Pair **sorted_pairs(const Value *map) {
    const uint32_t count = pair_count(map);
    g_autofree SortEntry *entries = g_new(SortEntry, count + 1);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t prefix = 0;
        memcpy(&prefix, map->pairs[i].key.text, strnlen(map->pairs[i].key.text, sizeof prefix));
        entries[i] = (SortEntry){GUINT64_FROM_BE(prefix), &map->pairs[i]};
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    const Pair **pairs = g_new0(const Pair *, count + 1);
    for (uint32_t i = 0; i < count; i++)
        pairs[i] = entries[i].pair;
    return pairs;
}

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
        diag_help(error, "params, buffers, graphs, and alloc and conditional nodes share one namespace");
        if (other->place.line)
            diag_note(error, other->place, "it is defined here");
        return NULL;
    }
    Binding *binding = ARENA_NEW(resolver->reader.syntax, Binding, 1);
    *binding = (Binding){.name = key->text, .place = key->place, .kind = kind, .home = scope};
    g_hash_table_insert(scope->table, (gpointer)key->text, binding);
    return binding;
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
