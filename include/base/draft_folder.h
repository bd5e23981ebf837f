// Folders that appear whole or not at all. A draft is filled beside its destination, and then renamed.
#pragma once

#include "base/diag.h"

typedef struct DraftFolder DraftFolder;

// Refuses a destination that is there and is not an empty folder, unless it `replaces` that. NULL after a report.
DraftFolder *draft_folder_new(const char *destination, bool replaces, Diagnostics *diags);
// Removes the draft, or the folder that it has replaced.
void draft_folder_free(DraftFolder *draft);
// Where a file of the draft is for now. The caller frees it.
char *draft_folder_path(const DraftFolder *draft, const char *name);
// Whether replacing the destination would remove this file or folder.
bool draft_folder_covers(const DraftFolder *draft, const char *path);

// These are false after a report. A name may have folders in it, which are made.
bool draft_folder_write(const DraftFolder *draft, const char *name, const void *bytes, size_t size);
bool draft_folder_copy(const DraftFolder *draft, const char *name, const char *from);
bool draft_folder_publish(const DraftFolder *draft);

// Renames a folder. With `replaces`, what was at the destination may be left at `from`. Returns 0 or an errno.
int folder_move(const char *from, const char *destination, bool replaces);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DraftFolder, draft_folder_free)
