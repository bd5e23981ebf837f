// Turns equal files of a capture into hard links. The graphs of one program mostly have the same weights and cubins, so
// these are stored once, and each folder can still be moved, copied or deleted alone.
#include "conversion.h"

#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

// A smaller file is not worth making read-only.
enum { LEAST_SHARED_BYTES = 64 << 10 };

bool have_same_contents(const char *path, const char *other) {
    GStatBuf own;
    GStatBuf theirs;
    if (g_stat(path, &own) != 0 || g_stat(other, &theirs) != 0 || own.st_size != theirs.st_size || !own.st_size)
        return false;
    g_autoptr(GMappedFile) first = g_mapped_file_new(path, false, NULL);
    g_autoptr(GMappedFile) second = g_mapped_file_new(other, false, NULL);
    return first && second &&
           memcmp(g_mapped_file_get_contents(first), g_mapped_file_get_contents(second), (size_t)own.st_size) == 0;
}

// The file becomes read-only, since a write through one name would change the other graph too.
static bool link_in_place(const char *original, const char *path) {
    g_autofree char *spare = g_strconcat(path, ".link", NULL);
    if (link(original, spare) == 0 && g_rename(spare, path) == 0)
        return g_chmod(path, S_IRUSR) == 0;
    g_unlink(spare);
    return false;
}

FolderBytes share_files(const char *directory, GPtrArray *known) {
    FolderBytes bytes = {0};
    g_autoptr(GDir) folder = g_dir_open(directory, 0, NULL);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        g_ptr_array_add(paths, g_build_filename(directory, name, NULL));
    for (uint32_t i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        GStatBuf status;
        if (g_stat(path, &status) != 0 || g_chmod(path, S_IRUSR | S_IWUSR) != 0)
            continue;
        const bool may_share = status.st_size >= LEAST_SHARED_BYTES && !g_str_has_suffix(path, ".yaml");
        bool is_shared = false;
        for (uint32_t k = 0; may_share && k < known->len && !is_shared; k++)
            is_shared = have_same_contents(path, known->pdata[k]) && link_in_place(known->pdata[k], path);
        if (may_share && !is_shared)
            g_ptr_array_add(known, g_strdup(path));
        *(is_shared ? &bytes.shared : &bytes.own) += (uint64_t)status.st_size;
    }
    return bytes;
}
