// Evaluates subscripts, which make views of buffers, choose among nodes and read contents.
#include "evaluation.h"

#include <inttypes.h>

// The subscripts that are still to be applied to something.
typedef struct {
    const Expr *whole;
    const char *name;
    const Expr *const *index;
    uint32_t count;
} PendingSubscripts;

static const Buffer *buffer_of(const Evaluation *evaluation, View view) {
    return plan_buffer(evaluation->reader->plan, view.buffer);
}

static bool evaluate_slice(const Evaluation *evaluation, const PendingSubscripts *rest, const Expr *index,
                           uint64_t extent, int64_t *low, int64_t *high) {
    *low = 0;
    *high = (int64_t)extent;
    if (index->kind != EXPR_RANGE) {
        if (!evaluate_integer(evaluation, index, low))
            return false;
        if (*low >= 0 && *low < *high) {
            *high = *low + 1;
            return true;
        }
        EVALUATION_ERROR(evaluation, DIAG_BOUNDS, index, "index %" PRId64 " is outside '%s', which has 0..%" PRIu64,
                         *low, rest->name, extent);
        return false;
    }
    if ((index->operand[0] && !evaluate_integer(evaluation, index->operand[0], low)) ||
        (index->operand[1] && !evaluate_integer(evaluation, index->operand[1], high)))
        return false;
    if (*low >= 0 && *low <= *high && *high <= (int64_t)extent)
        return true;
    diag_help(EVALUATION_ERROR(evaluation, DIAG_BOUNDS, index,
                               "the range %" PRId64 "..%" PRId64 " %s '%s', which has 0..%" PRIu64, *low, *high,
                               *low > *high ? "runs backwards in" : "is outside", rest->name, extent),
              "a range counts elements, not bytes, and stops before its end");
    return false;
}

static Term report_index_count(const Evaluation *evaluation, const PendingSubscripts *rest, uint32_t rank) {
    EVALUATION_ERROR(evaluation, DIAG_BOUNDS, rest->whole, "'%s' has %u dimension%s, and %u %s given", rest->name, rank,
                     plural(rank), rest->count, rest->count == 1 ? "index is" : "indexes are");
    return FAILED;
}

static Term narrow_view(const Evaluation *evaluation, View view, const PendingSubscripts *rest) {
    if (!rest->count)
        return (Term){TERM_VIEW, .view = view};
    const Shape *shape = &buffer_of(evaluation, view)->shape;
    Box box = view_box(view, shape);
    const uint32_t rank = box.rank - (uint32_t)__builtin_popcount(view.fixed);
    if (rest->count > rank)
        return report_index_count(evaluation, rest, rank);
    uint64_t span = 1;
    bool is_empty = false;
    for (uint32_t d = 0, used = 0; d < MIN(box.rank, MOST_RANK); d++) {
        if (used < rest->count && !(view.fixed & (1U << d))) {
            const Expr *index = rest->index[used++];
            int64_t low;
            int64_t high;
            if (!evaluate_slice(evaluation, rest, index, box.extent[d], &low, &high))
                return FAILED;
            view.first += (uint64_t)low * box.stride[d];
            view.fixed |= (uint8_t)((index->kind != EXPR_RANGE) << d);
            box.extent[d] = (uint64_t)(high - low);
        }
        is_empty |= !box.extent[d];
        span += (box.extent[d] - 1) * box.stride[d];
    }
    view.first = MIN(view.first, shape_count(shape));
    view.end = view.first + (is_empty ? 0 : span);
    return (Term){TERM_VIEW, .view = view};
}

// Adds to `inside`, unless that is NULL, the condition that the index is in bounds.
static Term bounded_index(const Evaluation *evaluation, const PendingSubscripts *rest, const Expr *index,
                          uint64_t extent, Term *inside) {
    const Term term = evaluate_value(evaluation, index);
    if (term.kind == TERM_NUMBER) {
        const Expr constant = {EXPR_NUMBER, .offset = index->offset, .length = index->length, .number = term.number};
        int64_t low;
        int64_t high;
        return evaluate_slice(evaluation, rest, &constant, extent, &low, &high) ? term_number(number_integer(low))
                                                                                : FAILED;
    }
    const Term limit = term_number(number_unsigned(extent));
    if (inside) {
        const Term tests[] = {term_apply(evaluation, index, OP_GREATER_EQUAL, term, term_number(number_integer(0))),
                              term_apply(evaluation, index, OP_LESS, term, limit)};
        for (size_t k = 0; k < G_N_ELEMENTS(tests); k++)
            *inside = inside->kind == TERM_NUMBER
                          ? tests[k]
                          : term_combine(evaluation, index, (Expr){EXPR_AND}, (Term[]){*inside, tests[k]}, 2);
    }
    return term_combine(evaluation, index, (Expr){EXPR_BOUNDED}, (Term[]){term, limit}, 2);
}

// sum + index * stride, without the operations that change nothing.
static Term add_scaled(const Evaluation *evaluation, const PendingSubscripts *rest, Term sum, Term index,
                       uint64_t stride) {
    if (stride != 1)
        index = term_apply(evaluation, rest->whole, OP_MULTIPLY, index, term_number(number_unsigned(stride)));
    if (sum.kind == TERM_NUMBER && sum.number.integer == 0)
        return index;
    return term_apply(evaluation, rest->whole, OP_ADD, sum, index);
}

// One index alone counts through all the view's elements. Returns that element's flat index in the buffer.
static Term flat_element(const Evaluation *evaluation, const PendingSubscripts *rest, const Box *whole, uint64_t count,
                         Term *inside) {
    const Box box = box_merged(*whole);
    Term k = bounded_index(evaluation, rest, rest->index[0], count, inside);
    Term element = term_number(number_unsigned(box.first));
    for (uint32_t d = box.rank; d-- > 1;) {
        const Term extent = term_number(number_unsigned(box.extent[d]));
        element = add_scaled(evaluation, rest, element, term_apply(evaluation, rest->whole, OP_MODULO, k, extent),
                             box.stride[d]);
        k = term_apply(evaluation, rest->whole, OP_FLOOR_DIVIDE, k, extent);
    }
    return add_scaled(evaluation, rest, element, k, box.stride[0]);
}

// For an index in each dimension of a whole buffer, in the form that EXPR_LOAD describes.
static Term nested_element(const Evaluation *evaluation, const PendingSubscripts *rest, const Shape *shape) {
    Term indexes[MOST_RANK];
    bool are_constant = true;
    for (uint32_t d = 0; d < shape->rank; d++) {
        indexes[d] = bounded_index(evaluation, rest, rest->index[d], shape->extent[d], NULL);
        if (indexes[d].kind == TERM_FAILED)
            return FAILED;
        are_constant &= indexes[d].kind == TERM_NUMBER;
    }
    Term element = term_number(number_integer(0));
    for (uint32_t d = 0; d < shape->rank; d++) {
        const Term extent = term_number(number_unsigned(shape->extent[d]));
        if (are_constant || !d) {
            element = d ? add_scaled(evaluation, rest, indexes[d], element, shape->extent[d]) : indexes[d];
            continue;
        }
        const Term row =
            term_combine(evaluation, rest->whole, (Expr){EXPR_APPLY, OP_MULTIPLY}, (Term[]){element, extent}, 2);
        element = term_combine(evaluation, rest->whole, (Expr){EXPR_APPLY, OP_ADD}, (Term[]){row, indexes[d]}, 2);
    }
    return element;
}

// `inside` is NULL for a whole buffer.
static Term element_index(const Evaluation *evaluation, View view, const PendingSubscripts *rest, Term *inside) {
    const Shape *shape = &buffer_of(evaluation, view)->shape;
    const Box box = view_box(view, shape);
    const uint64_t count = view_count(view, shape);
    if (rest->count == 1)
        return flat_element(evaluation, rest, &box, count, inside);
    Term element = term_number(number_unsigned(view.first));
    if (!rest->count && count == 1)
        return element;
    if (!rest->count) {
        diag_help(EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, rest->whole,
                                   "'%s' has %" PRIu64 " elements, and one is needed", rest->name, count),
                  "write %s(%s)", rest->name, evaluation->abilities & READ_INDEX ? "i" : "0");
        return FAILED;
    }
    const uint32_t rank = view_shape(view, shape).rank;
    if (rest->count != rank)
        return report_index_count(evaluation, rest, rank);
    if (!inside)
        return nested_element(evaluation, rest, shape);
    for (uint32_t d = 0, used = 0; d < box.rank && element.kind != TERM_FAILED; d++)
        if (!(view.fixed & (1U << d)))
            element =
                add_scaled(evaluation, rest, element,
                           bounded_index(evaluation, rest, rest->index[used++], box.extent[d], inside), box.stride[d]);
    return element;
}

static Term read_element(const Evaluation *evaluation, View view, const PendingSubscripts *rest) {
    const Buffer *buffer = buffer_of(evaluation, view);
    if (evaluation->is_initial && buffer->memory == MEMORY_GRAPH) {
        EVALUATION_ERROR(evaluation, DIAG_LIFETIME, rest->whole, "'%s' is graph memory, which has no initial contents",
                         rest->name);
        return FAILED;
    }
    const Expr load = {EXPR_LOAD,
                       .load = {.array = view.buffer, .dtype = buffer->dtype, .is_initial = evaluation->is_initial}};
    const uint64_t count = shape_count(&buffer->shape);
    const bool is_whole = !view.fixed && view.end - view.first == count;
    Term inside = term_number(number_integer(1));
    Term index = element_index(evaluation, view, rest, is_whole ? NULL : &inside);
    // Without `let`, no text can read from a part of a buffer, so the formula itself states the bounds of that part.
    if (inside.kind != TERM_NUMBER) {
        index = term_combine(evaluation, rest->whole, (Expr){EXPR_CHOICE},
                             (Term[]){index, inside, term_number(number_integer(-1))}, 3);
        index = term_combine(evaluation, rest->whole, (Expr){EXPR_BOUNDED},
                             (Term[]){index, term_number(number_unsigned(count))}, 2);
    }
    return term_combine(evaluation, rest->whole, load, &index, 1);
}

// Takes the node's own indexes from the front of `rest`.
static const Node *select_node(const Evaluation *evaluation, const Family *family, PendingSubscripts *rest) {
    if (family->has_failed)
        return NULL;
    if (!family->nodes) {
        EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, rest->whole, "'%s' is a node, and a number is needed", rest->name);
        return NULL;
    }
    if (rest->count < family->rank) {
        EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, rest->whole, "'%s' repeats, so it needs %u index%s of its own",
                         rest->name, family->rank, family->rank == 1 ? "" : "es");
        return NULL;
    }
    Evaluation constant = *evaluation;
    constant.abilities = 0;
    uint32_t at = 0;
    for (uint32_t level = 0; level < family->rank; level++, rest->index++, rest->count--) {
        const IndexRange *range = &family->ranges[at];
        int64_t index;
        if (!evaluate_integer(&constant, *rest->index, &index))
            return NULL;
        if (index < range->low || index >= range->low + range->count) {
            EVALUATION_ERROR(evaluation, DIAG_BOUNDS, *rest->index,
                             "there is no '%s' with index %" PRId64 "; it has %" PRId64 "..%" PRId64, rest->name, index,
                             range->low, range->low + range->count);
            return NULL;
        }
        at = range->first + (uint32_t)(index - range->low);
    }
    if (family->nodes[at] != NONE)
        return plan_node(evaluation->reader->plan, family->nodes[at]);
    EVALUATION_ERROR(evaluation, DIAG_UNKNOWN_NAME, rest->whole, "'%s' is left out by its 'when'", rest->name);
    return NULL;
}

// A node stands for its memory or its handle. It has neither until the `declare` hook of its type has run.
static Term evaluate_node(const Evaluation *evaluation, const Family *family, PendingSubscripts *rest) {
    const Node *node = select_node(evaluation, family, rest);
    if (!node || node->has_failed)
        return FAILED;
    if (node->type == NODE_KERNEL && node->kernel && node->kernel->device_node)
        return (Term){TERM_DEVICE_NODE, .handle = node->kernel->device_node - 1};
    if (node->type == NODE_KERNEL && node->kernel) {
        EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, rest->whole, "'%s' is not device-updatable, and so has no handle",
                         rest->name);
        return FAILED;
    }
    if (node->type == NODE_ALLOC ? node->buffer == NONE : node->type == NODE_KERNEL || !node->conditional) {
        EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, rest->whole, "'%s' is a node, and a number is needed", rest->name);
        return FAILED;
    }
    if (node->type == NODE_CONDITIONAL)
        return (Term){TERM_HANDLE, .handle = node->conditional->handle};
    return (Term){TERM_VIEW,
                  .view = view_whole(node->buffer, &plan_buffer(evaluation->reader->plan, node->buffer)->shape)};
}

static Term evaluate_base(const Evaluation *evaluation, Binding *binding, const Expr *name, PendingSubscripts *rest) {
    if (binding->kind == BINDING_FAILED)
        return FAILED;
    if (binding->kind == BINDING_NODES)
        return evaluate_node(evaluation, binding->family, rest);
    if (!rest->count)
        return evaluate_binding(evaluation, binding, name);
    Evaluation as_view = *evaluation;
    as_view.abilities = 0;
    return evaluate_binding(&as_view, binding, name);
}

Term evaluate_subscripts(const Evaluation *evaluation, Binding *binding, const Subscripts *subscripts,
                         const Expr *whole) {
    PendingSubscripts rest = {whole, binding->name, subscripts->index, subscripts->count};
    const Term base = evaluate_base(evaluation, binding, subscripts->name, &rest);
    if (base.kind == TERM_VIEW && evaluation->abilities == READ_INDEX) {
        diag_help(EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, whole, "'init' cannot read the buffer '%s'", rest.name),
                  "repeat its expression, or copy it with a node under 'setup'");
        return FAILED;
    }
    // A buffer that is not resolved yet is named in another's description, where only numbers can stand.
    if (base.kind == TERM_VIEW && base.view.buffer == NONE)
        return base;
    if (base.kind == TERM_VIEW)
        return evaluation->abilities & READ_CONTENTS ? read_element(evaluation, base.view, &rest)
                                                     : narrow_view(evaluation, base.view, &rest);
    if (!rest.count || base.kind == TERM_FAILED)
        return base;
    EVALUATION_ERROR(evaluation, DIAG_BAD_VALUE, whole, "'%s' is %s, which takes no index here", rest.name,
                     binding_noun(binding));
    return FAILED;
}
