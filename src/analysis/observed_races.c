// Finds races in what nodes were seen to touch. The sweep goes over all that each node ever touched, so a pair that it
// finds is held against the launches and the turns of loops in which the two really ran.
#include "checks.h"

typedef struct {
    Timeline *timeline;
    RaceReporter *reporter;
    Diagnostics *diags;
    // By step: the sweep cannot answer for it, as it has atomic updates or was in a pair that was no race after all.
    bool *needs_pairs;
} ObservedSearch;

// What a step touched while another could run beside it.
typedef struct {
    ByteSet *reads;
    ByteSet *writes;
    ByteSet *updates;
} Footprint;

static void footprint_clear(Footprint *footprint) {
    g_array_unref(footprint->reads);
    g_array_unref(footprint->writes);
    g_array_unref(footprint->updates);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Footprint, footprint_clear)

static uint32_t loops_around(const Plan *plan, const Node *node) {
    uint32_t count = 0;
    while ((node = enclosing(plan, node, GRAPH_BODY)))
        count += node_is_loop(node);
    return count;
}

// Goes through the executions of one step, one turn at a time. A turn is an iteration of the innermost loop that is
// around both this step and the other one of the pair, or else a launch.
typedef struct {
    const Timeline *timeline;
    const Step *step;
    const GArray *executions;
    uint32_t own_loops; // how many loops are around this step and not around the other
    uint32_t next;
} TurnCursor;

static const Execution *next_execution(const TurnCursor *cursor) {
    return execution_at(cursor->timeline->observed->observation,
                        g_array_index(cursor->executions, uint32_t, cursor->next));
}

// The turn of the next execution, or NONE after the last.
static uint32_t next_turn(const TurnCursor *cursor) {
    uint32_t turn = cursor->executions && cursor->next < cursor->executions->len ? next_execution(cursor)->turn : NONE;
    for (uint32_t i = 0; i < cursor->own_loops && turn != NONE; i++)
        turn = g_array_index(cursor->timeline->observed->observation->turns, uint32_t, turn);
    return turn;
}

static Footprint take_turn(TurnCursor *cursor) {
    const Observation *observation = cursor->timeline->observed->observation;
    const bool is_batch = plan_node(cursor->timeline->plan, cursor->step->node)->type == NODE_BATCH_MEM_OP;
    const Footprint footprint = {byte_set_new(),
                                 is_batch ? timeline_observed_bytes(cursor->timeline, cursor->step, SEEN_BIT(WRITE))
                                          : byte_set_new(),
                                 byte_set_new()};
    for (const uint32_t turn = next_turn(cursor); next_turn(cursor) == turn; cursor->next++) {
        if (is_batch)
            continue;
        execution_add_ranges(observation, next_execution(cursor), SEEN_PLAIN_READS, footprint.reads);
        execution_add_ranges(observation, next_execution(cursor), SEEN_BIT(WRITE), footprint.writes);
        execution_add_ranges(observation, next_execution(cursor), SEEN_BIT(ATOMIC), footprint.updates);
    }
    return (Footprint){byte_set_tidy(footprint.reads), byte_set_tidy(footprint.writes),
                       byte_set_tidy(footprint.updates)};
}

static bool report_if_shared(const ObservedSearch *search, const uint32_t steps[2], const Footprint *a,
                             const Footprint *b) {
    const struct {
        const ByteSet *first;
        const ByteSet *second;
    } PAIRS[] = {{a->writes, b->writes},  {a->writes, b->reads},  {a->reads, b->writes}, {a->writes, b->updates},
                 {a->updates, b->writes}, {a->updates, b->reads}, {a->reads, b->updates}};
    for (size_t i = 0; i < G_N_ELEMENTS(PAIRS); i++) {
        if (!byte_sets_meet(PAIRS[i].first, PAIRS[i].second))
            continue;
        g_autoptr(ByteSet) common = byte_set_common(PAIRS[i].first, PAIRS[i].second);
        g_autofree char *shared = observed_text(search->timeline->observed, common);
        const View view = {(uint32_t)byte_range_at(common, 0)->buffer};
        race_report(search->reporter, (RacingAccess){steps[0], view, PAIRS[i].first != a->reads},
                    (RacingAccess){steps[1], view, PAIRS[i].second != b->reads}, shared);
        return true;
    }
    return false;
}

// For two steps that nothing orders. They race only within one turn, and turns are numbered in the order in which they
// began.
static bool report_if_racing(const ObservedSearch *search, const uint32_t steps[2]) {
    const Timeline *timeline = search->timeline;
    const Node *nodes[] = {timeline_node(timeline, steps[0]), timeline_node(timeline, steps[1])};
    const Node *siblings[] = {nodes[0], nodes[1]};
    const uint32_t shared_loops =
        find_siblings(timeline->plan, &siblings[0], &siblings[1]) ? loops_around(timeline->plan, siblings[0]) : 0;
    TurnCursor cursors[2];
    for (int i = 0; i < 2; i++)
        cursors[i] = (TurnCursor){timeline, timeline_step(timeline, steps[i]), timeline_executions(timeline, steps[i]),
                                  loops_around(timeline->plan, nodes[i]) - shared_loops};
    while (next_turn(&cursors[0]) != NONE && next_turn(&cursors[1]) != NONE) {
        if (next_turn(&cursors[0]) != next_turn(&cursors[1])) {
            cursors[next_turn(&cursors[1]) < next_turn(&cursors[0])].next++;
            continue;
        }
        g_auto(Footprint) first = take_turn(&cursors[0]);
        g_auto(Footprint) second = take_turn(&cursors[1]);
        if (report_if_shared(search, steps, &first, &second))
            return true;
    }
    return false;
}

static bool is_settled(void *context, uint32_t first_step, uint32_t second_step) {
    const ObservedSearch *search = context;
    return race_is_reported(search->reporter, first_step, second_step) ||
           (search->needs_pairs[first_step] && search->needs_pairs[second_step]);
}

static void confirm(void *context, RacingAccess first, RacingAccess second) {
    const ObservedSearch *search = context;
    if (!report_if_racing(search, (uint32_t[]){first.step, second.step}))
        search->needs_pairs[first.step] = search->needs_pairs[second.step] = true;
}

static OpaqueReason opacity(const Timeline *timeline, uint32_t step) {
    return timeline->observed->opaque[timeline->observed_plan][timeline_step(timeline, step)->node];
}

static bool may_race(const Timeline *timeline, uint32_t step) {
    const Node *node = timeline_node(timeline, step);
    if (!node || is_allowed(timeline->plan, node, DIAG_RACE))
        return false;
    const GArray *executions = timeline_executions(timeline, step);
    bool touches = opacity(timeline, step);
    for (uint32_t i = 0; executions && i < executions->len && !touches; i++)
        for (SeenKind kind = 0; kind < SEEN_KIND_COUNT; kind++)
            touches |=
                execution_at(timeline->observed->observation, g_array_index(executions, uint32_t, i))->counts[kind] > 0;
    return touches;
}

static void warn_of_opaque(const ObservedSearch *search, uint32_t step, uint32_t other_step) {
    const Plan *plan = search->timeline->plan;
    const Node *node = timeline_node(search->timeline, step);
    const Node *other = timeline_node(search->timeline, other_step);
    if (is_allowed(plan, node, DIAG_RACE_INCOMPLETE))
        return;
    g_autofree char *path = node_path(plan, node);
    g_autofree char *other_path = node_path(plan, other);
    Diagnostic *warning = diag_warning(search->diags, DIAG_RACE_INCOMPLETE, node_place(node),
                                       "'%s' may race with '%s': nothing orders them, and it is opaque, since it %s",
                                       path, other_path, OPAQUE_REASONS[opacity(search->timeline, step)]);
    diag_help(diag_other_node(diag_node(warning, path), other_path), "order the two, or 'allow: [race-incomplete]'");
}

// Holds one step against each other step that nothing orders it with.
static void search_pairs(const ObservedSearch *search, uint32_t step, const bool *takes_part) {
    Timeline *timeline = search->timeline;
    for (uint32_t other = 0; other < timeline->steps->len && timeline_spend(timeline, 1, step); other++) {
        const bool is_tried = other < step && search->needs_pairs[other] && !opacity(timeline, step);
        if (other == step || !takes_part[other] || is_tried || timeline_are_ordered(timeline, step, other))
            continue;
        if (opacity(timeline, step)) {
            warn_of_opaque(search, step, other);
            return;
        }
        if (!opacity(timeline, other) && !race_is_reported(search->reporter, step, other))
            report_if_racing(search, (uint32_t[]){MIN(step, other), MAX(step, other)});
    }
}

void check_observed_races(Timeline *timeline, Diagnostics *diags) {
    g_autoptr(RaceReporter) reporter = race_reporter_new(timeline, diags);
    g_autofree bool *needs_pairs = g_new0(bool, timeline->steps->len + 1);
    g_autofree bool *takes_part = g_new0(bool, timeline->steps->len + 1);
    ObservedSearch search = {timeline, reporter, diags, needs_pairs};
    find_conflicts(timeline, TAKES_SURE, &(ConflictHandler){is_settled, confirm, &search});
    for (uint32_t step = 0; step < timeline->steps->len; step++) {
        takes_part[step] = may_race(timeline, step);
        g_autoptr(ByteSet) updates =
            takes_part[step] ? timeline_observed_bytes(timeline, timeline_step(timeline, step), SEEN_BIT(ATOMIC))
                             : NULL;
        needs_pairs[step] |= updates && (updates->len || opacity(timeline, step));
    }
    for (uint32_t step = 0; step < timeline->steps->len; step++)
        if (needs_pairs[step])
            search_pairs(&search, step, takes_part);
}
