#include "files.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static const char *read_regular(const char *path, char **bytes, gsize *size) {
    struct stat status;
    if (stat(path, &status) != 0)
        return g_strerror(errno);
    if (!S_ISREG(status.st_mode))
        return "it is not a regular file";
    return g_file_get_contents(path, bytes, size, NULL) ? NULL : g_strerror(errno);
}

GBytes *file_read(const char *path, const char **reason) {
    char *bytes = NULL;
    gsize size = 0;
    const char *problem = read_regular(path, &bytes, &size);
    if (reason)
        *reason = problem;
    return problem ? NULL : g_bytes_new_take(bytes, size);
}

char *file_path_from(const char *directory, const char *path) {
    return g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(directory, path, NULL);
}

GBytes *file_read_text(const char *path, const char **reason) {
    g_autoptr(GBytes) bytes = file_read(path, reason);
    if (!bytes)
        return NULL;
    const char *text = g_bytes_get_data(bytes, NULL);
    // Text that was saved from memory ends with one NUL or several.
    size_t size = g_bytes_get_size(bytes);
    while (size && !text[size - 1])
        size--;
    if (strlen(text) != size) {
        if (reason)
            *reason = "it is not UTF-8 text";
        return NULL;
    }
    if (g_str_has_prefix(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    return g_bytes_new_take(g_strdup(text), strlen(text));
}
