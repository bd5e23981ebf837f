// An arena hands out memory from blocks that double in size.
#include "base/arena.h"

#include "base/macros.h"

#include <stdalign.h>
#include <string.h>

enum { FIRST_BLOCK_BYTES = 4096, LARGEST_BLOCK_BYTES = 1 << 20 };

typedef struct ArenaBlock {
    struct ArenaBlock *previous;
    size_t size;
    alignas(max_align_t) char bytes[];
} ArenaBlock;

struct Arena {
    ArenaBlock *block;
    size_t used;
    GSList *adopted;
};

static void free_blocks(ArenaBlock *block) {
    while (block) {
        ArenaBlock *previous = block->previous;
        g_free(block);
        block = previous;
    }
}

static void add_block(Arena *arena, size_t size) {
    ArenaBlock *block = g_malloc(sizeof(ArenaBlock) + size);
    block->previous = arena->block;
    block->size = size;
    arena->block = block;
    arena->used = 0;
}

Arena *arena_new(void) {
    Arena *arena = g_new0(Arena, 1);
    add_block(arena, FIRST_BLOCK_BYTES);
    return arena;
}

void arena_free(Arena *arena) {
    if (!arena)
        return;
    free_blocks(arena->block);
    g_slist_free_full(arena->adopted, g_free);
    g_free(arena);
}

void arena_reset(Arena *arena) {
    free_blocks(arena->block->previous);
    g_clear_slist(&arena->adopted, g_free);
    arena->block->previous = NULL;
    arena->used = 0;
}

size_t arena_bytes(const Arena *arena) {
    size_t bytes = 0;
    for (const ArenaBlock *block = arena->block; block; block = block->previous)
        bytes += block->size;
    return bytes;
}

static char *take(Arena *arena, size_t bytes, size_t alignment) {
    size_t start = (arena->used + alignment - 1) & ~(alignment - 1);
    if (start + bytes > arena->block->size) {
        add_block(arena, MAX(bytes, MIN(arena->block->size * 2, (size_t)LARGEST_BLOCK_BYTES)));
        start = 0;
    }
    arena->used = start + bytes;
    return arena->block->bytes + start;
}

// A type's size is a multiple of its alignment.
static size_t alignment_for(size_t bytes) {
    return bytes % alignof(max_align_t) == 0 ? alignof(max_align_t) : sizeof(void *);
}

void *arena_alloc(Arena *arena, size_t bytes) {
    return memset(take(arena, bytes, alignment_for(bytes)), 0, bytes);
}

void *arena_copy(Arena *arena, const void *data, size_t bytes) {
    char *copy = take(arena, bytes, alignment_for(bytes));
    return bytes ? memcpy(copy, data, bytes) : copy;
}

void arena_adopt(Arena *arena, void *memory) {
    arena->adopted = g_slist_prepend(arena->adopted, memory);
}

char *arena_strndup(Arena *arena, const char *text, size_t length) {
    char *copy = take(arena, length + 1, 1);
    memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *arena_strdup(Arena *arena, const char *text) {
    return arena_strndup(arena, text, strlen(text));
}

char *arena_printf(Arena *arena, const char *format, ...) {
    g_autofree char *text = FORMAT_ARGUMENTS(format);
    return arena_strdup(arena, text);
}
