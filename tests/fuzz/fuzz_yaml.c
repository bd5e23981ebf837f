// Parses any bytes, patches the tree with its own parts, and writes its keys as YAML that must read back the same.
#include "yaml/tree.h"
#include "yaml/writer.h"

#include <string.h>

// An alias costs nothing to parse, but a patch works through each one.
enum { MOST_PATCHED_BYTES = 200 };

static bool same_type(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

static void check_round_trip(Arena *arena, const Value *map) {
    Writer *writer = writer_new(0);
    writer_begin_list(writer, LAYOUT_BLOCK);
    for (uint32_t i = 0; i < map->count; i++)
        writer_text(writer, map->pairs[i].key.text);
    writer_end_list(writer);
    g_autoptr(GBytes) bytes = g_string_free_to_bytes(writer_finish(writer));
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    const Value *list = tree_parse(arena, "written", bytes, diags);
    g_assert_cmpuint(diag_count(diags), ==, 0);
    g_assert_cmpuint(list->count, ==, map->count);
    for (uint32_t i = 0; i < map->count; i++)
        g_assert_cmpstr(list->items[i].text, ==, map->pairs[i].key.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);
    const Value *root = tree_parse(arena, "input", bytes, diags);
    g_assert_true(root || diag_error_count(diags));
    FILE *nowhere = fopen("/dev/null", "we");
    diag_print(diags, nowhere);
    fclose(nowhere);
    if (!root || root->kind != VALUE_MAP)
        return 0;
    check_round_trip(arena, root);
    for (uint32_t i = 0; size <= MOST_PATCHED_BYTES && i < root->count; i++)
        tree_patch(arena, root, &root->pairs[i].value, same_type);
    return 0;
}
