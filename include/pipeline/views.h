// A file as a picture or as flat YAML. Both check it first, and execute nothing.
#pragma once

#include "pipeline/workload.h"

typedef struct {
    const char *output; // a file, or NULL for standard output
    const char *report; // for a picture: a JSON report with a profile, or NULL
    bool is_unfolded;   // likewise
} ViewOptions;

ExitStatus pipeline_dot(const LoadOptions *load, const ViewOptions *options);
ExitStatus pipeline_expand(const LoadOptions *load, const ViewOptions *options);
