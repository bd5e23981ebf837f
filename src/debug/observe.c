// --observe: has the first stage observed, and gives the sets to the analysis and the report.
#include "debug/debug.h"

#include "trial/trial.h"

// A node in a body that was never taken keeps the verdict that its arguments give. Returns how many have none.
static uint32_t judge_unobserved(const ObservedRun *run, Diagnostics *diags) {
    uint32_t most = 0;
    for (uint32_t p = 0; p < run->plan_count; p++) {
        const Plan *plan = run->plans[p];
        g_autofree bool *is_observed = g_new(bool, plan->nodes->len + 1);
        bool has_others = false;
        for (uint32_t i = 0; i < plan->nodes->len; i++) {
            const Node *node = plan_node(plan, i);
            is_observed[i] =
                run->executions[p][i] || run->opaque[p][i] || node->is_internal || !node_touches_memory(node);
            has_others |= !is_observed[i];
        }
        const uint32_t count = has_others ? analyse_unobserved(plan, is_observed, diags) : 0;
        most = MAX(most, count);
    }
    return most;
}

void observe_workload(Workload *workload, const RunOptions *options) {
    Result *result = workload->result;
    g_autoptr(ObservedWorkload) observed =
        trial_observe(workload, options->device, NULL, result->setup_us[SETUP_FIRST_RUN], workload->diags);
    if (!observed)
        return;
    result->observed = observed_summary_new(observed->run);
    result->observed->time_us = observed->time_us;
    result->observed->race_count = analyse_observed(observed->run, NULL, workload->diags);
    const uint32_t unobserved = judge_unobserved(observed->run, workload->diags);
    bool are_chains = true;
    for (uint32_t i = 0; i < observed->run->plan_count; i++)
        are_chains &= plan_is_chain(observed->run->plans[i]);
    const uint32_t unjudged = are_chains ? 0 : result->observed->opaque_count + unobserved;
    result->graph.unjudged_nodes = MAX(unjudged, workload_most_unjudged(workload, 1));
}
