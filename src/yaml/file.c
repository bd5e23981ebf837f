#include "yaml/tree.h"

#include "base/limits.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

enum { CHUNK_BYTES = 1 << 16 };

// Returns NULL and sets errno on failure, to EFBIG past the limit.
static GBytes *read_all(FILE *file) {
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && status.st_size > LIMIT_FILE_BYTES) {
        errno = EFBIG;
        return NULL;
    }
    char *bytes = NULL;
    size_t size = 0;
    size_t capacity = 0;
    while (size == capacity && size <= LIMIT_FILE_BYTES) {
        capacity = MIN(capacity * 2 + CHUNK_BYTES, (size_t)LIMIT_FILE_BYTES + 1);
        bytes = g_realloc(bytes, capacity);
        size += fread(bytes + size, 1, capacity - size, file);
    }
    if (!ferror(file) && size <= LIMIT_FILE_BYTES)
        return g_bytes_new_take(g_realloc(bytes, size), size);
    const int cause = ferror(file) ? errno : EFBIG;
    g_free(bytes);
    errno = cause;
    return NULL;
}

static void report(const char *name, int cause, Place place, Diagnostics *diags) {
    if (cause == EFBIG)
        diag_help(diag_error(diags, DIAG_LIMIT, place, "%s is larger than the limit of %s", name,
                             format_bytes(LIMIT_FILE_BYTES).text),
                  "repeat nodes with 'for', and keep data in files of its own");
    else
        diag_error(diags, DIAG_FILE, place, "cannot read %s: %s", name,
                   cause == EISDIR ? "it is a directory, not a file" : g_strerror(cause));
}

GBytes *tree_read_file(const char *path, Place place, Diagnostics *diags) {
    const bool is_standard_input = strcmp(path, "-") == 0;
    FILE *file = is_standard_input ? stdin : fopen(path, "rbe");
    GBytes *bytes = file ? read_all(file) : NULL;
    if (!bytes)
        report(is_standard_input ? "standard input" : path, errno, place, diags);
    if (file && !is_standard_input)
        fclose(file);
    return bytes;
}
