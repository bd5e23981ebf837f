// Lists the views that a node touches, for the race check. They follow from its formulas and arguments, and from the
// keys `reads` and `writes`, by which a file states what no signature can tell.
#include "common.h"

#include "expr/formula.h"

void add_access(GArray *accesses, View view, AccessMode mode) {
    const Access access = {view, mode};
    g_array_append_val(accesses, access);
}

typedef struct {
    const Plan *plan;
    GArray *accesses;
} LoadAccesses;

static void add_load(const ExprLoad *load, void *context) {
    const LoadAccesses *out = context;
    View view = view_whole(load->array, &plan_buffer(out->plan, load->array)->shape);
    if (load->index->kind == EXPR_NUMBER) {
        view.first = load->index->number.large;
        view.end = view.first + 1;
        view.fixed = (uint8_t)((1U << plan_buffer(out->plan, load->array)->shape.rank) - 1);
    }
    add_access(out->accesses, view, ACCESS_READ);
}

void add_formula_accesses(const Plan *plan, const Expr *formula, GArray *accesses) {
    if (formula)
        formula_visit_loads(formula, add_load, &(LoadAccesses){plan, accesses});
}

void add_argument_accesses(const Arguments *arguments, GArray *accesses) {
    for (uint32_t i = 0; i < arguments->count; i++) {
        const Argument *argument = &arguments->items[i];
        if (argument->kind == ARGUMENT_VIEW)
            add_access(accesses, argument->view, argument->mode);
        else if (has_descriptor(argument))
            add_access(accesses, argument->descriptor->tensor.view, argument->mode);
        else if (argument->kind == ARGUMENT_STRUCT)
            add_argument_accesses(&argument->fields, accesses);
    }
}

// A capture gives built code each pointer as a view of one byte in untyped memory, which says nothing of its extent.
static void mark_pointers(const Plan *plan, GArray *accesses, uint32_t first) {
    for (uint32_t i = first; i < accesses->len; i++) {
        Access *access = &g_array_index(accesses, Access, i);
        const Buffer *buffer = plan_buffer(plan, access->view.buffer);
        if (access->view.end == access->view.first + 1 && buffer->dtype == DTYPE_U8 && buffer_bytes(buffer) > 1)
            access->mode = ACCESS_POINTER;
    }
}

void add_device_accesses(const Plan *plan, const Node *node, const Accesses *stated, GArray *accesses) {
    const uint32_t first = accesses->len;
    const Symbol *function = plan_symbol(plan, node_symbol(node));
    add_argument_accesses(node_arguments(node), accesses);
    if (function->module != NONE && plan_module(plan, function->module)->spec.kind == MODULE_BINARY)
        mark_pointers(plan, accesses, first);
    // A variable that no buffer stands for is among the buffers only in plan_with_variables.
    const Accesses *variables = &function->variable_accesses;
    for (uint32_t i = 0; i < variables->count; i++)
        if (variables->items[i].view.buffer < plan->buffers->len)
            g_array_append_val(accesses, variables->items[i]);
    apply_stated(plan, stated, accesses, first);
}

bool read_stated(Reader *reader, const Value *reads, const Value *writes, const Accesses **stated) {
    if (!reads && !writes)
        return true;
    const uint32_t read_count = tree_item_count(reads);
    const uint32_t count = read_count + tree_item_count(writes);
    if (!reader_afford(reader, count, (reads ? reads : writes)->place))
        return false;
    Access *items = ARENA_NEW(reader->plan->arena, Access, count);
    *stated = arena_copy(reader->plan->arena, &(Accesses){items, count}, sizeof(Accesses));
    bool ok = true;
    for (uint32_t i = 0; i < count; i++) {
        items[i].mode = i < read_count ? ACCESS_READ : ACCESS_WRITE;
        ok &=
            read_view(reader, i < read_count ? tree_item(reads, i) : tree_item(writes, i - read_count), &items[i].view);
    }
    return ok;
}

void apply_stated(const Plan *plan, const Accesses *stated, GArray *accesses, uint32_t first) {
    if (!stated)
        return;
    for (uint32_t i = first; i < accesses->len; i++) {
        Access *access = &g_array_index(accesses, Access, i);
        bool is_replaced = access->mode == ACCESS_UNKNOWN || access->mode == ACCESS_POINTER;
        for (uint32_t k = 0; k < stated->count && !is_replaced; k++)
            is_replaced =
                plan_unaliased(plan, stated->items[k].view.buffer) == plan_unaliased(plan, access->view.buffer);
        if (is_replaced)
            access->mode = ACCESS_ADDRESS;
    }
    g_array_append_vals(accesses, stated->items, stated->count);
}

void renumber_stated(Renumbering *map, const Accesses **stated) {
    if (!*stated)
        return;
    const uint32_t count = (*stated)->count;
    Access *items = arena_copy(map->plan->arena, (*stated)->items, count * sizeof *items);
    for (uint32_t i = 0; i < count; i++)
        renumber_buffer(map, &items[i].view.buffer);
    *stated = arena_copy(map->plan->arena, &(Accesses){items, count}, sizeof(Accesses));
}

void write_stated(const NodeWriter *out, const Accesses *stated) {
    for (AccessMode mode = ACCESS_READ; stated && mode <= ACCESS_WRITE; mode++) {
        writer_text(out->writer, mode == ACCESS_READ ? "reads" : "writes");
        writer_begin_list(out->writer, LAYOUT_FLOW);
        for (uint32_t i = 0; i < stated->count; i++)
            if (stated->items[i].mode == mode)
                write_view(out, NULL, stated->items[i].view);
        writer_end_list(out->writer);
    }
}
