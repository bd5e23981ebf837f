// Data files, mapped for reading.
#pragma once

#include "base/diag.h"

// Reports a failure as DIAG_FILE, and returns NULL.
GMappedFile *file_map(const char *path, Place place, Diagnostics *diags);
