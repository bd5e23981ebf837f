// Results on standard output, as text, JSON or CSV, and their diagnostics on standard error.
#pragma once

#include "compare/compare.h"
#include "result/result.h"

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

typedef enum { REPORT_TEXT, REPORT_JSON, REPORT_CSV, REPORT_NONE } ReportForm;

typedef struct {
    ReportForm form;
    bool has_samples; // JSON gives every sample
} ReportOptions;

// One for all the results of a command.
typedef struct Printer Printer;

// `swept` has the params that differ between results, and ends with NULL; with any, text is one table at the end.
Printer *printer_new(ReportOptions options, const char *const *swept);
// Prints the diagnostics that are new so far, so that a warning comes before the wait that it foretells.
void printer_show_diagnostics(Printer *printer, Diagnostics *diags);
// Kernels and host functions may print too. Under JSON and CSV, that goes to standard error until the next result.
void printer_divert_output(Printer *printer);
void printer_add(Printer *printer, const Result *result);
// Frees the printer, and gives the status that all its results add up to.
ExitStatus printer_finish(Printer *printer);

// Gives `status`, or says why standard output could not be written and gives STATUS_FAILED.
ExitStatus report_flush(ExitStatus status);

// Prints what `compare` found, and gives the exit status: a slowdown or a failed run is STATUS_UNMET, and goes before
// STATUS_UNCLEAR.
ExitStatus print_comparison(const Differences *comparison, Diagnostics *diags, ReportForm form);

// A node type or a feature, for `cugraphrun devices`.
typedef struct {
    const char *name;
    bool is_node_type;
    const char *lack; // what it needs; NULL if the GPU can run it
} Ability;

typedef struct {
    DeviceInfo info;
    int multiprocessors;
    const Ability *abilities;
    uint32_t ability_count;
} DeviceReport;

// A compiler or a library that only some commands need.
typedef struct {
    const char *name;
    const char *purpose;
    const char *path; // NULL if it is missing
    const char *help; // then, what to install
} Prerequisite;

// `prerequisites` ends with one that has no name.
void print_devices(const DeviceReport *devices, uint32_t count, const Prerequisite *prerequisites, Diagnostics *diags,
                   ReportForm form);

// Profiles as a file in Chrome's trace format, which Perfetto opens.
typedef struct {
    const char *path;
    const char *const *swept;
    GString *events;
    uint32_t count;
} Trace;

// It keeps both pointers. `swept` is as for a Printer.
Trace *trace_new(const char *path, const char *const *swept);
void trace_free(Trace *trace);
// Adds a profile as a process of its own, and writes the file with all so far. `update` is NULL for that of the first
// graph. False after a report.
bool trace_add(Trace *trace, const Result *result, const UpdateOutcome *update);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_free)

// The times of a sweep as an SVG file, which gnuplot draws.
typedef struct {
    const char *path;
    const char *const *swept;
    GArray *points;
    Arena *arena;
} Plot;

// It keeps both pointers. `swept` is as for a Printer, and has at least one name.
Plot *plot_new(const char *path, const char *const *swept);
void plot_free(Plot *plot);
// False after a report of what would keep it from being drawn.
bool plot_is_possible(const Plot *plot, Diagnostics *diags);
// Adds the times of the result's graphs that passed their checks, and writes the file with all so far.
void plot_add(Plot *plot, const Result *result);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plot, plot_free)

json_t *profile_json(const Profile *profile);

// JSON values.

// Null for NULL. Bytes that are not UTF-8, as a path may have, become U+FFFD.
json_t *json_text(const char *text);
// Null where it is not finite.
json_t *json_number(double value);
// To the nanosecond.
json_t *json_time(double microseconds);
// Null if there are no samples.
json_t *stats_json(const Stats *stats, bool has_samples);

// Columns of text, as wide as they need to be.
typedef struct Table Table;

// `alignment` has an 'l' or an 'r' for each column.
Table *table_new(const char *alignment);
void table_free(Table *table);
// Cells fill row after row. Control characters are spelt out, as `printable` does.
void table_add(Table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);
// Adds a cell for each text.
void table_add_texts(Table *table, const char *const *texts, size_t count);
// The first row is the heading. A column that is empty below it is left out.
void table_print(const Table *table, const char *indent);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

// A label and a list of items, which wraps at the right margin. Start with {label}. Without items nothing is printed.
typedef struct {
    const char *label;
    int column;
} Line;

void line_add(Line *line, const char *format, ...) G_GNUC_PRINTF(2, 3);
void line_end(const Line *line);
