// YAML as an immutable tree with a place on every value. Aliases share their target; merge keys are already applied.
#pragma once

#include "base/arena.h"
#include "base/diag.h"

// A null is a plain scalar that is empty, ~ or null. It keeps its text.
typedef enum { VALUE_NULL, VALUE_SCALAR, VALUE_LIST, VALUE_MAP } ValueKind;
typedef enum { SCALAR_PLAIN, SCALAR_QUOTED, SCALAR_BLOCK } ScalarStyle;

typedef struct Pair Pair;

typedef struct Value {
    Place place;
    uint32_t count : 28; // items or pairs; 0 for a scalar
    ValueKind kind : 2;
    ScalarStyle style : 2;
    union {
        const char *text;
        const struct Value *items;
        const Pair *pairs; // as written; keys are distinct, and each has `text`
    };
} Value;

struct Pair {
    Value key;
    Value value;
};

// The bytes of a file, or of standard input for "-". Reports at `place` a file that is unreadable or too large.
GBytes *tree_read_file(const char *path, Place place, Diagnostics *diags);
// Registers `bytes` as the source `name` and parses its one document. NULL if there is no usable tree; after an error
// that leaves one, such as a duplicate key, the tree is returned.
const Value *tree_parse(Arena *arena, const char *name, GBytes *bytes, Diagnostics *diags);

// NULL if `map` is NULL, is no mapping or lacks the key. A null value is returned as it is.
const Pair *tree_find(const Value *map, const char *key);
// As tree_find, for the value, and NULL for a null.
const Value *tree_get(const Value *map, const char *key);

// The pairs of a mapping, which may be NULL, sorted by key. The caller frees the array.
const Pair **sorted_pairs(const Value *map);

static inline uint32_t pair_count(const Value *map) {
    return map ? map->count : 0;
}

// Where a list is expected, one item may stand alone. NULL has no items.
static inline uint32_t tree_item_count(const Value *value) {
    return !value ? 0 : value->kind == VALUE_LIST ? value->count : 1;
}

static inline const Value *tree_item(const Value *value, uint32_t index) {
    return value->kind == VALUE_LIST ? &value->items[index] : value;
}

// The place of some bytes of a scalar's text where that can be told, else the scalar's.
Place tree_place_within(const Value *scalar, uint32_t offset, uint32_t length);
// "a mapping", "a list", "a scalar" or "null".
const char *tree_kind_name(const Value *value);

// The patch that makes one graph file of another, which has no keys if they are the same. Neither has a null in a
// mapping.
Value tree_difference(Arena *arena, const Value *old, const Value *new);

// RFC 7386. Untouched parts are shared, and values keep their places. `target` may be NULL. A patch that changes a
// mapping's `type` replaces that mapping; `same_type` says whether two spellings mean one type.
const Value *tree_patch(Arena *arena, const Value *target, const Value *patch,
                        bool (*same_type)(const char *, const char *));
