// Follows the values of flags and semaphores through one launch.
#include "signals.h"

#include "checks.h"

#include "data/data.h"

#include <stdlib.h>
#include <string.h>

// In the budget's units. It is high because each write to a cell takes memory.
enum { CELL_WRITE_COST = 8 };
// How far back the writes that meet a wait are followed, where no binary search can find the first.
enum { MOST_STEADY_WRITES = 256 };

typedef struct {
    uint64_t bits;
    uint32_t vertex; // NONE for the initial value
} CellWrite;

// What is known of an integer that some node waits for, or of a semaphore.
typedef struct {
    View view;
    uint32_t size;  // in bytes
    bool is_unseen; // kernels can write it in ways that the file does not show
    bool is_known;
    bool is_carried; // `last` is what the launch before left, which check_flags_left_set holds against the waits
    CellWrite last;
    CellWrite lost;       // the latest known value that a lower or an unknown one has overwritten
    uint32_t lost_at;     // the vertex that did so, or NONE
    bool is_loss_unseen;  // that vertex only may have, so the next write that the file shows takes its place
    GArray *rises;        // CellWrite: the writes before `last` since the value last fell, in order; may be NULL
    uint32_t first_write; // its vertex, or NONE; the setup does not count
    bool is_presumed;     // a wait has passed since the last write that the file shows, so `last.bits` would meet it
} Cell;

struct Signals {
    Timeline *timeline;
    Paths *paths;
    GArray *order;
    GArray *cells; // Cell: the integers, in the order of their views
    Cell *semaphores;
    Cell imported;     // stands for all semaphores whose other side is another process
    GPtrArray *unseen; // the cells that are `is_unseen`
    const GArray *carried;
    uint32_t carry_step; // the step at which `carried` takes over from the setup, or NONE
    GArray *accesses;
};

static const MemOp *op_of(const Timeline *timeline, uint32_t step) {
    const Node *node = timeline_node(timeline, step);
    return node && node->type == NODE_BATCH_MEM_OP ? &node->batch->ops[timeline_step(timeline, step)->part] : NULL;
}

static View view_of(const Signals *signals, const MemOp *op) {
    return view_unaliased(signals->timeline->plan, op->view);
}

static SemaphoreValue semaphore_value_of(const Timeline *timeline, uint32_t step) {
    return timeline_node(timeline, step)->semaphores->values[timeline_step(timeline, step)->part];
}

bool step_is_wait(const Timeline *timeline, uint32_t step) {
    const Node *node = timeline_node(timeline, step);
    const MemOp *op = op_of(timeline, step);
    return op ? op->kind == MEM_OP_WAIT : node && node->type == NODE_SEMAPHORE_WAIT;
}

static int compare_cells(gconstpointer left, gconstpointer right) {
    return compare_views(&((const Cell *)left)->view, &((const Cell *)right)->view);
}

// The index of the first cell that does not sort before the view.
static uint32_t seek(const Signals *signals, View view) {
    uint32_t low = 0;
    for (uint32_t high = signals->cells->len; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (compare_views(&g_array_index(signals->cells, Cell, middle).view, &view) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint64_t repeat_pattern(const uint8_t *pattern, uint32_t pattern_size, uint32_t size) {
    uint64_t bits = 0;
    for (uint32_t i = 0; i < size; i++)
        bits |= (uint64_t)pattern[i % pattern_size] << (8 * i);
    return bits;
}

static void read_initial(Cell *cell, InitialData *initial) {
    const Buffer *buffer = plan_buffer(initial->plan, cell->view.buffer);
    uint8_t constant[sizeof cell->last.bits];
    const bool is_constant = buffer->init.kind == CONTENTS_FORMULA && data_constant(buffer, constant);
    const uint8_t *bytes = is_constant ? constant : initial_bytes(initial, cell->view.buffer);
    cell->is_unseen = is_reachable_unseen(buffer);
    cell->is_known = bytes;
    if (is_constant)
        cell->last.bits = repeat_pattern(constant, dtype_size(buffer->dtype), cell->size);
    else if (bytes)
        memcpy(&cell->last.bits, bytes + cell->view.first * dtype_size(buffer->dtype), cell->size);
}

static void find_cells(Signals *signals) {
    const Timeline *timeline = signals->timeline;
    GArray *cells = signals->cells;
    for (uint32_t step = 0; step < timeline->steps->len; step++) {
        const MemOp *op = op_of(timeline, step);
        if (op && op->kind == MEM_OP_WAIT)
            g_array_append_val(cells, ((Cell){view_of(signals, op), dtype_size(op->dtype), .last.vertex = NONE,
                                              .lost_at = NONE, .first_write = NONE}));
    }
    g_array_sort(cells, compare_cells);
    g_auto(InitialData) initial = {timeline->plan};
    uint32_t count = 0;
    for (uint32_t i = 0; i < cells->len; i++) {
        Cell cell = g_array_index(cells, Cell, i);
        if (count && compare_cells(&cell, &g_array_index(cells, Cell, count - 1)) == 0)
            continue;
        read_initial(&cell, &initial);
        g_array_index(cells, Cell, count++) = cell;
    }
    g_array_set_size(cells, count);
}

typedef void CellVisitor(Signals *signals, Cell *cell, uint32_t step, uint32_t vertex);

static void visit_written_cells(Signals *signals, uint32_t step, uint32_t vertex, CellVisitor *visit) {
    timeline_accesses(signals->timeline, step, signals->accesses);
    for (uint32_t i = 0; i < signals->accesses->len; i++) {
        const Access *access = &g_array_index(signals->accesses, Access, i);
        const View view = access->view;
        if (!may_write(access))
            continue;
        // A cell of a buffer of bytes is several elements long.
        const uint64_t reach =
            sizeof(uint64_t) / dtype_size(plan_buffer(signals->timeline->plan, view.buffer)->dtype) - 1;
        const uint32_t end = seek(signals, (View){view.buffer, .first = view.end});
        for (uint32_t k = seek(signals, (View){view.buffer, .first = view.first - MIN(view.first, reach)}); k < end;
             k++) {
            Cell *cell = &g_array_index(signals->cells, Cell, k);
            if (!timeline_spend(signals->timeline, CELL_WRITE_COST, step))
                return;
            if (views_overlap(signals->timeline->plan, view, cell->view))
                visit(signals, cell, step, vertex);
        }
    }
}

// With `each_launch`, only the plan of the first launch is sure to find the initial data.
static void note_writer(Signals *signals, Cell *cell, uint32_t step, G_GNUC_UNUSED uint32_t vertex) {
    const Plan *plan = signals->timeline->plan;
    if (root_graph(plan, timeline_node(signals->timeline, step))->is_argument)
        cell->is_unseen = true;
    if (plan->each_launch && plan->launch_index != 0)
        cell->is_known = false;
}

// The semaphore's value once the tool's Vulkan side has signalled. It does so at once, unless it must first wait for a
// lower value.
static uint64_t with_vulkan_signal(const Semaphore *semaphore, uint64_t value) {
    const bool is_held = semaphore->has_wait && semaphore->wait < semaphore->signal && value < semaphore->wait;
    return semaphore->has_signal && !is_held ? MAX(value, semaphore->signal) : value;
}

static uint32_t first_launched_step(const Timeline *timeline) {
    for (uint32_t i = 0; i < timeline->passes->len; i++) {
        const Pass *pass = timeline_pass(timeline, i);
        if (pass->graph != timeline->plan->setup && !timeline_step(timeline, pass->first_step)->is_from_kernel)
            return pass->first_step;
    }
    return NONE;
}

Signals *signals_new(Timeline *timeline, const GArray *carried, Paths *paths, GArray *order) {
    const Plan *plan = timeline->plan;
    Signals *signals = g_new(Signals, 1);
    *signals = (Signals){timeline,
                         paths,
                         order,
                         .cells = g_array_new(false, false, sizeof(Cell)),
                         .semaphores = g_new0(Cell, plan->semaphores->len + 1),
                         .imported.last.vertex = NONE,
                         .unseen = g_ptr_array_new(),
                         .carried = carried,
                         .carry_step = carried ? first_launched_step(timeline) : NONE,
                         .accesses = g_array_new(false, false, sizeof(Access))};
    find_cells(signals);
    for (uint32_t i = 0; i < plan->semaphores->len; i++)
        signals->semaphores[i] =
            (Cell){.is_known = true, .last = {with_vulkan_signal(plan_semaphore(plan, i), 0), NONE}};
    for (uint32_t i = 0; i < timeline->passes->len; i++) {
        const Pass *pass = timeline_pass(timeline, i);
        if (plan->each_launch || plan_graph(plan, pass->graph)->is_argument)
            for (uint32_t step = pass->first_step; step < pass->end_step; step++)
                visit_written_cells(signals, step, NONE, note_writer);
    }
    for (uint32_t i = 0; i < signals->cells->len; i++)
        if (g_array_index(signals->cells, Cell, i).is_unseen)
            g_ptr_array_add(signals->unseen, &g_array_index(signals->cells, Cell, i));
    return signals;
}

void signals_free(Signals *signals) {
    for (uint32_t i = 0; i < signals->cells->len; i++)
        g_clear_pointer(&g_array_index(signals->cells, Cell, i).rises, g_array_unref);
    for (uint32_t i = 0; i < signals->timeline->plan->semaphores->len; i++)
        g_clear_pointer(&signals->semaphores[i].rises, g_array_unref);
    g_array_unref(signals->cells);
    g_ptr_array_unref(signals->unseen);
    g_free(signals->semaphores);
    g_array_unref(signals->accesses);
    g_free(signals);
}

// A semaphore has the size 0, and does not wrap round.
static bool satisfies(const Cell *cell, uint64_t bits, Comparison comparison, uint64_t operand) {
    const uint64_t mask = cell->size == sizeof(uint32_t) ? UINT32_MAX : UINT64_MAX;
    switch (comparison) {
    case COMPARE_GEQ:
        return cell->size ? ((bits - operand) & mask) <= mask / 2 : bits >= operand;
    case COMPARE_EQ:
        return bits == operand;
    case COMPARE_AND:
        return bits & operand;
    default:
        return ~(bits | operand) & mask;
    }
}

// Makes way for a write that is no rise.
static void lose_value(Cell *cell, uint32_t vertex) {
    if (cell->is_known && !cell->is_carried) {
        cell->lost = cell->last;
        cell->lost_at = vertex;
    }
    if (cell->rises)
        cell->rises->len = 0;
    cell->is_carried = false;
}

static void write_known(Cell *cell, CellWrite write) {
    if (cell->is_known && !cell->is_carried && satisfies(cell, write.bits, COMPARE_GEQ, cell->last.bits)) {
        cell->rises = cell->rises ? cell->rises : g_array_new(false, false, sizeof(CellWrite));
        g_array_append_val(cell->rises, cell->last);
    } else {
        lose_value(cell, write.vertex);
    }
    cell->is_known = true;
    cell->last = write;
}

// A wait may be for any one of the writes whose values are unknown, or for all together, so it is taken to follow them
// all.
static void write_unknown(Signals *signals, Cell *cell, uint32_t vertex) {
    lose_value(cell, vertex);
    if (cell->last.vertex != NONE) {
        paths_add_edge(signals->paths, cell->last.vertex);
        paths_add_edge(signals->paths, vertex);
        g_array_append_val(signals->order, (uint32_t){NONE});
        vertex = paths_add_vertex(signals->paths);
    }
    cell->is_known = false;
    cell->last.vertex = vertex;
}

static bool covers(const Plan *plan, View outer, View inner) {
    const View common = view_intersection(plan, outer, inner);
    return compare_views(&common, &inner) == 0;
}

static void write_cell(Signals *signals, Cell *cell, uint32_t step, uint32_t vertex) {
    const Plan *plan = signals->timeline->plan;
    const Node *node = timeline_node(signals->timeline, step);
    const MemOp *op = op_of(signals->timeline, step);
    cell->is_presumed = false;
    if (cell->is_loss_unseen)
        cell->lost_at = vertex;
    cell->is_loss_unseen = false;
    if (cell->first_write == NONE && root_graph(plan, node)->role != GRAPH_SETUP)
        cell->first_write = vertex;
    // A node in a body, or in a graph that a kernel launches, may or may not run.
    const bool is_sure = !enclosing(plan, node, GRAPH_BODY) && !timeline_step(signals->timeline, step)->is_from_kernel;
    const MemsetNode *fill = node->type == NODE_MEMSET && is_sure ? node->fill : NULL;
    const View written = op ? view_of(signals, op) : fill ? view_unaliased(plan, fill->to) : (View){0};
    if (op && compare_views(&written, &cell->view) == 0)
        write_known(cell, (CellWrite){op->bits, vertex});
    else if (fill && covers(plan, written, cell->view))
        write_known(
            cell, (CellWrite){repeat_pattern((const uint8_t *)&fill->pattern, fill->element_size, cell->size), vertex});
    else
        write_unknown(signals, cell, vertex);
}

static void signal_semaphore(Signals *signals, SemaphoreValue signal, uint32_t vertex) {
    const Semaphore *semaphore = plan_semaphore(signals->timeline->plan, signal.semaphore);
    Cell *cell = &signals->semaphores[signal.semaphore];
    if (semaphore->fd >= 0)
        write_unknown(signals, &signals->imported, vertex);
    else if (signal.value > cell->last.bits)
        write_known(cell, (CellWrite){with_vulkan_signal(semaphore, signal.value), vertex});
}

static Cell *awaited_cell(const Signals *signals, const MemOp *op) {
    return &g_array_index(signals->cells, Cell, seek(signals, view_of(signals, op)));
}

static void pass_wait(const Signals *signals, const MemOp *op) {
    Cell *cell = awaited_cell(signals, op);
    cell->is_presumed = true;
    if (!cell->is_known)
        cell->last.bits = op->comparison == COMPARE_NOR ? 0 : op->bits;
}

static int compare_flag(const void *view, const void *flag) {
    return compare_views(view, &((const FlagValue *)flag)->view);
}

static const FlagValue *find_flag(const GArray *flags, const Cell *cell) {
    return flags->len ? bsearch(&cell->view, flags->data, flags->len, sizeof(FlagValue), compare_flag) : NULL;
}

// A later launch starts with what the one before it left, and not with what the initial data or the setup gave.
static void carry_over(const Signals *signals) {
    for (uint32_t i = 0; i < signals->cells->len; i++) {
        Cell *cell = &g_array_index(signals->cells, Cell, i);
        const FlagValue *flag = find_flag(signals->carried, cell);
        cell->is_known = cell->is_carried = flag && flag->is_known;
        cell->is_presumed = cell->is_loss_unseen = false;
        cell->last = (CellWrite){flag ? flag->bits : 0, NONE};
        cell->lost_at = NONE;
        g_clear_pointer(&cell->rises, g_array_unref);
    }
}

static void write_unseen(Signals *signals, uint32_t step, uint32_t vertex) {
    for (uint32_t i = 0; i < signals->unseen->len && timeline_spend(signals->timeline, CELL_WRITE_COST, step); i++) {
        Cell *cell = signals->unseen->pdata[i];
        cell->is_loss_unseen |= cell->is_known && !cell->is_carried;
        write_unknown(signals, cell, vertex);
    }
}

void signals_run(Signals *signals, uint32_t step, uint32_t vertex) {
    if (step == signals->carry_step)
        carry_over(signals);
    const Node *node = timeline_node(signals->timeline, step);
    if (!node)
        return;
    if (node->type == NODE_BATCH_MEM_OP && step_is_wait(signals->timeline, step))
        pass_wait(signals, op_of(signals->timeline, step));
    if (node->type == NODE_SEMAPHORE_SIGNAL)
        signal_semaphore(signals, semaphore_value_of(signals->timeline, step), vertex);
    if (may_write_unseen(node))
        write_unseen(signals, step, vertex);
    if (signals->cells->len)
        visit_written_cells(signals, step, vertex, write_cell);
}

// A wait for a rising value may end with the first write that is high enough.
static uint32_t first_cause(const Cell *cell, uint64_t operand) {
    const uint32_t count = cell->rises ? cell->rises->len : 0;
    uint32_t low = 0;
    for (uint32_t high = count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (satisfies(cell, g_array_index(cell->rises, CellWrite, middle).bits, COMPARE_GEQ, operand))
            high = middle;
        else
            low = middle + 1;
    }
    return low < count ? g_array_index(cell->rises, CellWrite, low).vertex : cell->last.vertex;
}

// Any other may end with the first of the latest writes that all meet it.
static uint32_t first_steady_cause(const Cell *cell, Comparison comparison, uint64_t operand) {
    const uint32_t count = cell->rises ? cell->rises->len : 0;
    uint32_t first = count;
    while (first && count - first < MOST_STEADY_WRITES &&
           satisfies(cell, g_array_index(cell->rises, CellWrite, first - 1).bits, comparison, operand))
        first--;
    return first < count ? g_array_index(cell->rises, CellWrite, first).vertex : cell->last.vertex;
}

static WaitPrediction predict_wait(const Cell *cell, Comparison comparison, uint64_t operand) {
    if (!cell->is_known)
        return (WaitPrediction){WAIT_MAY_BE_MET, cell->last.vertex};
    if (!satisfies(cell, cell->last.bits, comparison, operand))
        return (WaitPrediction){WAIT_UNMET, cell->last.vertex, cell->last.bits};
    return (WaitPrediction){WAIT_MET,
                            comparison == COMPARE_GEQ ? first_cause(cell, operand)
                                                      : first_steady_cause(cell, comparison, operand),
                            cell->last.bits};
}

WaitPrediction signals_predict_wait(const Signals *signals, uint32_t wait_step) {
    const MemOp *op = op_of(signals->timeline, wait_step);
    if (op)
        return predict_wait(awaited_cell(signals, op), op->comparison, op->bits);
    const SemaphoreValue wait = semaphore_value_of(signals->timeline, wait_step);
    const bool is_imported = plan_semaphore(signals->timeline->plan, wait.semaphore)->fd >= 0;
    return predict_wait(is_imported ? &signals->imported : &signals->semaphores[wait.semaphore], COMPARE_GEQ,
                        wait.value);
}

EarlierChance signals_earlier_chance(const Signals *signals, uint32_t wait_step) {
    const MemOp *op = op_of(signals->timeline, wait_step);
    const Cell *cell = op ? awaited_cell(signals, op) : NULL;
    if (!cell || !satisfies(cell, cell->lost.bits, op->comparison, op->bits))
        return (EarlierChance){NONE, NONE};
    return (EarlierChance){cell->lost.vertex, cell->lost_at};
}

void signals_list_flags(const Signals *signals, GArray *flags) {
    for (uint32_t i = 0; i < signals->cells->len; i++) {
        const Cell *cell = &g_array_index(signals->cells, Cell, i);
        if (cell->is_presumed || cell->is_known)
            g_array_append_val(flags, ((FlagValue){cell->view, cell->last.bits, cell->is_known}));
    }
}

uint32_t signals_first_write(const Signals *signals, uint32_t wait_step) {
    const MemOp *op = op_of(signals->timeline, wait_step);
    return op ? awaited_cell(signals, op)->first_write : NONE;
}

bool signals_is_met_by(const Signals *signals, uint32_t wait_step, const GArray *flags) {
    const MemOp *op = op_of(signals->timeline, wait_step);
    const Cell *cell = awaited_cell(signals, op);
    const FlagValue *flag = find_flag(flags, cell);
    return flag && satisfies(cell, flag->bits, op->comparison, op->bits);
}

uint64_t signals_semaphore_value(const Signals *signals, uint32_t semaphore) {
    return signals->semaphores[semaphore].last.bits;
}
