// Lays out one launch as steps, with the edges that order them.
#include "timeline.h"

#include "nodes/nodes.h"

// The budget grows with the file, so that only work that outgrows it is cut short.
enum { BASE_BUDGET = 50000000, BUDGET_PER_STEP = 100 };

typedef struct {
    uint32_t start; // the step that a launch_order edge from it leaves, or NONE
    uint32_t end;
    bool needs_start;
    bool is_awaited;
} Placed;

// A wait for an event follows the records of an earlier pass. Each of these is a step, or NONE.
typedef struct {
    uint32_t latest;  // follows all records in the last pass that has any
    uint32_t earlier; // likewise for the last such pass before that one
} EventRecords;

typedef struct {
    Timeline *timeline;
    const Plan *plan;
    Placed *placed;        // by node, in the pass at hand
    EventRecords *records; // by event
    uint32_t *ends;        // by graph: the last step of its last pass, or NONE
    bool *is_open;         // by graph: the graphs that its kernels launch are being added
    uint32_t depth;        // how many graphs are open
    bool has_device_graphs;
    uint32_t pass_start;
    uint64_t size; // steps and edges
} Builder;

static void add_edge(Builder *builder, uint32_t from) {
    if (from != NONE)
        paths_add_edge(builder->timeline->paths, from);
    builder->size++;
}

static uint32_t add_step(Builder *builder, Step step) {
    step.is_from_kernel = builder->depth > 0;
    g_array_append_val(builder->timeline->steps, step);
    builder->size++;
    return paths_add_vertex(builder->timeline->paths);
}

static uint32_t add_join(Builder *builder) {
    return add_step(builder, (Step){.node = NONE, .kind = STEP_JOIN});
}

static void mark_edges(Builder *builder, const Graph *graph) {
    for (uint32_t index = graph->first_node + graph->node_count; index-- > graph->first_node;) {
        const Node *node = plan_node(builder->plan, index);
        for (uint32_t i = 0; i < node->edge_count; i++) {
            const Edge edge = *plan_edge(builder->plan, node->first_edge + i);
            Placed *from = &builder->placed[edge.from];
            from->is_awaited |= edge.kind != EDGE_LAUNCH_ORDER;
            from->needs_start |= edge.kind == EDGE_LAUNCH_ORDER ||
                                 (edge_is_programmatic(edge.kind) && builder->placed[index].needs_start);
            builder->timeline->has_launch_order |= edge.kind == EDGE_LAUNCH_ORDER;
        }
    }
}

// Adds the edges into a node. One whose EdgeKind is `early` or higher leaves from the start of its kernel and not from
// the end, so it waits only for what that kernel waited for.
static void add_dependencies(Builder *builder, const Node *node, uint32_t entry, EdgeKind early) {
    if (!node->edge_count)
        add_edge(builder, entry);
    for (uint32_t i = 0; i < node->edge_count; i++) {
        const Edge edge = *plan_edge(builder->plan, node->first_edge + i);
        add_edge(builder, edge.kind >= early ? builder->placed[edge.from].start : builder->placed[edge.from].end);
    }
}

static bool is_in_pass(const Builder *builder, uint32_t step) {
    return step != NONE && step >= builder->pass_start;
}

static void note_record(Builder *builder, EventRecords *records, uint32_t step) {
    if (!is_in_pass(builder, records->latest)) {
        *records = (EventRecords){step, records->latest};
        return;
    }
    add_edge(builder, records->latest);
    add_edge(builder, step);
    records->latest = add_join(builder);
}

static uint32_t count_parts(const Node *node) {
    if (node->type == NODE_SEMAPHORE_SIGNAL || node->type == NODE_SEMAPHORE_WAIT)
        return node->semaphores->count;
    return node->type == NODE_BATCH_MEM_OP ? node->batch->count : 1;
}

static uint32_t add_graph(Builder *builder, const Graph *graph, uint32_t entry, Step end);

// Returns its last step.
static uint32_t add_node(Builder *builder, uint32_t index, uint32_t entry) {
    const Node *node = plan_node(builder->plan, index);
    add_dependencies(builder, node, entry, EDGE_LAUNCH_ORDER);
    if (node->type == NODE_EVENT_WAIT && !node->has_failed) {
        const EventRecords *records = &builder->records[node->event];
        add_edge(builder, is_in_pass(builder, records->latest) ? records->earlier : records->latest);
    }
    uint32_t last = add_step(builder, (Step){index, 0, STEP_NODE});
    builder->timeline->has_waits |= !node->has_failed && node_waits(node);
    const uint32_t parts = node->has_failed ? 1 : count_parts(node);
    for (uint32_t part = 1; part < parts; part++) {
        add_edge(builder, last);
        last = add_step(builder, (Step){index, part, STEP_NODE});
    }
    if (node->type == NODE_EVENT_RECORD && !node->has_failed)
        note_record(builder, &builder->records[node->event], last);
    for (uint32_t i = 0; i < node->nested_count; i++)
        last = add_graph(builder, plan_graph(builder->plan, node->first_nested + i), last, (Step){index, 0, STEP_END});
    return last;
}

static uint32_t add_graph(Builder *builder, const Graph *graph, uint32_t entry, Step end) {
    mark_edges(builder, graph);
    const uint32_t end_node = graph->first_node + graph->node_count;
    for (uint32_t index = graph->first_node; index < end_node; index++) {
        if (builder->placed[index].needs_start) {
            add_dependencies(builder, plan_node(builder->plan, index), entry, EDGE_PROGRAMMATIC);
            builder->placed[index].start = add_join(builder);
        }
        builder->placed[index].end = add_node(builder, index, entry);
    }
    for (uint32_t index = graph->first_node; index < end_node; index++)
        if (!builder->placed[index].is_awaited)
            add_edge(builder, builder->placed[index].end);
    if (!graph->node_count)
        add_edge(builder, entry);
    return add_step(builder, end);
}

static uint32_t add_pass(Builder *builder, uint32_t graph, uint32_t after);

// Adds a pass for each graph among a kernel's arguments, and appends their last steps.
static void add_device_launches(Builder *builder, const Arguments *arguments, uint32_t step, GArray *ends) {
    for (uint32_t i = 0; i < arguments->count; i++) {
        const Argument *argument = &arguments->items[i];
        if (argument->kind == ARGUMENT_STRUCT)
            add_device_launches(builder, &argument->fields, step, ends);
        if (argument->kind == ARGUMENT_GRAPH && !builder->is_open[argument->graph] && builder->depth < LIMIT_DEPTH)
            g_array_append_vals(ends, (uint32_t[]){add_pass(builder, argument->graph, step)}, 1);
    }
}

// What comes after a graph also waits for the graphs that its kernels launch. Returns the step that follows them all.
static uint32_t follow_device_launches(Builder *builder, Pass pass) {
    g_autoptr(GArray) ends = g_array_new(false, false, sizeof(uint32_t));
    builder->is_open[pass.graph] = true;
    builder->depth++;
    for (uint32_t step = pass.first_step; step < pass.end_step && builder->has_device_graphs; step++) {
        const Node *node = timeline_node(builder->timeline, step);
        if (node && node->type == NODE_KERNEL)
            add_device_launches(builder, &node->kernel->arguments, step, ends);
    }
    builder->depth--;
    builder->is_open[pass.graph] = false;
    if (!ends->len)
        return pass.end_step - 1;
    add_edge(builder, pass.end_step - 1);
    for (uint32_t i = 0; i < ends->len; i++)
        add_edge(builder, g_array_index(ends, uint32_t, i));
    return add_join(builder);
}

// Returns its last step. CUDA orders the launches of one executable, whatever their streams.
static uint32_t add_pass(Builder *builder, uint32_t graph, uint32_t after) {
    Timeline *timeline = builder->timeline;
    uint32_t *end = &builder->ends[graph];
    Pass pass = {graph, timeline->steps->len, .is_repeat = *end != NONE};
    builder->pass_start = pass.first_step;
    add_edge(builder, after);
    add_edge(builder, *end);
    if (pass.is_repeat && builder->size > LIMIT_EDGES / 2) {
        timeline->is_cut_short = true;
        return *end = add_join(builder);
    }
    const uint32_t entry = add_join(builder);
    add_graph(builder, plan_graph(builder->plan, graph), entry, (Step){.node = NONE, .kind = STEP_JOIN});
    pass.end_step = timeline->steps->len;
    g_array_append_val(timeline->passes, pass);
    return *end = follow_device_launches(builder, pass);
}

static uint32_t add_launches(Builder *builder, uint32_t after) {
    const Plan *plan = builder->plan;
    g_autofree uint32_t *tails = g_new0(uint32_t, plan->streams->len);
    for (uint32_t stream = 0; stream < plan->streams->len; stream++)
        tails[stream] = after;
    for (uint32_t i = 0; i < plan->launch->len; i++) {
        const Launch *launch = plan_launch(plan, i);
        tails[launch->stream] = add_pass(builder, launch->graph, tails[launch->stream]);
    }
    for (uint32_t stream = 0; stream < plan->streams->len; stream++)
        add_edge(builder, tails[stream]);
    return add_join(builder);
}

static void add_passes(Builder *builder) {
    const Plan *plan = builder->plan;
    uint32_t last = NONE;
    if (plan->setup != NONE)
        last = add_pass(builder, plan->setup, last);
    last = add_launches(builder, last);
    // The graphs that are left are given only to kernels that are disabled or never run.
    builder->depth++;
    for (uint32_t index = 0; index < plan->graphs->len; index++) {
        const Graph *graph = plan_graph(plan, index);
        if (graph->is_argument && builder->ends[index] == NONE)
            last = add_pass(builder, index, last);
    }
}

Timeline *timeline_new(const Plan *plan) {
    Timeline *timeline = g_new(Timeline, 1);
    *timeline = (Timeline){.plan = plan,
                           .steps = g_array_new(false, false, sizeof(Step)),
                           .passes = g_array_new(false, false, sizeof(Pass)),
                           .paths = paths_new(),
                           .undecided = NONE,
                           .is_unjudged = g_new0(bool, plan->nodes->len + 1)};
    g_autofree Placed *placed = g_new0(Placed, plan->nodes->len + 1);
    g_autofree EventRecords *records = g_new0(EventRecords, plan->events->len + 1);
    g_autofree uint32_t *ends = indexes_new(plan->graphs->len);
    for (uint32_t i = 0; i < plan->events->len; i++)
        records[i] = (EventRecords){NONE, NONE};
    g_autofree bool *is_open = g_new0(bool, plan->graphs->len);
    Builder builder = {timeline, plan, placed, records, ends, is_open};
    for (uint32_t i = 0; i < plan->graphs->len; i++)
        builder.has_device_graphs |= plan_graph(plan, i)->is_argument;
    add_passes(&builder);
    timeline->budget = BASE_BUDGET + (uint64_t)BUDGET_PER_STEP * timeline->steps->len + builder.size;
    return timeline;
}

void timeline_free(Timeline *timeline) {
    g_array_unref(timeline->steps);
    g_array_unref(timeline->passes);
    paths_free(timeline->paths);
    g_free(timeline->vertices);
    g_free(timeline->is_unjudged);
    g_clear_pointer(&timeline->order, g_array_unref);
    g_free(timeline);
}

// Atomic updates count as reads here, since they do not race with each other. A wait is meant to meet a write.
static void add_observed(const Timeline *timeline, const Step *step, const Node *node, GArray *accesses) {
    const NodeId id = {timeline->observed_plan, step->node};
    if (timeline->observed->opaque[id.plan][id.node])
        return;
    for (int writes = node->type == NODE_BATCH_MEM_OP; writes < 2; writes++) {
        g_autoptr(ByteSet) set =
            timeline_observed_bytes(timeline, step, writes ? SEEN_BIT(WRITE) : SEEN_ALL & ~SEEN_BIT(WRITE));
        for (uint32_t i = 0; i < set->len; i++) {
            const ByteRange *range = byte_range_at(set, i);
            const int64_t end =
                MIN(range->end, (int64_t)buffer_bytes(plan_buffer(timeline->plan, (uint32_t)range->buffer)));
            const Access access = {{(uint32_t)range->buffer, 0, (uint64_t)MAX(range->first, 0), (uint64_t)end},
                                   writes ? ACCESS_WRITE : ACCESS_READ};
            g_array_append_vals(accesses, &access, MAX(range->first, 0) < end);
        }
    }
}

// A batch has an execution for each of its writes and waits, in turn.
ByteSet *timeline_observed_bytes(const Timeline *timeline, const Step *step, uint32_t kinds) {
    const ObservedRun *run = timeline->observed;
    const NodeId id = {timeline->observed_plan, step->node};
    const Node *node = observed_node(run, id);
    if (node->type != NODE_BATCH_MEM_OP)
        return observed_bytes(run, id, kinds);
    uint32_t number = 0;
    for (uint32_t i = 0; i < step->part; i++)
        number += node->batch->ops[i].kind <= MEM_OP_WAIT;
    const GArray *own = run->executions[id.plan][id.node];
    if (node->batch->ops[step->part].kind != MEM_OP_WRITE || !own || number >= own->len)
        return byte_set_new();
    return execution_bytes(run->observation, execution_at(run->observation, g_array_index(own, uint32_t, number)),
                           kinds);
}

void timeline_accesses(const Timeline *timeline, uint32_t step, GArray *accesses) {
    accesses->len = 0;
    const Node *node = timeline_node(timeline, step);
    if (!node)
        return;
    if (timeline->observed) {
        if (timeline_executions(timeline, step))
            add_observed(timeline, timeline_step(timeline, step), node, accesses);
        return;
    }
    if (node->type == NODE_BATCH_MEM_OP) {
        BatchNode one = {&node->batch->ops[timeline_step(timeline, step)->part], 1};
        node_accesses(timeline->plan, &(Node){.type = NODE_BATCH_MEM_OP, .batch = &one}, accesses);
        return;
    }
    node_accesses(timeline->plan, node, accesses);
    for (uint32_t i = accesses->len; i-- > 0;)
        if (g_array_index(accesses, Access, i).view.first == g_array_index(accesses, Access, i).view.end)
            g_array_remove_index_fast(accesses, i);
}

bool timeline_spend(Timeline *timeline, uint64_t cost, uint32_t step) {
    if (cost <= timeline->budget) {
        timeline->budget -= cost;
        return true;
    }
    timeline->budget = 0;
    if (timeline->undecided == NONE)
        timeline->undecided = timeline_step(timeline, step)->node;
    return false;
}

bool timeline_precedes(Timeline *timeline, uint32_t from, uint32_t to) {
    const uint32_t *vertices = timeline->vertices;
    const Path path =
        paths_find(timeline->paths, vertices ? vertices[from] : from, vertices ? vertices[to] : to, &timeline->budget);
    if (path.answer == PATH_UNKNOWN)
        timeline_spend(timeline, 1, to);
    return path.answer != PATH_NONE;
}

// A path can only lead to the later vertex.
bool timeline_are_ordered(Timeline *timeline, uint32_t a, uint32_t b) {
    const bool is_reversed = timeline->vertices ? timeline->vertices[a] > timeline->vertices[b] : a > b;
    return timeline_precedes(timeline, is_reversed ? b : a, is_reversed ? a : b);
}
