// Tells of races: once for each pair of nodes as the file writes them.
#include "analysis/analyse.h"

#include "checks.h"
#include "conflicts.h"
#include "facts.h"

// More than are ever shown.
enum { MOST_RACES = 1000 };

typedef struct {
    const Timeline *timeline;
    GHashTable *reported; // of SourcePair
    GArray *races;
    Diagnostics *diags;
} Reporter;

typedef struct {
    uintptr_t low;
    uintptr_t high;
} SourcePair;

static guint hash_pair(gconstpointer key) {
    const SourcePair *pair = key;
    return (guint)(pair->low * 31 + pair->high);
}

static gboolean same_pair(gconstpointer left, gconstpointer right) {
    const SourcePair *a = left;
    const SourcePair *b = right;
    return a->low == b->low && a->high == b->high;
}

static SourcePair source_pair(const Timeline *timeline, uint32_t first_step, uint32_t second_step) {
    const uintptr_t a = (uintptr_t)timeline_node(timeline, first_step)->source;
    const uintptr_t b = (uintptr_t)timeline_node(timeline, second_step)->source;
    return (SourcePair){MIN(a, b), MAX(a, b)};
}

static bool is_settled(void *context, uint32_t first_step, uint32_t second_step) {
    const Reporter *reporter = context;
    const uint32_t count = g_hash_table_size(reporter->reported);
    if (!count || count >= MOST_RACES)
        return count;
    const SourcePair pair = source_pair(reporter->timeline, first_step, second_step);
    return g_hash_table_contains(reporter->reported, &pair);
}

// People write nodes in the order in which they mean them to run. Any order will do for a new edge, unless
// launch_order edges already lead one way.
static bool is_meant_later(const Timeline *timeline, Party a, Party b) {
    const Node *left = timeline_node(timeline, a.step);
    const Node *right = timeline_node(timeline, b.step);
    if (!find_siblings(timeline->plan, &left, &right) || timeline->has_launch_order)
        return a.step > b.step;
    const Place here = node_place(left);
    const Place there = node_place(right);
    if (here.source != there.source)
        return here.source > there.source;
    if (here.line != there.line)
        return here.line > there.line;
    return here.column != there.column ? here.column > there.column : a.step > b.step;
}

static void describe(const Reporter *reporter, Party first, Party second) {
    const Plan *plan = reporter->timeline->plan;
    const Node *earlier = timeline_node(reporter->timeline, first.step);
    const Node *later = timeline_node(reporter->timeline, second.step);
    g_autofree char *other = node_path(plan, earlier);
    g_autofree char *path = node_path(plan, later);
    g_autofree char *shared = view_text(plan, view_intersection(plan, first.view, second.view), NULL);
    Diagnostic *warning =
        diag_pair_warning(reporter->diags, DIAG_RACE, node_place(later), node_place(earlier),
                          "'%s' %s %s while '%s' %s it, and nothing orders them", path,
                          second.writes ? "writes" : "reads", shared, other, first.writes ? "writes" : "reads");
    g_autofree char *advice = ordering_advice(plan, earlier, later, later);
    const bool may_be_atomic =
        first.writes && second.writes && earlier->type == NODE_KERNEL && later->type == NODE_KERNEL;
    diag_help(diag_node(warning, path), "%s%s", advice,
              may_be_atomic ? "; or declare a pointer const if it is only read, or 'allow: [race]' for atomics" : "");
    if (earlier->source != later->source)
        diag_note(warning, node_place(earlier), "'%s' is here", other);
}

static void report(void *context, Party first, Party second) {
    const Reporter *reporter = context;
    const Timeline *timeline = reporter->timeline;
    const SourcePair pair = source_pair(timeline, first.step, second.step);
    g_hash_table_add(reporter->reported, g_memdup2(&pair, sizeof pair));
    const bool is_reversed = is_meant_later(timeline, first, second);
    describe(reporter, is_reversed ? second : first, is_reversed ? first : second);
    const Race race = {timeline_step(timeline, first.step)->node, timeline_step(timeline, second.step)->node,
                       first.view.buffer};
    if (reporter->races)
        g_array_append_val(reporter->races, race);
}

void check_races(Timeline *timeline, GArray *races, Diagnostics *diags) {
    g_autoptr(GHashTable) reported = g_hash_table_new_full(hash_pair, same_pair, g_free, NULL);
    Reporter reporter = {timeline, reported, races, diags};
    find_conflicts(timeline, &(ConflictHandler){is_settled, report, &reporter});
}
