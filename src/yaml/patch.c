// Applies a merge patch to a graph file, and finds the patch between two.
#include "yaml/tree.h"

#include "builder.h"

#include <string.h>

// What a mapping is in a graph file, as far as it takes to tell a node from other things that have a `type`.
typedef enum { ROLE_OTHER, ROLE_FILE, ROLE_GRAPHS, ROLE_GRAPH, ROLE_NODES, ROLE_NODE } Role;

typedef struct {
    Arena *arena;
    bool (*same_type)(const char *, const char *);
} Patching;

// A list is replaced whole, so the nodes under `cases` need no role.
static Role role_under(Role role, const char *key) {
    static const struct {
        Role outer;
        Role inner;
        const char *key; // NULL for any
    } NESTING[] = {
        {ROLE_FILE, ROLE_NODES, "nodes"}, {ROLE_FILE, ROLE_NODES, "setup"},  {ROLE_FILE, ROLE_GRAPHS, "graphs"},
        {ROLE_GRAPHS, ROLE_GRAPH, NULL},  {ROLE_GRAPH, ROLE_NODES, "nodes"}, {ROLE_NODES, ROLE_NODE, NULL},
        {ROLE_NODE, ROLE_NODES, "nodes"}, {ROLE_NODE, ROLE_NODES, "then"},   {ROLE_NODE, ROLE_NODES, "else"},
        {ROLE_NODE, ROLE_NODES, "body"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(NESTING); i++)
        if (NESTING[i].outer == role && (!NESTING[i].key || strcmp(NESTING[i].key, key) == 0))
            return NESTING[i].inner;
    return ROLE_OTHER;
}

static bool changes_type(const Patching *patching, const Value *node, const Value *patch) {
    const Value *before = tree_get(node, "type");
    const Value *after = tree_get(patch, "type");
    return before && after && before->kind == VALUE_SCALAR && after->kind == VALUE_SCALAR &&
           !patching->same_type(before->text, after->text);
}

static bool deletes_anything(const Value *patch) {
    for (uint32_t i = 0; patch->kind == VALUE_MAP && i < patch->count; i++)
        if (patch->pairs[i].value.kind == VALUE_NULL || deletes_anything(&patch->pairs[i].value))
            return true;
    return false;
}

static Value patched(const Patching *patching, const Value *target, const Value *patch, Role role);

// Returns how many `pairs` there are. A pair to be deleted is left with no text in its key.
static uint32_t patch_pairs(const Patching *patching, const Value *target, const Value *patch, Role role, Pair *pairs) {
    g_auto(PairSet) set = pair_set_new(pairs, (size_t)target->count + patch->count);
    for (uint32_t i = 0; i < target->count; i++)
        pair_set_add(&set, &target->pairs[i]);
    g_autoptr(GPtrArray) deleted = g_ptr_array_new();
    for (uint32_t i = 0; i < patch->count; i++) {
        const Pair *change = &patch->pairs[i];
        Pair *earlier = pair_set_add(&set, change);
        Pair *pair = earlier ? earlier : &pairs[set.count - 1];
        if (change->value.kind == VALUE_NULL) {
            g_ptr_array_add(deleted, pair);
            continue;
        }
        pair->value =
            patched(patching, earlier ? &earlier->value : NULL, &change->value, role_under(role, change->key.text));
        if (memcmp(&pair->value.place, &change->value.place, sizeof(Place)) == 0) // replaced, not merged
            pair->key = change->key;
    }
    for (uint32_t i = 0; i < deleted->len; i++)
        ((Pair *)deleted->pdata[i])->key.text = NULL;
    return set.count;
}

static Value patched(const Patching *patching, const Value *target, const Value *patch, Role role) {
    if (patch->kind != VALUE_MAP)
        return *patch;
    const Value empty = {.place = patch->place, .kind = VALUE_MAP};
    if (!target || target->kind != VALUE_MAP || (role == ROLE_NODE && changes_type(patching, target, patch))) {
        if (!deletes_anything(patch))
            return *patch;
        target = &empty;
    }
    Pair *pairs = ARENA_NEW(patching->arena, Pair, (size_t)target->count + patch->count);
    const uint32_t count = patch_pairs(patching, target, patch, role, pairs);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++)
        if (pairs[i].key.text)
            pairs[kept++] = pairs[i];
    return (Value){.place = target->place, .kind = VALUE_MAP, .count = kept, .pairs = pairs};
}

static bool are_equal(const Value *a, const Value *b) {
    if (!a || !b || a->kind != b->kind || a->count != b->count)
        return a == b;
    for (uint32_t i = 0; i < a->count; i++)
        if (a->kind == VALUE_LIST
                ? !are_equal(&a->items[i], &b->items[i])
                : !are_equal(&a->pairs[i].key, &b->pairs[i].key) || !are_equal(&a->pairs[i].value, &b->pairs[i].value))
            return false;
    return a->kind > VALUE_SCALAR || strcmp(a->text, b->text) == 0;
}

static Value difference(Arena *arena, const Value *old, const Value *new, Role role) {
    if (!old || old->kind != VALUE_MAP || new->kind != VALUE_MAP ||
        (role == ROLE_NODE && !are_equal(tree_get(old, "type"), tree_get(new, "type"))))
        return *new;
    g_autoptr(GHashTable) left = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < old->count; i++)
        g_hash_table_insert(left, (gpointer)old->pairs[i].key.text, (gpointer)&old->pairs[i].value);
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(Pair));
    for (uint32_t i = 0; i < new->count; i++) {
        const Pair *pair = &new->pairs[i];
        const Value *before = g_hash_table_lookup(left, pair->key.text);
        g_hash_table_remove(left, pair->key.text);
        if (!are_equal(before, &pair->value))
            g_array_append_val(changes, ((Pair){pair->key, difference(arena, before, &pair->value,
                                                                      role_under(role, pair->key.text))}));
    }
    for (uint32_t i = 0; i < old->count; i++)
        if (g_hash_table_contains(left, old->pairs[i].key.text))
            g_array_append_val(changes, ((Pair){old->pairs[i].key, {.kind = VALUE_NULL, .text = "null"}}));
    return (Value){.kind = VALUE_MAP,
                   .count = changes->len,
                   .pairs = arena_copy(arena, changes->data, changes->len * sizeof(Pair))};
}

Value tree_difference(Arena *arena, const Value *old, const Value *new) {
    return difference(arena, old, new, ROLE_FILE);
}

const Value *tree_patch(Arena *arena, const Value *target, const Value *patch,
                        bool (*same_type)(const char *, const char *)) {
    const Value result = patched(&(Patching){arena, same_type}, target, patch, ROLE_FILE);
    return ARENA_COPY(arena, &result);
}
