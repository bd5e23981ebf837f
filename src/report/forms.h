// The forms of a report, each on standard output.
#pragma once

#include "report/report.h"

#include <jansson.h>

enum { REPORT_VERSION = 1 };

// A label, and items that wrap under each other. Without items nothing is printed.
typedef struct {
    const char *label;
    int column;
} Line;

void line_add(Line *line, const char *format, ...) G_GNUC_PRINTF(2, 3);
void line_end(const Line *line);

void print_text(const Result *result);
json_t *result_to_json(const Result *result, bool has_samples);
json_t *stats_json(const Stats *stats, bool has_samples);
json_t *device_json(const DeviceInfo *device);
json_t *diagnostics_json(const Diagnostics *diags);

void print_tuning(const Result *result);
json_t *tuning_json(const Tuning *tuning);

// Rows of CSV, and of a sweep's table: one for the first graph and one for each update that was run.
void print_csv_header(const char *const *swept);
void print_csv_rows(const Result *result, const char *const *swept);

// "3" or "__half".
const char *param_text(const Param *param, ShortText *room);
// Of the param with that name, or "" if there is none. The caller frees it.
char *result_param_text(const Result *result, const char *name);
bool outcome_holds(const Outcome *outcome);
// NULL for ACTION_NONE.
const char *action_name(UpdateAction action);
// "n=3 T=float". The caller frees it.
char *result_point_text(const Result *result, const char *const *swept);

void print_profile(const Profile *profile);
json_t *profile_json(const Profile *profile);
