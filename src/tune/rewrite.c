#include "sketch.h"

static const struct {
    const char *name;
    uint32_t (*apply)(Sketch *sketch, Dag *dag);
    const char *verb; // these two stand around the count
    const char *noun;
    const char *rest;
} REWRITES[REWRITE_COUNT] = {
    [REWRITE_CHILDREN] = {"children", dissolve_children, "dissolved", "child graph", " into the graph around"},
    [REWRITE_EMPTIES] = {"empties", dissolve_empties, "replaced", "empty node",
                         " by edges, or by a kernel that does nothing where many meet"},
    [REWRITE_EDGES] = {"edges", drop_implied_edges, "dropped", "edge", " that others imply"},
    [REWRITE_MEMSETS] = {"memsets", replace_memsets, "made", "small memset", " a kernel each"},
    [REWRITE_CHAINS] = {"chains", fold_into_chains, "added", "edge", " to fold independent work into"},
    [REWRITE_ENDS] = {"ends", join_ends, "added", "kernel", " with nothing to do, before all roots or after all sinks"},
};

bool recipe_is_empty(Recipe recipe) {
    for (Rewrite rewrite = 0; rewrite < REWRITE_COUNT; rewrite++)
        if (recipe.use[rewrite])
            return false;
    return true;
}

static bool is_timed(const Plan *plan, uint32_t graph) {
    const Graph *root = plan_graph(plan, plan_graph(plan, graph)->root);
    return root->role == GRAPH_NAMED && (root->is_launched || root->is_argument);
}

Changes rewrite_plan(Plan *plan, Recipe recipe, const Evidence *evidence) {
    Sketch sketch = sketch_open(plan, recipe, evidence);
    Changes changes = {0};
    for (Rewrite rewrite = 0; rewrite < REWRITE_COUNT; rewrite++)
        for (uint32_t graph = plan->graphs->len; recipe.use[rewrite] && graph-- > 0;)
            if (is_timed(plan, graph))
                changes.count[rewrite] += REWRITES[rewrite].apply(&sketch, &sketch.dags[graph]);
    sketch_close(&sketch);
    return changes;
}

const char *rewrite_name(Rewrite rewrite) {
    return REWRITES[rewrite].name;
}

char *rewrite_describe(Rewrite rewrite, Recipe recipe, Changes changes) {
    const uint32_t count = changes.count[rewrite];
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s %s %s%s%s", REWRITES[rewrite].verb, format_count(count).text, REWRITES[rewrite].noun,
                    plural(count), REWRITES[rewrite].rest);
    if (rewrite == REWRITE_CHAINS)
        g_string_append_printf(text, " %u chain%s, and dropped any that others imply", recipe.use[rewrite],
                               plural(recipe.use[rewrite]));
    return g_string_free(text, false);
}
