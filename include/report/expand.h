// A plan as flat YAML: the same graph with no params, `for`, `let`, `when`, `use` or aliases.
//
// Plans are bound, free of errors and without condition kernels. Paths are written to work from `folder`, or as
// absolute ones if that is NULL.
#pragma once

#include "model/plan.h"

// Leaves out `updates` and `each_launch`. Nodes reach the driver in the plan's order, whatever their names: step(3)
// becomes step_3, and where a graph's names would clash or sort otherwise, each gets its position too, n07_step_3.
// Only `name`, `index` and `rank` name a node, so `source` may be NULL.
GString *expand_plan(const Plan *plan, const char *folder);

// A file with its updates and each_launch, which take several plans to tell. One stage is the file as it is
// written, or as an update leaves it.
typedef struct Expansion Expansion;

Expansion *expansion_new(const char *folder);
void expansion_free(Expansion *expansion);
// `step` is NULL for the first stage. `is_dropped` says that later steps do not build on this one.
void expansion_add_stage(Expansion *expansion, const Plan *plan, const UpdateStep *step, bool is_dropped);
// With each_launch, the plan of each launch of the last stage, in order.
void expansion_add_launch(Expansion *expansion, const Plan *plan);
// Updates become patches on the flat file. What changes from launch to launch, or in a section that no patch
// reaches, becomes an expression in a counter, which is then a param. NULL, and an error, if none can say it.
GString *expansion_finish(Expansion *expansion, Diagnostics *diags);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Expansion, expansion_free)
