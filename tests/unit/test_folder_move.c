#include "base/draft_folder.h"
#include "base/temporary.h"

#include <errno.h>
#include <glib/gstdio.h>

// Makes the folder `name` with an empty file in it, and returns the folder's path.
static char *folder_with(const Temporary *root, const char *name, const char *file) {
    char *folder = temporary_file_path(root, name);
    g_autofree char *path = g_build_filename(folder, file, NULL);
    g_assert_no_errno(g_mkdir(folder, 0700));
    g_assert_true(g_file_set_contents(path, "", 0, NULL));
    return folder;
}

static bool has(const char *folder, const char *file) {
    g_autofree char *path = g_build_filename(folder, file, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static void test_replaces(void) {
    g_autoptr(Temporary) root = temporary_folder();
    g_autofree char *draft = folder_with(root, "draft", "new");
    g_autofree char *old = folder_with(root, "out", "old");
    g_autofree char *absent = temporary_file_path(root, "absent");
    g_assert_cmpint(folder_move(draft, old, true), ==, 0);
    g_assert_true(has(old, "new") && !has(old, "old"));
    g_assert_cmpint(folder_move(old, absent, true), ==, 0);
    g_assert_true(has(absent, "new"));
}

static void test_failure_keeps_the_destination(void) {
    g_autoptr(Temporary) root = temporary_folder();
    g_autofree char *draft = folder_with(root, "draft", "new");
    g_autofree char *old = folder_with(root, "out", "old");
    // Linux refuses to rename "." with the error that it gives for a mount point.
    g_autofree char *busy = g_build_filename(old, ".", NULL);
    g_assert_cmpint(folder_move(draft, busy, true), ==, EBUSY);
    g_assert_true(has(old, "old"));
    g_autofree char *absent = temporary_file_path(root, "absent");
    g_assert_cmpint(folder_move(absent, old, true), ==, ENOENT);
    g_assert_true(has(old, "old"));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/folder-move/replaces", test_replaces);
    g_test_add_func("/folder-move/failure-keeps-the-destination", test_failure_keeps_the_destination);
    return g_test_run();
}
