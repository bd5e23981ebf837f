// What the parts of `tune` share: the state of the search, and the record of what it tried.
#pragma once

#include "rewrite.h"
#include "trial/trial.h"
#include "tune/tune.h"

typedef enum {
    TUNE_UNFINISHED, // it ran into the timeout
    TUNE_FASTER,
    TUNE_SAME,
    TUNE_SLOWER,
    TUNE_WRONG,   // it ran, and gave other results
    TUNE_REFUSED, // it could not be written, read or run, or it faulted
} TuneVerdict;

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
    TuneVerdict verdict;
    const char *reason; // why it is unfinished, wrong or refused; else NULL
    PairedTiming timing;
    Stats over_leader; // its speedup over the best before it, if both are faster than the original
    double instantiate_us;
    uint64_t added_bytes;
} TuneTrial;

// What --relax found. The bound is 0 without it.
typedef struct {
    double bound;
    double observe_us;
    uint32_t opaque_nodes; // this and the next of the original
    uint32_t races;
    GArray *groups; // GainGroup, of a winner that is relaxed; else NULL
} Relaxing;

// In how many random orders a relaxed winner is run.
enum { RELAXED_ORDERS = 4 };

// What chains are balanced by.
typedef enum {
    WEIGHTS_UNKNOWN, // nodes count the same, without a profile
    WEIGHTS_EVEN,    // likewise, since a profile shows them to be much alike
    WEIGHTS_MEASURED,
} Weights;

typedef struct {
    ReportSection section; // first, so that a Result leads here
    const char *output;
    bool is_written;
    double budget_us; // 0 for none
    double spent_us;
    bool is_cut_short; // by the budget
    Weights weights;
    uint32_t held_nodes;
    uint32_t steady_buffers; // this and the next as in a TrialOutcome
    uint32_t varying_buffers;
    double instantiate_us;   // of the original
    GPtrArray *trials;       // TuneTrial
    TuneTrial *confirmation; // the best of these again, or NULL
    Relaxing relaxing;
    bool is_long_chain;
} Tuning;

extern const ReportSection TUNING_SECTION;
// YAML comments that say what was done, and a blank line.
GString *tuning_header(const Result *result);
// relaxed_report.c. Each line comes after `margin`.
void append_relaxed_gains(GString *text, const char *margin, const Tuning *tuning);
json_t *relaxing_json(const Tuning *tuning);

// NULL if nothing is faster.
static inline const TuneTrial *tuning_winner(const Tuning *tuning) {
    return tuning->confirmation && tuning->confirmation->verdict == TUNE_FASTER ? tuning->confirmation : NULL;
}

typedef struct {
    Workload *workload;
    const TuneOptions *options;
    Tuning *tuning;
    double start_us;
    double run_us; // with --relax: what a run of the original and a reset took
    RewriteBasis basis;
    TrialRunner *trials;
    GBytes *original;        // as a flat file
    const TuneTrial *leader; // the best so far, if any is faster than the original
    GBytes *leader_text;
    uint32_t leader_slot;
    GHashTable *flaws; // with --relax: the original's races and opaque nodes
} Tuner;

// The original has the first slot. The leader and the candidate take turns in the two others.
static inline uint32_t candidate_slot(const Tuner *tuner) {
    return tuner->leader_slot % 2 + 1;
}

typedef struct {
    Recipe recipe; // without the rewrites that find nothing to do
    RewriteCounts counts;
} Candidate;

Candidate candidate_new(const Tuner *tuner, Recipe recipe);
// The file, without its header; with an `order` other than 0, with its nodes in that random order. NULL after a report.
GBytes *candidate_text(const Tuner *tuner, Recipe recipe, uint32_t order, Diagnostics *diags);
// A new record for the report, with the verdict TUNE_UNFINISHED.
TuneTrial *candidate_record(const Tuner *tuner, const Candidate *candidate);
// Makes sure that the child has the original. False after a report.
bool load_original(const Tuner *tuner);
// Writes the candidate, has it checked and timed, and makes it the leader if it is the best. The one that confirms also
// has its updates run. False after a report, if the original can no longer be run.
bool candidate_try(Tuner *tuner, const Candidate *candidate, TimingLimits limits, TuneTrial *trial);

// relaxing.c. The first two return false after a report.
bool can_relax(const Workload *workload);
bool observe_original(Tuner *tuner);
// Makes the confirmation wrong, unless it passes in other orders and has no new race.
void verify_relaxed(const Tuner *tuner, Recipe recipe);

// `best` is empty unless something is faster. False after a report.
bool search_recipes(Tuner *tuner, Recipe *best);
// How long the last trial is to time the best recipe.
double confirmation_us(const Tuner *tuner);
