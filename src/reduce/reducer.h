// The parts of `reduce`. The original is loaded once. A candidate is a Cut, which says what is left of it, and which is
// written as a flat file and judged in a process of its own. Each that still fails becomes the best so far.
#pragma once

#include "base/draft_folder.h"
#include "base/temporary.h"
#include "reduce/reduce.h"
#include "trial/trial.h"

#define ALL_LAUNCHES UINT64_MAX

// EXPECT_ELEMENT is the failing one, cut down to its first wrong element and that element's expected value.
typedef enum { EXPECT_ALL, EXPECT_FAILING, EXPECT_ELEMENT, EXPECT_NONE } KeptExpectations;

// Nodes and buffers are known by a slot, which is the same for one path or name in all of the original's plans.
typedef struct {
    const Stage *stage; // that comes first
    uint32_t first_update;
    uint32_t update_count;
    uint64_t launch;  // the only one, or ALL_LAUNCHES
    bool *is_removed; // by node slot
    uint32_t lifted;  // a node that moves to the main graph, or NONE
    bool *is_dropped; // by buffer slot: it goes unless something names it
    GPtrArray *dumps; // by buffer slot: GBytes that replace its `init`, or NULL
    ByteSet *kept;    // the bytes of data that stay, by buffer slot, with zeros in place of the rest; NULL for all
    KeptExpectations expectations;
    bool drops_modules;
} Cut;

typedef enum {
    CRITERION_ERROR, // that `check` gives, as for a graph that the driver would refuse
    CRITERION_RUN,
    CRITERION_UPDATE,
    CRITERION_RACE,
    CRITERION_OBSERVED_RACE,
    CRITERION_TEST,
} Criterion;

typedef enum { ENDED_BY_ITSELF, ENDED_BY_BUDGET, ENDED_BY_SIGNAL } SearchEnd;

typedef struct {
    uint32_t nodes;
    uint32_t buffers;
    uint64_t data_bytes; // of the initial data that is not a formula
} GraphSize;

typedef struct {
    ReportSection section; // first, so that a Result leads here
    const ReduceOptions *options;
    const Workload *workload;
    Diagnostics *diags;
    Arena *arena;
    const DeviceInfo *gpu; // or NULL
    Temporary *folder;     // for candidates and their data
    TrialRunner *trials;   // a child that has run nothing yet, or NULL

    GHashTable *node_slots;   // by path: 1 + the slot
    GHashTable *plan_slots;   // by Plan: the slot of each node
    GHashTable *plan_stages;  // by the Plan of a launch: its Stage
    GHashTable *buffer_slots; // by name: 1 + the slot
    GPtrArray *originals;     // by buffer slot: GBytes of its `init`, once they are needed
    GPtrArray *written;       // by buffer slot: GBytes that tell what its file in `folder` holds
    GArray *own_expectations; // Expectation, with buffer slots: those of --node and --find-nan

    Criterion criterion;
    const char *signature;   // what a candidate's failure must be
    const char *description; // of the original's
    TrialOutcome outcome;    // of the last run
    Symptom symptom;         // of the original; the buffer of a wrong element is a slot
    Moment culprit;
    uint32_t pinned[2]; // node slots that the failure is about, or NONE
    double test_limit_us;

    Cut best;
    GraphSize before;
    GraphSize after;
    uint32_t trial_count;
    uint32_t dump_count;
    double start_us;
    double time_us;
    SearchEnd end;
} Reducer;

// cut.c
void slots_assign(Reducer *reducer);
const uint32_t *node_slots(const Reducer *reducer, const Plan *plan);
uint32_t buffer_slot(const Reducer *reducer, const Buffer *buffer);

// All of the original.
Cut cut_new(const Reducer *reducer);
Cut cut_copy(const Reducer *reducer, const Cut *cut);
void cut_clear(Cut *cut);
// The original's plan for the cut's first launch.
const Plan *cut_base(const Cut *cut);
// What is left of that. Nodes have their `origin`, and buffers their first names and `init`.
Plan *cut_plan(const Reducer *reducer, const Cut *cut);
// Likewise for the stage that the first `updates` of the cut's updates leave.
Plan *cut_stage_plan(const Reducer *reducer, const Cut *cut, uint32_t updates);
// Removes all but one node of the base plan, and the graphs in it.
void cut_isolate(const Reducer *reducer, Cut *cut, uint32_t node);
// The file, with paths that work from `folder`, or absolute ones if that is NULL, and its data in `data_folder`. NULL
// after a report.
GBytes *cut_text(const Reducer *reducer, const Cut *cut, const char *folder, const char *data_folder,
                 const char *comment);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Cut, cut_clear)

// data.c. The buffers here are those of a cut_plan.
// What was graph memory has its alloc node's path for a name, and gets an identifier in a file.
const char *flat_buffer_name(const Reducer *reducer, const Buffer *buffer);
bool buffer_has_data(const Reducer *reducer, const Cut *cut, const Buffer *buffer);
// All its bytes, before any are zeroed. NULL after a report.
GBytes *buffer_data(const Reducer *reducer, const Cut *cut, const Buffer *buffer);
// The bytes that the cut keeps of it.
ByteSet *buffer_kept_bytes(const Reducer *reducer, const Cut *cut, const Buffer *buffer);
// Gives it the `init` that the cut has for it, and writes the file for that. False after a report.
bool buffer_set_init(const Reducer *reducer, const Cut *cut, Buffer *buffer, const char *data_folder, Arena *arena);
// The words in the data that point into buffers which have an `address`. Marks those in `is_target`, by slot.
ByteSet *find_pointers(const Reducer *reducer, const Cut *cut, const Plan *plan, bool *is_target);
// Gives the cut the data that the original has at a moment. Returns NULL, or why it cannot.
const char *cut_take_data(Reducer *reducer, Cut *cut, StopKind stop, const Moment *moment);
// Adds what the cut's nodes are seen to read and to write, by buffer slot. Returns NULL, or why that is not known of
// all of them.
const char *cut_observe(const Reducer *reducer, const Cut *cut, ByteSet *reads, ByteSet *writes);
GraphSize cut_size(const Reducer *reducer, const Cut *cut);

// judge.c
// A child that has run nothing, since what an earlier graph leaves in a context could keep a failure alive. The caller
// frees it.
TrialRunner *fresh_trials(Reducer *reducer);
// Loads a candidate's text as far as it goes, and fills `load` for that. The caller frees it.
Workload *load_candidate(const Reducer *reducer, LoadOptions *load, GBytes *text, const char *path);
// Runs the best cut, and takes the check that it fails as the criterion. False if it fails none.
bool find_failed_check(Reducer *reducer);
// Sets the criterion and the best cut. False after a report, if the original does not fail; and without one, if it has
// an error that no flat file can hold.
bool find_failure(Reducer *reducer);
// While the best cut is a whole stage, and was the last to be run: sets the culprit, if there is one.
void find_culprit(Reducer *reducer);
// False once the budget is spent, and after ^C or an error.
bool search_goes_on(Reducer *reducer);
// `path` is where the text is to be thought of, and for --test where it is.
bool text_fails(Reducer *reducer, const Cut *cut, GBytes *text, const char *path);
// Makes the candidate the best cut if it still fails. It is cleared either way.
bool try_cut(Reducer *reducer, Cut *candidate);

// test_command.c
void catch_interrupts(void);
bool is_interrupted(void);
// -1 if it does not exit by itself within the limit, which is none if it is 0.
int test_command_status(const char *command, const char *path, double limit_us);

// These two improve the best cut.
void shrink_nodes(Reducer *reducer);
void shrink_data(Reducer *reducer);
// Drops each buffer that nothing names and no data points to, since to read one that has gone would be a new fault with
// the old one's name. Gives the words of data that are pointers.
ByteSet *drop_unreachable(const Reducer *reducer, Cut *cut);
// Tries to leave out ever smaller runs of the items. `leave_out` changes a candidate accordingly.
void leave_out_items(Reducer *reducer, GArray *items, void (*leave_out)(Cut *cut, uint32_t item));

// extract.c, for --node and for --find-nan. False after a report.
bool extract_node(Reducer *reducer);
bool extract_nan(Reducer *reducer);

// publish.c. False after a report.
bool publish_best(Reducer *reducer, const DraftFolder *draft);
