// Gives values in reused memory a place of their own, in a new buffer beside each buffer that they leave.
#include "rewriter.h"
#include "values.h"

#include <math.h>
#include <string.h>

// Kernels may rely on the alignment that they had, up to this.
enum { ALIGNMENT = 512, SMALL_BYTES = 512 << 10 };

// A view is a box, so a value moves by whole rows: steps of its buffer's first index.
typedef struct {
    uint64_t first;
    uint64_t count;
    uint64_t bytes; // of one
} Rows;

static Rows rows_of(const Values *values, const DataValue *value) {
    const Buffer *buffer = plan_buffer(values->plan, value->buffer);
    const uint64_t bytes = buffer_bytes(buffer) / buffer->shape.extent[0];
    const uint64_t step = ALIGNMENT / MIN(bytes & -bytes, ALIGNMENT);
    const uint64_t first = (uint64_t)value->hull.first / bytes / step * step;
    const uint64_t end = ((uint64_t)value->hull.end + bytes - 1) / bytes;
    return (Rows){first, (end - first + step - 1) / step * step, bytes};
}

static uint64_t room_of(const Values *values, uint32_t value) {
    const Rows rows = rows_of(values, value_at(values, value));
    return rows.count * rows.bytes;
}

static int compare_rooms(gconstpointer a, gconstpointer b, gpointer values) {
    const uint64_t first = room_of(values, *(const uint32_t *)a);
    const uint64_t second = room_of(values, *(const uint32_t *)b);
    return (first > second) - (first < second);
}

typedef struct {
    double start_us;
    double end_us;
} Lifetime;

// By value, in the schedule that the graph would have if all of `is_moved` moved. The caller frees it.
static Lifetime *find_lifetimes(const Rewriter *rewriter) {
    const Values *values = rewriter->basis->values;
    Rewriter ideal = *rewriter;
    ideal.builder = builder_open(plan_copy(rewriter->builder.plan));
    drop_unneeded_edges(&ideal);
    g_autoptr(Plan) plan = builder_finish(&ideal.builder);
    builder_clear(&ideal.builder);
    g_autofree NodeTimes *times = schedule_nodes(plan, rewriter->node_us);
    Lifetime *lifetimes = g_new0(Lifetime, values->values->len + 1);
    for (uint32_t i = 0; i < values->values->len; i++)
        lifetimes[i].start_us = INFINITY;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const uint32_t origin = plan_node(plan, i)->origin;
        for (uint32_t k = 0; origin != NONE && k < values->operands[origin]->len; k++) {
            Lifetime *lifetime = &lifetimes[operand_at(values, origin, k)->value];
            *lifetime = (Lifetime){MIN(lifetime->start_us, times[i].start_us), MAX(lifetime->end_us, times[i].end_us)};
        }
    }
    return lifetimes;
}

// Whether it shares bytes with a value that stays. With lifetimes, only one counts that it would have to wait for, or
// that would have to wait for it. Values are numbered in the order of their first nodes.
static bool is_in_the_way(const Rewriter *rewriter, uint32_t index, const Lifetime *lifetimes) {
    const Values *values = rewriter->basis->values;
    for (uint32_t other = 0; other < values->values->len; other++)
        if (other != index && !rewriter->is_moved[other] &&
            (!lifetimes || lifetimes[MIN(index, other)].end_us > lifetimes[MAX(index, other)].start_us) &&
            byte_sets_meet(value_at(values, index)->bytes, value_at(values, other)->bytes))
            return true;
    return false;
}

// The largest values are the first to stay, and the last to get some of the memory that is allowed.
static void choose_values(Rewriter *rewriter) {
    const Values *values = rewriter->basis->values;
    const ScratchChoice choice = rewriter->recipe.use[REWRITE_SCRATCH];
    g_autoptr(GArray) order = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t i = 0; i < values->values->len; i++) {
        rewriter->is_moved[i] =
            value_at(values, i)->can_move && (choice != SCRATCH_SMALL || room_of(values, i) <= SMALL_BYTES);
        g_array_append_vals(order, &i, rewriter->is_moved[i]);
    }
    g_array_sort_with_data(order, compare_rooms, (gpointer)values);
    g_autofree Lifetime *lifetimes = choice == SCRATCH_ALL ? NULL : find_lifetimes(rewriter);
    const uint32_t *sorted = (const uint32_t *)order->data;
    for (uint32_t i = order->len; i-- > 0;)
        rewriter->is_moved[sorted[i]] = is_in_the_way(rewriter, sorted[i], lifetimes);
    for (uint32_t i = 0; i < order->len; i++) {
        const uint64_t room = room_of(values, sorted[i]);
        rewriter->is_moved[sorted[i]] &= rewriter->counts.added_bytes + room <= rewriter->basis->most_added_bytes;
        rewriter->counts.added_bytes += rewriter->is_moved[sorted[i]] ? room : 0;
    }
}

typedef struct {
    uint32_t buffer;
    int64_t shift; // in elements
} NewPlace;

typedef struct {
    const Rewriter *rewriter;
    const NewPlace *places; // by value
    uint32_t origin;
} Mover;

static void move_pointer(void *context, View *view, G_GNUC_UNUSED AccessMode mode, G_GNUC_UNUSED bool is_field) {
    const Mover *mover = context;
    const Values *values = mover->rewriter->basis->values;
    const uint64_t offset = view->first * dtype_size(plan_buffer(values->plan, view->buffer)->dtype);
    for (uint32_t i = 0; i < values->operands[mover->origin]->len; i++) {
        const Operand *operand = operand_at(values, mover->origin, i);
        if (!mover->rewriter->is_moved[operand->value] || operand->pointer != (int64_t)offset ||
            operand->span.buffer != values->buffer_ids[view->buffer])
            continue;
        const NewPlace place = mover->places[operand->value];
        *view =
            (View){place.buffer, view->fixed, view->first + (uint64_t)place.shift, view->end + (uint64_t)place.shift};
        return;
    }
}

static bool name_is_taken(const Plan *plan, const char *name) {
    for (uint32_t i = 0; i < plan->buffers->len; i++)
        if (strcmp(plan_buffer(plan, i)->name, name) == 0)
            return true;
    return false;
}

// The new buffer starts with no rows.
static uint32_t add_buffer_like(const PlanBuilder *builder, const Buffer *old) {
    Buffer buffer = {arena_printf(builder->plan->arena, "%s_moved", old->name), .dtype = old->dtype,
                     .shape = old->shape, .symbol = NONE, .node = NONE};
    while (name_is_taken(builder->plan, buffer.name))
        buffer.name = arena_printf(builder->plan->arena, "%s_", buffer.name);
    buffer.shape.extent[0] = 0;
    return builder_add_buffer(builder, buffer);
}

uint32_t move_scratch(Rewriter *rewriter) {
    const Values *values = rewriter->basis->values;
    Plan *plan = rewriter->builder.plan;
    if (!rewriter->recipe.use[REWRITE_RELAX])
        return 0;
    rewriter->is_moved = g_new0(bool, values->values->len + 1);
    choose_values(rewriter);
    g_autofree uint32_t *new_buffers = g_new0(uint32_t, plan->buffers->len + 1);
    g_autofree NewPlace *places = g_new0(NewPlace, values->values->len + 1);
    uint32_t count = 0;
    for (uint32_t i = 0; i < values->values->len; i++) {
        const DataValue *value = value_at(values, i);
        if (!rewriter->is_moved[i])
            continue;
        if (!new_buffers[value->buffer])
            new_buffers[value->buffer] = add_buffer_like(&rewriter->builder, plan_buffer(values->plan, value->buffer));
        Buffer *buffer = plan_buffer(plan, new_buffers[value->buffer]);
        const Rows rows = rows_of(values, value);
        places[i] = (NewPlace){new_buffers[value->buffer], ((int64_t)buffer->shape.extent[0] - (int64_t)rows.first) *
                                                               (int64_t)(rows.bytes / dtype_size(buffer->dtype))};
        buffer->shape.extent[0] += rows.count;
        count++;
    }
    for (uint32_t i = 0; i < plan->nodes->len && count; i++)
        if (plan_node(plan, i)->origin != NONE)
            visit_pointers(plan_node(plan, i), plan->arena, move_pointer,
                           &(Mover){rewriter, places, plan_node(plan, i)->origin});
    return count;
}
