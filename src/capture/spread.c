// Chooses the tolerances for bytes that replays do not reproduce exactly.
//
// Nothing records the type of captured bytes, and an allocator puts arrays of several types side by side. So the
// recorded data tells, block by block, where one array is likely to end, and the differences tell how it is rounded.
// A tolerance covers only an array in which something differed, and all else stays exact.
#include "capture/spread.h"

#include "base/limits.h"

#include <math.h>
#include <string.h>

// A unit is the smallest real that can have a tolerance.
enum { BLOCK_BYTES = 256, UNIT_BYTES = 2, BLOCK_UNITS = BLOCK_BYTES / UNIT_BYTES };

typedef enum { REAL_F64, REAL_F32, REAL_BF16, REAL_F16, REAL_COUNT } RealType;

static const struct {
    DType dtype;
    double most_error; // that still counts as rounding, relative to the magnitude
    double last_bits;  // likewise, where all replays agree
    double rtol;
} REALS[REAL_COUNT] = {
    {DTYPE_F64, 1e-10, 2e-15, 1e-12}, {DTYPE_F32, 1e-3, 1e-6, 1e-5}, {DTYPE_BF16, 5e-2}, {DTYPE_F16, 5e-2}};

// Integers and other bytes, read as reals, mostly fall outside these.
static const double LEAST_MAGNITUDE = 1e-20;
static const double MOST_MAGNITUDE = 1e20;
// How much larger than the errors seen a later one may be.
static const double MARGIN = 8;
static const double HALF_MARGIN = 4;

// The 16-bit values that flip are those that lie at a boundary between two roundings, and they are always the same few.
// So each gets a tolerance of its own if there are fewer than FEW_UNITS, or up to MOST_SINGLE_UNITS that all showed in
// the first quarter of the runs.
enum { FEW_UNITS = 8, MOST_SINGLE_UNITS = 64 };

typedef struct {
    double error[REAL_COUNT];     // the largest, with the bytes read as each type
    double magnitude[REAL_COUNT]; // of the largest recorded value that differed
    uint32_t half_ulps;           // the largest error of a 16-bit real, in its last place
    uint32_t unit_count;          // that have differed
    uint32_t last_news;           // the run in which the last of those first did
    int32_t f64_votes; // words of 8 bytes that differed and look like one real, less those that look like two
    bool has_odd_unit; // an upper half of four bytes has differed
    bool varies;
} Errors;

typedef struct {
    Errors errors;
    uint64_t units[BLOCK_UNITS / 64]; // a bit for each that has differed
    uint32_t first_hash;              // 0 if the first replay matched here
} SpreadBlock;

struct Spread {
    uint64_t lead; // of the first block, before the range
    uint64_t size;
    bool is_one_piece;
    bool has_run;
    bool varies;
    SpreadBlock *blocks; // NULL until one differs
};

static uint64_t block_count(const Spread *spread) {
    return (spread->lead + spread->size + BLOCK_BYTES - 1) / BLOCK_BYTES;
}

static uint64_t block_start(const Spread *spread, uint64_t block) {
    return block ? MIN(block * BLOCK_BYTES - spread->lead, spread->size) : 0;
}

static uint32_t block_size(const Spread *spread, uint64_t block) {
    return (uint32_t)(block_start(spread, block + 1) - block_start(spread, block));
}

Spread *spread_new(uint64_t start, uint64_t size, bool is_one_piece) {
    return g_memdup2(&(Spread){start % BLOCK_BYTES, size, is_one_piece}, sizeof(Spread));
}

void spread_free(Spread *spread) {
    if (spread)
        g_free(spread->blocks);
    g_free(spread);
}

static uint16_t unit_at(const uint8_t *bytes) {
    return (uint16_t)(bytes[0] | bytes[1] << 8);
}

// Of the bf16 or the f32 whose upper 16 bits are these.
static int exponent_of(const uint8_t *unit) {
    return unit_at(unit) >> 7 & 0xff;
}

static void measure(Errors *errors, RealType type, const uint8_t *recorded, const uint8_t *replayed, uint32_t size) {
    const DType dtype = REALS[type].dtype;
    const uint32_t step = dtype_size(dtype);
    if (size % step)
        errors->error[type] = INFINITY;
    for (uint32_t at = 0; at < size && isfinite(errors->error[type]); at += step) {
        if (memcmp(recorded + at, replayed + at, step) == 0)
            continue;
        const double expected = dtype_load(dtype, recorded + at).real;
        const double actual = dtype_load(dtype, replayed + at).real;
        const bool are_integers = expected != actual && fmax(fabs(expected), fabs(actual)) < 0x1p-126;
        errors->error[type] =
            isnan(actual - expected) || are_integers ? INFINITY : fmax(errors->error[type], fabs(actual - expected));
        errors->magnitude[type] = fmax(errors->magnitude[type], fabs(expected));
    }
}

static int32_t half_rank(uint16_t bits) {
    return bits & 0x8000 ? -(bits & 0x7fff) : bits;
}

// Neighbours in one array are of about one size, and the lower half of a wider real is of any size.
static bool are_alike(const uint8_t *unit, const uint8_t *other, int most_binades) {
    return abs(exponent_of(unit) - exponent_of(other)) <= most_binades;
}

static void add_differences(SpreadBlock *block, const uint8_t *recorded, const uint8_t *replayed, uint32_t size,
                            uint32_t run) {
    enum { F32_BINADES = 24 };
    Errors *errors = &block->errors;
    for (RealType type = 0; type < REAL_COUNT; type++)
        measure(errors, type, recorded, replayed, size);
    for (uint32_t at = 0, unit = 0; at < size; at += UNIT_BYTES, unit++) {
        if (memcmp(recorded + at, replayed + at, MIN(UNIT_BYTES, size - at)) == 0)
            continue;
        if (at + UNIT_BYTES <= size)
            errors->half_ulps = MAX(errors->half_ulps, (uint32_t)abs(half_rank(unit_at(recorded + at)) -
                                                                     half_rank(unit_at(replayed + at))));
        if (block->units[unit / 64] >> unit % 64 & 1)
            continue;
        block->units[unit / 64] |= 1ULL << unit % 64;
        errors->unit_count++;
        errors->last_news = run;
        errors->has_odd_unit |= unit % 2;
        const uint8_t *word = recorded + at - at % 8;
        if (word + 8 <= recorded + size)
            errors->f64_votes += !unit_at(word + 2) || are_alike(word + 2, word + 6, F32_BINADES) ? -1 : 1;
    }
}

void spread_add(Spread *spread, const uint8_t *recorded, const uint8_t *replayed, uint32_t run) {
    if (!spread->blocks && memcmp(recorded, replayed, spread->size) != 0)
        spread->blocks = g_new0(SpreadBlock, block_count(spread));
    for (uint64_t i = 0; spread->blocks && i < block_count(spread); i++) {
        SpreadBlock *block = &spread->blocks[i];
        const uint64_t at = block_start(spread, i);
        uint32_t hash = 0;
        if (memcmp(recorded + at, replayed + at, block_size(spread, i)) != 0) {
            g_autoptr(GBytes) bytes = g_bytes_new_static(replayed + at, block_size(spread, i));
            hash = g_bytes_hash(bytes) << 1 | 1;
            add_differences(block, recorded + at, replayed + at, block_size(spread, i), run);
        }
        if (hash != block->first_hash && spread->has_run)
            spread->varies = block->errors.varies = true;
        else if (hash)
            block->first_hash = hash;
    }
    spread->has_run = true;
}

bool spread_differs(const Spread *spread) {
    return spread->blocks;
}

bool spread_varies(const Spread *spread) {
    return spread->varies;
}

typedef enum {
    DATA_SPARSE, // too few values to tell
    DATA_HALVES, // 16-bit reals
    DATA_WIDE,   // f32 or f64
    DATA_OTHER,
} DataKind;

static DataKind classify(const uint8_t *bytes, uint32_t size) {
    // An f16 has three bits of its mantissa where a bf16 has the end of its exponent.
    enum { HALF_BINADES = 48, LEAST_EXPONENT = 60, LEAST_PAIRS = 8 };
    uint32_t words = 0;
    uint32_t reals = 0;
    uint32_t pairs = 0;
    uint32_t alike = 0;
    for (const uint8_t *word = bytes; word + 4 <= bytes + size; word += 4) {
        const bool is_pair = unit_at(word) && unit_at(word + 2);
        words += unit_at(word) || unit_at(word + 2);
        reals += exponent_of(word + 2) >= LEAST_EXPONENT;
        pairs += is_pair;
        alike += is_pair && are_alike(word, word + 2, HALF_BINADES);
    }
    if (pairs >= LEAST_PAIRS && alike >= 0.8 * pairs)
        return DATA_HALVES;
    return reals < 0.45 * words ? DATA_OTHER : pairs >= LEAST_PAIRS ? DATA_WIDE : DATA_SPARSE;
}

// Blocks that seem to be of one array.
typedef struct {
    uint64_t first;
    uint64_t end;
    DataKind kind;
    Errors errors;
} Segment;

static void merge_errors(Errors *sum, const Errors *part) {
    for (RealType type = 0; type < REAL_COUNT; type++) {
        sum->error[type] = fmax(sum->error[type], part->error[type]);
        sum->magnitude[type] = fmax(sum->magnitude[type], part->magnitude[type]);
    }
    sum->half_ulps = MAX(sum->half_ulps, part->half_ulps);
    sum->unit_count += part->unit_count;
    sum->last_news = MAX(sum->last_news, part->last_news);
    sum->f64_votes += part->f64_votes;
    sum->has_odd_unit |= part->has_odd_unit;
    sum->varies |= part->varies;
}

// The first segment that starts at or after that block; an empty one if there is none. Sparse blocks at its ends count
// only if they have differed.
static Segment next_segment(const Spread *spread, const uint8_t *recorded, uint64_t first) {
    Segment segment = {first, first};
    for (uint64_t i = first; i < block_count(spread); i++) {
        const Errors *errors = &spread->blocks[i].errors;
        const DataKind kind =
            spread->is_one_piece ? DATA_SPARSE : classify(recorded + block_start(spread, i), block_size(spread, i));
        if (kind == DATA_SPARSE && !errors->unit_count && !spread->is_one_piece)
            continue;
        if (kind != DATA_SPARSE && segment.kind != DATA_SPARSE && kind != segment.kind)
            break;
        segment.first = segment.first == segment.end ? i : segment.first;
        segment.end = i + 1;
        segment.kind = kind == DATA_SPARSE ? segment.kind : kind;
        merge_errors(&segment.errors, errors);
    }
    return segment;
}

static bool is_within(const Errors *errors, RealType type, double most_error) {
    const double magnitude = errors->magnitude[type];
    return magnitude > LEAST_MAGNITUDE && magnitude < MOST_MAGNITUDE && errors->error[type] <= most_error * magnitude;
}

static bool is_rounding(const Errors *errors, RealType type) {
    return is_within(errors, type, REALS[type].most_error);
}

// Read as bf16, the values of an array of f16 seem to span dozens of binades.
static RealType half_type(const uint8_t *bytes, uint64_t size) {
    enum { BF16_BINADES = 6 };
    int64_t votes = 0;
    for (const uint8_t *word = bytes; word + 4 <= bytes + size; word += 4)
        if (unit_at(word) && unit_at(word + 2))
            votes += are_alike(word, word + 2, BF16_BINADES) ? 1 : -2;
    return votes >= 0 ? REAL_BF16 : REAL_F16;
}

// REAL_COUNT if the differences are no rounding.
static RealType find_type(const Spread *spread, const uint8_t *recorded, const Segment *segment) {
    const Errors *errors = &segment->errors;
    // Equal f32 values may look like pairs of 16 bits, but only their lower halves differ.
    const bool may_be_wide = segment->kind != DATA_HALVES || (!errors->has_odd_unit && errors->unit_count >= FEW_UNITS);
    if (may_be_wide && errors->f64_votes > 0 && is_rounding(errors, REAL_F64))
        return REAL_F64;
    if (may_be_wide && is_rounding(errors, REAL_F32))
        return REAL_F32;
    const uint64_t start = block_start(spread, segment->first);
    const RealType half = segment->kind == DATA_HALVES
                              ? half_type(recorded + start, block_start(spread, segment->end) - start)
                              : REAL_BF16;
    return segment->kind != DATA_WIDE && is_rounding(errors, half) ? half : REAL_COUNT;
}

bool spread_is_last_bits(const Spread *spread, const uint8_t *recorded) {
    for (Segment segment = {0}; spread->blocks;) {
        segment = next_segment(spread, recorded, segment.end);
        if (segment.first == segment.end)
            return true;
        const RealType type = segment.errors.unit_count ? find_type(spread, recorded, &segment) : REAL_COUNT;
        if (segment.errors.unit_count && (type > REAL_F32 || !is_within(&segment.errors, type, REALS[type].last_bits)))
            break;
    }
    return false;
}

// The checks of one range so far.
typedef struct {
    GArray *checks;
    uint64_t end;
    uint32_t first_failed; // the check of the first segment whose differences are no rounding, or NONE
    bool has_varied;       // in such a segment
} Judgement;

// Bytes that it skips get an exact check.
static void add_check(Judgement *judgement, ReplayCheck check) {
    const ReplayCheck before = {judgement->end, check.offset - judgement->end};
    g_array_append_vals(judgement->checks, &before, before.size > 0);
    g_array_append_vals(judgement->checks, &check, check.size > 0);
    judgement->end = check.offset + check.size;
}

static void add_single_units(Judgement *judgement, const Spread *spread, const Segment *segment, ReplayCheck check) {
    check.size = UNIT_BYTES;
    check.ulp = segment->errors.half_ulps > 1 ? 2 * segment->errors.half_ulps : 1;
    for (uint64_t i = segment->first; i < segment->end; i++) {
        for (uint64_t unit = 0; unit < BLOCK_UNITS; unit++) {
            check.offset = block_start(spread, i) + unit * UNIT_BYTES;
            if (spread->blocks[i].units[unit / 64] >> unit % 64 & 1)
                add_check(judgement, check);
        }
    }
}

// Adds a segment whose differences are no rounding. Bytes between two such segments are likely to be of the same array,
// so one check takes the place of all from the first of them on.
static void add_failure(Judgement *judgement, ReplayCheck check, bool varies, bool is_graph_memory) {
    if (judgement->first_failed != NONE) {
        const uint64_t end = check.offset + check.size;
        judgement->end = check.offset = g_array_index(judgement->checks, ReplayCheck, judgement->first_failed).offset;
        check.size = end - check.offset;
        g_array_set_size(judgement->checks, judgement->first_failed);
    }
    judgement->has_varied |= varies;
    check.match = judgement->has_varied || is_graph_memory ? MATCH_LEFT_OUT : MATCH_WRONG;
    add_check(judgement, check);
    judgement->first_failed = judgement->checks->len - 1;
}

static void judge_segment(Judgement *judgement, const Spread *spread, const uint8_t *recorded, const Segment *segment,
                          SpreadContext context) {
    const Errors *errors = &segment->errors;
    const uint64_t start = block_start(spread, segment->first);
    ReplayCheck check = {start, block_start(spread, segment->end) - start, MATCH_CLOSE};
    // Where all else is steady and exact, a small difference is no rounding but a fault of the capture.
    const RealType type = context.graph_rounds ? find_type(spread, recorded, segment) : REAL_COUNT;
    if (type == REAL_COUNT) {
        add_failure(judgement, check, errors->varies, context.is_graph_memory);
        return;
    }
    check.dtype = REALS[type].dtype;
    const bool are_few = errors->unit_count < FEW_UNITS ||
                         (errors->unit_count <= MOST_SINGLE_UNITS && errors->last_news < context.runs / 4);
    if (type > REAL_F32 && are_few && !spread->is_one_piece) {
        add_single_units(judgement, spread, segment, check);
        return;
    }
    check.rtol = REALS[type].rtol;
    check.ulp = type > REAL_F32 ? MIN(errors->half_ulps, 2) : 0;
    // Sums that nearly cancel have errors of the size of their terms' last bits.
    check.atol = type <= REAL_F32        ? MARGIN * errors->error[type]
                 : errors->half_ulps > 1 ? HALF_MARGIN * errors->error[type]
                                         : REALS[REAL_F32].rtol * errors->magnitude[type];
    add_check(judgement, check);
}

void spread_judge(const Spread *spread, const uint8_t *recorded, SpreadContext context, GArray *checks) {
    Judgement judgement = {checks, .first_failed = NONE};
    for (Segment segment = {0}; spread->blocks;) {
        segment = next_segment(spread, recorded, segment.end);
        if (segment.first == segment.end)
            break;
        if (segment.errors.unit_count)
            judge_segment(&judgement, spread, recorded, &segment, context);
    }
    add_check(&judgement, (ReplayCheck){spread->size});
}
