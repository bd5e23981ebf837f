// Folds a graph into chains as a list scheduler fills processors: the node with the most work after it goes first,
// onto the chain where it can start soonest.
#include "rewriter.h"

// A bit for each held node of one graph.
typedef uint64_t HeldSet;
enum { MOST_HELD = 64 };

typedef struct {
    uint32_t node;
    uint32_t sequel;     // the only node that waits for it, if that waits for no other; or NONE
    uint32_t chain;      // NONE until it is placed
    uint32_t new_source; // the node that it is made to wait for, or NONE
    bool is_held;
    double us;
    double remaining_us; // from its start to the end of the graph
    double end_us;
    HeldSet held_before;      // the held nodes that it waits for, directly or not, and itself if it is held
    HeldSet held_after;       // likewise, those that wait for its end
    HeldSet held_after_start; // those that wait for it through a port, and so for all that it waits for
} ChainTask;

typedef struct {
    PlanBuilder *builder;
    ChainTask *tasks; // by node
    const uint32_t *waiters;
    const ChainTask **tails; // by chain
    uint32_t chain_count;
    double short_us;          // a branch that takes no longer is not worth a chain of its own
    uint32_t *short_branches; // how many there were
} Chains;

// Sets `held_before` and `sequel`. False if the graph has more held nodes than a HeldSet has bits.
static bool scan_forwards(const Chains *chains, const Graph *graph) {
    const Plan *plan = chains->builder->plan;
    ChainTask *tasks = chains->tasks;
    for (uint32_t i = graph->first_node, held = 0; i < graph->first_node + graph->node_count; i++) {
        const Node *node = plan_node(plan, i);
        if (tasks[i].is_held && held == MOST_HELD)
            return false;
        tasks[i].held_before = tasks[i].held_after = tasks[i].is_held ? (HeldSet)1 << held++ : 0;
        for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++) {
            const Edge edge = *plan_edge(plan, at);
            // So far, `held_after` has just the node itself.
            tasks[i].held_before |=
                tasks[edge.from].held_before & ~(edge.kind == EDGE_FULL ? 0 : tasks[edge.from].held_after);
            if (edge.kind == EDGE_FULL && node->edge_count == 1 && chains->waiters[edge.from] == 1)
                tasks[edge.from].sequel = i;
        }
    }
    return true;
}

static void scan_backwards(const Plan *plan, const Graph *graph, ChainTask *tasks) {
    for (uint32_t i = graph->first_node + graph->node_count; i-- > graph->first_node;) {
        const Node *node = plan_node(plan, i);
        for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++) {
            const Edge edge = *plan_edge(plan, at);
            *(edge.kind == EDGE_FULL ? &tasks[edge.from].held_after : &tasks[edge.from].held_after_start) |=
                tasks[i].held_after | tasks[i].held_after_start;
        }
    }
}

// A node has more work after it than any node that waits for it, so this is a dependency order too.
static int compare_urgency(const void *left, const void *right) {
    const ChainTask *a = left;
    const ChainTask *b = right;
    if (a->remaining_us != b->remaining_us)
        return a->remaining_us > b->remaining_us ? -1 : 1;
    return (a->node > b->node) - (a->node < b->node);
}

// Whether an edge from `tail` to `task` would order no held node with a further node. It then leaves each HeldSet true.
static bool may_follow(const ChainTask *task, const ChainTask *tail) {
    return !tail || (!(tail->held_before & ~task->held_before) && !(task->held_after & ~tail->held_after));
}

static double chain_end(const Chains *chains, uint32_t chain) {
    return chains->tails[chain] ? chains->tails[chain]->end_us : 0;
}

// The chain of the last node that a short branch waits for, or NONE.
static uint32_t chain_of_short_branch(const Chains *chains, const Node *node, const ChainTask *task) {
    double us = task->us;
    for (uint32_t at = task->sequel; at != NONE && us <= chains->short_us; at = chains->tasks[at].sequel)
        us += chains->tasks[at].us;
    const ChainTask *last = NULL;
    for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++) {
        const ChainTask *source = &chains->tasks[plan_edge(chains->builder->plan, at)->from];
        last = !last || source->end_us > last->end_us ? source : last;
    }
    const uint32_t chain = last ? last->chain : 0;
    return us <= chains->short_us && chains->tails[chain] && may_follow(task, chains->tails[chain]) ? chain : NONE;
}

// Prefers a chain whose tail the node already waits for, since that costs no edge. Else a short branch stays on its
// chain, and any other node takes the chain that ends first among those that it may follow.
static uint32_t choose_chain(const Chains *chains, const Node *node, const ChainTask *task) {
    for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++) {
        const Edge edge = *plan_edge(chains->builder->plan, at);
        const ChainTask *source = &chains->tasks[edge.from];
        if (edge.kind == EDGE_FULL && chains->tails[source->chain] == source)
            return source->chain;
    }
    uint32_t best = chain_of_short_branch(chains, node, task);
    *chains->short_branches += best != NONE;
    if (best != NONE)
        return best;
    best = 0;
    for (uint32_t chain = 1; chain < chains->chain_count; chain++) {
        const bool fits = may_follow(task, chains->tails[chain]);
        if (fits != may_follow(task, chains->tails[best]) ? fits : chain_end(chains, chain) < chain_end(chains, best))
            best = chain;
    }
    return best;
}

// Returns whether it added an edge.
static bool place(const Chains *chains, ChainTask *task) {
    const Plan *plan = chains->builder->plan;
    const Node *node = plan_node(plan, task->node);
    task->chain = choose_chain(chains, node, task);
    const ChainTask *tail = chains->tails[task->chain];
    chains->tails[task->chain] = task;
    for (uint32_t at = node->first_edge; at < node->first_edge + node->edge_count; at++)
        task->end_us = MAX(task->end_us, chains->tasks[plan_edge(plan, at)->from].end_us);
    // A held node could only gain an edge that others imply.
    if (tail && may_follow(task, tail) && !task->is_held) {
        task->new_source = builder_add_edge(chains->builder, tail->node, task->node, EDGE_FULL) ? tail->node : NONE;
        task->end_us = MAX(task->end_us, tail->end_us);
    }
    task->end_us += task->us;
    builder_move_last(chains->builder, task->node);
    return task->new_source != NONE;
}

// A chain of the file's own stays in one piece, since an edge from one chain to another costs more than one within.
static bool fold_graph(Chains chains, const Graph *graph) {
    if (graph->node_count <= chains.chain_count || !scan_forwards(&chains, graph))
        return false;
    scan_backwards(chains.builder->plan, graph, chains.tasks);
    g_autofree const ChainTask **tails = g_new0(const ChainTask *, chains.chain_count);
    chains.tails = tails;
    g_autofree ChainTask *order = g_memdup2(&chains.tasks[graph->first_node], graph->node_count * sizeof *order);
    qsort(order, graph->node_count, sizeof *order, compare_urgency);
    bool has_new_edges = false;
    for (uint32_t i = 0; i < graph->node_count; i++)
        for (uint32_t at = order[i].node; at != NONE && chains.tasks[at].chain == NONE; at = chains.tasks[at].sequel)
            has_new_edges |= place(&chains, &chains.tasks[at]);
    return has_new_edges;
}

uint32_t fold_into_chains(Rewriter *rewriter) {
    PlanBuilder *builder = &rewriter->builder;
    const Plan *plan = builder->plan;
    g_autofree uint32_t *waiters = plan_count_waiters(plan);
    g_autofree NodeTimes *times = schedule_nodes(plan, rewriter->node_us);
    g_autofree ChainTask *tasks = g_new0(ChainTask, plan->nodes->len + 1);
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const uint32_t origin = plan_node(plan, i)->origin;
        const bool is_held = origin != NONE && rewriter->is_held[origin];
        tasks[i] = (ChainTask){i, NONE, NONE, NONE, is_held, times[i].us, times[i].remaining_us};
    }
    const Chains chains = {builder,
                           tasks,
                           waiters,
                           NULL,
                           rewriter->recipe.use[REWRITE_CHAINS],
                           rewriter->recipe.use[REWRITE_JOINS],
                           &rewriter->short_branches};
    g_autofree bool *is_folded = g_new0(bool, plan->graphs->len);
    for (uint32_t i = 0; i < plan->graphs->len; i++)
        is_folded[i] = graph_is_timed(plan, i) && fold_graph(chains, plan_graph(plan, i));
    builder_finish(builder);
    remove_implied_edges(builder, is_folded);
    uint32_t count = 0;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, builder->places[i]);
        for (uint32_t k = 0; k < node->edge_count && tasks[i].new_source != NONE; k++)
            count += plan_edge(plan, node->first_edge + k)->from == builder->places[tasks[i].new_source];
    }
    return count;
}
