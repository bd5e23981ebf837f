// What -D and --flags change in a file.
#pragma once

#include "pipeline/workload.h"

// A patch whose places are in a source called <command line>. Reports params that `root` lacks.
const Value *overrides_read(Arena *arena, const LoadOptions *options, const Value *root, Diagnostics *diags);
// Passes over params that `root` lacks.
const Value *overrides_apply(Arena *arena, const Value *overrides, const Value *root);
