// Reading the files that modules name.
#pragma once

#include <glib.h>
#include <stdint.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

// Reads a regular file, since a pipe or a device may never end. A NUL follows the bytes. On failure it returns NULL
// and sets `reason`, if that is not NULL.
GBytes *file_read(const char *path, const char **reason);
// `path` as seen from `directory`. The caller frees it.
char *file_path_from(const char *directory, const char *path);
// As file_read, for source: without a byte order mark, and with no NUL inside.
GBytes *file_read_text(const char *path, const char **reason);
