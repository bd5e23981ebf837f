// Makes the plans of one stage.
#pragma once

#include "pipeline/workload.h"
#include "plan/resolve.h"

// The workload owns the stage. `peeks` has the views of --show and --save, and is NULL for an update.
Stage *stage_resolve(Workload *workload, const Value *root, const GArray *peeks);
void stage_free(Stage *stage);
// Compiles, binds and analyses.
void stage_bind(Workload *workload, Stage *stage);
// For a stage without errors: adds the condition kernels, and plans each launch.
void stage_prepare(Workload *workload, Stage *stage);

// Tells where the diagnostics from `mark` on arose, if not in the file as it is written.
void explain_diagnostics(Diagnostics *diags, uint32_t mark, Place place, const char *context_note);

// overrides.c. Gives what -D and --flags change in a file as a patch, whose places are in a source called
// <command line>, and appends --show and --save to `peeks`. Reports params that `root` lacks.
const Value *overrides_read(Arena *arena, const LoadOptions *options, const Value *root, GArray *peeks,
                            Diagnostics *diags);
// Passes over params that `root` lacks.
const Value *overrides_apply(Arena *arena, const Value *overrides, const Value *root);
