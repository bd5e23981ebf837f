// Temporary files and folders, which are removed even if a signal such as SIGINT or SIGTERM ends the process.
#pragma once

#include <glib.h>

typedef struct Temporary Temporary;

// Takes charge of a file or a folder, which need not exist yet.
Temporary *temporary_new(const char *path);
// Makes a private folder under $TMPDIR. Returns NULL and sets errno if it cannot.
Temporary *temporary_folder(void);
// The path of a file in that folder. The caller frees it.
char *temporary_file_path(const Temporary *folder, const char *name);
const char *temporary_path(const Temporary *temporary);
// Removes the file, or the folder with all that is in it.
void temporary_free(Temporary *temporary);

// Removes a file or a folder in the same way. It follows no link, and enters no other file system.
void remove_tree(const char *path);

// Removes all of them, for a process that is about to call _exit. A signal handler may call it.
void temporary_remove_all(void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Temporary, temporary_free)
