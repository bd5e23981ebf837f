// The one table of a sweep.
#pragma once

#include "model/result.h"

typedef struct Summary Summary;

Summary *summary_new(const char *const *swept);
void summary_add(Summary *summary, const Result *result);
// Prints and frees it.
void summary_finish(Summary *summary);
