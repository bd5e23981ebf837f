// Looks for races in a captured graph that has unordered nodes, by observing it. A replay that matches says nothing of
// them.
#include "conversion.h"

static void keep_race(const Conversion *conversion, const Diagnostics *diags, const Diagnostic *race) {
    GString *text = g_string_new(race->message);
    const char *const nodes[] = {race->node, race->other_node};
    for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++)
        if (diag_label(diags, nodes[i]))
            g_string_append_printf(text, "; '%s' is in %s", nodes[i], diag_label(diags, nodes[i]));
    g_string_append_printf(text, "; %s, as the program should have made one stream wait for the other", race->help);
    g_ptr_array_add(conversion->races, g_string_free(text, false));
}

static const char *say_unchecked(Conversion *conversion, const Diagnostics *diags) {
    const Diagnostic *cause = diag_first_error(diags);
    note_warning(conversion, NULL,
                 arena_printf(conversion->arena, "races were not checked: %s%s%s", cause->message,
                              cause->help ? "; " : "", cause->help ? cause->help : ""));
    return "; races were not checked";
}

const char *find_races(Conversion *conversion, TrialOptions options) {
    const uint32_t capability = conversion->recording->record->compute_capability;
    const LoadOptions load = {options.path, .arch = arena_printf(conversion->arena, "sm_%u", capability),
                              .is_for_any_gpu = true, .timeout_us = options.timeout_us};
    g_autoptr(Workload) workload = workload_new(&load);
    if (!workload_resolve(workload, NULL) || plan_is_chain(workload->first->plan))
        return "";
    g_autoptr(ObservedWorkload) observed =
        sanitizer_is_available(workload->diags) && workload_bind(workload, NULL) && workload_prepare(workload)
            ? trial_observe(workload, options.device, options.environment, conversion->run_us, workload->diags)
            : NULL;
    if (!observed)
        return say_unchecked(conversion, workload->diags);
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    const uint32_t count = analyse_observed(observed->run, NULL, diags);
    g_autoptr(GHashTable) unjudged = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < diag_count(diags); i++) {
        const Diagnostic *found = diag_at(diags, i);
        if (found->code == DIAG_RACE_INCOMPLETE)
            g_hash_table_add(unjudged, found->node ? found->node : found->message);
        if (found->code == DIAG_RACE)
            keep_race(conversion, workload->diags, found);
        else
            (found->code == DIAG_RACE_INCOMPLETE ? note_remark : note_warning)(conversion, NULL, found->message);
    }
    if (count)
        return arena_printf(conversion->arena, "; it has %s race%s", format_count(count).text, plural(count));
    const uint32_t nodes = g_hash_table_size(unjudged);
    return nodes ? arena_printf(conversion->arena, "; races were not checked for %s node%s", format_count(nodes).text,
                                plural(nodes))
                 : "";
}
