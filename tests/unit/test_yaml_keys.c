#include "yaml/keys.h"
#include "yaml_fixture.h"

enum { KEY_FUNCTION, KEY_GRID, KEY_ARGS, KEY_AFTER, KEY_BODY, KEY_LET, KEY_COUNT };

static const Key KEYS[KEY_COUNT + 1] = {
    [KEY_FUNCTION] = {"function", "what to run", FORM_SCALAR, true},
    [KEY_GRID] = {"grid", NULL, FORM_SCALAR | FORM_LIST},
    [KEY_ARGS] = {"args", NULL, FORM_ANY | FORM_LIST},
    [KEY_AFTER] = {"after", NULL, FORM_SCALAR | FORM_TABLE | FORM_LIST},
    [KEY_BODY] = {"body", NULL, FORM_NODES},
    [KEY_LET] = {"let", NULL, FORM_SCALAR | FORM_NAMED},
};
static const Key OTHER_KEYS[] = {{"when", NULL, FORM_SCALAR}, {0}};

// `expected` lists the keys that are found.
static void assert_read(const char *text, const char *expected, const char *pattern) {
    g_auto(Parsed) parsed = parse(text);
    const Value *found[KEY_COUNT];
    const Value *other_found[] = {parsed.root};
    for (int k = 0; k < KEY_COUNT; k++)
        found[k] = parsed.root;
    const KeyQuery query = {"a kernel", {9, 9}, KEYS, found, OTHER_KEYS, other_found, "x-"};
    g_assert_cmpint(keys_read(parsed.root, &query, parsed.diags), ==, !*pattern);
    assert_diagnostics(parsed.diags, pattern);
    g_autoptr(GString) names = g_string_new(other_found[0] ? "when" : "");
    for (int k = 0; k < KEY_COUNT; k++) {
        if (!found[k])
            continue;
        g_assert_true(found[k] == tree_get(parsed.root, KEYS[k].name));
        g_string_append_printf(names, "%s%s", names->len ? " " : "", KEYS[k].name);
    }
    g_assert_cmpstr(names->str, ==, expected);
}

static void test_right_forms(void) {
    assert_read("{function: f, grid: ~, x-note: [1], when: 1}", "when function", "");
    assert_read("{function: f, grid: 1, args: [null, [1]], after: [a, {node: b}], body: {}, let: {a: 1, b: }}",
                "function grid args after body let", "");
}

static void test_wrong_forms(void) {
    assert_read("[1]", "", "1:1 bad-value: a kernel must be a mapping, not a list");
    assert_read("function:f", "", "1:1 bad-value: *not a scalar | *colon and then a space");
    assert_read("{function: {x}}", "", "1:12 bad-value: 'function' must be a scalar, not a mapping | *quotes");
    assert_read("{function: f, grid: [1, ~, [2]]}", "function",
                "1:25 bad-value: an item of 'grid' must be a scalar, not null\n1:28 *not a list");
    assert_read("{function: f, body: a}", "function", "1:21 bad-value: 'body' must be a mapping from names to nodes*");
    assert_read("{function: f, let: a}", "function", "1:20 bad-value: 'let' must be a mapping from names*");
    assert_read("{function: f, let: {a: [1]}}", "function", "1:24 bad-value: 'a' must be a scalar, not a list");
}

static void test_unknown_keys(void) {
    assert_read("{function: f, gird: 1}", "function", "1:15 unknown-key: *'gird' in a kernel | did you mean 'grid'?");
    assert_read("{function: f, WHEN: }", "function", "1:15 unknown-key: *did you mean 'when'?");
    assert_read("function: f\ncolour:\n", "function",
                "2:1 unknown-key: * | a kernel takes function, grid, args, after, body, let, when");
    assert_read("{function:f}", "", "1:2 unknown-key: *a colon and then a space: 'function: ...'");
}

static void test_split_by_comma(void) {
    assert_read("{function: f, grid: 1,000}", "function grid", "1:23 unknown-key: unknown key '000'*quote*");
    assert_read("{function: f, grid: min(a,\n b)}", "function grid", "2:2 unknown-key: unknown key 'b)'*quote*");
    assert_read("{function: f<a, b, c>}", "function", "1:17 *'b'*quote*\n1:20 *'c>'*quote*");
    assert_read("{function: f, let: {a: min(1, n)}}", "function", "1:31 unknown-key: unknown key 'n)'*quote*");
}

static void test_missing_keys(void) {
    const char *const missing = "9:9 missing-key: a kernel needs 'function' | function: what to run";
    assert_read("~", "", missing);
    assert_read("{function: ~, grid: 1}", "grid", missing);
    assert_read("{fuction: f}", "", "1:2 unknown-key: *did you mean 'function'?");
    assert_read("{gird: 1}", "", "1:2 unknown-key: *\n9:9 missing-key: *");

    static const Key ENDS[] = {{"from", NULL, FORM_SCALAR, true}, {"to", NULL, FORM_SCALAR, true}, {0}};
    const Value *found[2];
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    g_assert_false(keys_read(NULL, &(KeyQuery){"a copy", {3, 1}, ENDS, found}, diags));
    assert_diagnostics(diags, "3:1 missing-key: a copy needs 'from' and 'to'");
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/keys/right-forms", test_right_forms);
    g_test_add_func("/keys/wrong-forms", test_wrong_forms);
    g_test_add_func("/keys/unknown-keys", test_unknown_keys);
    g_test_add_func("/keys/split-by-comma", test_split_by_comma);
    g_test_add_func("/keys/missing-keys", test_missing_keys);
    return g_test_run();
}
