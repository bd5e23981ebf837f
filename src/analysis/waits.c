// Plays a launch through, to learn which write ends each wait for a value or a semaphore, and which waits never end.
// A wait is held back until nothing else can run: if it is not met then, nothing is sure to meet it.
#include "checks.h"
#include "signals.h"

#include <inttypes.h>

// Up to this many waits on unknown values end one at a time, which lets two sides take turns.
enum { FEW_WAITS = 64 };
// In the budget's units.
enum { PREDICTION_COST = 4 };

typedef struct {
    Timeline *timeline;
    Signals *signals;
    Paths *paths; // these three become the timeline's
    uint32_t *vertices;
    GArray *order;
    uint32_t *unfinished;   // by step: how many of its predecessors have yet to run
    GArray *ready;          // steps
    GArray *held;           // steps that are ready but for what they wait for
    GArray *woken;          // waits that a write has ended
    EarlierChance *chances; // by step, for the waits in `woken`
    Diagnostics *diags;
    bool is_second_launch;
    bool has_hang;
} WaitSimulation;

static void add_edges(const WaitSimulation *simulation, uint32_t step, uint32_t cause) {
    const Vertices before = paths_predecessors(simulation->timeline->paths, step);
    for (uint32_t i = 0; i < before.count; i++)
        paths_add_edge(simulation->paths, simulation->vertices[before.items[i]]);
    if (cause != NONE)
        paths_add_edge(simulation->paths, cause);
}

static void run_step(WaitSimulation *simulation, uint32_t step, uint32_t cause) {
    add_edges(simulation, step, cause);
    simulation->vertices[step] = paths_add_vertex(simulation->paths);
    g_array_append_val(simulation->order, step);
    signals_run(simulation->signals, step, simulation->vertices[step]);
    const Vertices after = paths_successors(simulation->timeline->paths, step);
    for (uint32_t i = 0; i < after.count; i++)
        if (!--simulation->unfinished[after.items[i]])
            g_array_append_val(simulation->ready, after.items[i]);
}

static void run_ready(WaitSimulation *simulation) {
    for (uint32_t i = 0; i < simulation->ready->len; i++) {
        const uint32_t step = g_array_index(simulation->ready, uint32_t, i);
        if (step_is_wait(simulation->timeline, step))
            g_array_append_val(simulation->held, step);
        else
            run_step(simulation, step, NONE);
    }
    simulation->ready->len = 0;
}

static Diagnostic *report_value(const WaitSimulation *simulation, const Node *node, const char *path, const MemOp *op,
                                uint64_t bits) {
    static const char *const PHRASES[] = {[COMPARE_GEQ] = "reach",
                                          [COMPARE_EQ] = "equal",
                                          [COMPARE_AND] = "have a bit of",
                                          [COMPARE_NOR] = "have a bit clear that is clear in"};
    const Plan *plan = simulation->timeline->plan;
    g_autofree char *view = view_text(plan, op->view, NULL);
    return diag_help(diag_warning(simulation->diags, DIAG_HANG, node_place(node),
                                  "%s'%s' waits for %s to %s %s, but it is %s once all that need not wait has run",
                                  simulation->is_second_launch ? "in the second launch, " : "", path, view,
                                  PHRASES[op->comparison], number_format(dtype_load(op->dtype, &op->bits)).text,
                                  number_format(dtype_load(op->dtype, &bits)).text),
                     "write it in a node that does not come after this one, or set it with 'init'");
}

static void report_hang(const WaitSimulation *simulation, uint32_t step, uint64_t bits) {
    const Plan *plan = simulation->timeline->plan;
    const Node *node = timeline_node(simulation->timeline, step);
    if (is_allowed(plan, node, DIAG_HANG) || simulation->timeline->is_cut_short ||
        simulation->timeline->undecided != NONE)
        return;
    const uint32_t part = timeline_step(simulation->timeline, step)->part;
    g_autofree char *path = node_path(plan, node);
    if (node->type == NODE_BATCH_MEM_OP) {
        diag_node(report_value(simulation, node, path, &node->batch->ops[part], bits), path);
        return;
    }
    const SemaphoreValue wait = node->semaphores->values[part];
    Diagnostic *warning = diag_warning(simulation->diags, DIAG_HANG, node_place(node),
                                       "'%s' waits for the semaphore '%s' to reach %" PRIu64 ", but it is %" PRIu64
                                       " once all that need not wait has run",
                                       path, plan_semaphore(plan, wait.semaphore)->name, wait.value, bits);
    diag_help(diag_node(warning, path),
              "signal that value under 'semaphores', or in a node that does not come after this one");
}

// Of the held waits, the one that is surest to be met; among equals, the one whose value was written last.
static WaitPrediction best_prediction(const WaitSimulation *simulation) {
    WaitPrediction best = {WAIT_UNMET, NONE};
    for (uint32_t i = 0; i < simulation->held->len; i++) {
        const WaitPrediction own =
            signals_predict_wait(simulation->signals, g_array_index(simulation->held, uint32_t, i));
        if (own.state > best.state || (own.state == best.state && own.cause + 1 > best.cause + 1))
            best = own;
    }
    return best;
}

static void release_waits(WaitSimulation *simulation) {
    GArray *held = simulation->held;
    const bool has_budget =
        timeline_spend(simulation->timeline, (uint64_t)held->len * PREDICTION_COST, g_array_index(held, uint32_t, 0));
    const WaitPrediction best = best_prediction(simulation);
    const bool takes_turns = best.state == WAIT_MAY_BE_MET && held->len <= FEW_WAITS;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < held->len; i++) {
        const uint32_t step = g_array_index(held, uint32_t, i);
        const WaitPrediction own = signals_predict_wait(simulation->signals, step);
        if (has_budget && (own.state != best.state || (takes_turns && own.cause != best.cause))) {
            g_array_index(held, uint32_t, kept++) = step;
            continue;
        }
        simulation->has_hang |= own.state == WAIT_UNMET;
        if (own.state == WAIT_UNMET)
            report_hang(simulation, step, own.bits);
        else if (own.cause != NONE)
            g_array_append_val(simulation->woken, step);
        simulation->chances[step] = signals_earlier_chance(simulation->signals, step);
        run_step(simulation, step, own.cause);
    }
    held->len = kept;
}

static void check_vulkan_side(const WaitSimulation *simulation) {
    const Plan *plan = simulation->timeline->plan;
    for (uint32_t i = 0; i < plan->semaphores->len; i++) {
        const Semaphore *semaphore = plan_semaphore(plan, i);
        if (semaphore->has_wait && signals_semaphore_value(simulation->signals, i) < semaphore->wait)
            diag_help(diag_warning(simulation->diags, DIAG_HANG, semaphore->place,
                                   "each launch ends with a wait for '%s' to reach %" PRIu64 ", which no node signals",
                                   semaphore->name, semaphore->wait),
                      "add a semaphore_signal node with 'values: {%s: %" PRIu64 "}', or drop 'wait'", semaphore->name,
                      semaphore->wait);
    }
}

// Whether the wait's own edges put it after the vertex.
static bool follows_by_edges(const WaitSimulation *simulation, uint32_t step, uint32_t vertex) {
    const Vertices before = paths_predecessors(simulation->timeline->paths, step);
    for (uint32_t i = 0; i < before.count; i++)
        if (paths_find(simulation->paths, vertex, simulation->vertices[before.items[i]], &simulation->timeline->budget)
                .answer != PATH_NONE)
            return true;
    return false;
}

// A flag that the launch before left set meets the wait at once, unless this launch writes it ahead of the wait.
static void check_flags_left_set(const WaitSimulation *simulation, const GArray *flags_before) {
    const Timeline *timeline = simulation->timeline;
    const Plan *plan = timeline->plan;
    for (uint32_t i = 0; i < simulation->woken->len; i++) {
        const uint32_t step = g_array_index(simulation->woken, uint32_t, i);
        const Node *node = timeline_node(timeline, step);
        const uint32_t write = signals_first_write(simulation->signals, step);
        if (write == NONE || root_graph(plan, node)->role == GRAPH_SETUP || is_allowed(plan, node, DIAG_RACE) ||
            !signals_is_met_by(simulation->signals, step, flags_before) || follows_by_edges(simulation, step, write))
            continue;
        g_autofree char *path = node_path(plan, node);
        g_autofree char *flag = view_text(plan, node->batch->ops[timeline_step(timeline, step)->part].view, NULL);
        Diagnostic *warning = diag_warning(simulation->diags, DIAG_RACE, node_place(node),
                                           "from the second launch on, '%s' does not wait: %s keeps the value that "
                                           "the launch before left",
                                           path, flag);
        diag_help(diag_node(warning, path), "clear %s after the wait, or raise the values with 'each_launch'", flag);
    }
}

// Holding a wait back lets it follow writes that it need not wait for, if an earlier value meets it too. Paths can be
// searched only once they are whole, so this makes new ones, in which such a wait follows just that earlier value.
static void take_earlier_chances(WaitSimulation *simulation) {
    g_autofree bool *is_early = g_new0(bool, simulation->order->len);
    bool has_early = false;
    for (uint32_t i = 0; i < simulation->woken->len; i++) {
        const uint32_t step = g_array_index(simulation->woken, uint32_t, i);
        const uint32_t overwrite = simulation->chances[step].overwrite;
        if (overwrite != NONE && !follows_by_edges(simulation, step, overwrite))
            has_early = is_early[simulation->vertices[step]] = true;
    }
    if (!has_early)
        return;
    g_autoptr(Paths) held_back = simulation->paths;
    simulation->paths = paths_new();
    for (uint32_t vertex = 0; vertex < simulation->order->len; vertex++) {
        const uint32_t step = g_array_index(simulation->order, uint32_t, vertex);
        const Vertices before = paths_predecessors(held_back, vertex);
        if (is_early[vertex])
            add_edges(simulation, step, simulation->chances[step].cause);
        for (uint32_t i = 0; i < before.count && !is_early[vertex]; i++)
            paths_add_edge(simulation->paths, before.items[i]);
        paths_add_vertex(simulation->paths);
    }
}

// Runs every step. `carried` is as for signals_new.
static WaitSimulation simulate(Timeline *timeline, const GArray *carried, bool is_second_launch, Diagnostics *diags) {
    const uint32_t count = timeline->steps->len;
    WaitSimulation simulation = {timeline,
                                 .paths = paths_new(),
                                 .vertices = g_new0(uint32_t, count),
                                 .order = g_array_sized_new(false, false, sizeof(uint32_t), count),
                                 .unfinished = g_new0(uint32_t, count),
                                 .ready = g_array_new(false, false, sizeof(uint32_t)),
                                 .held = g_array_new(false, false, sizeof(uint32_t)),
                                 .woken = g_array_new(false, false, sizeof(uint32_t)),
                                 .chances = g_new0(EarlierChance, count),
                                 .diags = diags,
                                 .is_second_launch = is_second_launch};
    simulation.signals = signals_new(timeline, carried, simulation.paths, simulation.order);
    for (uint32_t step = 0; step < count; step++) {
        simulation.unfinished[step] = paths_predecessors(timeline->paths, step).count;
        if (!simulation.unfinished[step])
            g_array_append_val(simulation.ready, step);
    }
    for (run_ready(&simulation); simulation.held->len; run_ready(&simulation))
        release_waits(&simulation);
    return simulation;
}

static void simulation_clear(WaitSimulation *simulation) {
    signals_free(simulation->signals);
    g_clear_pointer(&simulation->paths, paths_free);
    g_free(simulation->vertices);
    g_clear_pointer(&simulation->order, g_array_unref);
    g_free(simulation->unfinished);
    g_array_unref(simulation->ready);
    g_array_unref(simulation->held);
    g_array_unref(simulation->woken);
    g_free(simulation->chances);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WaitSimulation, simulation_clear)

void follow_waits(Timeline *timeline, const GArray *flags_before, Diagnostics *diags) {
    if (!timeline->has_waits && !timeline->plan->semaphores->len)
        return;
    const bool has_other_plans = timeline->plan->each_launch;
    g_auto(WaitSimulation) simulation = simulate(timeline, has_other_plans ? flags_before : NULL, false, diags);
    check_vulkan_side(&simulation);
    signals_list_flags(simulation.signals, timeline->plan->final_flags);
    if (flags_before)
        check_flags_left_set(&simulation, flags_before);
    // What one launch leaves may hold up the next.
    if (flags_before && flags_before->len && !has_other_plans && !simulation.has_hang) {
        WaitSimulation second = simulate(timeline, flags_before, true, diags);
        simulation_clear(&second);
    }
    take_earlier_chances(&simulation);
    paths_free(timeline->paths);
    timeline->paths = g_steal_pointer(&simulation.paths);
    timeline->vertices = g_steal_pointer(&simulation.vertices);
    timeline->order = g_steal_pointer(&simulation.order);
}
