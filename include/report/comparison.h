// What `compare` found.
#pragma once

#include "compare/compare.h"
#include "report/report.h"

// Gives the exit status: a slowdown is STATUS_UNMET.
ExitStatus print_comparison(const Differences *comparison, Diagnostics *diags, ReportForm form);
