// Profiles as a file in Chrome's trace format, which Perfetto opens.
#pragma once

#include "result/result.h"

typedef struct {
    const char *path;
    const char *const *swept;
    GString *events;
    uint32_t count;
} Trace;

// It refers to both. `swept` is as for a Printer.
Trace *trace_new(const char *path, const char *const *swept);
void trace_free(Trace *trace);
// Adds the result's profile as a process of its own, and writes the file with all so far. False after a report.
bool trace_add(Trace *trace, const Result *result);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_free)
