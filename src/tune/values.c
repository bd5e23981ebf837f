// Joins operands into values by following the data through an observed run, and finds the values that can move.
#include "values.h"

#include "nodes/nodes.h"
#include "rewriter.h"

// An operand as a member of a union-find forest. Until collect_values, an operand's `value` is the index of its
// OperandLink.
typedef struct {
    uint32_t parent;
    bool is_pinned; // its value cannot move
    ByteRange span;
    bool is_read;
    bool is_handed_on;       // it is an unused pointer to what the next node writes
    GArray *unused_pointers; // uint32_t: members that point into it and join it only if it is read again; or NULL
} OperandLink;

typedef struct {
    const ObservedRun *run;
    Values *values;
    GArray *members;
    ByteMap *writers; // the member that wrote each byte last
    uint32_t reader;  // the member at hand
} ValueFinder;

static OperandLink *member_at(const ValueFinder *finder, uint32_t index) {
    return &g_array_index(finder->members, OperandLink, index);
}

static uint32_t root_of(const ValueFinder *finder, uint32_t index) {
    while (member_at(finder, index)->parent != index)
        index = member_at(finder, index)->parent = member_at(finder, member_at(finder, index)->parent)->parent;
    return index;
}

static void join(const ValueFinder *finder, uint32_t a, uint32_t b) {
    member_at(finder, root_of(finder, a))->parent = root_of(finder, b);
}

// What starts from the initial data must stay where that is.
static void join_writer(void *context, G_GNUC_UNUSED ByteRange part, uint32_t writer) {
    const ValueFinder *finder = context;
    if (writer == NONE) {
        member_at(finder, finder->reader)->is_pinned = true;
        return;
    }
    member_at(finder, writer)->is_read = true;
    join(finder, finder->reader, writer);
    g_autoptr(GArray) unused_pointers = g_steal_pointer(&member_at(finder, writer)->unused_pointers);
    for (uint32_t i = 0; unused_pointers && i < unused_pointers->len; i++)
        join(finder, g_array_index(unused_pointers, uint32_t, i), writer);
}

static void collect_writer(void *writers, G_GNUC_UNUSED ByteRange part, uint32_t writer) {
    g_array_append_vals(writers, &writer, writer != NONE);
}

// A library that splits a sum gives the kernel for the parts the pointer to the result too, which the next kernel then
// writes from those parts. Returns that kernel's operand, or NULL.
static const Operand *find_heir(const ValueFinder *finder, const Execution *execution, const Operand *unused) {
    const Observation *observation = finder->run->observation;
    const Execution *next = execution + 1;
    if (!unused->is_untyped_field || execution == execution_at(observation, observation->executions->len - 1))
        return NULL;
    g_autoptr(ByteSet) parts = execution_bytes(observation, execution, SEEN_OUTPUTS);
    g_autoptr(ByteSet) inputs = execution_bytes(observation, next, SEEN_INPUTS);
    g_autoptr(ByteSet) pointed = g_array_append_val(byte_set_new(), unused->span);
    if (!byte_sets_meet(parts, inputs) || byte_sets_meet(pointed, inputs))
        return NULL;
    for (uint32_t i = 0; i < finder->values->operands[next->id.node]->len; i++) {
        const Operand *heir = operand_at(finder->values, next->id.node, i);
        if (heir->is_used && heir->writes && heir->span.buffer == unused->span.buffer &&
            heir->pointer == unused->pointer)
            return heir;
    }
    return NULL;
}

// An unused pointer belongs to the value that was last written there, unless the program has given that value up. It
// may have, if others have overwritten a part of the value, or if the value has been read and the pointer has an heir.
// Then this returns true, and the pointer joins the value only if that is read again.
static bool defer_unused(const ValueFinder *finder, const Execution *execution, const Operand *operand) {
    g_autoptr(GArray) writers = g_array_new(false, false, sizeof(uint32_t));
    byte_map_visit(finder->writers, operand->span, collect_writer, writers);
    if (writers->len != 1)
        return false;
    const uint32_t writer = g_array_index(writers, uint32_t, 0);
    OperandLink *member = member_at(finder, writer);
    byte_map_visit(finder->writers, member->span, collect_writer, writers);
    bool is_whole = true;
    for (uint32_t i = 0; i < writers->len; i++)
        is_whole &= root_of(finder, g_array_index(writers, uint32_t, i)) == root_of(finder, writer);
    const Operand *heir = member->is_read || !is_whole ? find_heir(finder, execution, operand) : NULL;
    if (is_whole && !heir)
        return false;
    if (heir)
        join(finder, operand->value, heir->value);
    member_at(finder, operand->value)->is_handed_on = heir != NULL;
    member->unused_pointers =
        member->unused_pointers ? member->unused_pointers : g_array_new(false, false, sizeof(uint32_t));
    g_array_append_val(member->unused_pointers, operand->value);
    return true;
}

// An unused pointer that has joined no value and has no heir points to a block that the program allocated and never
// used. Nothing says how large that block is, so it cannot move.
static void pin_unused_pointers(const ValueFinder *finder) {
    for (uint32_t i = 0; i < finder->members->len; i++) {
        g_autoptr(GArray) unused_pointers = g_steal_pointer(&member_at(finder, i)->unused_pointers);
        for (uint32_t k = 0; unused_pointers && k < unused_pointers->len; k++) {
            OperandLink *unused = member_at(finder, g_array_index(unused_pointers, uint32_t, k));
            unused->is_pinned |= !unused->is_handed_on;
        }
    }
}

static void pin_writer(void *finder, G_GNUC_UNUSED ByteRange part, uint32_t writer) {
    if (writer != NONE)
        member_at(finder, writer)->is_pinned = true;
}

// All that is in memory now must stay, and so must whatever reads it later.
static void pin_memory(ValueFinder *finder) {
    for (uint32_t i = 0; i < finder->run->buffers->len; i++)
        byte_map_visit(finder->writers, (ByteRange){i, 0, INT64_MAX}, pin_writer, finder);
    byte_map_free(finder->writers);
    finder->writers = byte_map_new();
}

// Bytes that are overwritten before anything has read them may be a default value, which stays in place when the input
// is another. So both writers belong to one value.
static void join_default(void *context, G_GNUC_UNUSED ByteRange part, uint32_t writer) {
    const ValueFinder *finder = context;
    const OperandLink *earlier = writer == NONE ? NULL : member_at(finder, writer);
    const ByteRange own = member_at(finder, finder->reader)->span;
    if (earlier && !earlier->is_read && earlier->span.first <= own.first && own.end <= earlier->span.end)
        join(finder, finder->reader, writer);
}

// The bytes of a span that are not written count as read, since on other data they may be. So do all that a node in a
// body writes, since on other data it may not run.
static void follow_execution(ValueFinder *finder, const Execution *execution) {
    const GArray *operands = finder->values->operands[execution->id.node];
    g_autoptr(ByteSet) inputs = execution_bytes(finder->run->observation, execution, SEEN_INPUTS);
    g_autoptr(ByteSet) outputs = execution_bytes(finder->run->observation, execution, SEEN_OUTPUTS);
    const Plan *plan = finder->values->plan;
    const bool is_in_body = enclosing(plan, plan_node(plan, execution->id.node), GRAPH_BODY);
    g_autoptr(ByteSet) replaced = is_in_body ? byte_set_new() : byte_set_without(outputs, inputs);
    for (uint32_t i = 0; i < operands->len; i++) {
        const Operand *operand = &g_array_index(operands, Operand, i);
        if (operand->is_bare && !operand->is_used && defer_unused(finder, execution, operand))
            continue;
        g_autoptr(ByteSet) span = g_array_append_val(byte_set_new(), operand->span);
        g_autoptr(ByteSet) needed = byte_set_without(span, replaced);
        finder->reader = operand->value;
        for (uint32_t k = 0; k < needed->len; k++)
            byte_map_visit(finder->writers, *byte_range_at(needed, k), join_writer, finder);
        byte_map_visit(finder->writers, operand->span, join_default, finder);
    }
    for (uint32_t i = 0; i < operands->len; i++) {
        const Operand *operand = &g_array_index(operands, Operand, i);
        g_autoptr(ByteSet) span = g_array_append_val(byte_set_new(), operand->span);
        g_autoptr(ByteSet) written = byte_set_common(span, outputs);
        for (uint32_t k = 0; k < written->len; k++)
            byte_map_set(finder->writers, *byte_range_at(written, k), operand->value);
        member_at(finder, operand->value)->is_read &= !written->len;
    }
}

// Two pointers of a node may point into one array, and it is then not known which of them led to a byte. Spans that
// only adjoin are joined here only if the node writes both; those that it reads are joined through their writer.
static bool belong_together(const Operand *a, const Operand *b) {
    if (a->span.buffer != b->span.buffer || a->span.first > b->span.end || b->span.first > a->span.end)
        return false;
    const bool only_adjoin = a->span.first == b->span.end || b->span.first == a->span.end;
    return !only_adjoin || (a->is_bare && b->is_bare && a->is_used && b->is_used && a->writes && b->writes);
}

static void add_members(const ValueFinder *finder, uint32_t index, bool is_pinned) {
    const GArray *operands = finder->values->operands[index];
    for (uint32_t i = 0; i < operands->len; i++) {
        Operand *operand = &g_array_index(operands, Operand, i);
        operand->value = finder->members->len;
        g_array_append_val(finder->members,
                           ((OperandLink){operand->value, is_pinned || operand->pointer < 0, operand->span}));
        for (uint32_t k = 0; k < i; k++)
            if (belong_together(&g_array_index(operands, Operand, k), operand))
                join(finder, g_array_index(operands, Operand, k).value, operand->value);
    }
}

// Whether anything but the bytes that it touches may tie it to other nodes.
static bool has_unseen_ties(const Plan *plan, const Node *node) {
    static const ArgumentKind TYING[] = {ARGUMENT_HANDLE, ARGUMENT_GRAPH, ARGUMENT_DEVICE_NODE};
    for (size_t i = 0; i < G_N_ELEMENTS(TYING) && node_symbol(node) != NONE; i++)
        if (arguments_have(node_arguments(node), TYING[i]))
            return true;
    if (node->type == NODE_KERNEL)
        return node->kernel->device_node || kernel_graph_calls(plan, node->kernel).launch_graphs;
    return !node->is_call && node->type != NODE_MEMCPY && node->type != NODE_MEMSET && node->type != NODE_EMPTY;
}

// Returns whether the node was never seen to run, though it may on other data.
static bool add_node(const ValueFinder *finder, uint32_t index, uint32_t *const *buffer_ids) {
    const ObservedRun *run = finder->run;
    Values *values = finder->values;
    const Node *node = plan_node(values->plan, index);
    bool is_unseen = false;
    values->operands[index] = g_array_new(false, false, sizeof(Operand));
    for (uint32_t p = 0; p < run->plan_count && graph_is_timed(values->plan, node->graph); p++) {
        const Node *own = plan_node(run->plans[p], index);
        find_operands(run, (NodeId){p, index}, buffer_ids[p], values->operands[index]);
        is_unseen |= node_touches_memory(own) && !run->executions[p][index];
        values->keeps_order[index] |= is_unseen || run->opaque[p][index] || has_unseen_ties(run->plans[p], own);
    }
    add_members(finder, index, values->keeps_order[index] || node_stated(node));
    return is_unseen;
}

// NONE unless it is plain device memory with one address.
static uint32_t movable_buffer(const Values *values, const Buffer *buffer) {
    for (uint32_t i = 0; i < values->plan->buffers->len; i++)
        if (g_strcmp0(plan_buffer(values->plan, i)->alias, buffer->name) == 0)
            return NONE;
    return buffer->memory == MEMORY_DEVICE && buffer->symbol == NONE ? plan_find_buffer(values->plan, buffer->name)
                                                                     : NONE;
}

static void value_clear(gpointer value) {
    g_array_unref(((DataValue *)value)->bytes);
}

static void collect_values(const ValueFinder *finder, bool can_any_move) {
    Values *values = finder->values;
    g_autofree uint32_t *numbers = g_new0(uint32_t, finder->members->len + 1); // by root: its value plus 1
    for (uint32_t node = 0; node < values->plan->nodes->len; node++) {
        for (uint32_t i = 0; i < values->operands[node]->len; i++) {
            Operand *operand = operand_at(values, node, i);
            const bool is_pinned = member_at(finder, operand->value)->is_pinned;
            uint32_t *number = &numbers[root_of(finder, operand->value)];
            if (!*number) {
                const DataValue value = {byte_set_new(), operand->span, NONE, can_any_move};
                *number = g_array_append_val(values->values, value)->len;
            }
            operand->value = *number - 1;
            DataValue *value = value_at(values, operand->value);
            g_array_append_val(value->bytes, operand->span);
            value->hull.first = MIN(value->hull.first, operand->span.first);
            value->hull.end = MAX(value->hull.end, operand->span.end);
            value->can_move &= !is_pinned;
        }
    }
    for (uint32_t i = 0; i < values->values->len; i++) {
        DataValue *value = value_at(values, i);
        const Buffer *buffer = observed_buffer(finder->run, value->hull.buffer);
        byte_set_tidy(value->bytes);
        value->buffer = value->can_move ? movable_buffer(values, buffer) : NONE;
        value->can_move = value->buffer != NONE && value->hull.end <= (int64_t)buffer_bytes(buffer);
    }
}

Values *values_new(const ObservedRun *run, const GArray *races) {
    const Plan *plan = run->plans[0];
    Values *values = g_new(Values, 1);
    *values = (Values){plan,
                       g_new0(GArray *, plan->nodes->len + 1),
                       g_array_new(false, false, sizeof(DataValue)),
                       find_buffer_ids(run, plan),
                       run->buffers->len,
                       find_held(plan)};
    g_array_set_clear_func(values->values, value_clear);
    for (uint32_t i = 0; i < races->len; i++)
        values->keeps_order[g_array_index(races, Race, i).first] =
            values->keeps_order[g_array_index(races, Race, i).second] = true;
    g_autoptr(GPtrArray) buffer_ids = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t p = 0; p < run->plan_count; p++)
        g_ptr_array_add(buffer_ids, find_buffer_ids(run, run->plans[p]));
    g_autoptr(GArray) members = g_array_new(false, false, sizeof(OperandLink));
    ValueFinder finder = {run, values, members, byte_map_new()};
    bool has_unseen = false;
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        has_unseen |= add_node(&finder, i, (uint32_t *const *)buffer_ids->pdata);
    for (uint32_t i = 0; i < run->observation->executions->len; i++) {
        const Execution *execution = execution_at(run->observation, i);
        follow_execution(&finder, execution);
        if (run->opaque[execution->id.plan][execution->id.node])
            pin_memory(&finder);
    }
    pin_memory(&finder);
    pin_unused_pointers(&finder);
    collect_values(&finder, !has_unseen && run->plan_count == 1);
    byte_map_free(finder.writers);
    return values;
}

void values_free(Values *values) {
    if (!values)
        return;
    for (uint32_t i = 0; i < values->plan->nodes->len; i++)
        g_array_unref(values->operands[i]);
    g_free((gpointer)values->operands);
    g_array_unref(values->values);
    g_free(values->buffer_ids);
    g_free(values->keeps_order);
    g_free(values);
}
