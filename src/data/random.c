// Makes uniform and normal random data. A seed must give the same bits on every machine and in every version, so this
// uses only integer arithmetic and what IEEE 754 defines exactly: + - * / and sqrt. The stream is SplitMix64, which can
// be read at any position.
#include "source.h"

#include <math.h>
#include <string.h>

static const uint64_t STEP = 0x9e3779b97f4a7c15;

static inline uint64_t draw(uint64_t key, uint64_t position) {
    uint64_t bits = key + (position + 1) * STEP;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

// From 0 to below 1. Leaves the lowest 11 bits unused.
static inline double to_fraction(uint64_t bits) {
    return (double)(int64_t)(bits >> 11) * 0x1p-53;
}

static uint64_t key_for(uint64_t seed, const char *name) {
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)&seed, sizeof seed);
    g_checksum_update(checksum, (const guchar *)name, -1);
    uint64_t digest[4];
    gsize size = sizeof digest;
    g_checksum_get_digest(checksum, (guint8 *)digest, &size);
    return digest[0];
}

// The next value of a real dtype, up or down.
static double neighbour(DType dtype, double value, int64_t step) {
    uint64_t bits = 0;
    dtype_store(dtype, number_real(value), &bits);
    const int64_t rank = dtype_rank(dtype, &bits) + step;
    bits = (uint64_t)ABS(rank);
    return copysign(dtype_load(dtype, &bits).real, (double)rank);
}

static bool check_limit(const char *key, Number *limit, DType dtype, Place place, Diagnostics *diags) {
    uint8_t element[8];
    if (!isfinite(number_to_real(*limit))) {
        diag_error(diags, DIAG_BAD_VALUE, place, "the '%s' of random data must be finite, and is %s", key,
                   number_format(*limit).text);
        return false;
    }
    const bool saturates =
        dtype_size(dtype) == 1 && fabs(number_to_real(*limit)) > number_to_real(dtype_highest(dtype));
    if (!dtype_store(dtype, *limit, element) || (dtype_is_real(dtype) && saturates)) {
        dtype_report_misfit(dtype, *limit, DIAG_BAD_VALUE, place, diags);
        return false;
    }
    if (!dtype_is_real(dtype))
        number_make_whole(limit);
    return true;
}

static bool start_uniform(Generator *generator, Place place, Diagnostics *diags) {
    const DType dtype = generator->dtype;
    if (!check_limit("min", &generator->low, dtype, place, diags) ||
        !check_limit("max", &generator->high, dtype, place, diags))
        return false;
    if (number_is_less(generator->high, generator->low)) {
        diag_error(diags, DIAG_BAD_VALUE, place, "the 'min' of random data, %s, is above its 'max', %s",
                   number_format(generator->low).text, number_format(generator->high).text);
        return false;
    }
    if (!dtype_is_real(dtype))
        return true;
    generator->smallest = dtype_round(dtype, generator->low);
    if (number_is_less(number_real(generator->smallest), generator->low))
        generator->smallest = neighbour(dtype, generator->smallest, 1);
    generator->largest = dtype_round(dtype, generator->high);
    if (!number_is_less(number_real(generator->largest), generator->high))
        generator->largest = neighbour(dtype, generator->largest, -1);
    if (generator->smallest <= generator->largest)
        return true;
    diag_help(diag_error(diags, DIAG_BAD_VALUE, place, "%s has no value from %s to below %s", dtype_name(dtype),
                         number_format(generator->low).text, number_format(generator->high).text),
              "random reals stay below 'max'");
    return false;
}

static bool start_normal(Generator *generator, Place place, Diagnostics *diags) {
    if (!check_limit("mean", &generator->low, DTYPE_F64, place, diags) ||
        !check_limit("std", &generator->high, DTYPE_F64, place, diags))
        return false;
    if (number_to_real(generator->high) < 0) {
        diag_error(diags, DIAG_BAD_VALUE, place, "the 'std' of random data cannot be negative, and is %s",
                   number_format(generator->high).text);
        return false;
    }
    const Number highest = dtype_highest(generator->dtype);
    generator->smallest = number_to_real(dtype_lowest(generator->dtype));
    generator->largest = number_to_real(highest);
    if (number_is_less(highest, number_real(generator->largest)))
        generator->largest = neighbour(DTYPE_F64, generator->largest, -1);
    if (!number_is_less(generator->low, dtype_lowest(generator->dtype)) && !number_is_less(highest, generator->low))
        return true;
    dtype_report_misfit(generator->dtype, generator->low, DIAG_BAD_VALUE, place, diags);
    return false;
}

bool generator_start(Generator *generator, const Contents *contents, const char *name, DType dtype,
                     Diagnostics *diags) {
    *generator = (Generator){.is_normal = contents->kind == CONTENTS_NORMAL,
                             .dtype = dtype,
                             .key = key_for(contents->random.seed, name),
                             .low = contents->random.low,
                             .high = contents->random.high};
    return (generator->is_normal ? start_normal : start_uniform)(generator, contents->place, diags);
}

// Each value is the high half of the product of 64 random bits and the span. The few draws that would favour some
// values are drawn again.
static void uniform_integers(const Generator *generator, uint64_t first, size_t count, int64_t *values) {
    const uint64_t key = generator->key;
    const uint64_t low = generator->low.large;
    const uint64_t span = generator->high.large - low + 1; // 0 for all 2^64 values
    const uint64_t unfair = span ? -span % span : 0;
    for (size_t k = 0; k < count; k++) {
        uint64_t bits = draw(key, first + k);
        while (bits * span < unfair)
            bits = draw(bits, 0);
        values[k] = (int64_t)(low + (span ? (uint64_t)((unsigned __int128)bits * span >> 64) : bits));
    }
}

static void uniform_reals(const Generator *generator, uint64_t first, size_t count, double *values) {
    const double low = number_to_real(generator->low);
    const double high = number_to_real(generator->high);
    for (size_t k = 0; k < count; k++) {
        const double fraction = to_fraction(draw(generator->key, first + k));
        values[k] = low * (1 - fraction) + high * fraction; // high - low could overflow
    }
}

// log(x) = exponent * log(2) + 2 atanh(z), with the mantissa within a factor of sqrt(2) of 1 so that |z| < 0.172.
static inline double logarithm(double x) {
    const uint64_t root_half = 0x3fe6a09e667f3bcd;
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    const int32_t exponent = (int32_t)((bits - root_half) >> 32) >> 20;
    bits -= (uint64_t)exponent << 52;
    double mantissa;
    memcpy(&mantissa, &bits, sizeof bits);
    const double z = (mantissa - 1) / (mantissa + 1);
    double sum = 0;
    for (int n = 19; n > 0; n -= 2)
        sum = sum * (z * z) + 1.0 / n;
    return exponent * G_LN2 + 2 * z * sum;
}

// For an angle within pi/4 of 0.
static inline double sine(double angle) {
    double sum = 1;
    for (int n = 15; n > 1; n -= 2)
        sum = 1 - sum * (angle * angle) * (1.0 / (n * (n - 1)));
    return angle * sum;
}

// Box and Muller's pairs. The angle is drawn from one quarter of the circle, and two more bits pick the quarter.
static void normal_reals(const Generator *generator, uint64_t first, size_t count, double *values) {
    const size_t pairs = (count + 1) / 2;
    double squares[BLOCK_LANES / 2];
    double sines[BLOCK_LANES / 2];
    uint8_t quarters[BLOCK_LANES / 2];
    for (size_t p = 0; p < pairs; p++) {
        const uint64_t turn = draw(generator->key, first + 2 * p + 1);
        squares[p] = 1 - to_fraction(draw(generator->key, first + 2 * p));
        sines[p] = (to_fraction(turn) - 0.5) * G_PI_2;
        quarters[p] = turn & 3;
    }
    for (size_t p = 0; p < pairs; p++) {
        squares[p] = -2 * logarithm(squares[p]);
        sines[p] = sine(sines[p]);
    }
    const double mean = number_to_real(generator->low);
    const double deviation = number_to_real(generator->high);
    for (size_t p = 0; p < pairs; p++) {
        const size_t swap = quarters[p] & 1;
        const double radius = sqrt(squares[p]) * (1 - (quarters[p] & 2));
        values[2 * p + swap] = mean + deviation * (radius * sqrt(1 - sines[p] * sines[p]));
        values[2 * p + 1 - swap] = mean + deviation * (radius * sines[p]);
    }
}

static void bounded_reals(const Generator *generator, uint64_t first, size_t count, double *values) {
    (generator->is_normal ? normal_reals : uniform_reals)(generator, first, count, values);
    for (size_t k = 0; k < count; k++) {
        const double raised = MAX(values[k], generator->smallest);
        values[k] = MIN(raised, generator->largest);
    }
}

static void normal_integers(const Generator *generator, uint64_t first, size_t count, int64_t *values) {
    double reals[BLOCK_LANES] = {0};
    bounded_reals(generator, first, count, reals);
    for (size_t k = 0; k < count; k++) {
        const double whole = rint(reals[k]);
        values[k] = whole < 0x1p63 ? (int64_t)whole : (int64_t)(uint64_t)whole;
    }
}

void generator_read(const Generator *generator, uint64_t first, size_t count, uint8_t *elements) {
    if (dtype_is_real(generator->dtype)) {
        double reals[BLOCK_LANES] = {0};
        bounded_reals(generator, first, count, reals);
        dtype_store_reals(generator->dtype, reals, count, elements);
    } else {
        int64_t integers[BLOCK_LANES];
        (generator->is_normal ? normal_integers : uniform_integers)(generator, first, count, integers);
        dtype_store_integers(generator->dtype, integers, count, elements);
    }
}
