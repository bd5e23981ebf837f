#include "compile_fixture.h"

// Its constructor shows whether the module has been opened.
static const char SOURCE[] = "#include <stdlib.h>\n#include \"value.h\"\n"
                             "int datum;\n"
                             "__attribute__((constructor)) static void mark(void) { setenv(\"OPENED\", \"1\", 1); }\n"
                             "void store(void **args) { *(int *)args[0] = VALUE; }\n";

static int call_store(const Built *built) {
    int value = 0;
    module_host_function(built->module, "store")((void *[]){&value});
    return value;
}

static void assert_stores(ModuleSpec spec, int expected) {
    g_unsetenv("OPENED");
    g_auto(Built) built = build(spec, NULL);
    g_assert_true(module_has_host_function(built.module, "store"));
    g_assert_false(module_is_guessing(built.module, "store"));
    g_assert_true(module_is_guessing(built.module, "stor") == (spec.kind == MODULE_C));
    assert_suggests(&built, SYMBOL_HOST_FUNCTION, "stor", "store");
    g_assert_null(g_getenv("OPENED"));
    compiler_open_host_modules(built.compiler);
    assert_diagnostics(built.diags, "");
    g_assert_nonnull(g_getenv("OPENED"));
    g_assert_cmpint(call_store(&built), ==, expected);
    for (const char *const *name = WORDS("setenv", "datum", "mark", "stor"); *name; name++)
        g_assert_null(module_host_function(built.module, *name));
}

static void test_source(void) {
    write_file("value.h", "#define VALUE 1", -1);
    assert_stores((ModuleSpec){.kind = MODULE_C, .source = SOURCE}, 1);
    write_file("value.h", "#define VALUE (2 + MORE)", -1);
    assert_stores((ModuleSpec){.kind = MODULE_C, .source = SOURCE, .options = WORDS("-DMORE=1 + 1")}, 4);
    write_file("sub/value.h", "#define VALUE 7", -1);
    assert_stores((ModuleSpec){.kind = MODULE_C, .path = write_file("sub/a b.c", SOURCE, -1)}, 7);
}

static void test_search_path(void) {
    g_setenv("CPATH", "/absent:elsewhere", true);
    write_file("elsewhere/value.h", "#define VALUE 1", -1);
    assert_stores((ModuleSpec){.kind = MODULE_C, .source = SOURCE}, 1);
    write_file("elsewhere/value.h", "#define VALUE 2", -1);
    assert_stores((ModuleSpec){.kind = MODULE_C, .source = SOURCE}, 2);
    g_unsetenv("CPATH");
}

static void test_every_way_to_include(void) {
    static const char PLAIN[] =
        "#include <stdlib.h>\n"
        "__attribute__((constructor)) static void mark(void) { setenv(\"OPENED\", \"1\", 1); }\n"
        "void store(void **args) { *(int *)args[0] = VALUE; }\n";
    const char *const *options = WORDS("--include=inc/value.h", "-imacrosinc/value.h", "-Wp,-include,inc/value.h");
    for (; *options; options++) {
        write_file("inc/value.h", "#define VALUE 1", -1);
        assert_stores((ModuleSpec){.kind = MODULE_C, .source = PLAIN, .options = WORDS(*options)}, 1);
        write_file("inc/value.h", "#define VALUE 2", -1);
        assert_stores((ModuleSpec){.kind = MODULE_C, .source = PLAIN, .options = WORDS(*options)}, 2);
    }
}

static void test_chosen_compiler(void) {
    const char *script = write_file("my cc", "#!/bin/sh\nprintf x >>runs\nexec cc \"$@\"\n", -1);
    const char *runs = write_file("runs", "", -1);
    write_file("value.h", "", -1);
    g_autofree char *command = g_strdup_printf("'%s' -DVALUE=5", script);
    g_setenv("CC", command, true);
    for (int round = 0; round < 2; round++)
        assert_stores((ModuleSpec){.kind = MODULE_C, .source = SOURCE}, 5);
    g_autofree char *count = NULL;
    g_assert_true(g_file_get_contents(runs, &count, NULL, NULL));
    g_assert_cmpstr(count, ==, "xx");

    g_setenv("CC", "no-such-compiler", true);
    g_auto(Built) built = build((ModuleSpec){.kind = MODULE_C, .source = SOURCE}, NULL);
    assert_diagnostics(built.diags, "");
    compiler_open_host_modules(built.compiler);
    assert_diagnostics(built.diags, "0:0 no-gpu: *'no-such-compiler' is not found*");
    g_unsetenv("CC");
}

static void test_shared_object(void) {
    write_file("value.h", "#define VALUE 9", -1);
    write_file("a.c", SOURCE, -1);
    run_command(WORDS("cc", "-shared", "-fPIC", "-s", "-o", "a.so", "a.c"));
    g_autofree char *path = g_build_filename(test_folder(), "a.so", NULL);
    assert_stores((ModuleSpec){.kind = MODULE_SHARED_OBJECT, .path = path}, 9);
    g_auto(Built) text =
        build((ModuleSpec){.kind = MODULE_SHARED_OBJECT, .path = write_file("b.so", "text", -1)}, NULL);
    assert_diagnostics(text.diags, "0:0 file: module 'm' is no shared object: it is no ELF file");
}

static void assert_open_fails(const char *yaml, const char *pattern) {
    g_auto(Built) built = build_from_yaml(MODULE_C, yaml);
    compiler_open_host_modules(built.compiler);
    assert_diagnostics(built.diags, pattern);
    g_assert_true(module_failed(built.module));
}

static void test_errors(void) {
    write_file("wrong.h", "\n\nint b = worse;\n", -1);
    assert_open_fails("k: |\n  int a =\tbad;\n  #include \"wrong.h\"\n",
                      "2:11 compile: *'bad'*\n3:9 compile: *'worse'*");
    assert_open_fails("k: void absent(void); void f(void) { absent(); }",
                      "1:4 compile: cannot load module 'm': undefined symbol: absent");
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    add_test("/compile/host/source", test_source);
    add_test("/compile/host/search-path", test_search_path);
    add_test("/compile/host/every-way-to-include", test_every_way_to_include);
    add_test("/compile/host/chosen-compiler", test_chosen_compiler);
    add_test("/compile/host/shared-object", test_shared_object);
    add_test("/compile/host/errors", test_errors);
    return g_test_run();
}
