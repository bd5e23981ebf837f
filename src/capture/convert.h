// One record to one graph folder.
#pragma once

#include "capture/capture.h"

// Fills `directory`, which exists, from the record in `recorded`, whose files it uses up. Returns a line that sums the
// graph up, for the caller to free, or NULL with `error` set. Warnings are about `name`.
char *convert(const char *recorded, const char *directory, const char *name, const CaptureOptions *options,
              Diagnostics *diags, GError **error);
