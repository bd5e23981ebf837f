// What `compare` found.
#pragma once

#include "compare/compare.h"
#include "report/report.h"

// Gives the exit status: a slowdown or a failed run is STATUS_UNMET, and goes before STATUS_UNCLEAR.
ExitStatus print_comparison(const Differences *comparison, Diagnostics *diags, ReportForm form);
