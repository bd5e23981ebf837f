// Flat files as trees: making, comparing and writing them.
#include "expand_private.h"

#include <string.h>

const Value *flat_scalar(Arena *arena, const char *text) {
    return arena_copy(arena, &(Value){.kind = VALUE_SCALAR, .text = arena_strdup(arena, text)}, sizeof(Value));
}

const Value *flat_map(Arena *arena, const GArray *pairs) {
    const Value map = {
        .kind = VALUE_MAP, .count = pairs->len, .pairs = arena_copy(arena, pairs->data, pairs->len * sizeof(Pair))};
    return arena_copy(arena, &map, sizeof map);
}

void flat_add_pair(GArray *pairs, const char *key, const Value *value) {
    if (value)
        g_array_append_val(pairs, ((Pair){{.kind = VALUE_SCALAR, .text = key}, *value}));
}

static bool is_replaced(const Value *old, const Value *new) {
    if (!old || old->kind != VALUE_MAP || new->kind != VALUE_MAP)
        return true;
    const Value *type = tree_get(new, "type");
    return type && type->kind == VALUE_SCALAR && !values_are_equal(type, tree_get(old, "type"));
}

const Value *flat_difference(Arena *arena, const Value *old, const Value *new) {
    static const Value DELETED = {.kind = VALUE_NULL, .text = "null"};
    g_autoptr(GHashTable) left = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; old && i < old->count; i++)
        g_hash_table_insert(left, (gpointer)old->pairs[i].key.text, (gpointer)&old->pairs[i].value);
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(Pair));
    for (uint32_t i = 0; new &&i < new->count; i++) {
        const Pair *pair = &new->pairs[i];
        const Value *before = g_hash_table_lookup(left, pair->key.text);
        g_hash_table_remove(left, pair->key.text);
        if (!values_are_equal(before, &pair->value))
            flat_add_pair(changes, pair->key.text,
                          is_replaced(before, &pair->value) ? &pair->value
                                                            : flat_difference(arena, before, &pair->value));
    }
    for (uint32_t i = 0; old && i < old->count; i++)
        if (g_hash_table_contains(left, old->pairs[i].key.text))
            flat_add_pair(changes, old->pairs[i].key.text, &DELETED);
    return changes->len ? flat_map(arena, changes) : NULL;
}

static bool opens_block(const char *key) {
    static const char *const KEYS[] = {"modules", "buffers", "semaphores", "graphs",  "setup",  "nodes",
                                       "spans",   "expect",  "save",       "updates", "source", "then",
                                       "else",    "body",    "cases",      NULL};
    return g_strv_contains(KEYS, key);
}

// The layout is that of expand_plan: a line for each entry of a section, and for each key beside nested nodes.
static void write_value(Writer *writer, const Value *value, bool is_block) {
    if (value->kind == VALUE_NULL) {
        writer_null(writer);
    } else if (value->kind == VALUE_SCALAR) {
        writer_text(writer, value->text);
    } else if (value->kind == VALUE_LIST) {
        writer_begin_list(writer, is_block ? LAYOUT_BLOCK : LAYOUT_FLOW);
        for (uint32_t i = 0; i < value->count; i++)
            write_value(writer, &value->items[i], is_block);
        writer_end_list(writer);
    } else {
        for (uint32_t i = 0; i < value->count && !is_block; i++)
            is_block = opens_block(value->pairs[i].key.text);
        writer_begin_map(writer, is_block ? LAYOUT_BLOCK : LAYOUT_FLOW);
        for (uint32_t i = 0; i < value->count; i++) {
            writer_text(writer, value->pairs[i].key.text);
            write_value(writer, &value->pairs[i].value, opens_block(value->pairs[i].key.text));
        }
        writer_end_map(writer);
    }
}

GString *flat_text(const Value *root) {
    Writer *writer = writer_new();
    write_value(writer, root, true);
    return writer_finish(writer);
}
