// Finds the execution of a node that the command line names.
#include "step/stepper.h"

#include <string.h>

static bool has_level(const char *label, const char *name) {
    g_auto(GStrv) levels = g_strsplit(label, "/", -1);
    return g_strv_contains((const char *const *)levels, name);
}

static bool has_label(const Node *node, const char *name) {
    return !node->is_internal && node->label && g_str_has_prefix(node->label, name) &&
           strchr("/", node->label[strlen(name)]);
}

static uint32_t count_loops(const Plan *plan, const Node *node) {
    uint32_t count = 0;
    while ((node = enclosing(plan, node, GRAPH_BODY)))
        count += node_is_loop(node);
    return count;
}

// Of the nodes with that label in so many loops at least, the one that ends last, or NONE. A node ends after those
// within it.
static uint32_t last_in_graph(const Plan *plan, uint32_t index, const char *name, uint32_t loops) {
    const Graph *graph = plan_graph(plan, index);
    uint32_t last = NONE;
    for (uint32_t i = graph->first_node + graph->node_count; i-- > graph->first_node && last == NONE;) {
        const Node *node = plan_node(plan, i);
        if (has_label(node, name) && count_loops(plan, node) >= loops)
            return i;
        for (uint32_t k = node->nested_count; k-- > 0 && last == NONE;)
            last = last_in_graph(plan, node->first_nested + k, name, loops);
    }
    return last;
}

static uint32_t last_in_run(const Plan *plan, const char *name, uint32_t loops) {
    uint32_t last = NONE;
    for (uint32_t i = plan->launch->len; i-- > 0 && last == NONE;)
        last = last_in_graph(plan, plan_launch(plan, i)->graph, name, loops);
    return last == NONE && plan->setup != NONE ? last_in_graph(plan, plan->setup, name, loops) : last;
}

// By its path, with or without blanks, or else by its label. `loops` is how many iterations are given.
static uint32_t find_node(const Plan *plan, const char *option, const char *name, uint32_t loops, Diagnostics *diags) {
    g_auto(GStrv) words = g_strsplit(name, " ", -1);
    g_autofree char *wanted = g_strjoinv("", words);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    Suggestion suggestion = {.wanted = wanted};
    uint32_t labelled = NONE;
    const char *relative = NULL;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        if (node->is_internal)
            continue;
        char *path = node_path(plan, node);
        g_ptr_array_add(paths, path);
        if (strcmp(path, wanted) == 0)
            return i;
        suggestion_offer(&suggestion, path);
        if (!relative && strcmp(node->name, wanted) == 0)
            relative = path;
        if (!relative && node->label && has_level(node->label, name))
            relative = node->label;
        if (has_label(node, name))
            labelled = i;
    }
    if (labelled == NONE) {
        suggestion.best = relative ? relative : suggestion.best;
        diag_suggest(
            diag_error(diags, DIAG_UNKNOWN_NAME, NOWHERE, "%s: no node has the path or label '%s'", option, name),
            &suggestion);
    }
    const uint32_t last = last_in_run(plan, name, loops);
    return last == NONE ? labelled : last;
}

bool moment_read(const Stage *stage, const char *option, const char *text, Moment *moment, Diagnostics *diags) {
    const char *at = strrchr(text, '@');
    const bool has_numbers = at && g_regex_match_simple("^@[0-9]{1,18}(\\.[0-9]{1,18})*$", at, G_REGEX_RAW, 0);
    g_autofree char *name = has_numbers ? g_strndup(text, (size_t)(at - text)) : g_strdup(text);
    g_auto(GStrv) numbers = g_strsplit(has_numbers ? at + 1 : "0", ".", -1);
    *moment = (Moment){.launch = g_ascii_strtoull(numbers[0], NULL, 10)};
    if (moment->launch >= stage->plan->launches) {
        diag_error(diags, DIAG_BOUNDS, NOWHERE, "%s: there is no launch %s; a run has %s, counted from 0", option,
                   numbers[0], format_count(stage->plan->launches).text);
        return false;
    }
    moment->id.plan = stage->launch_plans->len ? (uint32_t)moment->launch : 0;
    const Plan *plan = stage_plan(stage, moment->id.plan);
    const uint32_t given = g_strv_length(numbers) - 1;
    moment->id.node = find_node(plan, option, name, given, diags);
    if (moment->id.node == NONE)
        return false;
    moment->depth = count_loops(plan, plan_node(plan, moment->id.node));
    for (uint32_t d = 0; d < MIN(given, moment->depth); d++)
        moment->iterations[d] = g_ascii_strtoull(numbers[d + 1], NULL, 10);
    if (given > moment->depth)
        diag_error(diags, DIAG_BAD_VALUE, NOWHERE, "%s: '%s' is in %u loop%s, and an iteration is given for %u", option,
                   name, moment->depth, plural(moment->depth), given);
    return given <= moment->depth;
}
