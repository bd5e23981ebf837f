#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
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
        target = g_path_is_absolute(next) ? g_strdup(next) : g_build_filename(folder, next, NULL);
    }
    return target;
}

// These two return NULL, or why they failed, for the caller to free. This one closes the descriptor.
static char *write_in_place(int descriptor, const void *bytes, size_t size) {
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "wb");
    const bool is_whole = file && fwrite(bytes, 1, size, file) == size && fflush(file) == 0;
    char *cause = is_whole ? NULL : g_strdup(g_strerror(errno));
    if (file)
        fclose(file);
    else if (descriptor >= 0)
        close(descriptor);
    return cause;
}

static char *write_file(const char *path, const void *bytes, size_t size) {
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    if (!exists && errno != ENOENT)
        return g_strdup(g_strerror(errno));
    // A rename would put a plain file in the place of a link or a device, and cut off a file that the shell has open.
    g_autofree char *target = follow_links(path);
    if (descriptor_named(target) >= 0) {
        fflush(stdout);
        return write_in_place(dup(descriptor_named(target)), bytes, size);
    }
    if (exists && !S_ISREG(status.st_mode))
        return write_in_place(open(path, O_WRONLY | O_CLOEXEC), bytes, size);
    g_autoptr(GError) error = NULL;
    if (g_file_set_contents_full(target, bytes, (gssize)size,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING,
                                 exists ? (int)(status.st_mode & ACCESSPERMS) : DEFFILEMODE, &error))
        return NULL;
    // What comes before the cause names GLib's temporary file.
    const char *cause = g_strrstr(error->message, ": ");
    return g_strdup(cause ? cause + 2 : error->message);
}

bool output_write(const char *path, const void *bytes, size_t size, Place place, Diagnostics *diags) {
    g_autofree char *cause = write_file(path, bytes, size);
    if (cause)
        diag_error(diags, DIAG_OUTPUT, place, "cannot write %s: %s", path, cause);
    return !cause;
}
