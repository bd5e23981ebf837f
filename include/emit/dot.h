// A plan as Graphviz source, under the file's own names.
#pragma once

#include "model/plan.h"

#include <jansson.h>

typedef struct {
    bool is_unfolded;      // a box for each node of a `for`, in place of one for all
    const json_t *profile; // that of a JSON report, to colour nodes by their time; may be NULL
} DotOptions;

// The plan is bound, free of errors and without condition kernels. NULL if the profile times none of its nodes.
GString *dot_source(const Plan *plan, const DotOptions *options);
