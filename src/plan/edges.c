// Reads `after`, and lets a node inherit the edges of one that `when` leaves out.
#include "draft.h"

#include <inttypes.h>

enum { NODE, PORT, TYPE, KEY_COUNT };

static const Word TYPE_WORDS[] = {
    {"default", "CU_GRAPH_DEPENDENCY_TYPE_DEFAULT cudaGraphDependencyTypeDefault"},
    {"programmatic", "CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC cudaGraphDependencyTypeProgrammatic"},
    {0},
};

const Key EDGE_KEYS[] = {
    [NODE] = {"node", "The kernel node to wait for.", FORM_SCALAR, true},
    [PORT] = {"port", "What to wait for, short of its end.", FORM_SCALAR, .words = PORT_WORDS},
    [TYPE] = {"type", "With programmatic, cudaGridDependencySynchronize waits for its end.", FORM_SCALAR,
              .words = TYPE_WORDS},
    {0},
};

// One item of `after`, for one instance.
typedef struct {
    GraphDraft *draft;
    const Value *scalar;
    const Expr *syntax;
    Subscripts subscripts;
    const Family *target;
    EdgeKind kind;
} Reference;

static void suggest_guard(const Reference *reference, Diagnostic *error, const Expr *index, const IndexRange *range,
                          bool is_below) {
    const char *text = reference->scalar->text;
    int64_t bound = is_below ? range->low - 1 : range->low + range->count;
    // k - 1 > -1 reads better as k > 0.
    const Expr *offset = index->kind == EXPR_APPLY && index->op <= OP_SUBTRACT ? index->operand[1] : NULL;
    if (offset && offset->kind == EXPR_NUMBER && offset->number.kind == NUMBER_INTEGER &&
        offset->number.integer < INT32_MAX && bound > INT32_MIN && bound < INT32_MAX) {
        bound += index->op == OP_ADD ? -offset->number.integer : offset->number.integer;
        index = index->operand[0];
    }
    if (index->kind != EXPR_NUMBER)
        diag_help(error, "add a guard: '%.*s if %.*s %c %" PRId64 "'", (int)reference->syntax->length,
                  text + reference->syntax->offset, (int)index->length, text + index->offset, is_below ? '>' : '<',
                  bound);
}

// Narrows `first` and `count` from the whole of `range` to what `index` selects.
static bool select_indexes(const Reference *reference, const Expr *index, const IndexRange *range, uint32_t *first,
                           uint32_t *count) {
    Reader *reader = reference->draft->reader;
    const bool is_range = index->kind == EXPR_RANGE;
    const Expr *from = is_range ? index->operand[0] : index;
    const Expr *to = is_range ? index->operand[1] : NULL;
    const int64_t end = range->low + range->count;
    int64_t low = range->low;
    int64_t high = end;
    if ((from && !reader_evaluate_integer(reader, reference->scalar, from, &low)) ||
        (to && !reader_evaluate_integer(reader, reference->scalar, to, &high)))
        return false;
    *count = 0;
    if (is_range && high <= low)
        return true;
    if (low < range->low || (is_range ? high > end : low >= end)) {
        const bool is_below = low < range->low;
        Diagnostic *error =
            diag_error(reader->diags, DIAG_BOUNDS, tree_place_within(reference->scalar, index->offset, index->length),
                       "there is no '%s' with index %" PRId64 "; it has %" PRId64 "..%" PRId64,
                       reference->target->source->key.text, is_below || !is_range ? low : high - 1, range->low, end);
        if (is_below || !is_range)
            suggest_guard(reference, error, from, range, is_below);
        return false;
    }
    *first = range->first + (uint32_t)(low - range->low);
    *count = is_range ? (uint32_t)(high - low) : 1;
    return true;
}

static bool add_edges(const Reference *reference, uint32_t first, uint32_t count) {
    GraphDraft *draft = reference->draft;
    if ((uint64_t)draft->reader->plan->edges->len + draft->edges->len + count > LIMIT_EDGES) {
        diag_help(reader_exhaust(draft->reader, reference->scalar->place, LIMIT_EDGES, "edges"),
                  "to make many nodes wait for many, put an empty node between them");
        return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        const Edge edge = {reference->target->first_instance + first + i, reference->kind};
        g_array_append_val(draft->edges, edge);
    }
    return true;
}

static bool add_range(const Reference *reference, uint32_t at, uint32_t level) {
    const IndexRange *range = &reference->target->ranges[at];
    uint32_t first = range->first;
    uint32_t count = range->count;
    if (level < reference->subscripts.count &&
        !select_indexes(reference, reference->subscripts.index[level], range, &first, &count))
        return false;
    if (level + 1 == reference->target->rank)
        return add_edges(reference, first, count);
    bool ok = reader_spend(reference->draft->reader, count, reference->scalar->place);
    for (uint32_t i = 0; i < count && ok; i++)
        ok = add_range(reference, first + i, level + 1);
    return ok;
}

static void report_unknown(const Reference *reference) {
    const GraphDraft *draft = reference->draft;
    const Expr *name = reference->subscripts.name;
    Diagnostic *error = diag_error(draft->reader->diags, DIAG_UNKNOWN_NAME,
                                   tree_place_within(reference->scalar, name->offset, name->length),
                                   "there is no node '%s' in this graph", name->name);
    Suggestion suggestion = {.wanted = name->name};
    for (uint32_t i = 0; i < draft->declaration_count && error; i++)
        suggestion_offer(&suggestion, draft->declarations[i].family.source->key.text);
    if (draft->resolver->depth > 1)
        diag_help(error, "edges stay within one graph; put this 'after' on the node that holds it");
    diag_suggest(error, &suggestion);
}

// Leaves `syntax` NULL where a guard says no.
static bool apply_guards(Reference *reference) {
    while (reference->syntax && reference->syntax->kind == EXPR_CHOICE) {
        Number guard;
        if (!reader_evaluate_number(reference->draft->reader, reference->scalar, reference->syntax->operand[1], &guard))
            return false;
        reference->syntax = reference->syntax->operand[number_is_true(guard) ? 0 : 2];
    }
    return true;
}

// The port and the type each follow from the other, unless the port is launch_order.
static bool read_kind(Reader *reader, const Value *const *found, EdgeKind *kind) {
    int is_programmatic = false;
    if (!read_word(reader, found[TYPE], TYPE_WORDS, "type of edge", &is_programmatic))
        return false;
    int port = is_programmatic ? PORT_PROGRAMMATIC : PORT_DEFAULT;
    if (!read_word(reader, found[PORT], PORT_WORDS, "port", &port))
        return false;
    *kind = edge_kind((Port)port, is_programmatic);
    if (!found[TYPE] || edge_is_programmatic(*kind) == is_programmatic)
        return true;
    diag_help(diag_error(reader->diags, DIAG_NOT_ALLOWED, found[TYPE]->place,
                         "CUDA does not allow the type %s with the port %s", TYPE_WORDS[is_programmatic].name,
                         PORT_WORDS[port].name),
              "only the port launch_order takes either type");
    return false;
}

static bool read_item(GraphDraft *draft, const Declaration *declaration, const Value *item) {
    Reader *reader = draft->reader;
    const Value *found[KEY_COUNT] = {item};
    EdgeKind kind = EDGE_FULL;
    if (item->kind == VALUE_MAP &&
        !(keys_read(item, &(KeyQuery){"an edge", item->place, EDGE_KEYS, found}, reader->diags) &&
          read_kind(reader, found, &kind)))
        return false;
    arena_reset(reader->scratch);
    Reference reference;
    reference.draft = draft;
    reference.scalar = found[NODE];
    reference.syntax = read_syntax(reader, found[NODE]);
    reference.kind = kind;
    if (!reference.syntax || !reader_spend(reader, 1, item->place) || !apply_guards(&reference))
        return false;
    if (!reference.syntax)
        return true;
    if (!reader_subscripts(reader, reference.scalar, reference.syntax, &reference.subscripts))
        return false;
    const Declaration *target = draft_find(draft, reference.subscripts.name->name);
    if (!target)
        report_unknown(&reference);
    if (!target || target->family.has_failed)
        return false;
    reference.target = &target->family;
    if (kind != EDGE_FULL && (target->type != NODE_KERNEL || declaration->type != NODE_KERNEL)) {
        diag_error(reader->diags, DIAG_NOT_ALLOWED, item->place, "a %s edge must join two kernel nodes",
                   EDGE_NAMES[kind]);
        return false;
    }
    if (reference.subscripts.count > target->family.rank) {
        diag_error(reader->diags, DIAG_BOUNDS, item->place, "'%s' has %u index%s, not %u",
                   reference.subscripts.name->name, target->family.rank, target->family.rank == 1 ? "" : "es",
                   reference.subscripts.count);
        return false;
    }
    return target->family.rank ? add_range(&reference, 0, 0) : add_edges(&reference, 0, 1);
}

static void read_declaration(GraphDraft *draft, const Declaration *declaration) {
    const uint32_t item_count = tree_item_count(declaration->after);
    g_autofree bool *has_failed = NULL;
    g_auto(Cursor) cursor;
    cursor_open(&cursor, draft->reader, declaration);
    while (cursor_next(&cursor)) {
        for (uint32_t i = 0; i < item_count; i++) {
            const uint32_t mark = diag_count(draft->reader->diags);
            if ((has_failed && has_failed[i]) || read_item(draft, declaration, tree_item(declaration->after, i)))
                continue;
            has_failed = has_failed ? has_failed : g_new0(bool, item_count);
            has_failed[i] = draft->reader->plan->is_partial = true;
            draft_blame(draft, mark, declaration, cursor.index);
        }
        draft->first_edge[cursor.instance + 1] = draft->edges->len;
    }
}

typedef struct {
    uint32_t seen_by;  // the instance that reached it last, plus 1
    uint32_t position; // of that edge
} Visit;

// An instance that `when` leaves out passes on its own edges. Of two edges between one pair, the one that waits for
// more stays.
static void add_inherited(const GraphDraft *draft, uint32_t instance, Visit *visits, GArray *stack, GArray *edges) {
    for (uint32_t at = draft->first_edge[instance + 1]; at-- > draft->first_edge[instance];)
        g_array_append_val(stack, g_array_index(draft->edges, Edge, at));
    while (stack->len) {
        const Edge edge = g_array_index(stack, Edge, --stack->len);
        const bool is_live = *draft_node(draft, edge.from) != NONE;
        Visit *visit = &visits[edge.from];
        if (visit->seen_by == instance + 1) {
            if (is_live && edge.kind < g_array_index(edges, Edge, visit->position).kind)
                g_array_index(edges, Edge, visit->position).kind = edge.kind;
            continue;
        }
        *visit = (Visit){instance + 1, edges->len};
        if (is_live) {
            g_array_append_val(edges, edge);
            continue;
        }
        for (uint32_t at = draft->first_edge[edge.from + 1]; at-- > draft->first_edge[edge.from];)
            g_array_append_val(stack, ((Edge){g_array_index(draft->edges, Edge, at).from, EDGE_FULL}));
        reader_spend(draft->reader, 1 + draft->first_edge[edge.from + 1] - draft->first_edge[edge.from],
                     draft_declaration(draft, instance)->family.source->key.place);
    }
}

void draft_read_edges(GraphDraft *draft) {
    const uint32_t count = draft->nodes->len;
    draft->first_edge = g_new0(uint32_t, count + 1);
    for (uint32_t i = 0; i < draft->declaration_count; i++)
        read_declaration(draft, &draft->declarations[i]);
    if (!draft->edges->len)
        return;

    g_autofree Visit *visits = g_new0(Visit, count);
    g_autoptr(GArray) stack = g_array_new(false, false, sizeof(Edge));
    GArray *edges = g_array_sized_new(false, false, sizeof(Edge), draft->edges->len);
    uint32_t *first_edge = g_new0(uint32_t, count + 1);
    for (uint32_t instance = 0; instance < count && !draft->reader->is_exhausted; instance++) {
        if (*draft_node(draft, instance) != NONE)
            add_inherited(draft, instance, visits, stack, edges);
        first_edge[instance + 1] = edges->len;
        if (draft->reader->plan->edges->len + edges->len > LIMIT_EDGES)
            reader_exhaust(draft->reader, draft_declaration(draft, instance)->family.source->key.place, LIMIT_EDGES,
                           "edges");
    }
    g_array_unref(draft->edges);
    g_free(draft->first_edge);
    draft->edges = edges;
    draft->first_edge = first_edge;
}
