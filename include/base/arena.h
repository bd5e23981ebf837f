// Memory that is freed all at once. Running out of memory is fatal, as it is in GLib.
#pragma once

#include <glib.h>
#include <stddef.h>

typedef struct Arena Arena;

Arena *arena_new(void);
void arena_free(Arena *arena);
// Forgets every allocation and keeps one block for reuse.
void arena_reset(Arena *arena);
// The size of its blocks.
size_t arena_bytes(const Arena *arena);

// Zeroed, and aligned for any type of that size.
void *arena_alloc(Arena *arena, size_t bytes);
void *arena_copy(Arena *arena, const void *data, size_t bytes);
char *arena_strndup(Arena *arena, const char *text, size_t length);
char *arena_strdup(Arena *arena, const char *text);
char *arena_printf(Arena *arena, const char *format, ...) G_GNUC_PRINTF(2, 3);
// `memory`, from g_malloc, is now freed with the arena.
void arena_adopt(Arena *arena, void *memory);

#define ARENA_NEW(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (count)))

#define ARENA_COPY(arena, object) arena_copy(arena, object, sizeof *(object))

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arena, arena_free)
