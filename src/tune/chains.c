// Folds a graph into chains as a list scheduler fills processors: the node with the most work after it goes first,
// onto the chain where it can start soonest.
#include "sketch.h"

// A bit for each held vertex.
typedef uint64_t HeldSet;

enum { MOST_HELD = 64 };

typedef struct {
    uint32_t vertex;
    uint32_t sequel;     // the only vertex that waits for it, if that waits for no other; or NONE
    uint32_t chain;      // NONE until it is placed
    uint32_t new_source; // the place of the vertex that it is made to wait for, or NONE
    double remaining_us; // from its start to the end of the graph
    double end_us;
    HeldSet held_before; // both include the vertex itself
    HeldSet held_after;
} Task;

typedef struct {
    const Dag *dag;
    Dag folded;
    Task *tasks;      // by vertex
    uint32_t *places; // by vertex: where it is in `folded`
    const Task **tails;
    uint32_t chain_count;
} Schedule;

// False if too many are held.
static bool survey_forwards(const Dag *dag, Task *tasks) {
    g_autofree uint32_t *waiters = dag_count_waiters(dag);
    for (uint32_t i = 0, held = 0; i < dag->vertices->len; i++) {
        const Vertex *vertex = dag_vertex(dag, i);
        if (vertex->is_held && held == MOST_HELD)
            return false;
        const HeldSet own = vertex->is_held ? (HeldSet)1 << held++ : 0;
        tasks[i] = (Task){i, NONE, NONE, NONE, .held_before = own, .held_after = own};
        for (uint32_t k = 0; k < vertex->node.edge_count; k++) {
            const Edge edge = dag_edge(dag, vertex, k);
            if (edge.port != PORT_DEFAULT)
                continue;
            tasks[i].held_before |= tasks[edge.from].held_before;
            if (vertex->node.edge_count == 1 && waiters[edge.from] == 1)
                tasks[edge.from].sequel = i;
        }
    }
    return true;
}

static void survey_backwards(const Dag *dag, Task *tasks) {
    for (uint32_t i = dag->vertices->len; i-- > 0;) {
        const Vertex *vertex = dag_vertex(dag, i);
        tasks[i].remaining_us += vertex->us;
        for (uint32_t k = 0; k < vertex->node.edge_count; k++) {
            const Edge edge = dag_edge(dag, vertex, k);
            tasks[edge.from].remaining_us = MAX(tasks[edge.from].remaining_us, tasks[i].remaining_us);
            tasks[edge.from].held_after |= edge.port == PORT_DEFAULT ? tasks[i].held_after : 0;
        }
    }
}

// This is a dependency order too.
static int compare_urgency(const void *left, const void *right) {
    const Task *a = left;
    const Task *b = right;
    if (a->remaining_us != b->remaining_us)
        return a->remaining_us > b->remaining_us ? -1 : 1;
    return (a->vertex > b->vertex) - (a->vertex < b->vertex);
}

// Such an edge puts no vertex before or after a held one that is not so already, so the sets stay true.
static bool may_follow(const Task *task, const Task *tail) {
    return !tail || (!(tail->held_before & ~task->held_before) && !(task->held_after & ~tail->held_after));
}

static double chain_end(const Schedule *schedule, uint32_t chain) {
    return schedule->tails[chain] ? schedule->tails[chain]->end_us : 0;
}

// A chain that ends in a vertex that it waits for costs no edge. Else the first to end, of those that it may follow.
static uint32_t choose_chain(const Schedule *schedule, const Task *task) {
    const Vertex *vertex = dag_vertex(schedule->dag, task->vertex);
    for (uint32_t k = 0; k < vertex->node.edge_count; k++) {
        const Edge edge = dag_edge(schedule->dag, vertex, k);
        const Task *source = &schedule->tasks[edge.from];
        if (edge.port == PORT_DEFAULT && schedule->tails[source->chain] == source)
            return source->chain;
    }
    uint32_t best = 0;
    for (uint32_t chain = 1; chain < schedule->chain_count; chain++) {
        const bool fits = may_follow(task, schedule->tails[chain]);
        if (fits != may_follow(task, schedule->tails[best]) ? fits
                                                            : chain_end(schedule, chain) < chain_end(schedule, best))
            best = chain;
    }
    return best;
}

static void place(Schedule *schedule, Task *task) {
    const Vertex *vertex = dag_vertex(schedule->dag, task->vertex);
    Dag *folded = &schedule->folded;
    task->chain = choose_chain(schedule, task);
    const Task *tail = schedule->tails[task->chain];
    schedule->tails[task->chain] = task;
    for (uint32_t k = 0; k < vertex->node.edge_count; k++)
        task->end_us = MAX(task->end_us, schedule->tasks[dag_edge(schedule->dag, vertex, k).from].end_us);
    dag_copy_edges(folded, schedule->dag, task->vertex, schedule->places);
    // A held vertex could only gain an edge that others imply.
    if (tail && may_follow(task, tail) && !vertex->is_held) {
        const uint32_t edge_count = folded->edges->len;
        dag_add_edge(folded, schedule->places[tail->vertex], PORT_DEFAULT);
        task->new_source = folded->edges->len > edge_count ? schedule->places[tail->vertex] : NONE;
        task->end_us = MAX(task->end_us, tail->end_us);
    }
    task->end_us += vertex->us;
    schedule->places[task->vertex] = dag_add(folded, *vertex);
}

// A chain of the file's own stays in one piece, since an edge from one chain to another costs more than one within.
static void place_all(Schedule *schedule) {
    const uint32_t count = schedule->dag->vertices->len;
    g_autofree Task *order = g_memdup2(schedule->tasks, count * sizeof *order);
    qsort(order, count, sizeof *order, compare_urgency);
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t at = order[i].vertex; at != NONE && schedule->tasks[at].chain == NONE;
             at = schedule->tasks[at].sequel)
            place(schedule, &schedule->tasks[at]);
}

static uint32_t count_new_edges(const Schedule *schedule) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < schedule->dag->vertices->len; i++) {
        const Vertex *vertex = dag_vertex(&schedule->folded, schedule->places[i]);
        for (uint32_t k = 0; k < vertex->node.edge_count; k++)
            count += dag_edge(&schedule->folded, vertex, k).from == schedule->tasks[i].new_source;
    }
    return count;
}

uint32_t fold_into_chains(Sketch *sketch, Dag *dag) {
    const uint32_t chain_count = sketch->recipe.use[REWRITE_CHAINS];
    if (dag->vertices->len <= chain_count)
        return 0;
    g_autofree Task *tasks = g_new0(Task, dag->vertices->len);
    if (!survey_forwards(dag, tasks))
        return 0;
    survey_backwards(dag, tasks);
    g_autofree uint32_t *places = g_new0(uint32_t, dag->vertices->len);
    g_autofree const Task **tails = g_new0(const Task *, chain_count);
    Schedule schedule = {dag, dag_new(), tasks, places, tails, chain_count};
    place_all(&schedule);
    drop_implied_edges(sketch, &schedule.folded);
    const uint32_t count = count_new_edges(&schedule);
    if (count)
        dag_replace(dag, schedule.folded);
    else
        dag_clear(&schedule.folded);
    return count;
}
