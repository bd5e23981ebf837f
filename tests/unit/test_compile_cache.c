#include "compile_fixture.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utime.h>

enum { PROCESSES = 4 };

static const char SOURCE[] = "#include \"outer.h\"\n__global__ void f(T) {}";

static void assert_type(const char *source, const char *option, const char *expected) {
    g_auto(Built) built = build((ModuleSpec){.source = source, .options = WORDS(option)}, WORDS("f"));
    assert_diagnostics(built.diags, "");
    assert_kernel(&built, "f", expected);
}

static char *cache_path(const char *name) {
    return g_build_filename(g_get_user_cache_dir(), "cugraphrun", name, NULL);
}

static int64_t size_of(const char *path) {
    struct stat status = {0};
    return stat(path, &status) == 0 ? status.st_size : -1;
}

// Of the one module in the cache, the entry with its code, which is larger than the list of its headers.
static char *only_entry(void) {
    g_autofree char *folder = cache_path(NULL);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    g_autofree char *first = cache_path(g_dir_read_name(entries));
    g_autofree char *second = cache_path(g_dir_read_name(entries));
    g_assert_null(g_dir_read_name(entries));
    return g_strdup(size_of(first) > size_of(second) ? first : second);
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

static void test_new_header_hides_old(void) {
    write_file("b/outer.h", "#include <stdint.h>\n#include \"deep/inner.h\"\n", -1);
    write_file("deep/inner.h", "typedef int32_t T;", -1);
    const char *const *options = WORDS("-Ia", "-Ib", "-I.");
    static const char *const CHANGES[][3] = {{"unrelated.h", "", "i32:4"},
                                             {"a/stdint.h", "typedef char int32_t;", "i8:1"},
                                             {"b/deep/inner.h", "typedef float T;", "f32:4"},
                                             {"a/outer.h", "typedef short T;", "i16:2"},
                                             {"outer.h", "typedef double T;", "f64:8"}};
    for (size_t i = 0; i < G_N_ELEMENTS(CHANGES); i++) {
        write_file(CHANGES[i][0], CHANGES[i][1], -1);
        g_auto(Built) built = build((ModuleSpec){.source = SOURCE, .options = options}, WORDS("f"));
        assert_diagnostics(built.diags, "");
        assert_kernel(&built, "f", CHANGES[i][2]);
    }
}

static void test_unusual_directives(void) {
    const char *const *directives = WORDS("#inc\\\nlude \"type.h\"", "%:include \"type.h\"", "#\f include \"type.h\"",
                                          "const char *s = R\"(\n/*)\";\n#include \"type.h\"");
    for (; *directives; directives++) {
        g_autofree char *source = g_strconcat(*directives, "\n__global__ void f(T) {}", NULL);
        write_file("type.h", "typedef int T;", -1);
        assert_type(source, "-w", "i32:4");
        write_file("type.h", "typedef float T;", -1);
        assert_type(source, "-w", "f32:4");
    }
}

static void test_kernels_in_headers(void) {
    write_file("k.h", "template <class T> __global__ void f(T) {}\nextern \"C\" __global__ void g(const short *) {}",
               -1);
    for (int round = 0; round < 2; round++) {
        g_auto(Built) built = build((ModuleSpec){.source = "#include <k.h>", .options = WORDS("-I.")},
                                    WORDS("f<int>", "g", "absent<int>"));
        assert_kernel(&built, "f<int>", "i32:4");
        assert_kernel(&built, "g", "const i16*:8");
        assert_kernel(&built, "absent<int>", "absent");
    }
}

// The files are sparse.
static void test_size_is_bounded(void) {
    for (int age = 1; age <= 3; age++) {
        g_autofree char *name = g_strdup_printf("cache/cugraphrun/%d", age);
        const char *path = write_file(name, "", 0);
        g_assert_cmpint(truncate(path, 100 << 20), ==, 0);
        g_assert_cmpint(utime(path, &(struct utimbuf){.modtime = 1000 - age}), ==, 0);
    }
    assert_type("__global__ void f(int) {}", "-w", "i32:4");
    g_autofree char *newer = cache_path("2");
    g_autofree char *oldest = cache_path("3");
    g_assert_cmpint(size_of(newer), ==, 100 << 20);
    g_assert_cmpint(size_of(oldest), ==, -1);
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
    add_test("/compile/cache/new-header-hides-old", test_new_header_hides_old);
    add_test("/compile/cache/unusual-directives", test_unusual_directives);
    add_test("/compile/cache/kernels-in-headers", test_kernels_in_headers);
    add_test("/compile/cache/size-is-bounded", test_size_is_bounded);
    add_test("/compile/cache/damaged-entry", test_damaged_entry);
    add_test("/compile/cache/unusable-folder", test_unusable_folder);
    return g_test_run();
}
