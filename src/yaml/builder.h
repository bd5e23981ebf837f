// Assembles values, in the order of the document, into a tree that is within the limits.
#pragma once

#include "yaml/tree.h"

typedef struct Builder Builder;

Builder *builder_new(Arena *arena, Diagnostics *diags);
void builder_free(Builder *builder);

// Where to write a scalar before adding it. This is the hottest path, and a copy on the way would stall it.
Value *builder_next(Builder *builder);

// These return false after an error that leaves no usable tree. `anchor` may be NULL. The text of a merge key is
// MERGE_KEY itself.
bool builder_add_scalar(Builder *builder, const char *anchor);
bool builder_add_alias(Builder *builder, Place place, const char *anchor);
bool builder_open(Builder *builder, ValueKind kind, Place place, const char *anchor);
bool builder_close(Builder *builder, Place closer);

// Once the outermost value is complete.
const Value *builder_finish(Builder *builder);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Builder, builder_free)
