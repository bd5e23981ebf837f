#include "base/output.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

static bool write_in_place(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    if (!file)
        return false;
    const bool is_whole = fwrite(bytes, 1, size, file) == size;
    return fclose(file) == 0 && is_whole;
}

bool output_write(const char *path, const void *bytes, size_t size, Place place, Diagnostics *diags) {
    struct stat status;
    // A rename would replace /dev/stdout, or a symbolic link, with a plain file.
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        if (write_in_place(path, bytes, size))
            return true;
        diag_error(diags, DIAG_OUTPUT, place, "cannot write %s: %s", path, g_strerror(errno));
        return false;
    }
    g_autofree char *target = realpath(path, NULL);
    g_autoptr(GError) error = NULL;
    if (g_file_set_contents(target ? target : path, bytes, (gssize)size, &error))
        return true;
    diag_error(diags, DIAG_OUTPUT, place, "cannot write %s: %s", path, error->message);
    return false;
}
