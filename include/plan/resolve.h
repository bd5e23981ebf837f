// Makes a plan from a YAML tree, in steps: resolve it, have its modules compiled, bind it, and add the condition
// kernels.
#pragma once

#include "model/plan.h"

#include <jansson.h>

typedef enum {
    PURPOSE_FILE,
    PURPOSE_UPDATE, // the file as an update step leaves it: without `save` and `updates`
    PURPOSE_LAUNCH, // the file with the params of `each_launch` for one launch: without `expect` either
} PlanPurpose;

// Always gives a plan; after an error it is incomplete. `steps`, which may be NULL, counts values and loop steps
// against the limit over several calls.
Plan *plan_resolve(const Value *root, PlanPurpose purpose, uint64_t *steps, Diagnostics *diags);
// For PURPOSE_LAUNCH. `root` is `stage_root` with the launch's patch, if there is one.
Plan *plan_resolve_launch(const Value *stage_root, const Value *root, uint64_t launch, uint64_t *steps,
                          Diagnostics *diags);

// A view that --show or --save names. `dtype` and `path` may be NULL.
typedef struct {
    const Value *view;
    const Value *dtype;
    const Value *path;
} Peek;

// As plan_resolve for PURPOSE_FILE, and reads `peeks`, an array of Peek, with the file's names.
Plan *plan_resolve_file(const Value *root, const GArray *peeks, Diagnostics *diags);
// Tells the compiler what the plan wants, for compiler_build.
void plan_request(Plan *plan, Compiler *compiler);
// Finds each symbol, and converts arguments by the signatures.
void plan_bind(Plan *plan, Diagnostics *diags);
// Reports host functions that their modules turn out to lack once they are open.
void plan_check_host_functions(const Plan *plan, Diagnostics *diags);
// Makes the tool's own kernels nodes of the plan, which is then the graph that the driver sees. Renumbers the nodes.
void plan_add_condition_kernels(Plan *plan);

// Whether the two have the same `limits` and `partitions`, which last as long as a context.
bool plan_has_same_context(const Plan *plan, const Plan *other);

// The file as a step's patch leaves it.
const Value *plan_patch(Arena *arena, const Value *root, const Value *patch);

// The JSON Schema of a graph file.
json_t *plan_schema(void);
