// Paths as they are seen from another folder.
#pragma once

#include <stdbool.h>

// Whether it is the folder or lies in it. Both are absolute, and have no links.
bool path_is_within(const char *path, const char *folder);

// Both start from the working directory. The result is absolute if `folder` is NULL, or if the two share only the root
// and so have nothing to do with each other. The caller frees it.
char *path_from(const char *folder, const char *path);
