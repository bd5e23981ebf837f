// A folder for a test program's files and its cache. G_TEST_OPTION_ISOLATE_DIRS would do, but it leaks.
#pragma once

#include <ftw.h>
#include <glib.h>
#include <stdio.h>

static inline int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status, G_GNUC_UNUSED int kind,
                               G_GNUC_UNUSED struct FTW *walk) {
    return remove(path);
}

// In place of g_test_run. The tests find the folder with g_get_user_cache_dir.
static inline int run_tests_in_scratch_folder(void) {
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_setenv("XDG_CACHE_HOME", folder, TRUE);
    g_assert_cmpstr(g_get_user_cache_dir(), ==, folder);
    const int status = g_test_run();
    g_assert_no_errno(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS));
    return status;
}
