// Compares a view with what `expect` says, on all cores, and reports the mismatches.
#include "data/data.h"

#include "source.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// Which part of its expectation an element fails.
typedef enum { BREACH_NONE, BREACH_VALUE, BREACH_MIN, BREACH_MAX } Breach;

// What a check, or one thread's part of it, has found.
typedef struct {
    CheckResult result;
    Breach breaches[MISMATCHES_KEPT]; // of result.first
    double relative_error;            // the largest among mismatches; infinite unless all are finite reals
    double largest_expected;          // the largest magnitude, among the blocks that were compared value by value
} Tally;

// NaN wins.
static inline double worse_error(double a, double b) {
    return a != a || a >= b ? a : b;
}

// `later` is of elements that come after those of `tally`.
static void tally_merge(Tally *tally, const Tally *later) {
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
        [DTYPE_F16] = 0x1p-5,  [DTYPE_BF16] = 0x1p-4,   [DTYPE_F32] = 0x1p-12,
        [DTYPE_F64] = 0x1p-26, [DTYPE_F8E4M3] = 0x1p-3, [DTYPE_F8E5M2] = 0x1p-2};
    const double absolute = tally->result.max_abs_error;
    if (tally->relative_error <= HALF_THE_DIGITS[dtype])
        diag_help(error, "this may be rounding, which {equals: ..., rtol: %g} would allow",
                  power_of_ten_above(tally->relative_error));
    else if (absolute > 0 && absolute <= HALF_THE_DIGITS[dtype] * MIN(tally->largest_expected, 1))
        diag_help(error,
                  "this may be rounding near zero, where rtol allows little; {equals: ..., atol: %g} would allow it",
                  power_of_ten_above(absolute));
}

static void tally_report(const Tally *tally, const Expectation *expectation, DType dtype, const char *when,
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

typedef struct {
    const Expectation *expectation;
    const Source *source;
    const Source *unrounded; // the expected values as f64, where they count as written; else NULL
    const uint8_t *bytes;    // of the whole buffer
    Box box;
    Tally tallies[MOST_PARTS];
    Failure failures[MOST_PARTS];
} Check;

// One thread's work on one block.
typedef struct {
    const Expectation *expectation;
    const Source *source;
    const Source *unrounded;
    DType dtype;
    Evaluator *evaluator;
    Tally tally;
    Failure failure;

    uint64_t first;
    size_t count;
    const uint8_t *actual_bytes;
    uint8_t expected_bytes[BLOCK_LANES * sizeof(uint64_t)];
    Block actual;
    Block wanted[BREACH_MAX + 1]; // by Breach: the expected values and the two bounds
    uint8_t breaches[BLOCK_LANES];
    double spelt[2]; // the last element and number that is_spelt_as has found alike
} Checker;

// No f32 is 0.1, but one of them is written and printed as 0.1, and counts as that. A whole number is exact as it is
// written, and gets no such help.
static bool is_spelt_as(Checker *checker, double element, double number) {
    if (element == checker->spelt[0] && number == checker->spelt[1])
        return true;
    if (number == floor(number) || dtype_round(checker->dtype, number_real(number)) != element ||
        g_ascii_strtod(dtype_format(checker->dtype, number_real(element)).text, NULL) != number)
        return false;
    checker->spelt[0] = element;
    checker->spelt[1] = number;
    return true;
}

static uint64_t distance(int64_t a, int64_t b, bool is_signed) {
    const bool is_less = is_signed ? a < b : (uint64_t)a < (uint64_t)b;
    return is_less ? (uint64_t)b - (uint64_t)a : (uint64_t)a - (uint64_t)b;
}

static void compare_integers(Checker *checker) {
    const Expectation *expectation = checker->expectation;
    const Block *expected = &checker->wanted[BREACH_VALUE];
    const bool is_signed = dtype_is_signed(checker->dtype);
    uint64_t largest = 0;
    for (size_t k = 0; k < checker->count; k++) {
        const int64_t value = expected->integer[k];
        const uint64_t error = distance(checker->actual.integer[k], value, is_signed);
        const double tolerance = expectation->atol + expectation->rtol * (double)distance(value, 0, is_signed);
        const uint64_t allowed = tolerance >= 0x1p64 ? UINT64_MAX : tolerance >= 1 ? (uint64_t)tolerance : 0;
        checker->breaches[k] = error > MAX(allowed, expectation->ulp) ? BREACH_VALUE : BREACH_NONE;
        largest = MAX(largest, error);
    }
    checker->tally.result.max_abs_error = worse_error(checker->tally.result.max_abs_error, (double)largest);
}

// The steps count from the expected value as the dtype stores it. If that has overflowed, nothing is near it.
static bool is_within_ulp(const Checker *checker, size_t lane) {
    const DType dtype = checker->dtype;
    const uint8_t *actual = checker->actual_bytes + lane * dtype_size(dtype);
    const uint8_t *expected = checker->expected_bytes + lane * dtype_size(dtype);
    return distance(dtype_rank(dtype, actual), dtype_rank(dtype, expected), true) <= checker->expectation->ulp &&
           isfinite(dtype_load(dtype, expected).real);
}

static void compare_reals(Checker *checker) {
    const Expectation expectation = *checker->expectation;
    double largest = checker->tally.result.max_abs_error;
    double relative = checker->tally.relative_error;
    double largest_expected = checker->tally.largest_expected;
    for (size_t k = 0; k < checker->count; k++) {
        const double actual = checker->actual.real[k];
        const double expected = checker->wanted[BREACH_VALUE].real[k];
        double error = fabs(actual - expected);
        bool passes;
        if (G_LIKELY(isfinite(actual) && isfinite(expected))) {
            passes = error <= expectation.atol + expectation.rtol * fabs(expected) || error == 0 ||
                     (expectation.ulp && is_within_ulp(checker, k)) ||
                     (checker->unrounded && is_spelt_as(checker, actual, expected));
            largest_expected = MAX(largest_expected, fabs(expected));
        } else {
            passes = actual == expected || (isnan(actual) && isnan(expected));
            error = passes ? 0 : error;
        }
        largest = worse_error(largest, error);
        if (!passes) {
            checker->breaches[k] = BREACH_VALUE;
            relative = worse_error(relative, error / fabs(expected));
        }
    }
    checker->tally.result.max_abs_error = largest;
    checker->tally.relative_error = relative;
    checker->tally.largest_expected = largest_expected;
}

// Exact for integers, unless the distance is too large for them.
static double distance_between(Number a, Number b) {
    Number difference;
    const bool overflows = expr_apply(OP_SUBTRACT, a, b, &difference) != FAULT_NONE;
    return fabs(overflows ? number_to_real(a) - number_to_real(b) : number_to_real(difference));
}

static bool compare_bound(Checker *checker, const Expr *formula, Breach breach) {
    if (!formula)
        return true;
    Block *bound = &checker->wanted[breach];
    if (!formula_read(formula, checker->source->arrays, checker->evaluator, checker->first, checker->count, bound,
                      &checker->failure))
        return false;
    bool holds[BLOCK_LANES];
    block_compare(breach == BREACH_MIN ? OP_GREATER_EQUAL : OP_LESS_EQUAL, &checker->actual, bound, holds);
    if (!memchr(holds, false, checker->count))
        return true;
    double *largest = &checker->tally.result.max_abs_error;
    for (size_t k = 0; k < checker->count; k++) {
        if (holds[k] || (dtype_is_real(checker->dtype) &&
                         is_spelt_as(checker, checker->actual.real[k], number_to_real(block_at(bound, k)))))
            continue;
        *largest = worse_error(*largest, distance_between(block_at(&checker->actual, k), block_at(bound, k)));
        if (!checker->breaches[k])
            checker->breaches[k] = (uint8_t)breach;
    }
    return true;
}

static void record_breaches(Checker *checker) {
    CheckResult *result = &checker->tally.result;
    size_t k = 0;
    uint32_t more = 0;
    for (size_t lane = 0; lane < checker->count; lane++)
        more += checker->breaches[lane] != BREACH_NONE;
    for (uint64_t kept = result->mismatches; kept < MIN(result->mismatches + more, MISMATCHES_KEPT); kept++, k++) {
        while (!checker->breaches[k])
            k++;
        const Breach breach = checker->breaches[k];
        checker->tally.breaches[kept] = breach;
        result->first[kept] =
            (Mismatch){checker->first + k, block_at(&checker->actual, k), block_at(&checker->wanted[breach], k)};
    }
    result->mismatches += more;
}

// Reads the block's expected elements. Unless their bytes equal the actual ones, it sets `differs` and loads their
// values for a closer look. False if one cannot be had.
static bool read_expected(Checker *checker, bool *differs) {
    Block *expected = &checker->wanted[BREACH_VALUE];
    const size_t count = checker->count;
    if (checker->unrounded) {
        uint8_t values[BLOCK_LANES * sizeof(double)];
        if (!source_read(checker->unrounded, checker->evaluator, checker->first, count, values, &checker->failure))
            return false;
        block_load(expected, DTYPE_F64, values, count);
        const Expectation *expectation = checker->expectation;
        const bool has_margin = expectation->rtol > 0 || expectation->atol > 0;
        if (expectation->ulp || !has_margin)
            block_store(expected, checker->dtype, checker->expected_bytes);
        // Without rtol and atol, the nearest value of the dtype is expected, unless that is an overflow to infinity. An
        // element that equals the unrounded value is right too, since no conversion gives the infinity of f8e5m2.
        if (!has_margin) {
            Block rounded;
            block_load(&rounded, checker->dtype, checker->expected_bytes, count);
            block_load(&checker->actual, checker->dtype, checker->actual_bytes, count);
            for (size_t k = 0; k < count; k++)
                if (isfinite(rounded.real[k]) && checker->actual.real[k] != expected->real[k])
                    expected->real[k] = rounded.real[k];
        }
        *differs = true;
        return true;
    }
    if (!source_read(checker->source, checker->evaluator, checker->first, count, checker->expected_bytes,
                     &checker->failure))
        return false;
    *differs = memcmp(checker->actual_bytes, checker->expected_bytes, count * dtype_size(checker->dtype)) != 0;
    if (*differs)
        block_load(expected, checker->dtype, checker->expected_bytes, count);
    return true;
}

static bool check_block(Checker *checker) {
    const Expectation *expectation = checker->expectation;
    const size_t count = checker->count;
    bool differs = false;
    if (expectation->equals.kind != CONTENTS_NONE && !read_expected(checker, &differs))
        return false;
    if (!differs && !expectation->min && !expectation->max)
        return true;

    memset(checker->breaches, BREACH_NONE, count);
    block_load(&checker->actual, checker->dtype, checker->actual_bytes, count);
    if (differs)
        (dtype_is_real(checker->dtype) ? compare_reals : compare_integers)(checker);
    if (!compare_bound(checker, expectation->min, BREACH_MIN) || !compare_bound(checker, expectation->max, BREACH_MAX))
        return false;
    record_breaches(checker);
    return true;
}

static void check_part(Part part, void *context) {
    Check *check = context;
    const Source *source = check->source;
    const size_t size = dtype_size(source->dtype);
    g_autoptr(Evaluator) evaluator = evaluator_new(source->arrays);
    uint8_t gathered[BLOCK_LANES * sizeof(uint64_t)];
    Checker checker = {.expectation = check->expectation,
                       .source = source,
                       .unrounded = check->unrounded,
                       .dtype = source->dtype,
                       .evaluator = evaluator,
                       .actual_bytes = gathered};
    for (checker.first = part.first; checker.first < part.end; checker.first += BLOCK_LANES) {
        checker.count = MIN(part.end - checker.first, BLOCK_LANES);
        gather(&check->box, check->bytes, size, checker.first, checker.count, gathered);
        if (!check_block(&checker))
            break;
    }
    check->tallies[part.number] = checker.tally;
    check->failures[part.number] = checker.failure;
}

CheckResult data_check(const Expectation *expectation, const Buffer *buffer, const Arrays *arrays, const char *when,
                       Diagnostics *diags) {
    const View view = expectation->view;
    const DType dtype = expectation->has_dtype ? expectation->dtype : buffer->dtype;
    const Box box = view_box_as(buffer, view, dtype);
    Tally tally = {.result = {.view = expectation->text, .elements = box_count(&box)}};
    g_auto(Source) source = {.contents = &expectation->equals, .dtype = dtype, .arrays = arrays, .may_overflow = true};
    const double weight = data_weigh(expectation, tally.result.elements, arrays, diags);
    if (weight == 0 || !source_open(&source, buffer->name, tally.result.elements, diags))
        return tally.result;
    const ContentsKind kind = expectation->equals.kind;
    const bool is_unrounded =
        dtype_is_real(dtype) && (kind == CONTENTS_FORMULA || kind == CONTENTS_LIST) &&
        (expectation->rtol > 0 || expectation->atol > 0 || expectation->ulp || dtype == DTYPE_F8E5M2);
    g_auto(Source) unrounded = {.contents = &expectation->equals, .dtype = DTYPE_F64, .arrays = arrays};
    if (is_unrounded)
        source_open(&unrounded, buffer->name, tally.result.elements, diags);

    Check check = {.expectation = expectation,
                   .source = &source,
                   .unrounded = is_unrounded ? &unrounded : NULL,
                   .bytes = arrays->current[view.buffer],
                   .box = box};
    // Random data must be read from even indexes, which only a weight of 1 ensures.
    const uint32_t parts = parallel_run(
        tally.result.elements, kind == CONTENTS_UNIFORM || kind == CONTENTS_NORMAL ? 1 : weight, check_part, &check);
    for (uint32_t p = 0; p < parts; p++) {
        tally_merge(&tally, &check.tallies[p]);
        const Expr *failed = check.failures[p].formula;
        if (failed) {
            const Contents bound = {CONTENTS_FORMULA, expectation->place, .formula = failed};
            const bool is_bound = failed == expectation->min || failed == expectation->max;
            failure_report(&check.failures[p], is_bound ? &bound : &expectation->equals, dtype, diags);
            return tally.result;
        }
    }
    tally.result.ok = !tally.result.mismatches;
    if (!tally.result.ok)
        tally_report(&tally, expectation, dtype, when, diags);
    return tally.result;
}
