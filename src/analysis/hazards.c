// Places where the edges look right and the data can still be wrong: a programmatic edge into a kernel that does not
// wait, a node or a condition that a kernel changes at no fixed time, a copy that overlaps itself, and a copy from
// pageable memory that the graph itself writes.
#include "checks.h"

static void check_programmatic_edges(Timeline *timeline, uint32_t step, Diagnostics *diags) {
    const Plan *plan = timeline->plan;
    const Node *node = timeline_node(timeline, step);
    const Symbol *function = plan_symbol(plan, node->kernel->function);
    const Node *producer = NULL;
    for (uint32_t i = 0; i < node->edge_count; i++)
        if (edge_is_programmatic(plan_edge(plan, node->first_edge + i)->kind))
            producer = plan_node(plan, plan_edge(plan, node->first_edge + i)->from);
    if (!producer || function->kernel->grid_wait == GRID_WAIT_CALLED || is_allowed(plan, node, DIAG_RACE))
        return;

    const bool is_known = function->kernel->grid_wait == GRID_WAIT_NEVER;
    timeline->is_unjudged[timeline_step(timeline, step)->node] |= !is_known;
    if (!is_known && is_allowed(plan, node, DIAG_RACE_INCOMPLETE))
        return;
    g_autofree char *path = node_path(plan, node);
    g_autofree char *other = node_path(plan, producer);
    const Place place = node_key_place(node, "after");
    Diagnostic *warning =
        is_known
            ? diag_help(diag_warning(diags, DIAG_RACE, place,
                                     "'%s' never waits for '%s', so the programmatic edge does not order their data",
                                     path, other),
                        "call cudaGridDependencySynchronize() in '%s' before it uses that data, or write a plain edge; "
                        "'allow: [race]' if they share none",
                        function->name)
            : diag_help(
                  diag_warning(diags, DIAG_RACE_INCOMPLETE, place,
                               "cannot tell from its code whether '%s' waits for '%s', as a programmatic edge needs",
                               path, other),
                  "load its source or PTX; or 'allow: [race-incomplete]' if it calls "
                  "cudaGridDependencySynchronize()");
    diag_node(warning, path);
}

// A kernel that is given the handle of a conditional or of a device-updatable node can change that node, so the two
// must be in order. The file does not say what a changed kernel touches. `steps` has the first step of each node.
static void check_node_handles(Timeline *timeline, uint32_t step, const Arguments *arguments, const uint32_t *steps,
                               Diagnostics *diags) {
    const Plan *plan = timeline->plan;
    for (const Argument *argument = arguments->items; argument < arguments->items + arguments->count; argument++) {
        if (argument->kind == ARGUMENT_STRUCT)
            check_node_handles(timeline, step, &argument->fields, steps, diags);
        if (argument->kind != ARGUMENT_DEVICE_NODE && argument->kind != ARGUMENT_HANDLE)
            continue;
        const bool is_condition = argument->kind == ARGUMENT_HANDLE;
        const uint32_t index =
            g_array_index(is_condition ? plan->conditionals : plan->device_nodes, uint32_t, argument->handle);
        const uint32_t other = steps[index];
        if (other == NONE)
            continue;
        const Node *node = timeline_node(timeline, step);
        const Node *target = plan_node(plan, index);
        timeline->is_unjudged[index] |= !is_condition && !target->kernel->stated;
        if (timeline_are_ordered(timeline, step, other) || is_allowed(plan, node, DIAG_RACE) ||
            is_allowed(plan, target, DIAG_RACE))
            continue;
        g_autofree char *path = node_path(plan, node);
        g_autofree char *target_path = node_path(plan, target);
        g_autofree char *advice = ordering_advice(plan, node, target, node);
        diag_help(diag_node(diag_warning(diags, DIAG_RACE, argument->place,
                                         "'%s' can change '%s', and nothing orders the two", path, target_path),
                            path),
                  "%s", advice);
    }
}

static void check_handles(Timeline *timeline, Diagnostics *diags) {
    if (!timeline->plan->device_nodes->len && !timeline->plan->conditionals->len)
        return;
    g_autofree uint32_t *steps = indexes_new(timeline->plan->nodes->len);
    for (uint32_t step = timeline->steps->len; step-- > 0;)
        if (timeline_any_node(timeline, step))
            steps[timeline_step(timeline, step)->node] = step;
    for (uint32_t step = 0; step < timeline->steps->len; step++) {
        const Node *node = timeline_node(timeline, step);
        if (node && node->type == NODE_KERNEL)
            check_node_handles(timeline, step, &node->kernel->arguments, steps, diags);
    }
}

static void check_self_overlap(const Plan *plan, const Node *node, Diagnostics *diags) {
    const View common =
        view_intersection(plan, view_unaliased(plan, node->copy->from.view), view_unaliased(plan, node->copy->to.view));
    if (!common.end)
        return;
    g_autofree char *path = node_path(plan, node);
    g_autofree char *shared = view_text(plan, common, NULL);
    Diagnostic *warning = diag_warning(
        diags, DIAG_RACE, node_place(node),
        "'%s' both reads and writes %s, and CUDA leaves the result of such a copy undefined", path, shared);
    diag_help(diag_node(warning, path), "copy through another buffer");
}

typedef struct {
    uint32_t step;
    View view;
} PageableWrite;

static bool is_pageable(const Plan *plan, View view) {
    return plan_buffer(plan, view.buffer)->memory == MEMORY_PAGEABLE;
}

static GArray *find_pageable_writes(const Timeline *timeline) {
    const Plan *plan = timeline->plan;
    GArray *writes = g_array_new(false, false, sizeof(PageableWrite));
    g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
    for (uint32_t step = 0; step < timeline->steps->len; step++) {
        timeline_accesses(timeline, step, accesses);
        for (uint32_t i = 0; i < accesses->len; i++) {
            const Access *access = &g_array_index(accesses, Access, i);
            if (may_write(access) && is_pageable(plan, access->view))
                g_array_append_val(writes, ((PageableWrite){step, access->view}));
        }
    }
    return writes;
}

// All launches of a run are queued at once, so with several, a write after the copy comes before the next launch's.
static void check_pageable_source(Timeline *timeline, uint32_t step, const GArray *writes, Diagnostics *diags) {
    const Plan *plan = timeline->plan;
    const Node *node = timeline_node(timeline, step);
    for (uint32_t i = 0; i < writes->len && timeline_spend(timeline, 1, step); i++) {
        const PageableWrite *write = &g_array_index(writes, PageableWrite, i);
        // The setup has ended before the first launch is queued.
        const bool is_in_setup = root_graph(plan, node)->role == GRAPH_SETUP;
        if (write->step == step || !views_overlap(plan, write->view, node->copy->from.view) ||
            is_in_setup != (root_graph(plan, timeline_node(timeline, write->step))->role == GRAPH_SETUP) ||
            ((plan->launches == 1 || is_in_setup) && !timeline_precedes(timeline, write->step, step)))
            continue;
        const char *name = plan_buffer(plan, write->view.buffer)->name;
        g_autofree char *path = node_path(plan, node);
        g_autofree char *other = node_path(plan, timeline_node(timeline, write->step));
        Diagnostic *warning =
            diag_warning(diags, DIAG_RACE, node_place(node),
                         "'%s' may miss what '%s' writes to '%s': the driver can read pageable memory "
                         "as soon as the graph is launched",
                         path, other, name);
        diag_help(diag_node(warning, path), "give '%s' 'memory: pinned'", name);
        diag_note(warning, node_place(timeline_node(timeline, write->step)), "'%s' is here", other);
        return;
    }
}

void check_hazards(Timeline *timeline, Diagnostics *diags) {
    const Plan *plan = timeline->plan;
    g_autoptr(GArray) pageable_writes = NULL;
    check_handles(timeline, diags);
    for (uint32_t step = 0; step < timeline->steps->len; step++) {
        const Node *node = timeline_node(timeline, step);
        if (node && node->type == NODE_KERNEL)
            check_programmatic_edges(timeline, step, diags);
        if (!node || node->type != NODE_MEMCPY || is_allowed(plan, node, DIAG_RACE))
            continue;
        check_self_overlap(plan, node, diags);
        if (!is_pageable(plan, node->copy->from.view))
            continue;
        pageable_writes = pageable_writes ? pageable_writes : find_pageable_writes(timeline);
        check_pageable_source(timeline, step, pageable_writes, diags);
    }
}
