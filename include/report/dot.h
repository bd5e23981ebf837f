// A plan as Graphviz source, under the file's own names.
#pragma once

#include "model/plan.h"

#include <jansson.h>

typedef struct {
    uint32_t first; // nodes
    uint32_t second;
    uint32_t buffer;
} DotRace;

typedef struct {
    bool is_unfolded; // a box for each node of a `for`, in place of one for all
    const DotRace *races;
    uint32_t race_count;
    const json_t *profile; // that of a JSON report, to colour nodes by their time; may be NULL
} DotOptions;

// The plan is bound, free of errors and without condition kernels. NULL if the profile times none of its nodes.
GString *dot_source(const Plan *plan, const DotOptions *options);
