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
