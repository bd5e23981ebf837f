#include "yaml/writer.h"
#include "yaml_fixture.h"

static void test_layout(void) {
    Writer *writer = writer_new(0);
    writer_begin_map(writer, LAYOUT_BLOCK);
    writer_pair(writer, "source", "int a;\nint %s;\n", "b");
    writer_text(writer, "args");
    writer_begin_list(writer, LAYOUT_FLOW);
    writer_format(writer, "x(%d..%d)", 0, 4);
    writer_null(writer);
    writer_text(writer, "null");
    writer_text(writer, "no");
    writer_text(writer, "caf\xe9 é");
    writer_end_list(writer);
    writer_end_map(writer);
    g_autoptr(GString) text = writer_finish(writer);
    g_assert_cmpstr(text->str, ==, "source: |\n  int a;\n  int b;\nargs: [x(0..4), null, \"null\", \"no\", caf� é]\n");
}

static void assert_stays_text(const char *text, Layout layout) {
    Writer *writer = writer_new(0);
    writer_begin_map(writer, layout);
    writer_pair(writer, text, "%s", text);
    writer_end_map(writer);
    g_autoptr(GString) out = writer_finish(writer);
    writer_append_comment(out, text);
    g_auto(Parsed) parsed = parse(out->str);
    assert_diagnostics(parsed.diags, "");
    g_assert_cmpuint(parsed.root->count, ==, 1);
    assert_tree(tree_get(parsed.root, text), text);
}

static void test_any_text_stays_text(void) {
    static const char *const PIECES[] = {"",
                                         "a",
                                         " ",
                                         "\n",
                                         "\r",
                                         "\t",
                                         "~",
                                         "null",
                                         "<<",
                                         ":",
                                         "#",
                                         ",",
                                         "-",
                                         "?",
                                         "'",
                                         "{",
                                         "]",
                                         "\"",
                                         "\\",
                                         "*",
                                         "&",
                                         "!",
                                         "|",
                                         "---",
                                         "...",
                                         "\x1b",
                                         "\xc2\x85",
                                         "\xe2\x80\xa8",
                                         "😀",
                                         "%",
                                         "\xef\xbb\xbf",
                                         "\xef\xbf\xbf"};
    const size_t count = G_N_ELEMENTS(PIECES);
    for (size_t i = 0; i < count * count * count; i++) {
        g_autofree char *text =
            g_strconcat(PIECES[i % count], PIECES[i / count % count], PIECES[i / count / count], NULL);
        assert_stays_text(text, LAYOUT_BLOCK);
        assert_stays_text(text, LAYOUT_FLOW);
    }
    g_autofree char *long_text = g_strnfill(5000, 'x');
    assert_stays_text(long_text, LAYOUT_FLOW);
}

static void test_comments(void) {
    g_autoptr(GString) out = g_string_new(NULL);
    writer_append_comment(out, "one\n\ntwo\rthree\n");
    writer_append_comment(out, "");
    g_assert_cmpstr(out->str, ==, "# one\n#\n# two three\n#\n");
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/writer/layout", test_layout);
    g_test_add_func("/writer/any-text-stays-text", test_any_text_stays_text);
    g_test_add_func("/writer/comments", test_comments);
    return g_test_run();
}
