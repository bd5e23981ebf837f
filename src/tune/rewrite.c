// The table of rewrites, and the applying of a recipe to a plan.
#include "rewriter.h"

#include <math.h>

static uint32_t count_short_branches(Rewriter *rewriter) {
    return rewriter->short_branches;
}

static const struct {
    const char *name;
    uint32_t (*apply)(Rewriter *rewriter);
    const char *verb; // its description is the verb, the count, the noun and the rest
    const char *noun;
    const char *rest;
    bool needs_values;
} REWRITES[REWRITE_COUNT] = {
    [REWRITE_CHILDREN] = {"children", dissolve_children, "dissolved", "child graph", " into the graph around"},
    [REWRITE_EMPTIES] = {"empties", dissolve_empties, "replaced", "empty node",
                         " by edges, or by a kernel that does nothing where many meet"},
    [REWRITE_SCRATCH] = {"scratch", move_scratch, "moved", "value", " out of reused memory", true},
    [REWRITE_RELAX] = {"relax", drop_unneeded_edges, "dropped", "edge", " along which no data flows", true},
    [REWRITE_EDGES] = {"edges", drop_implied_edges, "dropped", "edge", " that others imply"},
    [REWRITE_MEMSETS] = {"memsets", replace_memsets, "made", "small memset", " a kernel each"},
    [REWRITE_CHAINS] = {"chains", fold_into_chains, "added", "edge", " to fold independent work into"},
    [REWRITE_JOINS] = {"joins", count_short_branches, "saved", "fork",
                       " and join, by keeping on one chain what takes up to", true},
    [REWRITE_ORDER] = {"order", create_urgent_first, "moved", "node",
                       " in the order of creation, so that those with the most work after them come first", true},
    [REWRITE_PRIORITIES] = {"priorities", prioritise_critical_path, "gave", "kernel",
                            " on the critical path a higher priority", true},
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
        if (node_holder(plan, node) != NONE && !node->is_internal)
            node_us[node_holder(plan, node)] += node_us[i];
    }
    return node_us;
}

Rewriter rewriter_apply(const Plan *plan, Recipe recipe, const RewriteBasis *basis) {
    Rewriter rewriter = {builder_copy(plan), recipe, basis, time_nodes(plan, basis->node_us), find_held(plan), NONE};
    for (Rewrite rewrite = 0; rewrite < REWRITE_COUNT; rewrite++) {
        if (!recipe.use[rewrite] || (REWRITES[rewrite].needs_values && !basis->values))
            continue;
        rewriter.counts.count[rewrite] = REWRITES[rewrite].apply(&rewriter);
        builder_finish(&rewriter.builder);
    }
    return rewriter;
}

void rewriter_clear(Rewriter *rewriter) {
    builder_clear(&rewriter->builder);
    plan_free(rewriter->builder.plan);
    g_free(rewriter->node_us);
    g_free(rewriter->is_held);
    g_free(rewriter->is_moved);
}

Plan *rewrite_plan(const Plan *plan, Recipe recipe, const RewriteBasis *basis, RewriteCounts *counts) {
    g_auto(Rewriter) rewriter = rewriter_apply(plan, recipe, basis);
    *counts = rewriter.counts;
    if (!recipe.use[REWRITE_CHAINS] || counts->count[REWRITE_CHAINS])
        return g_steal_pointer(&rewriter.builder.plan);
    // Folding found no edge to add, so its reordering is taken back too.
    recipe.use[REWRITE_CHAINS] = 0;
    return rewrite_plan(plan, recipe, basis, counts);
}

// Folding goes by the work after each node, so times that differ by powers of ten shuffle it.
void rewrite_into_random_order(Plan *plan, uint32_t seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_auto(Rewriter) rewriter = {builder_open(plan), {{[REWRITE_CHAINS] = 1}},
                                 &(RewriteBasis){0}, g_new(double, plan->nodes->len + 1),
                                 find_held(plan),    NONE};
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        plan_node(plan, i)->origin = i;
        rewriter.node_us[i] = pow(10, g_rand_double_range(random, 0, 9));
    }
    fold_into_chains(&rewriter);
    builder_finish(&rewriter.builder);
    rewriter.builder.plan = NULL;
}

bool rewrite_needs_values(Rewrite rewrite) {
    return REWRITES[rewrite].needs_values;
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
    if (rewrite == REWRITE_SCRATCH)
        g_string_append_printf(text, ", which adds %s", format_bytes(changes.added_bytes).text);
    if (rewrite == REWRITE_JOINS)
        g_string_append_printf(text, " %u µs", recipe.use[rewrite]);
    return g_string_free(text, false);
}
