// Assigns the nodes of a graph to streams, and places the events between them.
#include "schedule.h"

// For each lane, the last of its slots that is known to have ended; 0 for none.
typedef struct {
    uint32_t slot[MOST_LANES];
} LaneClocks;

// A node's place on a lane. Slots are numbered from 1, in the order of their calls.
typedef struct {
    StreamStep step;              // its index is NONE for the graph's start and end
    LaneClocks done;              // what is known to have ended once this slot has
    uint32_t awaited[MOST_LANES]; // the slots whose events it waits for
    uint32_t awaited_count;
    uint32_t last_waiter; // the last slot that waits for its event, or 0 if it needs none
    uint32_t event;
} LaneSlot;

typedef struct {
    const Plan *plan;
    uint32_t most_lanes;
    GArray *slots;
    LaneClocks tails;                // the last slot of each lane
    uint32_t partitions[MOST_LANES]; // of each lane, or NONE until it is first used
    Schedule schedule;
} Scheduler;

static LaneSlot *slot_at(const Scheduler *scheduler, uint32_t number) {
    return &g_array_index(scheduler->slots, LaneSlot, number);
}

static void merge(LaneClocks *clocks, const LaneClocks *other) {
    for (uint32_t lane = 0; lane < MOST_LANES; lane++)
        clocks->slot[lane] = MAX(clocks->slot[lane], other->slot[lane]);
}

// The latest slot that is needed is waited for first, since its end may imply that of earlier ones.
static LaneSlot make_slot(const Scheduler *scheduler, uint32_t lane, const LaneClocks *needed) {
    LaneSlot slot = {{STEP_NODE, (uint8_t)lane, (uint8_t)scheduler->partitions[lane], .index = NONE},
                     slot_at(scheduler, scheduler->tails.slot[lane])->done};
    for (;;) {
        uint32_t latest = 0;
        for (uint32_t other = 0; other < MOST_LANES; other++)
            if (needed->slot[other] > slot.done.slot[other])
                latest = MAX(latest, needed->slot[other]);
        if (!latest)
            return slot;
        slot.awaited[slot.awaited_count++] = latest;
        merge(&slot.done, &slot_at(scheduler, latest)->done);
    }
}

static bool serves(const Scheduler *scheduler, uint32_t lane, uint32_t partition) {
    return scheduler->partitions[lane] == partition || scheduler->partitions[lane] == NONE;
}

// A lane fits if it holds nothing but what the node follows anyway. Of those that fit, or of all if none does, the one
// that needs the fewest events is taken. A tie between lanes that fit goes to the first, since all join lane 0 in the
// end, and one between other lanes goes to the one that has been idle longest.
static uint32_t choose_lane(Scheduler *scheduler, const LaneClocks *needed, uint32_t partition) {
    const uint32_t *tails = scheduler->tails.slot;
    bool any_fits = false;
    for (uint32_t lane = 0; lane < scheduler->most_lanes; lane++)
        any_fits |= serves(scheduler, lane, partition) && needed->slot[lane] == tails[lane];
    scheduler->schedule.is_folded |= !any_fits;
    uint32_t best = 0;
    for (uint32_t lane = 0, fewest = NONE; lane < scheduler->most_lanes; lane++) {
        if (!serves(scheduler, lane, partition) || (any_fits && needed->slot[lane] != tails[lane]))
            continue;
        const uint32_t waits = make_slot(scheduler, lane, needed).awaited_count;
        if (waits < fewest || (waits == fewest && !any_fits && tails[lane] < tails[best])) {
            best = lane;
            fewest = waits;
        }
    }
    scheduler->partitions[best] = partition;
    return best;
}

static LaneSlot *add_slot(Scheduler *scheduler, uint32_t lane, const LaneClocks *needed) {
    LaneSlot slot = make_slot(scheduler, lane, needed);
    const uint32_t number = scheduler->slots->len;
    slot.done.slot[lane] = scheduler->tails.slot[lane] = number;
    for (uint32_t i = 0; i < slot.awaited_count; i++)
        slot_at(scheduler, slot.awaited[i])->last_waiter = number;
    g_array_append_val(scheduler->slots, slot);
    scheduler->schedule.lanes = MAX(scheduler->schedule.lanes, lane + 1);
    return slot_at(scheduler, number);
}

static LaneClocks place_node(Scheduler *scheduler, uint32_t index, const LaneClocks *needed) {
    const Node *node = plan_node(scheduler->plan, index);
    const uint32_t lane = choose_lane(scheduler, needed, node->partition);
    const uint32_t ahead = slot_at(scheduler, scheduler->tails.slot[lane])->step.index;
    LaneSlot *slot = add_slot(scheduler, lane, needed);
    slot->step.index = index;
    for (uint32_t i = 0; i < node->edge_count; i++) {
        const Edge edge = *plan_edge(scheduler->plan, node->first_edge + i);
        slot->step.is_programmatic = node->edge_count == 1 && edge.kind == EDGE_PROGRAMMATIC && edge.from == ahead;
        scheduler->schedule.stricter_edges += edge.kind != EDGE_FULL && !slot->step.is_programmatic;
    }
    return slot->done;
}

// Gives what has ended once the graph has.
static LaneClocks place_graph(Scheduler *scheduler, uint32_t index, const LaneClocks *start) {
    const Graph *graph = plan_graph(scheduler->plan, index);
    g_autofree LaneClocks *done = g_new0(LaneClocks, graph->node_count + 1);
    LaneClocks all = *start;
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const Node *node = plan_node(scheduler->plan, graph->first_node + i);
        LaneClocks needed = *start;
        for (uint32_t k = 0; k < node->edge_count; k++)
            merge(&needed, &done[plan_edge(scheduler->plan, node->first_edge + k)->from - graph->first_node]);
        if (node_is_child(node))
            done[i] = place_graph(scheduler, node->first_nested, &needed);
        else if (node->type == NODE_EMPTY || node->is_disabled)
            done[i] = needed;
        else
            done[i] = place_node(scheduler, graph->first_node + i, &needed);
        merge(&all, &done[i]);
    }
    return all;
}

static void add_step(Schedule *schedule, StreamStep step) {
    g_array_append_val(schedule->steps, step);
}

// A wait takes the event as it was last recorded, so one whose waits are all queued can serve again.
static void write_steps(Scheduler *scheduler) {
    Schedule *schedule = &scheduler->schedule;
    g_autoptr(GArray) spare = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t number = 1; number < scheduler->slots->len; number++) {
        LaneSlot *slot = slot_at(scheduler, number);
        for (uint32_t i = 0; i < slot->awaited_count; i++) {
            const LaneSlot *awaited = slot_at(scheduler, slot->awaited[i]);
            add_step(schedule, (StreamStep){STEP_WAIT, slot->step.lane, slot->step.partition, .index = awaited->event});
            if (awaited->last_waiter == number)
                g_array_append_val(spare, awaited->event);
        }
        if (slot->step.index != NONE)
            add_step(schedule, slot->step);
        if (!slot->last_waiter)
            continue;
        slot->event = spare->len ? g_array_index(spare, uint32_t, spare->len - 1) : schedule->events++;
        g_array_set_size(spare, spare->len - (spare->len > 0));
        add_step(schedule, (StreamStep){STEP_RECORD, slot->step.lane, slot->step.partition, .index = slot->event});
    }
}

Schedule schedule_graph(const Plan *plan, uint32_t graph, uint32_t most_lanes) {
    g_autoptr(GArray) slots = g_array_new(false, false, sizeof(LaneSlot));
    g_array_append_val(slots, (LaneSlot){.step.index = NONE});
    Scheduler scheduler = {plan, most_lanes, slots, .schedule.steps = g_array_new(false, false, sizeof(StreamStep))};
    const uint32_t fixed_lanes = MIN(plan->partitions->len + 1, MOST_LANES);
    scheduler.most_lanes = MAX(most_lanes, fixed_lanes);
    for (uint32_t lane = 0; lane < MOST_LANES; lane++)
        scheduler.partitions[lane] = lane < fixed_lanes ? lane : NONE;
    const LaneClocks start = add_slot(&scheduler, 0, &(LaneClocks){0})->done;
    const LaneClocks end = place_graph(&scheduler, graph, &start);
    add_slot(&scheduler, 0, &end);
    write_steps(&scheduler);
    return scheduler.schedule;
}

void schedule_clear(Schedule *schedule) {
    g_clear_pointer(&schedule->steps, g_array_unref);
}
