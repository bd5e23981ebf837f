#include "yaml_fixture.h"

static bool same_type(const char *a, const char *b) {
    return g_ascii_strcasecmp(a, b) == 0;
}

static const Value *patch_first_with_second(const Parsed *parsed) {
    assert_diagnostics(parsed->diags, "");
    return tree_patch(parsed->arena, &parsed->root->items[0], &parsed->root->items[1], same_type);
}

static void assert_patched(const char *target, const char *patch, const char *expected) {
    g_autofree char *text = g_strdup_printf("[%s, %s]", target, patch);
    g_auto(Parsed) parsed = parse(text);
    assert_tree(patch_first_with_second(&parsed), expected);
    assert_tree(&parsed.root->items[0], target);
}

static void test_merging(void) {
    assert_patched("{a: 1, b: {c: 2, d: 3}}", "{b: {c: 4}, e: 5}", "{a: 1, b: {c: 4, d: 3}, e: 5}");
    assert_patched("{a: 1, b: 2}", "{a: ~, c: ~}", "{b: 2}");
    assert_patched("{a: [1, 2]}", "{a: [null, {b: ~}]}", "{a: [NULL, {b: NULL}]}");
    assert_patched("{a: 1, b: {c: 2}}", "{a: {x: {y: ~}, z: 1}, b: 3}", "{a: {x: {}, z: 1}, b: 3}");
    assert_patched("{a: 1}", "{}", "{a: 1}");
    g_auto(Parsed) parsed = parse("{a: 1, b: ~}");
    assert_tree(tree_patch(parsed.arena, NULL, parsed.root, same_type), "{a: 1}");
}

// `path` has @ where the mapping with a `type` stands.
static void assert_type_change(const char *path, const char *expected) {
    const char *const fills[] = {"{type: a, old: 1}", "{type: b}", expected};
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) halves = g_strsplit(path, "@", 2);
    for (size_t i = 0; i < G_N_ELEMENTS(fills); i++)
        g_ptr_array_add(texts, g_strjoinv(fills[i], halves));
    assert_patched(texts->pdata[0], texts->pdata[1], texts->pdata[2]);
}

static void test_new_type_replaces_a_node(void) {
    const char *const paths[] = {
        "{nodes: {n: @}}",
        "{nodes: {type: @}}",
        "{graphs: {g: {nodes: {n: @}}}}",
        "{nodes: {c: {nodes: {d: {then: {e: {else: {f: {body: {n: @}}}}}}}}}}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        assert_type_change(paths[i], "{type: b}");
    assert_patched("{nodes: {n: {type: a, old: 1}}}", "{nodes: {n: {type: A}}}", "{nodes: {n: {type: A, old: 1}}}");
}

static void test_other_things_named_type(void) {
    const char *const paths[] = {
        "{params: @}",
        "{modules: {body: {defines: @}}}",
        "{nodes: {body: {let: @}}}",
        "{nodes: {nodes: {values: @}}}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        assert_type_change(paths[i], "{type: b, old: 1}");
}

static void test_places_and_sharing(void) {
    g_auto(Parsed) parsed = parse("- {kept: {a: 1}, merged: {a: 1}, replaced: 1}\n- {merged: {b: 2}, replaced: 2}\n");
    const Pair *pairs = patch_first_with_second(&parsed)->pairs;
    g_assert_true(pairs[0].value.pairs == parsed.root->items[0].pairs[0].value.pairs);
    g_assert_cmpuint(pairs[1].key.place.line, ==, 1);
    g_assert_cmpuint(pairs[1].value.pairs[1].value.place.line, ==, 2);
    g_assert_cmpuint(pairs[2].key.place.line, ==, 2);
}

static void test_huge_mapping(void) {
    enum { KEYS = 300000 };
    g_autoptr(GString) text = g_string_new("- {");
    for (int i = 0; i < KEYS; i++)
        g_string_append_printf(text, "k%d: old,", i);
    g_string_append(text, "}\n- {");
    for (int i = KEYS - 1; i >= 0; i--)
        g_string_append_printf(text, "k%d: %s,", i, i % 2 ? "new" : "~");
    g_auto(Parsed) parsed = parse(g_string_append(text, "}")->str);
    const Value *result = patch_first_with_second(&parsed);
    g_assert_cmpuint(result->count, ==, KEYS / 2);
    g_assert_null(tree_find(result, "k1000"));
    assert_tree(tree_get(result, "k1001"), "new");
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/patch/merging", test_merging);
    g_test_add_func("/patch/new-type-replaces-a-node", test_new_type_replaces_a_node);
    g_test_add_func("/patch/other-things-named-type", test_other_things_named_type);
    g_test_add_func("/patch/places-and-sharing", test_places_and_sharing);
    g_test_add_func("/patch/huge-mapping", test_huge_mapping);
    return g_test_run();
}
