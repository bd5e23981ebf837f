// Inline source as it stands in the YAML text.
#pragma once

#include "compile/compile.h"

// Where the byte at `offset` of a module's inline source was written, or else where the source starts.
Place inline_place(const ModuleSpec *spec, size_t offset, const Diagnostics *diags);
// Whether it follows a '>', which joins its lines.
bool inline_is_folded(const ModuleSpec *spec, const Diagnostics *diags);
