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
    uint32_t *unfinished; // by step: how many of its predecessors have yet to run
    GArray *ready;        // steps
    GArray *held;         // steps that are ready but for what they wait for
    GArray *woken;        // waits that a write has ended
    Diagnostics *diags;
} WaitSimulation;

static void run_step(WaitSimulation *simulation, uint32_t step, uint32_t cause) {
    const Vertices before = paths_predecessors(simulation->timeline->paths, step);
    for (uint32_t i = 0; i < before.count; i++)
        paths_add_edge(simulation->paths, simulation->vertices[before.items[i]]);
    if (cause != NONE)
        paths_add_edge(simulation->paths, cause);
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
                                  "'%s' waits for %s to %s %s, but it is %s once all that need not wait has run", path,
                                  view, PHRASES[op->comparison], number_format(dtype_load(op->dtype, &op->bits)).text,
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
        if (own.state == WAIT_UNMET)
            report_hang(simulation, step, own.bits);
        else if (own.cause != NONE)
            g_array_append_val(simulation->woken, step);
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

void follow_waits(Timeline *timeline, const GArray *flags_before, Diagnostics *diags) {
    if (!timeline->has_waits && !timeline->plan->semaphores->len)
        return;
    const uint32_t count = timeline->steps->len;
    g_autofree uint32_t *unfinished = g_new0(uint32_t, count);
    g_autoptr(GArray) ready = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GArray) held = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GArray) woken = g_array_new(false, false, sizeof(uint32_t));
    Paths *paths = paths_new();
    GArray *order = g_array_sized_new(false, false, sizeof(uint32_t), count);
    g_autoptr(Signals) signals = signals_new(timeline, paths, order);
    WaitSimulation simulation = {timeline, signals, paths, g_new0(uint32_t, count), order, unfinished, ready,
                                 held,     woken,   diags};
    for (uint32_t step = 0; step < count; step++) {
        unfinished[step] = paths_predecessors(timeline->paths, step).count;
        if (!unfinished[step])
            g_array_append_val(ready, step);
    }
    for (run_ready(&simulation); held->len; run_ready(&simulation))
        release_waits(&simulation);
    check_vulkan_side(&simulation);
    signals_list_flags(signals, timeline->plan->final_flags);
    if (flags_before)
        check_flags_left_set(&simulation, flags_before);
    paths_free(timeline->paths);
    timeline->paths = paths;
    timeline->vertices = simulation.vertices;
    timeline->order = order;
}
