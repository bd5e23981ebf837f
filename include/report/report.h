// Results on standard output, as text, JSON or CSV, and their diagnostics on standard error.
#pragma once

#include "result/result.h"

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
