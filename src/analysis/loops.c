// Loops that nothing can end once they run.
#include "checks.h"

#include "expr/formula.h"

// Limits the search for nodes outside a loop that write its condition. Beyond it, a loop is taken to end.
enum { MOST_SCANNED = 20000000 };

typedef struct {
    uint32_t start; // steps
    uint32_t end;
    bool is_set_before; // by a kernel that takes its handle
    bool is_set_meanwhile;
} Loop;

typedef struct {
    Timeline *timeline;
    Loop *loops; // by handle
    GArray *reads;
    GArray *accesses;
    InitialData initial;
    uint64_t scanned;
    Diagnostics *diags;
} LoopCheck;

typedef enum { BEFORE, MEANWHILE, AFTER } LoopPhase;

static LoopPhase phase_of(Timeline *timeline, const Loop *loop, uint32_t step) {
    if (step > loop->start && step < loop->end)
        return MEANWHILE;
    if (timeline_precedes(timeline, step, loop->start))
        return BEFORE;
    return timeline_precedes(timeline, loop->end, step) ? AFTER : MEANWHILE;
}

static void note_handles(const LoopCheck *check, const Arguments *arguments, uint32_t step) {
    for (uint32_t i = 0; i < arguments->count; i++) {
        const Argument *argument = &arguments->items[i];
        if (argument->kind == ARGUMENT_STRUCT)
            note_handles(check, &argument->fields, step);
        if (argument->kind != ARGUMENT_HANDLE ||
            !node_is_loop(plan_conditional(check->timeline->plan, argument->handle)))
            continue;
        Loop *loop = &check->loops[argument->handle];
        const LoopPhase phase = phase_of(check->timeline, loop, step);
        loop->is_set_before |= phase == BEFORE;
        loop->is_set_meanwhile |= phase == MEANWHILE;
    }
}

static bool writes_condition(const LoopCheck *check, uint32_t step) {
    const Plan *plan = check->timeline->plan;
    const Node *node = timeline_node(check->timeline, step);
    timeline_accesses(check->timeline, step, check->accesses);
    for (uint32_t i = 0; node && i < check->reads->len; i++) {
        const View read = g_array_index(check->reads, Access, i).view;
        if (may_write_unseen(node) && is_reachable_unseen(plan_buffer(plan, read.buffer)))
            return true;
        for (uint32_t k = 0; k < check->accesses->len; k++) {
            const Access *access = &g_array_index(check->accesses, Access, k);
            if (may_write(access) && views_overlap(plan, access->view, read))
                return true;
        }
    }
    return false;
}

typedef struct {
    InitialData *initial;
    bool are_all_known;
} ConditionInputs;

static void fetch_input(const ExprLoad *load, void *context) {
    ConditionInputs *inputs = context;
    inputs->are_all_known &= initial_bytes(inputs->initial, load->array) != NULL;
}

static bool is_false_at_first(LoopCheck *check, const Expr *formula) {
    ConditionInputs inputs = {&check->initial, true};
    formula_visit_loads(formula, fetch_input, &inputs);
    if (!inputs.are_all_known)
        return false;
    const uint8_t *const *bytes = (const uint8_t *const *)check->initial.bytes;
    Number value;
    // A fault ends the loop too.
    return formula_evaluate(formula, 0, &(Arrays){bytes, bytes}, &value) != FAULT_NONE || !number_is_true(value);
}

static bool is_launched_twice(const Timeline *timeline, const Node *node) {
    for (uint32_t i = 0; i < timeline->passes->len; i++)
        if (timeline_pass(timeline, i)->is_repeat &&
            timeline_pass(timeline, i)->graph == root_graph(timeline->plan, node)->root)
            return true;
    return false;
}

static bool formula_may_end(LoopCheck *check, const Loop *loop) {
    Timeline *timeline = check->timeline;
    const Node *node = timeline_node(timeline, loop->start);
    timeline_accesses(timeline, loop->start, check->reads);
    for (uint32_t step = loop->start + 1; step < loop->end; step++)
        if (writes_condition(check, step))
            return true;
    check->scanned += (uint64_t)timeline->steps->len * check->reads->len;
    if (check->scanned > MOST_SCANNED)
        return true;
    const bool runs_again = timeline->plan->launches > 1 || is_launched_twice(timeline, node) ||
                            graph_is_in_loop(timeline->plan, node->graph);
    bool is_as_at_first = true;
    for (uint32_t step = 0; step < timeline->steps->len; step++) {
        if (!writes_condition(check, step))
            continue;
        const LoopPhase phase = phase_of(timeline, loop, step);
        if (phase == MEANWHILE || root_graph(timeline->plan, timeline_node(timeline, step))->is_argument)
            return true;
        is_as_at_first &= phase == AFTER && !runs_again;
    }
    return is_as_at_first && is_false_at_first(check, node->conditional->formula);
}

static bool handle_may_end(const ConditionalNode *conditional, const Loop *loop) {
    // A do_while sets its constant again as each iteration starts.
    return loop->is_set_meanwhile ||
           (!conditional->constant && (!loop->is_set_before || conditional->form == CONDITIONAL_DO_WHILE));
}

static void check_loop(LoopCheck *check, const Node *node) {
    const Plan *plan = check->timeline->plan;
    const ConditionalNode *conditional = node->conditional;
    const Loop *loop = &check->loops[conditional->handle];
    if (is_allowed(plan, node, DIAG_HANG) ||
        (conditional->formula ? formula_may_end(check, loop) : handle_may_end(conditional, loop)))
        return;
    g_autofree char *path = node_path(plan, node);
    Diagnostic *warning = diag_warning(
        check->diags, DIAG_HANG, node_place(node), "once the loop '%s' runs, nothing ends it: %s", path,
        conditional->formula ? "no node in it writes what its condition reads" : "no kernel in it is given its handle");
    if (conditional->formula)
        diag_help(warning, "pass that buffer to a kernel in the body, as a pointer that is not const");
    else
        diag_help(warning,
                  "pass '%s' to a kernel that calls cudaGraphSetConditional, or let the condition read a buffer",
                  node->name);
    diag_node(warning, path);
}

static void check_pass(LoopCheck *check, const Pass *pass) {
    const Timeline *timeline = check->timeline;
    for (uint32_t step = pass->first_step; step < pass->end_step; step++) {
        const Step *own = timeline_step(timeline, step);
        if (own->kind == STEP_JOIN || !node_is_loop(plan_node(timeline->plan, own->node)))
            continue;
        Loop *loop = &check->loops[plan_node(timeline->plan, own->node)->conditional->handle];
        *(own->kind == STEP_END ? &loop->end : &loop->start) = step;
    }
    for (uint32_t step = pass->first_step; step < pass->end_step; step++) {
        const Node *node = timeline_node(timeline, step);
        if (node && node->type == NODE_KERNEL)
            note_handles(check, &node->kernel->arguments, step);
    }
    for (uint32_t step = pass->first_step; step < pass->end_step; step++) {
        const Node *node = timeline_node(timeline, step);
        if (node && node_is_loop(node))
            check_loop(check, node);
    }
}

void check_loops(Timeline *timeline, Diagnostics *diags) {
    const Plan *plan = timeline->plan;
    if (!plan->conditionals->len || timeline->undecided != NONE)
        return;
    g_autofree Loop *loops = g_new0(Loop, plan->conditionals->len);
    g_autoptr(GArray) reads = g_array_new(false, false, sizeof(Access));
    g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
    LoopCheck check = {timeline, loops, reads, accesses, {plan}, .diags = diags};
    for (uint32_t i = 0; i < timeline->passes->len; i++)
        if (!timeline_pass(timeline, i)->is_repeat)
            check_pass(&check, timeline_pass(timeline, i));
    initial_data_clear(&check.initial);
}
