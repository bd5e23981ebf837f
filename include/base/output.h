// Files that appear whole or not at all.
#pragma once

#include "base/diag.h"

// Replaces the file that `path` leads to atomically, with no wider permissions. A device, a pipe and a descriptor such
// as /dev/stdout are written in place. A failure is reported as DIAG_OUTPUT.
bool output_write(const char *path, const void *bytes, size_t size, Place place, Diagnostics *diags);
