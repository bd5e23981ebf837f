// Writes files that appear whole or not at all, mutes standard output, and tells whether two paths are one file.
#pragma once

#include "base/diag.h"

// Replaces the file that `path` leads to atomically, and keeps its mode. A write-protected file is refused, even for
// root. A device, a pipe and a descriptor such as /dev/stdout are written in place. A failure is reported as
// DIAG_OUTPUT.
bool output_write(const char *path, const void *bytes, size_t size, Place place, Diagnostics *diags);
// Reports ahead of long work what output_write would refuse for certain.
bool output_is_writable(const char *path, Place place, Diagnostics *diags);

// While standard output is muted, whatever anything in the process writes to it is lost. A call that changes nothing is
// cheap. output_write ends the muting.
void stdout_mute(bool is_muted);
// The tool keeps its own copies of descriptors from here on, above those that a file is likely to name as a semaphore's
// `fd`.
enum { FIRST_SPARE_DESCRIPTOR = 100 };

// Writes all the bytes to a descriptor. Returns 0 or an errno.
int write_all(int descriptor, const char *bytes, size_t size);

// A text that is equal for all names of one file, through any links. The file need not exist yet. The caller frees it.
char *file_identity(const char *path);
