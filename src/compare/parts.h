// What the parts of `compare` share: the times in a file of reports, and the verdict on one of them.
#pragma once

#include "compare/compare.h"

// It points into the reports.
typedef struct {
    const char *file;
    json_t *params;
    const char *update;
    uint32_t namesakes; // earlier updates of the report that have this name
    const json_t *report;
    const json_t *device;
    const json_t *timing;
    json_t *profile;   // or NULL
    Estimate estimate; // of no report, if a new run failed before it had this time
} Time;

typedef struct {
    const char *path;
    json_t *reports;
    GArray *times; // Time
} ReportSet;

// The file may hold reports one after another, or lists of them. False after an error.
bool side_read(ReportSet *side, const char *path, bool is_new, Metric metric, Diagnostics *diags);
void side_clear(ReportSet *side);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReportSet, side_clear)

// Fills in the verdict from the two estimates.
void difference_judge(Difference *difference, const CompareOptions *options);
