#include "tally.h"

#include <inttypes.h>
#include <math.h>

void tally_merge(Tally *tally, const Tally *later) {
    CheckResult *result = &tally->result;
    for (uint64_t m = 0; m < later->result.mismatches && result->mismatches + m < MISMATCHES_KEPT; m++) {
        result->first[result->mismatches + m] = later->result.first[m];
        tally->breaches[result->mismatches + m] = later->breaches[m];
    }
    result->mismatches += later->result.mismatches;
    result->max_abs_error = worse_error(result->max_abs_error, later->result.max_abs_error);
    tally->relative_error = worse_error(tally->relative_error, later->relative_error);
    tally->largest_expected = MAX(tally->largest_expected, later->largest_expected);
}

static double power_of_ten_above(double value) {
    return pow(10, floor(log10(value)) + 1);
}

// An error that leaves half of the digits right may be rounding.
static void suggest_tolerance(Diagnostic *error, const Tally *tally, DType dtype) {
    static const double HALF_THE_DIGITS[DTYPE_COUNT] = {
        [DTYPE_F16] = 0x1p-5, [DTYPE_BF16] = 0x1p-4, [DTYPE_F32] = 0x1p-12, [DTYPE_F64] = 0x1p-26};
    const double absolute = tally->result.max_abs_error;
    if (tally->relative_error <= HALF_THE_DIGITS[dtype])
        diag_help(error, "this may be rounding, which {equals: ..., rtol: %g} would allow",
                  power_of_ten_above(tally->relative_error));
    else if (absolute > 0 && absolute <= HALF_THE_DIGITS[dtype] * MIN(tally->largest_expected, 1))
        diag_help(error,
                  "this may be rounding near zero, where rtol allows little; {equals: ..., atol: %g} would allow it",
                  power_of_ten_above(absolute));
}

void tally_report(const Tally *tally, const Expectation *expectation, DType dtype, const char *when,
                  Diagnostics *diags) {
    static const char *const RELATIONS[] = {[BREACH_VALUE] = "", [BREACH_MIN] = "at least ", [BREACH_MAX] = "at most "};
    const CheckResult *result = &tally->result;
    g_autoptr(GString) details = g_string_new(NULL);
    bool breaks_bound = false;
    for (uint64_t m = 0; m < MIN(result->mismatches, MISMATCHES_KEPT); m++) {
        const Mismatch *mismatch = &result->first[m];
        // A bound, or a value with a tolerance, need not be one that the dtype has.
        const Number expected = mismatch->expected;
        const bool is_of_dtype = dtype_is_real(dtype) && dtype_round(dtype, expected) == number_to_real(expected);
        g_string_append_printf(details, "%s%s at i = %" PRIu64 " (expected %s%s)", m ? ", " : "",
                               dtype_format(dtype, mismatch->actual).text, mismatch->index,
                               RELATIONS[tally->breaches[m]],
                               (is_of_dtype ? dtype_format(dtype, expected) : number_format(expected)).text);
        breaks_bound |= tally->breaches[m] != BREACH_VALUE;
    }
    Diagnostic *error =
        diag_error(diags, DIAG_EXPECT, expectation->place,
                   "%s is wrong in %s of %s element%s%s: %s%s; the largest error is %g", expectation->text,
                   format_count(result->mismatches).text, format_count(result->elements).text, plural(result->elements),
                   when, details->str, result->mismatches > MISMATCHES_KEPT ? ", ..." : "", result->max_abs_error);
    if (dtype_is_real(dtype) && !breaks_bound)
        suggest_tolerance(error, tally, dtype);
}
