// Puts a moment into words, and collects symptoms.
#include "model/moment.h"

#include <inttypes.h>

char *moment_text(const Plan *plan, const Moment *moment) {
    const Node *node = plan_node(plan, moment->id.node);
    g_autofree char *path = node_path(plan, node);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "'%s'", path);
    const bool has_launch = plan->launches > 1 && plan_graph(plan, node->graph)->root != plan->setup;
    if (has_launch)
        g_string_append_printf(text, " in launch %" PRIu64, moment->launch);
    for (uint32_t d = moment->depth; d-- > 0;)
        g_string_append_printf(text, "%s iteration %" PRIu64,
                               d + 1 < moment->depth ? " of"
                               : has_launch          ? ","
                                                     : " in",
                               moment->iterations[d]);
    return g_string_free(text, false);
}

Diagnostic *diag_moment(Diagnostic *diagnostic, const Plan *plan, const Moment *moment) {
    if (!diagnostic)
        return NULL;
    g_free(diagnostic->node);
    diagnostic->node = node_path(plan, plan_node(plan, moment->id.node));
    diagnostic->launch = (int64_t)moment->launch;
    diagnostic->iteration = moment->depth ? (int64_t)moment->iterations[moment->depth - 1] : -1;
    return diagnostic;
}

void symptoms_add(Symptoms *symptoms, Symptom symptom) {
    if (!symptoms || !symptom.diagnostic)
        return;
    symptom.plan = symptoms->plan;
    g_array_append_val(symptoms->list, symptom);
}
