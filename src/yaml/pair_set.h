// Gathers pairs with distinct keys, in time linear in their number.
#pragma once

#include "yaml/tree.h"

typedef struct {
    Pair *pairs;
    uint32_t count;
    GHashTable *index; // NULL where a scan is faster
} PairSet;

// `storage` has room for `capacity` pairs. It may be where the added pairs come from, if they come in order.
PairSet pair_set_new(Pair *storage, size_t capacity);
void pair_set_clear(PairSet *set);
// Appends `pair` and returns NULL, or returns the pair that already has its key.
Pair *pair_set_add(PairSet *set, const Pair *pair);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PairSet, pair_set_clear)
