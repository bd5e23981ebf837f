// Leaves out updates, launches and nodes, and replaces earlier nodes with the data that they leave.
#include "reducer.h"

#include <string.h>

void leave_out_items(Reducer *reducer, GArray *items, void (*leave_out)(Cut *cut, uint32_t item)) {
    for (uint32_t run = items->len; run && search_goes_on(reducer); run = run > 1 ? (run + 1) / 2 : 0) {
        // From the back, since later nodes need earlier ones.
        for (uint32_t end = items->len; end && search_goes_on(reducer);) {
            const uint32_t first = end - MIN(run, end);
            Cut candidate = cut_copy(reducer, &reducer->best);
            for (uint32_t i = first; i < end; i++)
                leave_out(&candidate, g_array_index(items, uint32_t, i));
            if (try_cut(reducer, &candidate))
                g_array_remove_range(items, first, end - first);
            end = first;
        }
        run = MIN(run, 2 * items->len);
    }
}

// A stage may fail by itself, or in the update that leads to it.
static void shrink_updates(Reducer *reducer) {
    const uint32_t count = reducer->best.update_count;
    const TrialOutcome outcome = reducer->outcome;
    for (uint32_t kept = reducer->criterion == CRITERION_UPDATE; kept <= 1 && kept < count; kept++) {
        for (uint32_t i = 0; i <= count - kept; i++) {
            const PlannedUpdate *updates = &g_array_index(reducer->workload->updates, PlannedUpdate, 0);
            Cut candidate = cut_copy(reducer, &reducer->best);
            candidate.stage = kept || !i ? updates[i].from : updates[i - 1].to;
            candidate.first_update = i;
            candidate.update_count = kept;
            if (try_cut(reducer, &candidate))
                return;
        }
    }
    reducer->outcome = outcome;
}

static bool try_culprit_alone(Reducer *reducer) {
    const Moment *culprit = &reducer->culprit;
    if (culprit->id.node == NONE || !search_goes_on(reducer))
        return false;
    g_auto(Cut) candidate = cut_copy(reducer, &reducer->best);
    candidate.launch = culprit->launch;
    if (plan_node(cut_base(&candidate), culprit->id.node)->is_internal)
        return false;
    cut_isolate(reducer, &candidate, culprit->id.node);
    return !cut_take_data(reducer, &candidate, STOP_BEFORE, culprit) && try_cut(reducer, &candidate);
}

// Marks the pinned nodes, and those that hold them. The caller frees it.
static bool *find_pinned(const Reducer *reducer, const Plan *plan) {
    const uint32_t *slots = node_slots(reducer, plan);
    bool *is_pinned = g_new0(bool, plan->nodes->len + 1);
    for (uint32_t i = plan->nodes->len; i-- > 0;) {
        const uint32_t holder = node_holder(plan, plan_node(plan, i));
        is_pinned[i] |= slots[i] == reducer->pinned[0] || slots[i] == reducer->pinned[1];
        if (is_pinned[i] && holder != NONE)
            is_pinned[holder] = true;
    }
    return is_pinned;
}

static void add_graph(const Plan *plan, uint32_t index, GArray *order, bool *is_listed) {
    const Graph *graph = plan_graph(plan, index);
    for (uint32_t i = graph->first_node; i < graph->first_node + graph->node_count && !is_listed[index]; i++)
        g_array_append_vals(order, &i, !plan_node(plan, i)->is_internal);
    is_listed[index] = true;
}

// The nodes of the setup and of the launched graphs, but not those within them, in the order in which they are stepped.
static GArray *list_outermost(const Plan *plan) {
    GArray *order = g_array_new(false, false, sizeof(uint32_t));
    g_autofree bool *is_listed = g_new0(bool, plan->graphs->len);
    if (plan->setup != NONE)
        add_graph(plan, plan->setup, order, is_listed);
    for (uint32_t i = 0; i < plan->launch->len; i++)
        add_graph(plan, plan_launch(plan, i)->graph, order, is_listed);
    return order;
}

// Removes the nodes from `first` to below `end` in that order. Those at its start leave their data.
static bool try_without(Reducer *reducer, const GArray *order, uint32_t first, uint32_t end, uint64_t launch) {
    g_auto(Cut) candidate = cut_copy(reducer, &reducer->best);
    candidate.launch = launch;
    const uint32_t *slots = node_slots(reducer, cut_base(&candidate));
    for (uint32_t i = first; i < end; i++)
        candidate.is_removed[slots[g_array_index(order, uint32_t, i)]] = true;
    if (end == order->len)
        return try_cut(reducer, &candidate);
    const Moment moment = {
        {candidate.stage->launch_plans->len ? (uint32_t)launch : 0, g_array_index(order, uint32_t, end)}, launch};
    return search_goes_on(reducer) && !cut_take_data(reducer, &candidate, STOP_BEFORE, &moment) &&
           try_cut(reducer, &candidate);
}

static bool can_take_data(const Reducer *reducer) {
    return reducer->gpu && reducer->workload->is_prepared && !reducer->best.update_count &&
           reducer->criterion != CRITERION_RACE;
}

// The first launch, or else the one that fails or the last, on the data that those before it leave.
static void shrink_launches(Reducer *reducer) {
    const Cut *best = &reducer->best;
    const uint64_t launches = best->stage->plan->launches;
    if (best->launch != ALL_LAUNCHES || (best->update_count && launches > 1))
        return;
    Cut candidate = cut_copy(reducer, best);
    candidate.launch = 0;
    if (launches == 1 && !best->stage->plan->each_launch) {
        reducer->best.launch = best->update_count ? ALL_LAUNCHES : 0;
        cut_clear(&candidate);
        return;
    }
    const uint64_t late = reducer->culprit.id.node == NONE ? launches - 1 : reducer->culprit.launch;
    if (try_cut(reducer, &candidate) || !late || !can_take_data(reducer))
        return;
    const Plan *plan = stage_plan(best->stage, (uint32_t)late);
    g_autoptr(GArray) order = list_outermost(plan);
    uint32_t setup = 0;
    while (setup < order->len && plan_node(plan, g_array_index(order, uint32_t, setup))->graph == plan->setup)
        setup++;
    try_without(reducer, order, 0, setup, late);
}

// Both ends are found by bisection, which takes few trials even where each node needs the one before it.
static void shrink_ends(Reducer *reducer) {
    const Plan *plan = cut_base(&reducer->best);
    const uint64_t launch = reducer->best.launch;
    g_autoptr(GArray) order = list_outermost(plan);
    g_autofree bool *is_pinned = find_pinned(reducer, plan);
    uint32_t least = MIN(1, order->len);
    uint32_t first_pinned = order->len;
    for (uint32_t i = 0; i < order->len; i++) {
        if (is_pinned[g_array_index(order, uint32_t, i)]) {
            least = i + 1;
            first_pinned = MIN(first_pinned, i);
        }
    }
    uint32_t end = order->len;
    for (uint32_t middle = least; least < end && search_goes_on(reducer); middle = (least + end) / 2) {
        if (try_without(reducer, order, middle, order->len, launch))
            end = middle;
        else
            least = middle + 1;
    }
    if (!can_take_data(reducer) || launch == ALL_LAUNCHES || !end)
        return;
    uint32_t most = MIN(first_pinned, end - 1);
    for (uint32_t first = 0, middle = most; first < most && search_goes_on(reducer); middle = (first + most + 1) / 2) {
        if (try_without(reducer, order, 0, middle, launch))
            first = middle;
        else
            most = middle - 1;
    }
}

static void remove_node(Cut *cut, uint32_t slot) {
    cut->is_removed[slot] = true;
}

static void list_removable(const Reducer *reducer, const Plan *plan, GArray *items, bool *is_listed) {
    const uint32_t *slots = node_slots(reducer, plan);
    g_autofree bool *is_pinned = find_pinned(reducer, plan);
    g_autofree bool *is_gone = g_new0(bool, plan->nodes->len + 1);
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const uint32_t holder = node_holder(plan, plan_node(plan, i));
        is_gone[i] = reducer->best.is_removed[slots[i]] ||
                     (holder != NONE && is_gone[holder] && slots[i] != reducer->best.lifted);
        if (!is_gone[i] && !is_pinned[i] && !plan_node(plan, i)->is_internal && !is_listed[slots[i]])
            g_array_append_val(items, slots[i]);
        is_listed[slots[i]] = true;
    }
}

// A node may become needless only once another has gone, so this goes on until nothing changes.
static void shrink_others(Reducer *reducer) {
    for (uint32_t before = UINT32_MAX; search_goes_on(reducer);) {
        const Cut *best = &reducer->best;
        g_autoptr(GArray) items = g_array_new(false, false, sizeof(uint32_t));
        g_autofree bool *is_listed = g_new0(bool, g_hash_table_size(reducer->node_slots) + 1);
        for (uint32_t i = 0; i < (best->launch == ALL_LAUNCHES ? stage_plan_count(best->stage) : 1); i++)
            list_removable(reducer, i ? stage_plan(best->stage, i) : cut_base(best), items, is_listed);
        for (uint32_t i = best->first_update; i < best->first_update + best->update_count; i++)
            list_removable(reducer, g_array_index(reducer->workload->updates, PlannedUpdate, i).to->plan, items,
                           is_listed);
        if (items->len == before)
            return;
        before = items->len;
        leave_out_items(reducer, items, remove_node);
    }
}

void shrink_nodes(Reducer *reducer) {
    shrink_updates(reducer);
    find_culprit(reducer);
    if ((reducer->criterion == CRITERION_TEST || reducer->criterion == CRITERION_ERROR) &&
        reducer->best.stage->plan->expectations->len) {
        Cut candidate = cut_copy(reducer, &reducer->best);
        candidate.expectations = EXPECT_NONE;
        try_cut(reducer, &candidate);
    }
    if (!try_culprit_alone(reducer)) {
        shrink_launches(reducer);
        shrink_ends(reducer);
    }
    shrink_others(reducer);
}
