// Merge keys. They copy pairs, so they are applied only once the whole document is known to be within the limits.
#pragma once

#include "yaml/tree.h"

// Until then, a mapping that has one ends with a pair whose key has this very text. Its value is a mapping, or a list
// of mappings.
extern const char MERGE_KEY[];

// Changes a tree that is still being made, in place.
void merge_apply(Arena *arena, Value *value);
