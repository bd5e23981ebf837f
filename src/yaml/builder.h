// Assembles values, in the order of the document, into a tree that is within the limits.
#pragma once

#include "yaml/tree.h"

typedef struct TreeBuilder TreeBuilder;

TreeBuilder *tree_builder_new(Arena *arena, Diagnostics *diags);
void tree_builder_free(TreeBuilder *builder);

// Where to write a scalar before adding it. This is the hottest path, and a copy on the way would stall it.
Value *tree_builder_next(TreeBuilder *builder);

// These return false after an error that leaves no usable tree. `anchor` may be NULL. The text of a merge key is
// MERGE_KEY itself.
bool tree_builder_add_scalar(TreeBuilder *builder, const char *anchor);
bool tree_builder_add_alias(TreeBuilder *builder, Place place, const char *anchor);
bool tree_builder_open(TreeBuilder *builder, ValueKind kind, Place place, const char *anchor);
bool tree_builder_close(TreeBuilder *builder, Place closer);

// Once the outermost value is complete.
const Value *tree_builder_finish(TreeBuilder *builder);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TreeBuilder, tree_builder_free)

// Merge keys. They copy pairs, so they are applied only once the whole document is known to be within the limits.
// Until then, a mapping that has one ends with a pair whose key has this very text. Its value is a mapping, or a list
// of mappings.
extern const char MERGE_KEY[];

// Gathers pairs with distinct keys, in time linear in their number.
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
