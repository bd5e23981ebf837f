// Waits and spans whose events are not recorded in time. CUDA lets such a wait pass at once.
#include "checks.h"

typedef struct {
    Timeline *timeline;
    uint32_t *first_record; // by event: its first step that records it, or NONE
    uint32_t *next_record;  // by step
    Diagnostics *diags;
} Events;

static bool is_of_type(const Timeline *timeline, uint32_t step, NodeType type) {
    const Node *node = timeline_node(timeline, step);
    return node && node->type == type;
}

static void report_wait(const Events *events, const Pass *pass, uint32_t step) {
    Timeline *timeline = events->timeline;
    const Plan *plan = timeline->plan;
    const Node *node = timeline_node(timeline, step);
    g_autofree char *path = node_path(plan, node);
    Diagnostic *error = diag_error(events->diags, DIAG_NOT_ALLOWED, node_place(node),
                                   "nothing records the event '%s' before '%s' waits for it, so it would not wait",
                                   plan_event(plan, node->event)->name, path);
    diag_node(error, path);
    const uint32_t record = events->first_record[node->event];
    if (record == NONE) {
        diag_help(error, "the graph that records it is never launched");
        return;
    }
    const Node *recorder = timeline_node(timeline, record);
    diag_note(error, node_place(recorder), "it is recorded here");
    if (record >= pass->end_step) {
        diag_help(error, "put '%s' before '%s' in 'launch'", root_graph(plan, recorder)->name,
                  root_graph(plan, node)->name);
    } else if (!timeline_precedes(timeline, step, record)) {
        g_autofree char *advice = ordering_advice(plan, recorder, node, node);
        diag_help(error, "%s", advice);
    }
}

static bool is_recorded_before(const Events *events, const Pass *pass, uint32_t step) {
    Timeline *timeline = events->timeline;
    uint32_t record = events->first_record[timeline_node(timeline, step)->event];
    for (; record < pass->end_step; record = events->next_record[record])
        if (record < pass->first_step || timeline_precedes(timeline, record, step) ||
            !timeline_spend(timeline, 1, step))
            return true;
    return false;
}

static void check_spans(const Events *events) {
    const Plan *plan = events->timeline->plan;
    for (uint32_t i = 0; i < plan->spans->len; i++) {
        const Span *span = plan_span(plan, i);
        const uint32_t event = events->first_record[span->from] == NONE ? span->from : span->to;
        if (events->first_record[event] == NONE)
            diag_error(events->diags, DIAG_NOT_ALLOWED, span->place,
                       "the span '%s' needs the event '%s', and the graph that records it is never launched",
                       span->name, plan_event(plan, event)->name);
    }
}

void check_events(Timeline *timeline, Diagnostics *diags) {
    const Plan *plan = timeline->plan;
    if (!plan->events->len)
        return;
    g_autofree uint32_t *first_record = indexes_new(plan->events->len);
    g_autofree uint32_t *next_record = g_new0(uint32_t, timeline->steps->len);
    for (uint32_t step = timeline->steps->len; step-- > 0;) {
        if (is_of_type(timeline, step, NODE_EVENT_RECORD)) {
            next_record[step] = first_record[timeline_node(timeline, step)->event];
            first_record[timeline_node(timeline, step)->event] = step;
        }
    }
    const Events events = {timeline, first_record, next_record, diags};
    for (uint32_t i = 0; i < timeline->passes->len; i++) {
        const Pass *pass = timeline_pass(timeline, i);
        // An event that no node records has had its error.
        for (uint32_t step = pass->first_step; step < pass->end_step; step++)
            if (is_of_type(timeline, step, NODE_EVENT_WAIT) &&
                plan_event(plan, timeline_node(timeline, step)->event)->is_recorded &&
                !is_recorded_before(&events, pass, step))
                report_wait(&events, pass, step);
    }
    check_spans(&events);
}
