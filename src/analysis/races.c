// Warns of races, and of pairs of nodes that may be in one: once for each pair of nodes as the file writes them.
#include "checks.h"

// More than are ever shown.
enum { MOST_RACES = 1000 };

struct RaceReporter {
    Timeline *timeline;
    GHashTable *reported; // of SourcePair
    GArray *accesses;
    Diagnostics *diags;
    bool has_doubts;   // the search for sure races has met a pair that is not one
    bool has_silenced; // the search for doubtful pairs has met one that is allowed
};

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

RaceReporter *race_reporter_new(Timeline *timeline, Diagnostics *diags) {
    const RaceReporter reporter = {timeline, g_hash_table_new_full(hash_pair, same_pair, g_free, NULL),
                                   g_array_new(false, false, sizeof(Access)), diags};
    return g_memdup2(&reporter, sizeof reporter);
}

void race_reporter_free(RaceReporter *reporter) {
    g_hash_table_unref(reporter->reported);
    g_array_unref(reporter->accesses);
    g_free(reporter);
}

bool race_is_reported(const RaceReporter *reporter, uint32_t first_step, uint32_t second_step) {
    const uint32_t count = g_hash_table_size(reporter->reported);
    if (!count || count >= MOST_RACES)
        return count;
    const SourcePair pair = source_pair(reporter->timeline, first_step, second_step);
    return g_hash_table_contains(reporter->reported, &pair);
}

static bool are_both_observed(void *reporter, uint32_t first_step, uint32_t second_step) {
    const Timeline *timeline = ((const RaceReporter *)reporter)->timeline;
    return timeline->is_observed && timeline->is_observed[timeline_step(timeline, first_step)->node] &&
           timeline->is_observed[timeline_step(timeline, second_step)->node];
}

static bool is_settled(void *reporter, uint32_t first_step, uint32_t second_step) {
    return are_both_observed(reporter, first_step, second_step) || race_is_reported(reporter, first_step, second_step);
}

// People write nodes in the order in which they mean them to run. Any order will do for a new edge, unless
// launch_order edges already lead one way.
static bool is_meant_later(const Timeline *timeline, RacingAccess a, RacingAccess b) {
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

static void describe(const RaceReporter *reporter, RacingAccess first, RacingAccess second, const char *shared) {
    const Plan *plan = reporter->timeline->plan;
    const Node *earlier = timeline_node(reporter->timeline, first.step);
    const Node *later = timeline_node(reporter->timeline, second.step);
    g_autofree char *other = node_path(plan, earlier);
    g_autofree char *path = node_path(plan, later);
    Diagnostic *warning =
        diag_pair_warning(reporter->diags, DIAG_RACE, node_place(later), node_place(earlier),
                          "'%s' %s %s while '%s' %s it, and nothing orders them", path,
                          second.writes ? "writes" : "reads", shared, other, first.writes ? "writes" : "reads");
    g_autofree char *advice = ordering_advice(plan, earlier, later, later);
    const bool may_be_atomic = !reporter->timeline->observed && first.writes && second.writes &&
                               earlier->type == NODE_KERNEL && later->type == NODE_KERNEL;
    diag_help(diag_other_node(diag_node(warning, path), other), "%s%s", advice,
              may_be_atomic ? "; or declare a pointer const if it is only read, or 'allow: [race]' for atomics" : "");
    if (earlier->source != later->source)
        diag_note(warning, node_place(earlier), "'%s' is here", other);
}

// Whether the signature or the file says that the access is a write. An unknown one is only taken for a write.
static bool surely_writes(const RaceReporter *reporter, RacingAccess party) {
    timeline_accesses(reporter->timeline, party.step, reporter->accesses);
    for (uint32_t i = 0; i < reporter->accesses->len; i++) {
        const Access *access = &g_array_index(reporter->accesses, Access, i);
        if (access->mode == ACCESS_WRITE && compare_views(&access->view, &party.view) == 0)
            return true;
    }
    return false;
}

// If the steps are in different outermost graphs and a kernel has launched one of those, that graph; else NULL. The
// launching kernel's code decides whether it runs at once or, as a tail launch, after the graph around that kernel.
static const Graph *device_graph_of_one(const Timeline *timeline, RacingAccess a, RacingAccess b) {
    const uint32_t steps[] = {a.step, b.step};
    const Graph *const roots[] = {root_graph(timeline->plan, timeline_node(timeline, a.step)),
                                  root_graph(timeline->plan, timeline_node(timeline, b.step))};
    for (size_t i = 0; i < G_N_ELEMENTS(roots) && roots[0] != roots[1]; i++)
        if (timeline_step(timeline, steps[i])->is_from_kernel)
            return roots[i];
    return NULL;
}

static void describe_doubt(const RaceReporter *reporter, RacingAccess first, RacingAccess second) {
    const Plan *plan = reporter->timeline->plan;
    const Node *earlier = timeline_node(reporter->timeline, first.step);
    const Node *later = timeline_node(reporter->timeline, second.step);
    const Graph *launched = device_graph_of_one(reporter->timeline, first, second);
    g_autofree char *other = node_path(plan, earlier);
    g_autofree char *path = node_path(plan, later);
    g_autofree char *shared = view_text(plan, view_intersection(plan, first.view, second.view), NULL);
    g_autofree char *advice = launched ? NULL : ordering_advice(plan, earlier, later, later);
    const bool is_later_unknown = second.writes && !surely_writes(reporter, second);
    g_autofree char *doubt = launched ? g_strdup_printf("when a kernel's launch of '%s' runs", launched->name)
                                      : g_strdup_printf("what '%s' does with it", is_later_unknown ? path : other);
    Diagnostic *warning =
        diag_pair_warning(reporter->diags, DIAG_RACE_INCOMPLETE, node_place(later), node_place(earlier),
                          "'%s' and '%s' share %s and no edge orders them; cannot tell %s", path, other, shared, doubt);
    diag_other_node(diag_node(warning, path), other);
    if (launched)
        diag_help(warning, "let the launching kernel come after the other node; or 'allow: [race-incomplete]' if it "
                           "makes a tail launch");
    else
        diag_help(warning, "%s; or state the node's views in 'reads' and 'writes'", advice);
    if (earlier->source != later->source)
        diag_note(warning, node_place(earlier), "'%s' is here", other);
}

// Returns whether the pair is new.
static bool add_pair(RaceReporter *reporter, RacingAccess first, RacingAccess second) {
    if (is_settled(reporter, first.step, second.step))
        return false;
    const SourcePair pair = source_pair(reporter->timeline, first.step, second.step);
    return g_hash_table_add(reporter->reported, g_memdup2(&pair, sizeof pair));
}

void race_report(RaceReporter *reporter, RacingAccess first, RacingAccess second, const char *shared) {
    const Timeline *timeline = reporter->timeline;
    add_pair(reporter, first, second);
    const bool is_reversed = is_meant_later(timeline, first, second);
    describe(reporter, is_reversed ? second : first, is_reversed ? first : second, shared);
    const Race race = {timeline_step(timeline, first.step)->node, timeline_step(timeline, second.step)->node,
                       first.view.buffer};
    g_array_append_val(timeline->plan->races, race);
}

static void report_race(void *context, RacingAccess first, RacingAccess second) {
    RaceReporter *reporter = context;
    const Plan *plan = reporter->timeline->plan;
    if (device_graph_of_one(reporter->timeline, first, second)) {
        reporter->has_doubts = true;
        return;
    }
    g_autofree char *shared = view_text(plan, view_intersection(plan, first.view, second.view), NULL);
    race_report(reporter, first, second, shared);
}

// Every node of a doubtful pair is counted, so each pair comes here, even if one like it has been reported.
static void report_doubt(void *context, RacingAccess first, RacingAccess second) {
    RaceReporter *reporter = context;
    const Timeline *timeline = reporter->timeline;
    const bool is_sure =
        (!first.writes || surely_writes(reporter, first)) && (!second.writes || surely_writes(reporter, second));
    if (is_sure && !device_graph_of_one(timeline, first, second))
        return;
    const uint32_t nodes[] = {timeline_step(timeline, first.step)->node, timeline_step(timeline, second.step)->node};
    bool is_silenced = false;
    for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++) {
        timeline->is_unjudged[nodes[i]] = true;
        is_silenced |= is_allowed(timeline->plan, plan_node(timeline->plan, nodes[i]), DIAG_RACE_INCOMPLETE);
    }
    const bool is_reversed = is_meant_later(timeline, first, second);
    reporter->has_silenced |= is_silenced;
    if (!is_silenced && add_pair(reporter, first, second))
        describe_doubt(reporter, is_reversed ? second : first, is_reversed ? first : second);
}

// An unknown access could hide a sure race behind it, so the sure ones have a search of their own, which comes first.
// A node that silences its doubts could likewise hide one between two others.
void check_races(Timeline *timeline, Diagnostics *diags) {
    g_autoptr(RaceReporter) reporter = race_reporter_new(timeline, diags);
    const ConflictHandler doubts = {are_both_observed, report_doubt, reporter};
    if (find_conflicts(timeline, TAKES_SURE, &(ConflictHandler){is_settled, report_race, reporter}) ||
        reporter->has_doubts)
        find_conflicts(timeline, TAKES_ALL, &doubts);
    if (reporter->has_silenced)
        find_conflicts(timeline, TAKES_UNSILENCED, &doubts);
}
