#include "pair_set.h"

#include <string.h>

enum { MOST_SCANNED = 16 };

static guint hash_key(gconstpointer pair) {
    return g_str_hash(((const Pair *)pair)->key.text);
}

static gboolean same_key(gconstpointer left, gconstpointer right) {
    const char *a = ((const Pair *)left)->key.text;
    const char *b = ((const Pair *)right)->key.text;
    return a[0] == b[0] && strcmp(a, b) == 0;
}

PairSet pair_set_new(Pair *storage, size_t capacity) {
    return (PairSet){.pairs = storage, .index = capacity > MOST_SCANNED ? g_hash_table_new(hash_key, same_key) : NULL};
}

void pair_set_clear(PairSet *set) {
    g_clear_pointer(&set->index, g_hash_table_unref);
}

static Pair *find(const PairSet *set, const Pair *pair) {
    if (set->index)
        return g_hash_table_lookup(set->index, pair);
    for (uint32_t i = 0; i < set->count; i++)
        if (same_key(&set->pairs[i], pair))
            return &set->pairs[i];
    return NULL;
}

Pair *pair_set_add(PairSet *set, const Pair *pair) {
    Pair *earlier = find(set, pair);
    if (earlier)
        return earlier;
    Pair *added = &set->pairs[set->count++];
    *added = *pair;
    if (set->index)
        g_hash_table_add(set->index, added);
    return NULL;
}
