// Decides what can be expected of bytes that replays do not reproduce exactly. Nothing records their type, so it is
// the widest one in which the differences look like rounding.
#include "draft.h"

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

static void measure(Evidence *evidence, int type, const uint8_t *recorded, const uint8_t *replayed, uint64_t size) {
    const DType dtype = REAL_TYPES[type].dtype;
    const uint32_t step = dtype_size(dtype);
    if (size % step)
        evidence->error[type] = INFINITY;
    for (uint64_t at = 0; at < size && isfinite(evidence->error[type]); at += step) {
        if (memcmp(recorded + at, replayed + at, step) == 0)
            continue;
        const double expected = dtype_load(dtype, recorded + at).real;
        const double error = fabs(dtype_load(dtype, replayed + at).real - expected);
        evidence->error[type] = isnan(error) ? INFINITY : fmax(evidence->error[type], error);
        evidence->magnitude[type] = fmax(evidence->magnitude[type], fabs(expected));
    }
}

void evidence_add(Evidence *evidence, const uint8_t *recorded, const uint8_t *replayed, uint64_t size) {
    const bool differs = memcmp(recorded, replayed, size) != 0;
    g_autoptr(GBytes) bytes = g_bytes_new_static(replayed, size);
    const uint32_t hash = differs ? g_bytes_hash(bytes) : 0;
    if (evidence->replays++ == 0)
        evidence->first_hash = hash;
    evidence->varies |= hash != evidence->first_hash;
    evidence->differs |= differs;
    for (int type = 0; differs && type < REAL_TYPE_COUNT; type++)
        measure(evidence, type, recorded, replayed, size);
}

Judgement evidence_judge(const Evidence *evidence, bool graph_varies, bool is_graph_memory) {
    if (!evidence->differs)
        return (Judgement){VERDICT_EXACT};
    // Where every replay gives the same bytes, a small difference is no rounding but a fault of the capture.
    for (int type = 0; graph_varies && type < REAL_TYPE_COUNT; type++) {
        const double magnitude = evidence->magnitude[type];
        if (magnitude > LEAST_MAGNITUDE && magnitude < MOST_MAGNITUDE &&
            evidence->error[type] <= REAL_TYPES[type].most_error * magnitude)
            return (Judgement){VERDICT_CLOSE, REAL_TYPES[type].dtype, REAL_TYPES[type].rtol,
                               MARGIN * evidence->error[type]};
    }
    // An allocation starts with whatever was there, and may not be written in full.
    return (Judgement){evidence->varies || is_graph_memory ? VERDICT_LEFT_OUT : VERDICT_WRONG};
}
