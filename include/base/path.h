// Paths as they are seen from another folder.
#pragma once

#include <stdbool.h>

// Whether `path` is the folder or lies in it. Both are absolute, and have no links.
bool path_is_within(const char *path, const char *folder);

// Puts `folder` before a path that is relative. The caller frees it.
char *path_join(const char *folder, const char *path);

// An absolute path that leads to the same file, through the same links. The caller frees it.
char *path_absolute(const char *path);

// The way from `folder` to `path`, after the links in their folders are followed. Either may be relative to the working
// directory. The result is absolute if `folder` is NULL, or if the two share only the root
// and so have nothing to do with each other. The caller frees it.
char *path_from(const char *folder, const char *path);
