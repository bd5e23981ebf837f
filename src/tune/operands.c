// Shares out the bytes that a node was seen to touch among its pointers: each goes to the nearest one at or below it.
#include "values.h"

#include "nodes/nodes.h"

static void visit_arguments(Arguments *arguments, bool are_fields, Arena *arena, PointerVisitor *visit, void *context) {
    if (arena)
        arguments->items = arena_copy(arena, arguments->items, arguments->count * sizeof(Argument));
    for (Argument *argument = arguments->items; argument < arguments->items + arguments->count; argument++) {
        if (argument->kind == ARGUMENT_VIEW)
            visit(context, &argument->view, argument->mode, are_fields);
        if (argument->kind == ARGUMENT_STRUCT)
            visit_arguments(&argument->fields, true, arena, visit, context);
        if (!has_descriptor(argument))
            continue;
        Descriptor descriptor = *argument->descriptor;
        visit(context, &descriptor.tensor.view, argument->mode, are_fields);
        if (arena)
            argument->descriptor = ARENA_COPY(arena, &descriptor);
    }
}

void visit_pointers(Node *node, Arena *arena, PointerVisitor *visit, void *context) {
    if (node->type == NODE_KERNEL) {
        node->kernel = arena ? ARENA_COPY(arena, node->kernel) : node->kernel;
        visit_arguments(&node->kernel->arguments, false, arena, visit, context);
    } else if (node->is_call) {
        node->call = arena ? ARENA_COPY(arena, node->call) : node->call;
        visit_arguments(&node->call->arguments, false, arena, visit, context);
    } else if (node->type == NODE_MEMCPY) {
        node->copy = arena ? ARENA_COPY(arena, node->copy) : node->copy;
        visit(context, &node->copy->from.view, ACCESS_READ, false);
        visit(context, &node->copy->to.view, ACCESS_WRITE, false);
    } else if (node->type == NODE_MEMSET) {
        node->fill = arena ? ARENA_COPY(arena, node->fill) : node->fill;
        visit(context, &node->fill->to, ACCESS_WRITE, false);
    }
}

uint32_t *find_buffer_ids(const ObservedRun *run, const Plan *plan) {
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = run->buffers->len; i-- > 0;)
        g_hash_table_insert(by_name, (gpointer)observed_buffer(run, i)->name, GUINT_TO_POINTER(i));
    uint32_t *ids = g_new0(uint32_t, plan->buffers->len + 1);
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        const Buffer *buffer = plan_buffer(plan, i);
        ids[i] = GPOINTER_TO_UINT(g_hash_table_lookup(by_name, buffer->alias ? buffer->alias : buffer->name));
    }
    return ids;
}

typedef struct {
    Operand operand;
    AccessMode mode;
} Pointer;

typedef struct {
    const Plan *plan;
    const uint32_t *buffer_ids;
    bool is_kernel;
    GArray *pointers;
} PointerList;

static void list_pointer(void *context, View *view, AccessMode mode, bool is_field) {
    const PointerList *list = context;
    const int64_t size = dtype_size(plan_buffer(list->plan, view->buffer)->dtype);
    const int64_t first = (int64_t)view->first * size;
    const ByteRange span = {list->buffer_ids[view->buffer], first, MAX((int64_t)view->end * size, first + 1)};
    const Pointer pointer = {{NONE, first, span, list->is_kernel && view->end - view->first <= 1,
                              .is_untyped_field = is_field && mode == ACCESS_UNKNOWN},
                             mode};
    g_array_append_val(list->pointers, pointer);
}

static int compare_pointers(gconstpointer left, gconstpointer right) {
    const Operand *a = left;
    const Operand *b = right;
    if (a->span.buffer != b->span.buffer)
        return a->span.buffer < b->span.buffer ? -1 : 1;
    return (a->pointer > b->pointer) - (a->pointer < b->pointer);
}

// From the first to the last of the set's bytes within the range. Empty if it has none.
static ByteRange hull_within(const ByteSet *set, ByteRange range) {
    g_autoptr(ByteSet) whole = g_array_append_val(byte_set_new(), range);
    g_autoptr(ByteSet) part = byte_set_common(set, whole);
    return part->len ? (ByteRange){range.buffer, byte_range_at(part, 0)->first, byte_range_at(part, part->len - 1)->end}
                     : (ByteRange){range.buffer};
}

// A pointer that is passed and not used may be used on other data, and then to write, unless it points to const.
static void add_pointed(const GArray *pointers, const ByteSet *touched, const ByteSet *written, GArray *operands) {
    const Pointer *all = (const Pointer *)pointers->data;
    for (uint32_t first = 0, end = 0; first < pointers->len; first = end) {
        Operand operand = all[first].operand;
        bool is_const = true;
        for (; end < pointers->len && compare_pointers(&all[first], &all[end]) == 0; end++) {
            operand.span.end = MAX(operand.span.end, all[end].operand.span.end);
            operand.is_bare |= all[end].operand.is_bare;
            operand.writes |= all[end].mode == ACCESS_WRITE;
            operand.is_untyped_field &= all[end].operand.is_untyped_field;
            is_const &= all[end].mode == ACCESS_READ;
        }
        const bool is_last = end == pointers->len || all[end].operand.span.buffer != operand.span.buffer;
        const int64_t next = is_last ? INT64_MAX : all[end].operand.pointer;
        const ByteRange reach = {operand.span.buffer, operand.pointer,
                                 operand.is_bare ? MAX(next, operand.span.end) : operand.span.end};
        const ByteRange used = hull_within(touched, reach);
        operand.is_used = used.end > 0;
        operand.span.end = MAX(operand.span.end, used.end);
        operand.writes |= operand.is_used ? hull_within(written, reach).end > 0 : !is_const;
        g_array_append_val(operands, operand);
    }
}

// Memory that is reached by its name or through stored pointers. Only a capture's buffers hold several things each.
static void add_unpointed(const ObservedRun *run, const ByteSet *rest, const ByteSet *written, GArray *operands) {
    for (uint32_t i = 0; i < rest->len; i++) {
        const uint64_t id = byte_range_at(rest, i)->buffer;
        if (i && byte_range_at(rest, i - 1)->buffer == id)
            continue;
        const Buffer *buffer = observed_buffer(run, id);
        const ByteRange whole = {id, 0, (int64_t)buffer_bytes(buffer)};
        const ByteRange span = buffer->address ? hull_within(rest, whole) : whole;
        const Operand operand = {
            NONE, -1, span, .is_bare = true, .is_used = true, .writes = hull_within(written, span).end > 0};
        g_array_append_vals(operands, &operand, span.first < span.end);
    }
}

void find_operands(const ObservedRun *run, NodeId id, const uint32_t *buffer_ids, GArray *operands) {
    Node node = *observed_node(run, id);
    g_autoptr(GArray) pointers = g_array_new(false, false, sizeof(Pointer));
    visit_pointers(&node, NULL, list_pointer,
                   &(PointerList){run->plans[id.plan], buffer_ids, node_symbol(&node) != NONE, pointers});
    g_array_sort(pointers, compare_pointers);
    g_autoptr(ByteSet) touched = observed_bytes(run, id, SEEN_ALL);
    g_autoptr(ByteSet) written = observed_bytes(run, id, SEEN_OUTPUTS);
    const uint32_t first = operands->len;
    add_pointed(pointers, touched, written, operands);
    g_autoptr(ByteSet) spans = byte_set_new();
    for (uint32_t i = first; i < operands->len; i++)
        g_array_append_val(spans, g_array_index(operands, Operand, i).span);
    g_autoptr(ByteSet) rest = byte_set_without(touched, byte_set_tidy(spans));
    add_unpointed(run, rest, written, operands);
}
