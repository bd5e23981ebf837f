#include "base/limits.h"
#include "yaml_fixture.h"

#include <glib/gstdio.h>
#include <unistd.h>

static void assert_reads_as(const char *text, const char *expected) {
    g_auto(Parsed) parsed = parse(text);
    assert_diagnostics(parsed.diags, "");
    assert_tree(parsed.root, expected);
}

static void assert_refused(const char *text, const char *pattern) {
    g_auto(Parsed) parsed = parse(text);
    assert_diagnostics(parsed.diags, pattern);
    g_assert_null(parsed.root);
}

static void assert_recovers(const char *text, const char *pattern, const char *expected) {
    g_auto(Parsed) parsed = parse(text);
    assert_diagnostics(parsed.diags, pattern);
    assert_tree(parsed.root, expected);
}

static void assert_place(Place place, const char *expected) {
    g_autofree char *text = g_strdup_printf("%u:%u+%u", place.line, place.column, place.width);
    g_assert_cmpstr(text, ==, expected);
}

static void test_scalars(void) {
    assert_reads_as("[~, null, '', 'null', Null, no, 010]", "[NULL, NULL, , null, Null, no, 010]");
    assert_reads_as("{a: , b: !!str null, c: !!null '', d: ! null, e: !!int 3}",
                    "{a: NULL, b: null, c: NULL, d: null, e: 3}");
    assert_reads_as("null: 1\n~: 2", "{null: 1, ~: 2}");
    assert_reads_as("---\n", "NULL");
    g_auto(Parsed) parsed = parse("- a\n- 'a'\n- |\n  a\n- >\n  a\n");
    const ScalarStyle styles[] = {SCALAR_PLAIN, SCALAR_QUOTED, SCALAR_BLOCK, SCALAR_BLOCK};
    for (uint32_t i = 0; i < G_N_ELEMENTS(styles); i++)
        g_assert_cmpint(parsed.root->items[i].style, ==, styles[i]);
}

static void test_lookup(void) {
    g_auto(Parsed) parsed = parse("{one: x, none: ~, two: [y, z]}");
    g_assert_nonnull(tree_find(parsed.root, "none"));
    g_assert_null(tree_get(parsed.root, "none"));
    g_assert_null(tree_find(parsed.root, "on"));
    g_assert_null(tree_find(tree_get(parsed.root, "two"), "y"));
    g_assert_null(tree_get(NULL, "one"));
    assert_tree(tree_item(tree_get(parsed.root, "one"), 0), "x");
    assert_tree(tree_item(tree_get(parsed.root, "two"), 1), "z");
}

static void test_places(void) {
    g_auto(Parsed) parsed = parse("é: [ab, 'ü + n']\nescaped: \"\\t + n\"\nfolded: a\n  + n\nplain: é + nn\n");
    const Pair *pairs = parsed.root->pairs;
    assert_place(pairs[0].key.place, "1:1+1");
    assert_place(pairs[0].value.place, "1:4+13");
    assert_place(pairs[0].value.items[0].place, "1:5+2");
    assert_place(tree_place_within(&pairs[0].value.items[1], 5, 1), "1:14+1");
    assert_place(tree_place_within(&pairs[1].value, 4, 1), "2:10+8");
    assert_place(tree_place_within(&pairs[2].value, 4, 1), "3:9+1");
    assert_place(tree_place_within(&pairs[3].value, 5, 2), "5:12+2");
    assert_place(tree_place_within(&pairs[3].value, 7, 1), "5:14+0");
}

static void test_ways_of_saving(void) {
    assert_reads_as("\xef\xbb\xbf---\r\na:\r\n  - |\r\n    x\r\n    y\r\n...\r\n", "{a: [x\ny\n]}");
    assert_reads_as("{\n\t\"a\":\t[\n\t\t1,\n\t\tnull\n\t],\n\t\"b\":\"x\\/y\"\n}\n", "{a: [1, NULL], b: x/y}");
    g_auto(Parsed) json = parse("{\"a\": \"\\ud83d\\ude00\\\"\\\\ud83d\\u00e9\", \"b\": 1}");
    assert_diagnostics(json.diags, "");
    assert_tree(json.root, "{a: 😀\"\\ud83dé, b: 1}");
    assert_place(json.root->pairs[1].key.place, "1:38+3");
    assert_refused("{\"a\": \"\\ud83d\"}", "1:10 syntax: this escape is not a whole character*");
}

static void test_utf16(void) {
    const char *const encodings[] = {"UTF-16LE", "UTF-16BE"};
    for (size_t i = 0; i < G_N_ELEMENTS(encodings); i++) {
        size_t size = 0;
        g_autofree char *text =
            g_convert("\xef\xbb\xbf# é\r\nk: [😀, xy]", -1, encodings[i], "UTF-8", NULL, &size, NULL);
        g_auto(Parsed) whole = parse_bytes(text, size);
        assert_tree(whole.root, "{k: [😀, xy]}");
        g_autofree char *line = diag_source_line(whole.diags, whole.root->place.source, 2);
        g_assert_cmpstr(line, ==, "k: [😀, xy]");
        g_auto(Parsed) cut = parse_bytes(text, size - 1);
        assert_diagnostics(cut.diags, "2:10 syntax: this byte is not valid UTF-16*");
        text[size - 4] = text[size - 3] = (char)0xdc;
        g_auto(Parsed) broken = parse_bytes(text, size);
        assert_diagnostics(broken.diags, "2:9 syntax: this byte is not valid UTF-16*");
    }
}

static void test_slips(void) {
    static const char *const CASES[][2] = {
        {"", "1:1 syntax: the file is empty*"},
        {"# nothing\n", "1:1 syntax: the file is empty*"},
        {"nodes:\n\ta: 1\n", "2:1 syntax: a tab cannot indent*spaces*"},
        {"a:\n  b: 1\n\tc: 2\n", "3:1 syntax: a tab cannot indent*"},
        {"a: |\n\tint x;\n", "2:1 syntax: a tab cannot indent*"},
        {"a: 1\r\né: caf\xe9 noir\n", "2:7 syntax: this byte is not valid UTF-8*Latin-1*"},
        {"a: caf\xe9", "1:7 syntax: this byte is not valid UTF-8*"},
        {"a: 1\nb: \x1b\n", "2:4 syntax: the control character U+001B*"},
        {"print: sum: 3\n", "1:11 syntax: unquoted text cannot hold ': '*quotes*"},
        {"a: {print: sum: 3}\n", "1:15 syntax: *cannot hold ':'*quotes*"},
        {"a: {print: sum {x}}\n", "1:16 syntax: *cannot hold '{'*quotes*"},
        {"print: {x} done\n", "1:12 syntax: unexpected text after*quotes*"},
        {"args: [x[0]]\n", "1:9 syntax: *cannot hold '['*x(0)*"},
        {"a: {b: 1\nc: 2\n", "2:2 syntax: expected ',' or '}'*| 1:4 the bracket opens here"},
        {"a: [1,, 2]\n", "1:7 syntax: expected a value*comma*"},
        {"a:\n    b: 1\n  c: 2\n", "3:3 syntax: this line does not line up*"},
        {"a:\n  b: 1\n    c: 2\n", "3:6 syntax: a key cannot start here*indentation*"},
        {"a: 1\nb:2\nc: 3\n", "2:1 syntax: expected ':' and a space*"},
        {"  a: 1\nb: 2\n", "2:1 syntax: unexpected text after the end of the document*"},
        {"a: 'open\nb: 2\n", "1:4 syntax: this quote is never closed*"},
        {"a: \"C:\\data\"\n", "1:7 syntax: unknown escape*single quotes*"},
        {"a: * 2\n", "1:4 syntax: *alias*quotes*"},
        {"a: @b\n", "1:4 syntax: unquoted text cannot start with*"},
        {"a: - b\n", "1:4 syntax: a list cannot start here*"},
        {"a: | int x;\n", "1:6 syntax: text cannot follow*"},
        {"%YAML 9.9\n---\n", "1:1 syntax: invalid YAML: *"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_refused(CASES[i][0], CASES[i][1]);
}

static void test_errors_that_leave_a_tree(void) {
    assert_recovers("a: 1\nb: 2\n'a': 3\n", "3:1 duplicate-key: duplicate key 'a' | 1:1 first*", "{a: 1, b: 2}");
    assert_recovers("{n: 1,000,000}", "1:11 duplicate-key: *comma*", "{n: 1, 000: NULL}");
    assert_recovers("a: 1\n---\nb: 2\n", "2:1 syntax: a second document*", "{a: 1}");
    assert_recovers("[!x a, !!python/tuple [b]]", "1:2 syntax: unknown tag '!x'*\n1:8 *'!!python/tuple'*", "[a, [b]]");
    assert_recovers("{[a]: 1, b: 2}", "1:2 syntax: a key must be a scalar, not a list*", "{b: 2}");
    assert_recovers("[\"a\\0b\"]", "1:2 syntax: *NUL*", "[a]");
    assert_recovers("{<<: x, a: 1}", "1:2 syntax: '<<' merges *not a scalar*", "{a: 1}");
    assert_recovers("{<<: {a: 1}, <<: {b: 2}}", "1:14 duplicate-key: *<<: [*", "{a: 1}");
}

static void test_aliases(void) {
    g_auto(Parsed) parsed = parse("[&a [x], *a]");
    g_assert_true(parsed.root->items[0].items == parsed.root->items[1].items);
    assert_reads_as("[&a 1, *a, &a [&a 2], *a, {*a : 3}]", "[1, 1, [2], 2, {2: 3}]");
    assert_refused("a: &fill 1\nb: *fil\n", "2:4 unknown-name: *did you mean 'fill'*");
    assert_refused("a: &a\n  b: [*a]\n", "2:7 cycle: *| 1:4 *");
    assert_refused("&a {<<: *a}", "1:9 cycle: *");
}

static void test_merge_keys(void) {
    assert_reads_as("[&a {x: 1, y: 1}, {<<: *a, y: ~}]", "[{x: 1, y: 1}, {y: NULL, x: 1}]");
    assert_reads_as("{<<: [{x: 1}, {x: 2, y: 2}], z: 3}", "{z: 3, x: 1, y: 2}");
    assert_reads_as("[&a {<<: {x: 1}}, &b {<<: *a, y: [*a]}, *b]",
                    "[{x: 1}, {y: [{x: 1}], x: 1}, {y: [{x: 1}], x: 1}]");
    assert_reads_as("{a: 1, <<: [], b: <<}", "{a: 1, b: <<}");
    assert_reads_as("{'<<': {x: 1}}", "{<<: {x: 1}}");
    assert_reads_as("{!!merge <<: {x: 1}}", "{x: 1}");
}

static char *nested(size_t depth, const char *inside) {
    g_autofree char *openers = g_strnfill(depth, '[');
    g_autofree char *closers = g_strnfill(depth, ']');
    return g_strconcat(openers, inside, closers, NULL);
}

static void test_depth(void) {
    g_autofree char *deepest = nested(LIMIT_DEPTH, "x");
    assert_reads_as(deepest, deepest);
    g_autofree char *far_too_deep = nested(1000000, "x");
    assert_refused(far_too_deep, "1:65 limit: *64");

    g_autofree char *anchored = nested(LIMIT_DEPTH - 1, "x");
    g_autofree char *fits = g_strdup_printf("- &a %s\n- *a\n", anchored);
    g_auto(Parsed) parsed = parse(fits);
    assert_diagnostics(parsed.diags, "");
    g_autofree char *through_alias = g_strconcat(fits, "- [*a]\n", NULL);
    assert_refused(through_alias, "3:4 limit: *64");
}

static void test_merges_add_no_depth(void) {
    g_autoptr(GString) text = g_string_new("- &a {x: 1}\n");
    for (int i = 0; i < 4 * LIMIT_DEPTH; i++)
        g_string_append_printf(text, i % 2 ? "- &m%d {<<: [*%s%.0d]}\n" : "- &m%d {<<: *%s%.0d}\n", i + 1,
                               i ? "m" : "a", i);
    g_auto(Parsed) parsed = parse(text->str);
    assert_diagnostics(parsed.diags, "");
    assert_tree(&parsed.root->items[parsed.root->count - 1], "{x: 1}");
}

static GString *numbered_keys(uint32_t count) {
    GString *text = g_string_new(NULL);
    for (uint32_t i = 0; i < count; i++)
        g_string_append_printf(text, "k%u: 1,", i);
    return text;
}

static void test_bombs(void) {
    g_autoptr(GString) aliases = g_string_new("- &a0 [x, x]\n");
    for (int i = 1; i < 60; i++)
        g_string_append_printf(aliases, "- &a%d [*a%d, *a%d]\n", i, i - 1, i - 1);
    assert_refused(aliases->str, "25:* limit: *100,000,000 values");

    // Were these merged as they are read, they would take gigabytes before the limit is reached.
    g_autoptr(GString) merges = numbered_keys(10000);
    g_string_append(g_string_prepend(merges, "- &a {"), "}\n");
    for (int i = 0; i < 10000; i++)
        g_string_append(merges, "- {<<: *a, own: 1}\n");
    assert_refused(merges->str, "* limit: *100,000,000 values");
}

static void test_huge_mapping(void) {
    g_autoptr(GString) text = numbered_keys(1000000);
    g_string_append(g_string_prepend(text, "[a, {"), "\nk1: 2}, b]");
    g_auto(Parsed) parsed = parse(text->str);
    assert_diagnostics(parsed.diags, "2:1 duplicate-key: duplicate key 'k1' | 1:12 *");
    assert_tree(&parsed.root->items[0], "a");
    g_assert_cmpuint(parsed.root->items[1].count, ==, 1000000);
    assert_tree(tree_get(&parsed.root->items[1], "k999999"), "1");
    assert_tree(&parsed.root->items[2], "b");
}

static void assert_unreadable(const char *path, const char *pattern) {
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    g_assert_null(tree_read_file(path, NOWHERE, diags));
    assert_diagnostics(diags, pattern);
}

static void test_files(void) {
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "é b.yaml", NULL);
    assert_unreadable(folder, "0:0 file: *a directory*");
    assert_unreadable(path, "0:0 file: cannot read *é b.yaml: No such file*");
    const size_t sizes[] = {0, 1, 1 << 16, 1000000};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autofree char *text = g_strnfill(sizes[i], 'x');
        g_assert_true(g_file_set_contents(path, text, -1, NULL));
        g_autoptr(GBytes) bytes = tree_read_file(path, NOWHERE, NULL);
        g_assert_cmpmem(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), text, sizes[i]);
    }
    g_assert_cmpint(truncate(path, LIMIT_FILE_BYTES + 1), ==, 0);
    assert_unreadable(path, "0:0 limit: *512 MiB*");
    g_unlink(path);
    g_rmdir(folder);
}

static void test_endless_input(void) {
    g_assert_nonnull(freopen("/dev/zero", "rb", stdin));
    assert_unreadable("-", "0:0 limit: standard input *512 MiB*");
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/tree/scalars", test_scalars);
    g_test_add_func("/tree/lookup", test_lookup);
    g_test_add_func("/tree/places", test_places);
    g_test_add_func("/tree/ways-of-saving", test_ways_of_saving);
    g_test_add_func("/tree/utf16", test_utf16);
    g_test_add_func("/tree/slips", test_slips);
    g_test_add_func("/tree/errors-that-leave-a-tree", test_errors_that_leave_a_tree);
    g_test_add_func("/tree/aliases", test_aliases);
    g_test_add_func("/tree/merge-keys", test_merge_keys);
    g_test_add_func("/tree/depth", test_depth);
    g_test_add_func("/tree/merges-add-no-depth", test_merges_add_no_depth);
    g_test_add_func("/tree/bombs", test_bombs);
    g_test_add_func("/tree/huge-mapping", test_huge_mapping);
    g_test_add_func("/tree/files", test_files);
    g_test_add_func("/tree/endless-input", test_endless_input);
    return g_test_run();
}
