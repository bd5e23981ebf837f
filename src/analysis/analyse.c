#include "analysis/analyse.h"

#include "checks.h"
#include "facts.h"

// A bit for each NodeType of which a node has had an error.
static uint32_t failed_types(const Plan *plan) {
    uint32_t types = 0;
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        types |= (uint32_t)plan_node(plan, i)->has_failed << plan_node(plan, i)->type;
    return types;
}

static void report_incomplete(const Timeline *timeline, Diagnostics *diags) {
    const Plan *plan = timeline->plan;
    if (timeline->is_cut_short)
        diag_help(diag_warning(diags, DIAG_RACE_INCOMPLETE, plan_launch(plan, 0)->place,
                               "'launch' repeats too many nodes for all of its races and lifetimes to be checked"),
                  "repeat the list with 'launches'");
    const Node *node = timeline->undecided == NONE ? NULL : plan_node(plan, timeline->undecided);
    if (!node || is_allowed(plan, node, DIAG_RACE_INCOMPLETE))
        return;
    g_autofree char *path = node_path(plan, node);
    Diagnostic *warning =
        diag_warning(diags, DIAG_RACE_INCOMPLETE, node_place(node),
                     "the search for races ran out of its budget at '%s', and may have missed some", path);
    diag_help(diag_node(warning, path), "'allow: [race]' leaves a node out of the search");
}

void analyse(const Plan *plan, GArray *races, Diagnostics *diags) {
    check_placement(plan, diags);
    check_ignored(plan, diags);
    check_launchers(plan, diags);
    const uint32_t ordering_types = 1U << NODE_EVENT_WAIT | 1U << NODE_EVENT_RECORD | 1U << NODE_SEMAPHORE_SIGNAL |
                                    1U << NODE_SEMAPHORE_WAIT | 1U << NODE_BATCH_MEM_OP;
    const uint32_t failed = failed_types(plan);
    if (plan->is_partial || failed & ordering_types)
        return;
    g_autoptr(Timeline) timeline = timeline_new(plan);
    // A node with an error may be the one that ends a wait or a loop.
    if (failed && timeline->has_waits)
        return;
    follow_waits(timeline, diags);
    check_events(timeline, diags);
    check_lifetimes(timeline, !(failed & (1U << NODE_FREE | 1U << NODE_GRAPH)), diags);
    check_races(timeline, races, diags);
    if (!failed)
        check_loops(timeline, diags);
    report_incomplete(timeline, diags);
}
