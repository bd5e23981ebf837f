// Looks for NaNs in all buffers, with a kernel.
#pragma once

#include "step/trace.h"

typedef struct NanSearch NanSearch;

// NULL after a report.
NanSearch *nan_search_new(Device *device, DType untyped);
void nan_search_free(NanSearch *search);
// Counts the NaNs that have not been marked, into the finding. With `marks`, it then gives each a payload by which it
// is known as old, so that the same NaN written again is new. False after a report.
bool nan_search_scan(const NanSearch *search, const Build *build, bool marks, Finding *finding);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NanSearch, nan_search_free)
