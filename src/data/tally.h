// What a check has found, and the words for it.
#pragma once

#include "model/buffer.h"

typedef enum { BREACH_NONE, BREACH_VALUE, BREACH_MIN, BREACH_MAX } Breach;

typedef struct {
    CheckResult result;
    Breach breaches[MISMATCHES_KEPT]; // of result.first
    double relative_error;            // the largest among mismatches; infinite unless all are finite reals
    double largest_expected;          // in size, of the values near a mismatch
} Tally;

// NaN wins.
static inline double worse_error(double a, double b) {
    return a != a || a >= b ? a : b;
}

// `later` is of elements that come after those of `tally`.
void tally_merge(Tally *tally, const Tally *later);
void tally_report(const Tally *tally, const Expectation *expectation, DType dtype, const char *when,
                  Diagnostics *diags);
