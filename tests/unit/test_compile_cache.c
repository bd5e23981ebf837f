#include "compile_fixture.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PROCESSES = 4 };

static const char SOURCE[] = "#include \"outer.h\"\n__global__ void f(T) {}";

static void assert_type(const char *source, const char *option, const char *expected) {
    g_auto(Built) built = build((ModuleSpec){.source = source, .options = WORDS(option)}, WORDS("f"));
    assert_diagnostics(built.diags, "");
    assert_kernel(&built, "f", expected);
}

static char *only_entry(void) {
    g_autofree char *folder = g_build_filename(g_get_user_cache_dir(), "cugraphrun", NULL);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    char *path = g_build_filename(folder, g_dir_read_name(entries), NULL);
    g_assert_null(g_dir_read_name(entries));
    return path;
}

// Each compile replaces the entry with a new file.
static uint64_t entry_inode(void) {
    g_autofree char *path = only_entry();
    struct stat status;
    g_assert_cmpint(stat(path, &status), ==, 0);
    return status.st_ino;
}

static void test_hit(void) {
    write_file("outer.h", "typedef int T;", -1);
    assert_type(SOURCE, "-w", "i32:4");
    const uint64_t inode = entry_inode();
    g_auto(Built) built = build((ModuleSpec){.source = SOURCE, .options = WORDS("-w")}, WORDS("f", "elsewhere<int>"));
    assert_kernel(&built, "f", "i32:4");
    g_assert_cmpuint(entry_inode(), ==, inode);
}

static void test_changes_miss(void) {
    write_file("outer.h", "#pragma once\n/* a cycle */ # include \"outer.h\"\n#include <inner.h>\n", -1);
    write_file("a/inner.h", "typedef int T;", -1);
    write_file("b/inner.h", "#if __has_include(\"wide.h\")\ntypedef double T;\n#else\ntypedef float T;\n#endif\n", -1);
    assert_type(SOURCE, "-Ia", "i32:4");
    write_file("a/inner.h", "typedef char T;", -1);
    assert_type(SOURCE, "-Ia", "i8:1");
    assert_type(SOURCE, "-Ib", "f32:4");
    write_file("b/wide.h", "", -1);
    assert_type(SOURCE, "-Ib", "f64:8");
}

static void test_include_by_macro(void) {
    static const char BY_MACRO[] = "#include HEADER\n__global__ void f(T) {}";
    write_file("type.h", "typedef int T;", -1);
    assert_type(BY_MACRO, "-DHEADER=\"type.h\"", "i32:4");
    write_file("type.h", "typedef float T;", -1);
    assert_type(BY_MACRO, "-DHEADER=\"type.h\"", "f32:4");
}

static void test_damaged_entry(void) {
    write_file("outer.h", "typedef int T;", -1);
    assert_type(SOURCE, "-w", "i32:4");
    g_autofree char *path = only_entry();
    for (int is_cut = 0; is_cut < 2; is_cut++) {
        g_autofree char *bytes = NULL;
        gsize size = 0;
        g_assert_true(g_file_get_contents(path, &bytes, &size, NULL));
        bytes[size / 2] ^= 1;
        g_assert_true(g_file_set_contents(path, bytes, is_cut ? 7 : (gssize)size, NULL));
        const uint64_t damaged = entry_inode();
        assert_type(SOURCE, "-w", "i32:4");
        g_assert_cmpuint(entry_inode(), !=, damaged);
    }
}

// A file in the folder's place stops even root from writing there.
static void test_unusable_folder(void) {
    write_file("outer.h", "typedef int T;", -1);
    g_assert_true(g_file_set_contents(g_get_user_cache_dir(), "", 0, NULL));
    assert_type(SOURCE, "-w", "i32:4");
    g_auto(Built) host = build((ModuleSpec){.kind = MODULE_C, .source = "void f(void **args) {}"}, NULL);
    compiler_open_host_modules(host.compiler);
    g_assert_nonnull(module_host_function(host.module, "f"));
}

static void test_processes_at_once(void) {
    write_file("outer.h", "typedef int T;", -1);
    for (int i = 0; i < PROCESSES; i++) {
        if (fork() == 0) {
            assert_type(SOURCE, "-w", "i32:4");
            _exit(g_test_failed());
        }
    }
    for (int i = 0; i < PROCESSES; i++) {
        int status = -1;
        wait(&status);
        g_assert_cmpint(status, ==, 0);
    }
    const uint64_t inode = entry_inode();
    assert_type(SOURCE, "-w", "i32:4");
    g_assert_cmpuint(entry_inode(), ==, inode);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    add_test("/compile/cache/processes-at-once", test_processes_at_once);
    add_test("/compile/cache/hit", test_hit);
    add_test("/compile/cache/changes-miss", test_changes_miss);
    add_test("/compile/cache/include-by-macro", test_include_by_macro);
    add_test("/compile/cache/damaged-entry", test_damaged_entry);
    add_test("/compile/cache/unusable-folder", test_unusable_folder);
    return g_test_run();
}
