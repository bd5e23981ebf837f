// Decides what can be expected of bytes that replays do not reproduce exactly. Nothing records their type, so it is
// the widest one in which the differences look like rounding.
#include "conversion.h"

#include <math.h>
#include <string.h>

static const struct {
    DType dtype;
    double most_error; // relative to the magnitude
    double rtol;
} REAL_TYPES[REAL_TYPE_COUNT] = {
    {DTYPE_F64, 1e-10, 1e-12},
    {DTYPE_F32, 1e-3, 1e-5},
    {DTYPE_BF16, 5e-2, 2e-2}, // f16 too, which differences cannot tell from it
};

// Integers and other bytes, read as reals, mostly fall outside these.
static const double LEAST_MAGNITUDE = 1e-20;
static const double MOST_MAGNITUDE = 1e20;
// How much larger than the errors seen a later one may be.
static const double MARGIN = 4;

static void measure(ReplayErrors *errors, int type, const uint8_t *recorded, const uint8_t *replayed, uint64_t size) {
    const DType dtype = REAL_TYPES[type].dtype;
    const uint32_t step = dtype_size(dtype);
    if (size % step)
        errors->error[type] = INFINITY;
    for (uint64_t at = 0; at < size && isfinite(errors->error[type]); at += step) {
        if (memcmp(recorded + at, replayed + at, step) == 0)
            continue;
        const double expected = dtype_load(dtype, recorded + at).real;
        const double error = fabs(dtype_load(dtype, replayed + at).real - expected);
        errors->error[type] = isnan(error) ? INFINITY : fmax(errors->error[type], error);
        errors->magnitude[type] = fmax(errors->magnitude[type], fabs(expected));
    }
}

void replay_errors_add(ReplayErrors *errors, const uint8_t *recorded, const uint8_t *replayed, uint64_t size) {
    const bool differs = memcmp(recorded, replayed, size) != 0;
    g_autoptr(GBytes) bytes = g_bytes_new_static(replayed, size);
    const uint32_t hash = differs ? g_bytes_hash(bytes) : 0;
    if (errors->replays++ == 0)
        errors->first_hash = hash;
    errors->varies |= hash != errors->first_hash;
    errors->differs |= differs;
    for (int type = 0; differs && type < REAL_TYPE_COUNT; type++)
        measure(errors, type, recorded, replayed, size);
}

ReplayCheck replay_errors_judge(const ReplayErrors *errors, bool graph_varies, bool is_graph_memory) {
    if (!errors->differs)
        return (ReplayCheck){MATCH_EXACT};
    // Where every replay gives the same bytes, a small difference is no rounding but a fault of the capture.
    for (int type = 0; graph_varies && type < REAL_TYPE_COUNT; type++) {
        const double magnitude = errors->magnitude[type];
        if (magnitude > LEAST_MAGNITUDE && magnitude < MOST_MAGNITUDE &&
            errors->error[type] <= REAL_TYPES[type].most_error * magnitude)
            return (ReplayCheck){MATCH_CLOSE, REAL_TYPES[type].dtype, REAL_TYPES[type].rtol,
                                 MARGIN * errors->error[type]};
    }
    // An allocation starts with whatever was there, and may not be written in full.
    return (ReplayCheck){errors->varies || is_graph_memory ? MATCH_LEFT_OUT : MATCH_WRONG};
}
