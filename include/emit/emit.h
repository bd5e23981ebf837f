// Writes plans as text: as a flat graph file, which has no params, `for`, `let`, `when` or aliases, or as a drawing.
// This is the one writer of graph files. Its plans are free of errors and have no condition kernels.
#pragma once

#include "model/plan.h"

#include <jansson.h>

typedef struct {
    const char *folder; // paths are written to work from here, or as absolute ones if it is NULL
    bool is_raw;        // for untyped memory and mangled names, as a capture has them
} YamlOptions;

// Leaves out `updates` and `each_launch`. Nodes reach the driver in the plan's order, whatever their names: step(3)
// becomes step_3, and where a graph's names would clash or sort otherwise, each gets its position too, n07_step_3.
// NULL after a report.
GString *plan_to_yaml(const Plan *plan, const YamlOptions *options, Diagnostics *diags);

// The file as it is written, or as an update leaves it.
typedef struct {
    Plan *plan;
    GPtrArray *launches;    // with `each_launch`, the Plan of each launch; else none
    const UpdateStep *step; // NULL for the first stage
    bool is_dropped;        // later steps do not build on this one
} FlatStage;

// The first stage, with a patch for each launch and for each later stage. NULL after a report.
GString *stages_to_yaml(const FlatStage *stages, uint32_t count, const YamlOptions *options, Diagnostics *diags);

// A plan as Graphviz source, under the file's own names.
typedef struct {
    bool is_unfolded;       // a box for each node of a `for`, in place of one for all
    const json_t *profile;  // that of a JSON report, to colour nodes by their time; may be NULL
    const json_t *observed; // likewise, to draw the flow of data in place of the edges
} DotOptions;

// The plan is bound, free of errors and without condition kernels. NULL if the report has none of its nodes.
GString *dot_source(const Plan *plan, const DotOptions *options);
