// Paths as they are seen from another folder.
#include "base/path.h"

#include "base/output.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

bool path_is_within(const char *path, const char *folder) {
    return g_str_has_prefix(path, folder) && (!folder[1] || strchr("/", path[strlen(folder)]));
}

// GLib drops `..` together with the name before it, which gives another file if that name is a symbolic link.
char *path_join(const char *folder, const char *path) {
    return g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(folder, path, NULL);
}

char *path_absolute(const char *path) {
    g_autofree char *tidy = g_canonicalize_filename(path, NULL);
    g_autofree char *identity = file_identity(path);
    g_autofree char *tidy_identity = file_identity(tidy);
    if (strcmp(identity, tidy_identity) == 0)
        return g_steal_pointer(&tidy);
    g_autofree char *directory = g_get_current_dir();
    return path_join(directory, path);
}

// Where a folder really is, since `..` after a symbolic link leads elsewhere than it seems to.
static char *real_folder(const char *folder) {
    char *real = realpath(folder, NULL);
    char *result = real ? g_strdup(real) : g_canonicalize_filename(folder, NULL);
    free(real);
    return result;
}

// The file itself may be a link, and its own name tells its kind.
static char *real_path(const char *path) {
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return real_folder(path);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *real = real_folder(folder);
    g_autofree char *name = g_path_get_basename(path);
    return g_build_filename(real, name, NULL);
}

char *path_from(const char *folder, const char *path) {
    g_autofree char *target = real_path(path);
    if (!folder)
        return g_steal_pointer(&target);
    g_autofree char *start = real_folder(folder);
    g_auto(GStrv) from = g_strsplit(start + 1, "/", -1);
    g_auto(GStrv) to = g_strsplit(target + 1, "/", -1);
    size_t shared = 0;
    while (from[shared] && g_strcmp0(from[shared], to[shared]) == 0)
        shared++;
    if (!shared)
        return g_steal_pointer(&target);
    GString *route = g_string_new(NULL);
    for (size_t i = shared; from[i]; i++)
        g_string_append(route, "../");
    for (size_t i = shared; to[i]; i++)
        g_string_append_printf(route, "%s/", to[i]);
    return g_string_free(route->len ? g_string_truncate(route, route->len - 1) : g_string_append_c(route, '.'), false);
}
