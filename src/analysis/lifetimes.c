// Graph memory: each use after its alloc and before its free, one free, and none left for the next launch to trip on.
#include "checks.h"
#include "facts.h"

#include "expr/formula.h"
#include "nodes/nodes.h"

// One run of an alloc node.
typedef struct {
    uint32_t alloc; // steps
    uint32_t free;  // or NONE
} Allocation;

typedef struct {
    uint32_t step;
    uint32_t allocation;
} Use;

typedef struct {
    Timeline *timeline;
    const Plan *plan;
    bool is_whole;
    GArray *allocations;
    GArray *uses;
    uint32_t *current;    // by buffer: its latest allocation plus 1, or 0
    GHashTable *reported; // the sources of nodes that have had an error
    Place reader;         // of the `expect` or `save` at hand
    Diagnostics *diags;
} Ledger;

static Allocation *current_allocation(const Ledger *ledger, uint32_t buffer) {
    const uint32_t number = ledger->current[buffer];
    return number ? &g_array_index(ledger->allocations, Allocation, number - 1) : NULL;
}

// A disabled node counts: the driver judges its addresses when it is added, and an update may enable it.
static const Node *node_at(const Ledger *ledger, uint32_t step) {
    return timeline_any_node(ledger->timeline, step);
}

typedef enum {
    NEEDS_ALLOC, // a use or a free must follow the alloc
    NEEDS_LIFE,  // a use must come before the free
    NEEDS_FREE,  // an alloc that runs again must follow the free
} Need;

static void report_disorder(const Ledger *ledger, Need need, uint32_t step, uint32_t other_step) {
    const Node *node = node_at(ledger, step);
    const Node *other = node_at(ledger, other_step);
    g_autofree char *path = node_path(ledger->plan, node);
    g_autofree char *other_path = node_path(ledger->plan, other);
    const char *memory = plan_buffer(ledger->plan, other->buffer)->name;
    const uint32_t first = need == NEEDS_LIFE ? step : other_step;
    const uint32_t second = need == NEEDS_LIFE ? other_step : step;
    const bool is_reversed = timeline_precedes(ledger->timeline, second, first);
    const char *verb = node->type == NODE_FREE ? "frees" : "uses";
    Diagnostic *error = NULL;
    if (need == NEEDS_ALLOC)
        error = diag_error(ledger->diags, DIAG_LIFETIME, node_place(node), "'%s' %s '%s' %s", path, verb, memory,
                           is_reversed ? "before it is allocated" : "without waiting for it to be allocated");
    else if (need == NEEDS_LIFE)
        error = diag_error(ledger->diags, DIAG_LIFETIME, node_place(node), "'%s' uses '%s' %s '%s' %s", path, memory,
                           is_reversed ? "after" : "while", other_path, is_reversed ? "has freed it" : "may free it");
    else
        error = diag_error(ledger->diags, DIAG_LIFETIME, node_place(node),
                           "'%s' is allocated again without waiting for '%s' to free it", path, other_path);
    diag_note(diag_node(error, path), node_place(other), "it is %s here", need == NEEDS_ALLOC ? "allocated" : "freed");
    if (is_reversed)
        return;
    g_autofree char *advice = ordering_advice(ledger->plan, node_at(ledger, first), node_at(ledger, second), node);
    diag_help(error, "%s", advice);
}

static void require(const Ledger *ledger, Need need, uint32_t step, uint32_t other) {
    const Pair *source = node_at(ledger, step)->source;
    if (g_hash_table_contains(ledger->reported, source) ||
        (need == NEEDS_LIFE ? timeline_precedes(ledger->timeline, step, other)
                            : timeline_precedes(ledger->timeline, other, step)))
        return;
    g_hash_table_add(ledger->reported, (gpointer)source);
    report_disorder(ledger, need, step, other);
}

static void require_freed(const Ledger *ledger, const Allocation *allocation, const char *occasion) {
    const Node *node = node_at(ledger, allocation->alloc);
    const Graph *root = root_graph(ledger->plan, node);
    if (allocation->free != NONE || !ledger->is_whole || root->flags & FLAG_AUTO_FREE || root->role == GRAPH_SETUP)
        return;
    const char *name = plan_buffer(ledger->plan, node->buffer)->name;
    Diagnostic *error = diag_error(ledger->diags, DIAG_LIFETIME, node_place(node),
                                   "'%s' is never freed, so CUDA would refuse %s", name, occasion);
    diag_help(diag_node(error, name), "add a free node, or the flag auto_free_on_launch");
}

static void enter_alloc(Ledger *ledger, uint32_t step) {
    const uint32_t buffer = node_at(ledger, step)->buffer;
    const Allocation *before = current_allocation(ledger, buffer);
    if (before)
        require_freed(ledger, before, "its graph's next turn in 'launch'");
    if (before && before->free != NONE)
        require(ledger, NEEDS_FREE, step, before->free);
    g_array_append_val(ledger->allocations, ((Allocation){step, NONE}));
    ledger->current[buffer] = ledger->allocations->len;
}

static void enter_free(const Ledger *ledger, uint32_t step) {
    const Node *node = node_at(ledger, step);
    Allocation *allocation = current_allocation(ledger, node->buffer);
    if (!allocation)
        return;
    if (allocation->free == NONE) {
        allocation->free = step;
        require(ledger, NEEDS_ALLOC, step, allocation->alloc);
        return;
    }
    const Node *first = node_at(ledger, allocation->free);
    g_autofree char *path = node_path(ledger->plan, node);
    g_autofree char *first_path = node_path(ledger->plan, first);
    Diagnostic *error = diag_error(ledger->diags, DIAG_LIFETIME, node_place(node), "'%s' frees '%s' a second time",
                                   path, plan_buffer(ledger->plan, node->buffer)->name);
    if (first == node)
        diag_help(error, "its graph is launched twice, with no new allocation in between");
    else
        diag_note(error, node_place(first), "'%s' frees it too", first_path);
    diag_node(error, path);
}

// Allocs go first: a use or a free that does not wait for one may have the earlier step.
static void enter_pass(Ledger *ledger, const Pass *pass) {
    for (uint32_t step = pass->first_step; step < pass->end_step; step++)
        if (node_at(ledger, step) && node_at(ledger, step)->type == NODE_ALLOC)
            enter_alloc(ledger, step);
    g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
    for (uint32_t step = pass->first_step; step < pass->end_step; step++) {
        if (node_at(ledger, step) && node_at(ledger, step)->type == NODE_FREE)
            enter_free(ledger, step);
        timeline_accesses(ledger->timeline, step, accesses);
        if (node_at(ledger, step) && node_at(ledger, step)->is_disabled)
            node_accesses(ledger->plan, node_at(ledger, step), accesses);
        for (uint32_t i = 0; i < accesses->len; i++) {
            const uint32_t number = ledger->current[g_array_index(accesses, Access, i).view.buffer];
            if (number)
                g_array_append_val(ledger->uses, ((Use){step, number - 1}));
        }
    }
}

static void check_uses(const Ledger *ledger) {
    for (uint32_t i = 0; i < ledger->uses->len; i++) {
        const Use use = g_array_index(ledger->uses, Use, i);
        const Allocation *allocation = &g_array_index(ledger->allocations, Allocation, use.allocation);
        require(ledger, NEEDS_ALLOC, use.step, allocation->alloc);
        // A free that is itself out of place would make every use look wrong.
        if (allocation->free != NONE && timeline_precedes(ledger->timeline, allocation->alloc, allocation->free))
            require(ledger, NEEDS_LIFE, use.step, allocation->free);
    }
}

static void require_kept(const Ledger *ledger, uint32_t buffer) {
    const Allocation *allocation = current_allocation(ledger, buffer);
    if (!allocation || allocation->free == NONE)
        return;
    Diagnostic *error =
        diag_error(ledger->diags, DIAG_LIFETIME, ledger->reader, "'%s' is read after the run, when it has been freed",
                   plan_buffer(ledger->plan, buffer)->name);
    diag_help(error, "copy it to a buffer before the free, or drop the free");
    diag_note(error, node_place(node_at(ledger, allocation->free)), "it is freed here");
}

static void require_load_kept(const ExprLoad *load, void *ledger) {
    require_kept(ledger, load->array);
}

static void check_formula(Ledger *ledger, const Expr *formula) {
    if (formula)
        formula_visit_loads(formula, require_load_kept, ledger);
}

static void check_results(Ledger *ledger) {
    const Plan *plan = ledger->plan;
    for (uint32_t i = 0; i < plan->expectations->len; i++) {
        const Expectation *expectation = plan_expectation(plan, i);
        const Contents *equals = &expectation->equals;
        ledger->reader = expectation->place;
        require_kept(ledger, expectation->view.buffer);
        check_formula(ledger, expectation->min);
        check_formula(ledger, expectation->max);
        check_formula(ledger, equals->kind == CONTENTS_FORMULA ? equals->formula : NULL);
        const uint64_t count = view_count(expectation->view, &plan_buffer(plan, expectation->view.buffer)->shape);
        for (uint64_t k = 0; equals->kind == CONTENTS_LIST && k < count; k++)
            check_formula(ledger, equals->list[k]);
    }
    for (uint32_t i = 0; i < plan->saves->len; i++) {
        ledger->reader = plan_save(plan, i)->place;
        require_kept(ledger, plan_save(plan, i)->view.buffer);
    }
}

void check_lifetimes(Timeline *timeline, bool is_whole, Diagnostics *diags) {
    const Plan *plan = timeline->plan;
    if (!plan->buffers->len || plan_buffer(plan, plan->buffers->len - 1)->memory != MEMORY_GRAPH ||
        timeline->is_cut_short)
        return;
    g_autoptr(GArray) allocations = g_array_new(false, false, sizeof(Allocation));
    g_autoptr(GArray) uses = g_array_new(false, false, sizeof(Use));
    g_autofree uint32_t *current = g_new0(uint32_t, plan->buffers->len);
    g_autoptr(GHashTable) reported = g_hash_table_new(NULL, NULL);
    Ledger ledger = {timeline, plan, is_whole, allocations, uses, current, reported, .diags = diags};
    for (uint32_t i = 0; i < timeline->passes->len; i++)
        enter_pass(&ledger, timeline_pass(timeline, i));
    check_uses(&ledger);
    check_results(&ledger);
    for (uint32_t buffer = 0; buffer < plan->buffers->len && plan->launches > 1; buffer++)
        if (current[buffer])
            require_freed(&ledger, current_allocation(&ledger, buffer), "the second of the 'launches'");
}
