// The forms of a report, each on standard output.
#pragma once

#include "report/report.h"

#include <jansson.h>

enum { REPORT_VERSION = 1 };

// An array from a GPtrArray of texts.
json_t *json_texts(const GPtrArray *texts);
// Prints it on one line of standard output, and drops the reference.
void json_print_line(json_t *value);

void print_text(const Result *result);
json_t *result_to_json(const Result *result, bool has_samples);
json_t *device_json(const DeviceInfo *device);
json_t *diagnostics_json(const Diagnostics *diags);

// The rows that a result has in CSV and in a sweep's table: NULL for the first graph, and then the UpdateOutcome of
// each update that was run.
GPtrArray *result_rows(const Result *result);

void print_csv_header(const char *const *swept);
void print_csv_rows(const Result *result, const char *const *swept);

// The rows of a profile's tables cover at least this share of the time.
#define SHOWN_SHARE 0.9

void print_profile(const Profile *profile, const char *indent);
void print_functions(const Profile *profile, const char *indent);
void print_labels(const Profile *profile, const char *indent);
// The fields that a profile has once it is summed up.
json_t *profile_sums_json(const Profile *profile);

// These two make text fit a table, and the caller frees it. A function's C++ name or, if that is long, its short name.
char *function_title(const char *name);
// At most that many characters, with the middle left out.
char *shorten(const char *name, int most);

// "2.51 TB/s (75% of the peak), 1.2 TFLOP/s", for the caller to free. It is empty if the file gives no `work`.
char *throughput_text(const Throughput *throughput);

void print_shown(const ShownView *shown);
// `all` is of ShownView.
json_t *shown_json(const GArray *all);

void print_observed(const ObservedSummary *summary);
json_t *observed_json(const ObservedSummary *summary);

// The one table of a sweep.
typedef struct Summary Summary;

Summary *summary_new(const char *const *swept);
void summary_add(Summary *summary, const Result *result);
// Prints and frees it.
void summary_finish(Summary *summary);
