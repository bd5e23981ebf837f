// Fills a hidden folder, and renames it when it is whole.
#include "base/draft_folder.h"

#include "base/path.h"
#include "base/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>

struct DraftFolder {
    const char *name; // as the user gave it
    char *destination;
    Temporary *folder;
    bool replaces;
    Diagnostics *diags;
};

static bool report(const DraftFolder *draft, const char *cause) {
    diag_error(draft->diags, DIAG_OUTPUT, NOWHERE, "cannot write %s: %s", draft->name, cause);
    return false;
}

static bool is_mount_point(const char *path) {
    struct statx status;
    return statx(AT_FDCWD, path, 0, 0, &status) == 0 && status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

static bool is_free(const DraftFolder *draft) {
    g_autoptr(GDir) old = g_dir_open(draft->destination, 0, NULL);
    const bool is_empty = old && !g_dir_read_name(old);
    if (draft_folder_covers(draft, "."))
        diag_help(diag_error(draft->diags, DIAG_FILE, NOWHERE, "%s holds the working directory, and cannot be replaced",
                             draft->name),
                  "name a new folder");
    else if (is_mount_point(draft->destination))
        diag_help(
            diag_error(draft->diags, DIAG_FILE, NOWHERE, "%s is a mount point, and cannot be replaced", draft->name),
            "name a folder inside it");
    else if (!old && g_file_test(draft->destination, G_FILE_TEST_EXISTS))
        diag_error(draft->diags, DIAG_FILE, NOWHERE, "%s already exists, and is no folder that can be read",
                   draft->name);
    else if (old && !is_empty && !draft->replaces)
        diag_help(diag_error(draft->diags, DIAG_FILE, NOWHERE, "%s already exists", draft->name),
                  "choose another folder, or add --force to replace it");
    else
        return true;
    return false;
}

DraftFolder *draft_folder_new(const char *destination, bool replaces, Diagnostics *diags) {
    g_autofree char *plain = g_strdup(destination);
    for (size_t length = strlen(plain); length > 1 && plain[length - 1] == '/'; length--)
        plain[length - 1] = 0;
    g_autoptr(DraftFolder) draft = g_new(DraftFolder, 1);
    *draft = (DraftFolder){destination, path_from(NULL, plain), NULL, replaces, diags};
    if (!is_free(draft))
        return NULL;
    g_autofree char *parent = g_path_get_dirname(draft->destination);
    g_autofree char *pattern = g_build_filename(parent, ".cugraphrun-XXXXXX", NULL);
    if (g_mkdir_with_parents(parent, 0777) != 0 || !g_mkdtemp_full(pattern, 0777)) {
        report(draft, g_strerror(errno));
        return NULL;
    }
    draft->folder = temporary_new(pattern);
    return g_steal_pointer(&draft);
}

void draft_folder_free(DraftFolder *draft) {
    if (!draft)
        return;
    temporary_free(draft->folder);
    g_free(draft->destination);
    g_free(draft);
}

char *draft_folder_path(const DraftFolder *draft, const char *name) {
    return temporary_file_path(draft->folder, name);
}

bool draft_folder_covers(const DraftFolder *draft, const char *path) {
    // A link outside the folder may lead into it.
    char *target = realpath(path, NULL);
    g_autofree char *named = path_from(NULL, path);
    const bool covers =
        path_is_within(named, draft->destination) || (target && path_is_within(target, draft->destination));
    free(target);
    return covers;
}

bool draft_folder_write(const DraftFolder *draft, const char *name, const void *bytes, size_t size) {
    g_autofree char *path = draft_folder_path(draft, name);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(GError) error = NULL;
    if (g_mkdir_with_parents(folder, 0777) != 0)
        return report(draft, g_strerror(errno));
    return g_file_set_contents_full(path, size ? bytes : "", (gssize)size, G_FILE_SET_CONTENTS_NONE, 0666, &error) ||
           report(draft, error->message);
}

bool draft_folder_copy(const DraftFolder *draft, const char *name, const char *from) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(from, false, &error);
    return file ? draft_folder_write(draft, name, g_mapped_file_get_contents(file), g_mapped_file_get_length(file))
                : report(draft, error->message);
}

int folder_move(const char *from, const char *destination, bool replaces) {
    if (replaces && renameat2(AT_FDCWD, from, AT_FDCWD, destination, RENAME_EXCHANGE) == 0)
        return 0;
    // Some file systems cannot exchange, so the old folder goes first. It stays where the rename would fail as well:
    // for a mount point, which is busy, and for a source that is missing.
    if (replaces && errno != EBUSY && errno != ENOENT)
        remove_tree(destination);
    return g_rename(from, destination) == 0 ? 0 : errno;
}

bool draft_folder_publish(const DraftFolder *draft) {
    const int error = folder_move(temporary_path(draft->folder), draft->destination, draft->replaces);
    return !error || report(draft, g_strerror(error));
}
