// Times two executable graphs in turn, so that drift in the clocks or the machine slows both alike.
#pragma once

#include "measure/sample.h"
#include "model/tuning.h"

// With fewer, the range of the rounds is no 95% interval of their median.
enum { DUEL_LEAST_ROUNDS = 6 };

typedef struct {
    double most_us;     // unless the least rounds take longer
    double uncertainty; // of the speedup, at which it ends sooner; may be 0
} DuelLimits;

// Both have been launched before. `options->samples` is not read.
bool duel_runs(Runner *holder, Runner *rival, const SampleOptions *options, DuelLimits limits, Arena *arena,
               Duel *duel);
