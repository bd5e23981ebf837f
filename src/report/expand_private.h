// What the parts of `expand` share.
#pragma once

#include "nodes/nodes.h"
#include "report/expand.h"

typedef struct {
    NodeWriter out;
    const char *const *nodes; // their flat names
    const char *folder;
    Arena *arena;
} Flat;

// Sets the names of nodes, buffers, handles and events.
void flat_choose_names(Flat *flat);
// The mapping of a graph's nodes.
void flat_write_nodes(const Flat *flat, uint32_t graph);
void flat_write_modules(const Flat *flat);
void flat_write_buffers(const Flat *flat);
// `expect` and `save`.
void flat_write_results(const Flat *flat);
// A scalar for a path that starts from the working directory.
void flat_write_path(const Flat *flat, const char *path);

// Opens a section unless it has no entries, and returns whether it did.
static inline bool flat_begin_section(const Flat *flat, const char *key, uint32_t entries) {
    if (entries) {
        writer_text(flat->out.writer, key);
        writer_begin_map(flat->out.writer, LAYOUT_BLOCK);
    }
    return entries;
}

const Value *flat_scalar(Arena *arena, const char *text);
// `pairs` holds Pair.
const Value *flat_map(Arena *arena, const GArray *pairs);
// Adds nothing for a NULL value. The key is not copied.
void flat_add_pair(GArray *pairs, const char *key, const Value *value);
// The merge patch that makes one mapping of another, or NULL if they are the same. Either may be NULL.
const Value *flat_difference(Arena *arena, const Value *old, const Value *new);
GString *flat_text(const Value *root);

// One value for several that differ in their numbers, of which `counter`, a param, chooses one by its position.
typedef struct {
    Arena *arena;
    const char *counter;
    const char *conflict; // set to the path of a key whose values no expression can choose between
} Blend;

// A value may be NULL, for a key that is absent. Returns NULL if all are, or after a conflict.
const Value *blend_values(Blend *blend, const char *key, const Value *const *values, uint32_t count);
bool values_are_equal(const Value *a, const Value *b);
