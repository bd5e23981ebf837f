// Makes the contents of buffers, and compares what a run has left with what is expected.
#include "harness.h"

enum { MISMATCHES_SHOWN = 5 };

static Value evaluate(Formula *formula, Scope *scope, uint64_t index) {
    scope->index[0] = index;
    return formula(scope);
}

// Returns whether the formula has had a fault, after it has printed that.
static bool report_fault(const Scope *scope, const char *name) {
    if (scope->fault)
        fprintf(stderr, "error: a formula for %s fails at i = %llu: %s\n", name, scope->index[0],
                fault_text(scope->fault));
    return scope->fault;
}

static void spread_file(const Contents *contents, uint8_t *bytes, size_t size) {
    size_t left = 0;
    char *file = read_file(contents->file, &left);
    const char *from = file;
    for (const Range *range = contents->ranges ? contents->ranges : (Range[]){{0, size}, {0, 0}}; range->end; range++) {
        const size_t count = range->end - range->first;
        if (count > left)
            fail("%s is too short", contents->file);
        memcpy(bytes + range->first, from, count);
        from += count;
        left -= count;
    }
    free(file);
}

uint8_t *make_contents(const Contents *contents, DType dtype, size_t bytes, const char *name) {
    uint8_t *elements = allocate(bytes);
    if (contents->file)
        spread_file(contents, elements, bytes);
    Scope scope = {0};
    const size_t size = dtype_size(dtype);
    for (uint64_t i = 0; contents->formula && i < bytes / size; i++) {
        const Bits bits = to_bits(dtype, evaluate(contents->formula, &scope, i));
        if (report_fault(&scope, name))
            fail("%s cannot be filled", name);
        memcpy(elements + i * size, &bits, size);
    }
    return elements;
}

// No f32 equals 0.1 exactly, but the nearest is printed as 0.1, and so counts as equal to it.
static bool is_spelt_as(DType dtype, Value actual, Value number) {
    return dtype >= F16 && number.is_real && number.real != floor(number.real) &&
           to_bits(dtype, number) == to_bits(dtype, actual) &&
           strtod(value_text(actual, dtype).text, NULL) == number.real;
}

// A value's place among those of its real type: neighbours differ by one.
static long long rank_of(DType dtype, Value value) {
    const Bits sign = (Bits)1 << (8 * dtype_size(dtype) - 1);
    const Bits bits = to_bits(dtype, value);
    return bits & sign ? -(long long)(bits - sign) : (long long)bits;
}

static Bits distance(Value a, Value b) {
    return order(a, b) == ORDER_LESS ? b.low - a.low : a.low - b.low;
}

static bool is_near_integer(const Check *check, Value actual, Value expected) {
    if (!make_whole(&expected) ||
        order(from_bits(check->dtype, to_bits(check->dtype, expected)), expected) != ORDER_EQUAL)
        return false;
    const double tolerance = check->atol + check->rtol * (double)magnitude(expected);
    const Bits error = distance(actual, expected);
    return error <= check->ulp || tolerance >= 0x1p64 || error <= (Bits)tolerance;
}

// With rtol or atol, the expected value counts as it is written. Otherwise the nearest one of the dtype does.
static bool is_near_real(const Check *check, Value actual, Value expected) {
    const Value rounded = from_bits(check->dtype, to_bits(check->dtype, expected));
    const bool has_margin = check->rtol > 0 || check->atol > 0;
    const double wanted = has_margin || (check->ulp && !isfinite(rounded.real)) ? to_real(expected) : rounded.real;
    if (actual.real == wanted || actual.real == to_real(expected) || (isnan(actual.real) && isnan(wanted)))
        return true;
    return isfinite(actual.real) && isfinite(wanted) &&
           (fabs(actual.real - wanted) <= check->atol + check->rtol * fabs(wanted) ||
            (check->ulp && isfinite(rounded.real) &&
             distance(from_signed(rank_of(check->dtype, actual)), from_signed(rank_of(check->dtype, expected))) <=
                 check->ulp) ||
            is_spelt_as(check->dtype, actual, expected));
}

// The flat index in the buffer of the view's element `k`.
static uint64_t locate(const Check *check, uint64_t k) {
    uint64_t index = check->first;
    for (unsigned d = check->rank; d-- > 0; k /= check->extents[d])
        index += k % check->extents[d] * check->strides[d];
    return index;
}

typedef struct {
    const Check *check;
    const uint8_t *file;
    Scope equals, min, max;
} Checker;

// Returns NULL if the element passes. Otherwise it sets `wanted`, and returns the words before that in the message.
static const char *judge(Checker *checker, uint64_t i, Value actual, Value *wanted) {
    const Check *check = checker->check;
    if (checker->file || check->equals.formula) {
        *wanted = checker->file
                      ? element(checker->file, check->equals.has_doubles ? F64 : check->dtype, from_unsigned(i))
                      : evaluate(check->equals.formula, &checker->equals, i);
        if (!(check->dtype >= F16 ? is_near_real : is_near_integer)(check, actual, *wanted))
            return "";
    }
    *wanted = check->min ? evaluate(check->min, &checker->min, i) : actual;
    if (check->min && !(order(actual, *wanted) & (ORDER_GREATER | ORDER_EQUAL)) &&
        !is_spelt_as(check->dtype, actual, *wanted))
        return "at least ";
    *wanted = check->max ? evaluate(check->max, &checker->max, i) : actual;
    if (check->max && !(order(actual, *wanted) & (ORDER_LESS | ORDER_EQUAL)) &&
        !is_spelt_as(check->dtype, actual, *wanted))
        return "at most ";
    return NULL;
}

bool run_check(const Check *check, const char *when) {
    uint64_t count = 1;
    for (unsigned d = 0; d < check->rank; d++)
        count *= check->extents[d];
    if (!check->buffer->current)
        fail("'%s' is to be read after the run, which does not leave it", check->buffer->name);
    const DType stored = check->equals.has_doubles ? F64 : check->dtype;
    uint8_t *file =
        check->equals.file ? make_contents(&check->equals, stored, count * dtype_size(stored), check->text) : NULL;
    Checker checker = {.check = check, .file = file};
    uint64_t mismatches = 0;
    for (uint64_t i = 0; i < count; i++) {
        const Value actual = element(check->buffer->current, check->dtype, from_unsigned(locate(check, i)));
        Value wanted;
        const char *relation = judge(&checker, i, actual, &wanted);
        // The data that a formula reads can be what is wrong, so a fault fails the check and not the program.
        if (report_fault(&checker.equals, check->text) || report_fault(&checker.min, check->text) ||
            report_fault(&checker.max, check->text)) {
            free(file);
            return false;
        }
        if (relation && mismatches++ < MISMATCHES_SHOWN)
            fprintf(stderr, "%s is %s at i = %llu (expected %s%s)\n", check->text,
                    value_text(actual, check->dtype).text, (Bits)i, relation, value_text(wanted, F64).text);
    }
    free(file);
    if (mismatches)
        fprintf(stderr, "error: %s is wrong in %llu of %llu elements%s\n", check->text, (Bits)mismatches, (Bits)count,
                when);
    return !mismatches;
}
