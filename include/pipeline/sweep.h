// One run for each combination of some params' values.
#pragma once

#include "pipeline/run.h"

typedef struct {
    GPtrArray *names;  // ends with NULL
    GPtrArray *values; // for each name, a GPtrArray of texts
    uint32_t points;
} Sweep;

// With no params it has one point.
Sweep *sweep_new(void);
void sweep_free(Sweep *sweep);
// Adds NAME=ITEM,ITEM... An item is a value, LOW..HIGH as in a file, or FIRST:LAST with perhaps :STEP or :xFACTOR.
// Gives NULL, or what is wrong for the caller to free.
char *sweep_add(Sweep *sweep, const char *text);

// Each point has a context of its own, so that none leaves a trace in the next. The last param changes fastest.
void sweep_run(const Sweep *sweep, const LoadOptions *load, const RunOptions *options, Printer *printer);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sweep, sweep_free)
