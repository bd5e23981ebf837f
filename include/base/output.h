// Files that appear whole or not at all.
#pragma once

#include "base/diag.h"

// Replaces `path` atomically; a device or a pipe is written in place. A failure is reported as DIAG_OUTPUT.
bool output_write(const char *path, const void *bytes, size_t size, Place place, Diagnostics *diags);
