// Looks things up in a tree, sorts a mapping, and gathers pairs with distinct keys.
#include "yaml/tree.h"

#include "builder.h"

#include <stdlib.h>
#include <string.h>

const Pair *tree_find(const Value *map, const char *key) {
    if (!map || map->kind != VALUE_MAP)
        return NULL;
    for (uint32_t i = 0; i < map->count; i++)
        if (map->pairs[i].key.text[0] == key[0] && strcmp(map->pairs[i].key.text, key) == 0)
            return &map->pairs[i];
    return NULL;
}

const Value *tree_get(const Value *map, const char *key) {
    const Pair *pair = tree_find(map, key);
    return pair && pair->value.kind != VALUE_NULL ? &pair->value : NULL;
}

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

Place tree_place_within(const Value *scalar, uint32_t offset, uint32_t length) {
    Place place = scalar->place;
    if (scalar->kind != VALUE_SCALAR || scalar->style == SCALAR_BLOCK)
        return place;
    // The text stands in the source as it is only if no escape or line break has changed its length.
    const char *text = scalar->text;
    const uint32_t quote = scalar->style == SCALAR_QUOTED;
    const size_t size = strnlen(text, (size_t)UINT16_MAX * 4);
    if (offset > size || g_utf8_strlen(text, (gssize)size) + quote + quote != place.width)
        return place;
    place.column += quote + (uint32_t)g_utf8_strlen(text, offset);
    place.width = (uint16_t)g_utf8_strlen(text + offset, length);
    return place;
}

const char *tree_kind_name(const Value *value) {
    static const char *const NAMES[] = {
        [VALUE_NULL] = "null", [VALUE_SCALAR] = "a scalar", [VALUE_LIST] = "a list", [VALUE_MAP] = "a mapping"};
    return NAMES[value->kind];
}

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
