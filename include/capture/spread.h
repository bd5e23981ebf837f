// How replays have differed from the record in one range of bytes, and what can therefore be expected of them.
#pragma once

#include "base/dtype.h"

#include <glib.h>

typedef enum { MATCH_EXACT, MATCH_CLOSE, MATCH_LEFT_OUT, MATCH_WRONG } ReplayMatch;

typedef struct {
    uint64_t offset; // in the range
    uint64_t size;
    ReplayMatch match;
    DType dtype; // this and the rest for MATCH_CLOSE
    double rtol;
    double atol;
    uint32_t ulp;
} ReplayCheck;

typedef struct Spread Spread;

// `start` is where the range lies in its buffer. A range that `is_one_piece` gets one check.
Spread *spread_new(uint64_t start, uint64_t size, bool is_one_piece);
void spread_free(Spread *spread);
// `run` counts the replays so far. One that gave the same bytes as the one before need not be added.
void spread_add(Spread *spread, const uint8_t *recorded, const uint8_t *replayed, uint32_t run);

bool spread_differs(const Spread *spread);
// Whether the replays differ from each other, and not only from the record.
bool spread_varies(const Spread *spread);
// Whether it differs, and only in the last few bits of f32 or f64 values.
bool spread_is_last_bits(const Spread *spread, const uint8_t *recorded);

typedef struct {
    uint32_t runs;
    bool graph_rounds;    // some range varies, or differs in its last bits
    bool is_graph_memory; // it starts with whatever was there, and may not be written in full
} SpreadContext;

// Appends checks that cover the range, in order. `recorded` may be NULL unless it differs.
void spread_judge(const Spread *spread, const uint8_t *recorded, SpreadContext context, GArray *checks);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spread, spread_free)
