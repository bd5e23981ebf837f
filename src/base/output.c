// Writes an output beside its path and renames it into place.
#include "base/output.h"

#include "base/path.h"
#include "base/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// The descriptor that a name such as /dev/stdout stands for, or -1.
static int descriptor_named(const char *path) {
    static const char *const FOLDERS[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < G_N_ELEMENTS(FOLDERS); i++) {
        guint64 number = 0;
        if (g_str_has_prefix(path, FOLDERS[i]) &&
            g_ascii_string_to_unsigned(path + strlen(FOLDERS[i]), 10, 0, G_MAXINT, &number, NULL))
            return (int)number;
    }
    return -1;
}

// What the links of `path` lead to, which need not exist yet. They must not form a loop.
static char *follow_links(const char *path) {
    char *target = g_strdup(path);
    for (char *next; descriptor_named(target) < 0 && (next = g_file_read_link(target, NULL)); g_free(next)) {
        g_autofree char *folder = g_path_get_dirname(target);
        g_free(target);
        target = path_join(folder, next);
    }
    return target;
}

char *file_identity(const char *path) {
    struct stat status;
    if (stat(path, &status) == 0)
        return g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    g_autofree char *target = errno == ENOENT ? follow_links(path) : g_strdup(path);
    g_autofree char *folder = g_path_get_dirname(target);
    g_autofree char *name = g_path_get_basename(target);
    if (stat(folder, &status) != 0)
        return g_canonicalize_filename(target, NULL);
    return g_strdup_printf("%ju:%ju/%s", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino, name);
}

void stdout_mute(bool is_muted) {
    static int real_output = -1;
    if (is_muted == (real_output >= 0))
        return;
    fflush(stdout);
    const int replacement = is_muted ? open("/dev/null", O_WRONLY | O_CLOEXEC) : real_output;
    real_output = is_muted && replacement >= 0 ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, FIRST_SPARE_DESCRIPTOR) : -1;
    if (!is_muted || real_output >= 0)
        dup2(replacement, STDOUT_FILENO);
    if (replacement >= 0)
        close(replacement);
}

// This function and those down to write_file return 0, or the errno of their failure.
int write_all(int descriptor, const char *bytes, size_t size) {
    while (size) {
        const ssize_t written = write(descriptor, bytes, size);
        if (written < 0 && errno != EINTR)
            return errno;
        bytes += MAX(written, 0);
        size -= (size_t)MAX(written, 0);
    }
    return 0;
}

static int write_and_close(int descriptor, const char *bytes, size_t size) {
    if (descriptor < 0)
        return errno;
    const int error = write_all(descriptor, bytes, size);
    return close(descriptor) == 0 || error ? error : errno;
}

// The owner is kept as far as this user may give files away. Some file systems have one fixed mode, and refuse to set
// it.
static int copy_permissions(int descriptor, const struct stat *old) {
    G_GNUC_UNUSED const bool keeps_group =
        fchown(descriptor, old->st_uid, old->st_gid) == 0 || fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
    struct stat now;
    const bool has_mode = fstat(descriptor, &now) == 0 && now.st_mode == old->st_mode;
    return has_mode || fchmod(descriptor, old->st_mode & ALLPERMS) == 0 ? 0 : errno;
}

// The new file has no name until it is whole, so that not even SIGKILL leaves a part of it. On a file system without
// O_TMPFILE, such as NFS, it has a temporary name from the start. `old` is NULL if nothing is replaced.
static int replace(const char *path, const struct stat *old, const char *bytes, size_t size) {
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *unique = g_uuid_string_random();
    g_autofree char *name = g_strconcat(folder, "/.cugraphrun-", unique, NULL);
    G_GNUC_UNUSED g_autoptr(Temporary) temporary = temporary_new(name);
    const mode_t mode = old ? old->st_mode & S_IRWXU : DEFFILEMODE;
    const int unnamed = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    const int descriptor = unnamed >= 0 ? unnamed : open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    if (descriptor < 0)
        return errno;

    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", descriptor);
    int error = write_all(descriptor, bytes, size);
    if (!error && old)
        error = fsync(descriptor) == 0 ? copy_permissions(descriptor, old) : errno;
    if (!error && unnamed >= 0 && linkat(AT_FDCWD, link, AT_FDCWD, name, AT_SYMLINK_FOLLOW) != 0)
        error = errno;
    if (close(descriptor) != 0 && !error)
        error = errno;
    return error || rename(name, path) == 0 ? error : errno;
}

// Root passes every test of access, so the mode is looked at too.
static int check_access(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) {
        g_autofree char *target = errno == ENOENT ? follow_links(path) : NULL;
        g_autofree char *folder = target ? g_path_get_dirname(target) : NULL;
        return folder && access(folder, W_OK) == 0 ? 0 : errno;
    }
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    if (!(status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)))
        return EACCES;
    return access(path, W_OK) == 0 ? 0 : errno;
}

static int write_file(const char *path, const char *bytes, size_t size) {
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    if (!exists && errno != ENOENT)
        return errno;
    // A rename would put a plain file in the place of a link or a device, and cut off a file that the shell has open.
    g_autofree char *target = follow_links(path);
    if (descriptor_named(target) >= 0) {
        fflush(stdout);
        return write_and_close(dup(descriptor_named(target)), bytes, size);
    }
    if (exists && !S_ISREG(status.st_mode))
        return write_and_close(open(path, O_WRONLY | O_CLOEXEC), bytes, size);
    const int error = check_access(target);
    return error ? error : replace(target, exists ? &status : NULL, bytes, size);
}

static bool report(int error, const char *path, Place place, Diagnostics *diags) {
    if (error)
        diag_error(diags, DIAG_OUTPUT, place, "cannot write %s: %s", path, g_strerror(error));
    return !error;
}

bool output_write(const char *path, const void *bytes, size_t size, Place place, Diagnostics *diags) {
    stdout_mute(false);
    return report(write_file(path, bytes, size), path, place, diags);
}

bool output_is_writable(const char *path, Place place, Diagnostics *diags) {
    return report(check_access(path), path, place, diags);
}
