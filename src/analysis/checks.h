// The checks of the analysis, and the small questions about nodes, views and buffers that they share.
#pragma once

#include "conflicts.h"

// Whether the node, or one that holds it, silences the warning.
bool is_allowed(const Plan *plan, const Node *node, DiagCode code);
// Moves both out to the innermost graph that holds both, where an edge could join them. False if there is none.
bool find_siblings(const Plan *plan, const Node **a, const Node **b);

// Help that says what would make `second` wait for `first`, for a diagnostic at `subject`. The caller frees it.
char *ordering_advice(const Plan *plan, const Node *first, const Node *second, const Node *subject);

// The same elements under the name of the buffer that owns the memory, which is how node_accesses gives them.
static inline View view_unaliased(const Plan *plan, View view) {
    view.buffer = plan_unaliased(plan, view.buffer);
    return view;
}

// The elements that both views have; empty if there are none.
View view_intersection(const Plan *plan, View a, View b);
bool views_overlap(const Plan *plan, View a, View b);

// By buffer, first element and end. 0 for views of the same elements.
static inline int compare_views(const View *a, const View *b) {
    if (a->buffer != b->buffer)
        return a->buffer < b->buffer ? -1 : 1;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

// Whether a kernel can get at the buffer by a pointer in data, which its accesses do not show.
static inline bool is_reachable_unseen(const Buffer *buffer) {
    return buffer->address;
}

// Whether it is a kernel or a library call, and does not state all that it touches.
static inline bool may_write_unseen(const Node *node) {
    return (node->type == NODE_KERNEL || node->is_call) && !node_stated(node);
}

// The data that buffers start with, worked out on demand and up to a limit.
typedef struct {
    const Plan *plan;
    uint8_t **bytes; // by buffer, where it has been worked out
    uint64_t spent;
} InitialData;

// NULL where it is unknown or too large.
const uint8_t *initial_bytes(InitialData *data, uint32_t buffer);
void initial_data_clear(InitialData *data);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(InitialData, initial_data_clear)

// These judge each node by itself, so a partial plan will do.
void check_placement(const Plan *plan, Diagnostics *diags);
void check_ignored(const Plan *plan, Diagnostics *diags);
void check_launchers(const Plan *plan, Diagnostics *diags);

// Adds the order that waits for values and semaphores bring, and warns of those that hang. It goes before the rest.
// It sets the plan's `final_flags`, and then warns of waits that `flags_before`, if not NULL, let pass too early.
// Those are also what a later launch starts from.
void follow_waits(Timeline *timeline, const GArray *flags_before, Diagnostics *diags);
void check_events(Timeline *timeline, Diagnostics *diags);
// `knows_all_frees` is false if a node that may be or hold a free has had an error.
void check_lifetimes(Timeline *timeline, bool knows_all_frees, Diagnostics *diags);
void check_loops(Timeline *timeline, Diagnostics *diags);
void check_races(Timeline *timeline, Diagnostics *diags);
// For a timeline with an observation.
void check_observed_races(Timeline *timeline, Diagnostics *diags);
void check_hazards(Timeline *timeline, Diagnostics *diags);
// Warns if the timeline was cut short, or if the checks have used up its budget.
void report_incomplete(const Timeline *timeline, Diagnostics *diags);

// Remembers which pairs of nodes have had a warning. All the nodes of one `for` count as one.
typedef struct RaceReporter RaceReporter;
RaceReporter *race_reporter_new(Timeline *timeline, Diagnostics *diags);
void race_reporter_free(RaceReporter *reporter);
bool race_is_reported(const RaceReporter *reporter, uint32_t first_step, uint32_t second_step);
// Warns of a race, and adds it to the plan's `races`. `shared` names the bytes that both accesses touch.
void race_report(RaceReporter *reporter, RacingAccess first, RacingAccess second, const char *shared);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(RaceReporter, race_reporter_free)
