// All that needs no GPU: from a file's text to its plans, those of its updates and launches too.
#pragma once

#include "emit/emit.h"
#include "measure/stage.h"
#include "model/moment.h"
#include "result/result.h"

#define DEFAULT_ARCH "sm_90"

typedef struct {
    const char *path;
    const char *const *defines;      // NAME=VALUE; this list and the next end with NULL, or are NULL
    const char *const *update_files; // more steps, after the file's own
    const char *const *shows;        // VIEW[:DTYPE], likewise
    const char *const *saves;        // VIEW[:DTYPE]=PATH
    GHashTable *update_texts;        // GBytes by path, or NULL: `update_files` are read once, since one may be a pipe
    const char *flags;               // separated by commas, or NULL for the file's own
    const char *arch;                // or NULL
    bool is_for_any_gpu;             // it is only drawn or written, so its images need not suit the target
    bool will_observe;               // its first stage, which replaces the search for races among arguments
    bool is_strict;
    double timeout_us; // 0 for none
} LoadOptions;

typedef struct {
    const UpdateStep *step;
    const Stage *from;
    const Plan *instantiated; // what the executable graph was made from
    const Stage *to;          // NULL after an error
    Prediction *prediction;   // likewise
} PlannedUpdate;

// Whether the driver is to refuse it: by the prediction or, where that is unknown, by the step's own `result`.
static inline bool update_will_be_refused(const PlannedUpdate *update) {
    const UpdateResult predicted = update->prediction->result;
    const UpdateResult result = predicted == UPDATE_UNKNOWN ? update->step->declared : predicted;
    return result != UPDATE_SUCCESS && result != UPDATE_UNKNOWN;
}

typedef struct {
    const LoadOptions *options;
    Diagnostics *diags;
    Result *result;
    Arena *arena;
    GBytes *text; // of the file
    Compiler *compiler;
    const DeviceInfo *gpu; // that it was bound for, or NULL
    const char *arch;
    const Value *overrides; // the command line's part, as a patch
    Stage *first;           // NULL if the file has no usable tree
    bool is_prepared;       // all its plans are free of errors
    GPtrArray *stages;      // all that were made
    uint32_t opened_stages; // how many of them have their host functions
    GArray *updates;        // PlannedUpdate
    uint64_t update_bytes;  // what the stages of updates take in memory
    Symptoms symptoms;
} Workload;

// It refers to the options.
Workload *workload_new(const LoadOptions *options);
void workload_free(Workload *workload);

// Loading has three steps, which come in this order. Each returns false if there has been an error so far.
// Reads the file, or `text` unless that is NULL, and makes the first plan.
bool workload_resolve(Workload *workload, GBytes *text);
// Compiles for the GPU, which may be NULL, and analyses the first plan. It may follow an error, and then finds more.
bool workload_bind(Workload *workload, const DeviceInfo *gpu);
// Adds the condition kernels, and plans each launch and each update.
bool workload_prepare(Workload *workload);

// All three, as far as the file allows. False after an error.
bool workload_load(Workload *workload, GBytes *text, const DeviceInfo *gpu);

// The most nodes that one plan leaves unjudged for races, in the stages from that one on.
uint32_t workload_most_unjudged(const Workload *workload, uint32_t first_stage);

// The stage that has this as its own plan.
const Stage *workload_find_stage(const Workload *workload, const Plan *plan);

// The stage that an update has led to on the GPU. NULL if the update was not tried, or was refused and left the old
// graph.
const Stage *workload_stage_after(const Workload *workload, uint32_t update);

// Builds and opens the host modules of all stages so far, which runs their code.
bool workload_open_host_modules(Workload *workload);

// The step as it applies to that state of the executable graph. It is planned again if the driver did not do as
// predicted before. Also fills the step's outcome in the result.
const PlannedUpdate *workload_plan_update(Workload *workload, uint32_t index, const Stage *from,
                                          const Plan *instantiated);

// Gives a changed copy of a plan, without its condition kernels.
typedef Plan *PlanRewrite(const Plan *plan, const void *context);
// A prepared workload as a flat file whose paths work from `folder`, or are absolute if that is NULL. Each plan goes
// through `rewrite`, unless that is NULL. NULL after a report.
GBytes *workload_to_yaml(const Workload *workload, const char *folder, PlanRewrite *rewrite, const void *context,
                         Diagnostics *diags);
// Likewise for any one stage, and some updates that follow from it.
GBytes *stage_to_yaml(const Stage *stage, const PlannedUpdate *updates, uint32_t update_count,
                      const YamlOptions *options, PlanRewrite *rewrite, const void *context, Diagnostics *diags);
// One stage as it is, without updates and with absolute paths, which is how a trial gets it.
GBytes *stage_alone_to_yaml(const Stage *stage, Diagnostics *diags);
// Whether such a file, were it at `path`, could be loaded again. If not, it reports why as an error of the workload.
bool workload_can_read_back(const Workload *workload, GBytes *flat, const char *path);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workload, workload_free)
