// Runs the checks of the analysis in turn, and counts the nodes that they could not judge.
#include "analysis/analyse.h"

#include "checks.h"

#include "nodes/nodes.h"

// A bit for each NodeType of which a node has had an error.
static uint32_t failed_types(const Plan *plan) {
    uint32_t types = 0;
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        types |= (uint32_t)plan_node(plan, i)->has_failed << plan_node(plan, i)->type;
    return types;
}

void report_incomplete(const Timeline *timeline, Diagnostics *diags) {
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

// Once a search has been cut short, no node that touches memory is known to be free of races. Nor is a node with an
// ACCESS_POINTER, whose extent is unknown, unless all nodes are in one order.
static uint32_t count_unjudged(const Timeline *timeline) {
    const Plan *plan = timeline->plan;
    const bool is_whole = !timeline->is_cut_short && timeline->undecided == NONE;
    const bool is_chain = plan_is_chain(plan);
    g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
    uint32_t count = 0;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        g_array_set_size(accesses, 0);
        if (!is_whole || (!is_chain && node_symbol(plan_node(plan, i)) != NONE))
            node_accesses(plan, plan_node(plan, i), accesses);
        bool is_unjudged = timeline->is_unjudged[i];
        for (uint32_t k = 0; k < accesses->len; k++)
            is_unjudged |= !is_whole || g_array_index(accesses, Access, k).mode == ACCESS_POINTER;
        count += is_unjudged && !(timeline->is_observed && timeline->is_observed[i]);
    }
    return count;
}

void analyse(Plan *plan, const Plan *previous, Diagnostics *diags) {
    check_placement(plan, diags);
    check_ignored(plan, diags);
    check_launchers(plan, diags);
    g_array_set_size(plan->races, 0);
    g_array_set_size(plan->final_flags, 0);
    uint32_t ordering_types = 0;
    for (NodeType type = 0; type < NODE_TYPE_COUNT; type++)
        ordering_types |= NODE_KINDS[type]->traits & TRAIT_ADDS_ORDER ? 1U << type : 0;
    const uint32_t failed = failed_types(plan);
    // The other checks need all of the order between the nodes.
    if (plan->is_partial || failed & ordering_types)
        return;
    g_auto(PlanWithVariables) whole = plan_with_variables(plan);
    g_autoptr(Timeline) timeline = timeline_new(&whole);
    // A node with an error may be the one that ends a wait or a loop.
    if (failed && timeline->has_waits)
        return;
    // Without `each_launch`, every launch after the first follows one of this same plan.
    const bool follows_itself = plan->launches > 1 && !plan->each_launch;
    // With it, the file's own plan is never launched, and so cannot hang.
    const bool is_launched = !plan->each_launch || plan->launch_index != NONE;
    follow_waits(timeline,
                 follows_itself ? plan->final_flags
                 : previous     ? previous->final_flags
                                : NULL,
                 is_launched ? diags : NULL);
    check_events(timeline, diags);
    check_lifetimes(timeline, !(failed & (1U << NODE_FREE | 1U << NODE_GRAPH)), diags);
    // An observation will report the races, but the plan still gets those that its arguments suggest.
    g_autoptr(Diagnostics) unreported = plan->will_be_observed ? diagnostics_new(false) : NULL;
    check_races(timeline, unreported ? unreported : diags);
    check_hazards(timeline, diags);
    if (!failed)
        check_loops(timeline, diags);
    report_incomplete(timeline, diags);
    plan->unjudged_nodes = count_unjudged(timeline);
}

uint32_t analyse_unobserved(const Plan *plan, const bool *is_observed, Diagnostics *diags) {
    g_auto(PlanWithVariables) whole = plan_with_variables(plan);
    g_autoptr(GArray) flags = g_array_new(false, false, sizeof(FlagValue));
    g_autoptr(GArray) races = g_array_new(false, false, sizeof(Race));
    whole.final_flags = flags;
    whole.races = races;
    g_autoptr(Timeline) timeline = timeline_new(&whole);
    follow_waits(timeline, NULL, NULL);
    timeline->is_observed = is_observed;
    check_races(timeline, diags);
    return count_unjudged(timeline);
}
