// What the parts of `tune` share.
#pragma once

#include "measure/duel.h"
#include "measure/snapshot.h"
#include "pipeline/tune.h"
#include "tune/rewrite.h"

// A candidate on the GPU.
typedef struct {
    Workload *workload;
    Runner *runner;
    Trial *trial;
} Rival;

typedef struct {
    Workload *workload;
    const TuneOptions *options;
    Tuning *tuning;
    LoadOptions rival_options;
    Evidence evidence;
    double start_us;

    // These last as long as the context.
    Device *device;
    Runner *original;
    Snapshot *snapshot;
    Rival leader;         // the best so far, if any is faster than the original
    GPtrArray *compilers; // of the candidates: the context knows a module by the address of its image
} Tuner;

typedef struct {
    Recipe recipe; // without the rewrites that find nothing to do
    Changes changes;
    Plan *plan;
} Candidate;

Candidate candidate_new(const Tuner *tuner, Recipe recipe);
void candidate_clear(Candidate *candidate);
// The file, without its header. NULL after a report.
GString *candidate_text(const Tuner *tuner, const Candidate *candidate, Diagnostics *diags);

// Loads a stage, instantiates it and runs it once. It shares its buffers with the original's runner, if there is one
// yet. NULL after a report.
Runner *tuner_start(const Tuner *tuner, const Stage *stage);
// A run from the initial data.
bool run_again(Runner *runner);

void rival_clear(const Tuner *tuner, Rival *rival);

// It is unfinished.
Trial *trial_new(const Tuner *tuner, const Candidate *candidate);
// Writes the candidate, reads it back, checks it and times it, and makes it the leader if it is the best. The one that
// confirms also has its updates run. False after a report, if the context is lost.
bool trial_run(Tuner *tuner, const Candidate *candidate, DuelLimits limits, Trial *trial);

// `best` is empty unless something is faster. False after a report.
bool search_recipes(Tuner *tuner, Recipe *best);
// How long the last trial is to time the best recipe.
double confirmation_us(const Tuner *tuner);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Candidate, candidate_clear)
