// The table of rewrites, and the applying of a recipe to a plan.
#include "rewriter.h"

static const struct {
    const char *name;
    uint32_t (*apply)(Rewriter *rewriter);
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

// A node that has no time of its own takes that of the nodes in it. The caller frees it.
static double *time_nodes(const Plan *plan, GHashTable *measured_us) {
    double *node_us = g_new0(double, plan->nodes->len + 1);
    for (uint32_t i = plan->nodes->len; i-- > 0;) {
        const Node *node = plan_node(plan, i);
        g_autofree char *path = measured_us ? node_path(plan, node) : NULL;
        const double *measured = path ? g_hash_table_lookup(measured_us, path) : NULL;
        node_us[i] = NODE_US + (measured ? *measured : node_us[i]);
        if (plan_graph(plan, node->graph)->parent != NONE && !node->is_internal)
            node_us[plan_graph(plan, node->graph)->parent] += node_us[i];
    }
    return node_us;
}

Plan *rewrite_plan(const Plan *plan, Recipe recipe, GHashTable *node_us, RewriteCounts *counts) {
    g_autofree double *times = time_nodes(plan, node_us);
    g_autofree bool *is_held = find_held(plan);
    Rewriter rewriter = {builder_copy(plan), recipe, times, is_held, NONE};
    for (Rewrite rewrite = 0; rewrite < REWRITE_COUNT; rewrite++) {
        counts->count[rewrite] = recipe.use[rewrite] ? REWRITES[rewrite].apply(&rewriter) : 0;
        if (recipe.use[rewrite])
            builder_finish(&rewriter.builder);
    }
    builder_clear(&rewriter.builder);
    if (!recipe.use[REWRITE_CHAINS] || counts->count[REWRITE_CHAINS])
        return rewriter.builder.plan;
    // Folding found no edge to add, so its reordering is taken back too.
    plan_free(rewriter.builder.plan);
    recipe.use[REWRITE_CHAINS] = 0;
    return rewrite_plan(plan, recipe, node_us, counts);
}

const char *rewrite_name(Rewrite rewrite) {
    return REWRITES[rewrite].name;
}

char *rewrite_describe(Rewrite rewrite, Recipe recipe, RewriteCounts changes) {
    const uint32_t count = changes.count[rewrite];
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s %s %s%s%s", REWRITES[rewrite].verb, format_count(count).text, REWRITES[rewrite].noun,
                    plural(count), REWRITES[rewrite].rest);
    if (rewrite == REWRITE_CHAINS)
        g_string_append_printf(text, " %u chain%s, and dropped any that others imply", recipe.use[rewrite],
                               plural(recipe.use[rewrite]));
    return g_string_free(text, false);
}
