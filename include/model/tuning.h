// What `tune` tried, and what came of it.
#pragma once

#include "model/result.h"

// Two graphs that were timed in turn. A sample is one round, in which each had a few runs.
typedef struct {
    Stats before; // wall_us of the one to beat
    Stats after;
    Stats speedup; // the one over the other
} Duel;

typedef enum {
    VERDICT_UNFINISHED, // the process ended while it ran
    VERDICT_FASTER,
    VERDICT_SAME,
    VERDICT_SLOWER,
    VERDICT_WRONG,   // it ran, and gave other results
    VERDICT_REFUSED, // it could not be written, read or run
} Verdict;

typedef struct {
    const char *name;
    uint32_t chains; // 0 for any other rewrite
    uint32_t changes;
    const char *text;
} AppliedRewrite;

typedef struct {
    const char *label; // "empties + 32 chains"
    const AppliedRewrite *rewrites;
    uint32_t rewrite_count;
    Verdict verdict;
    const char *reason; // why it is wrong or refused
    Duel duel;
    Stats over_leader; // its speedup over the best before it, if both are faster than the original
    double instantiate_us;
} Trial;

// What chains are balanced by.
typedef enum {
    WEIGHTS_UNKNOWN, // nodes count the same, without a profile
    WEIGHTS_EVEN,    // likewise, since a profile shows them to be much alike
    WEIGHTS_MEASURED,
} Weights;

struct Tuning {
    const char *output;
    bool is_written;
    double budget_us; // 0 for none
    double spent_us;
    bool is_cut_short; // by the budget
    Weights weights;
    uint32_t held_nodes;
    uint32_t steady_buffers;  // that a run writes, with the same bytes each time
    uint32_t varying_buffers; // the others that it writes
    double instantiate_us;    // of the original
    GPtrArray *trials;        // Trial
    Trial *confirmation;      // the best of these again, or NULL
};

// NULL if nothing is faster.
static inline const Trial *tuning_winner(const Tuning *tuning) {
    return tuning->confirmation && tuning->confirmation->verdict == VERDICT_FASTER ? tuning->confirmation : NULL;
}
