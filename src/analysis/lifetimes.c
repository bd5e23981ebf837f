// Checks the lifetimes of graph memory. Each use comes after the alloc and before the free, there is at most one free,
// and the memory is freed before its alloc node runs again.
#include "checks.h"

#include "expr/formula.h"
#include "nodes/nodes.h"

// One run of an alloc node.
typedef struct {
    uint32_t alloc;   // steps
    uint32_t free;    // or NONE
    uint32_t renewal; // the alloc's next run, if auto_free_on_launch frees the memory for it; or NONE
} AllocationSteps;

typedef struct {
    uint32_t step;
    uint32_t allocation;
} Use;

typedef struct {
    Timeline *timeline;
    const Plan *plan;
    bool knows_all_frees;
    GArray *allocations;  // AllocationSteps
    GArray *uses;         // Use
    uint32_t *current;    // by buffer: its latest allocation plus 1, or 0
    GHashTable *reported; // the sources of nodes that have had an error
    Place reader;         // of the `expect` or `save` at hand
    Diagnostics *diags;
} Lifetimes;

static AllocationSteps *current_allocation(const Lifetimes *lifetimes, uint32_t buffer) {
    const uint32_t number = lifetimes->current[buffer];
    return number ? &g_array_index(lifetimes->allocations, AllocationSteps, number - 1) : NULL;
}

// A disabled node counts: the driver judges its addresses when it is added, and an update may enable it.
static const Node *node_at(const Lifetimes *lifetimes, uint32_t step) {
    return timeline_any_node(lifetimes->timeline, step);
}

typedef enum {
    NEEDS_ALLOC, // a use or a free must follow the alloc
    NEEDS_LIFE,  // a use must come before the free
    NEEDS_FREE,  // an alloc that runs again must follow the free
} LifetimeRule;

static void report_disorder(const Lifetimes *lifetimes, LifetimeRule need, uint32_t step, uint32_t other_step) {
    const Node *node = node_at(lifetimes, step);
    const Node *other = node_at(lifetimes, other_step);
    g_autofree char *path = node_path(lifetimes->plan, node);
    g_autofree char *other_path = node_path(lifetimes->plan, other);
    const char *memory = plan_buffer(lifetimes->plan, other->buffer)->name;
    const uint32_t first = need == NEEDS_LIFE ? step : other_step;
    const uint32_t second = need == NEEDS_LIFE ? other_step : step;
    const bool is_reversed = timeline_precedes(lifetimes->timeline, second, first);
    const char *verb = node->type == NODE_FREE ? "frees" : "uses";
    Diagnostic *error = NULL;
    if (need == NEEDS_ALLOC)
        error = diag_error(lifetimes->diags, DIAG_LIFETIME, node_place(node), "'%s' %s '%s' %s", path, verb, memory,
                           is_reversed ? "before it is allocated" : "without waiting for it to be allocated");
    else if (other->type == NODE_ALLOC)
        error = diag_error(lifetimes->diags, DIAG_LIFETIME, node_place(node),
                           "'%s' uses '%s' while the next launch of '%s' may free it", path, memory,
                           root_graph(lifetimes->plan, other)->name);
    else if (need == NEEDS_LIFE)
        error = diag_error(lifetimes->diags, DIAG_LIFETIME, node_place(node), "'%s' uses '%s' %s '%s' %s", path, memory,
                           is_reversed ? "after" : "while", other_path, is_reversed ? "has freed it" : "may free it");
    else
        error = diag_error(lifetimes->diags, DIAG_LIFETIME, node_place(node),
                           "'%s' is allocated again without waiting for '%s' to free it", path, other_path);
    diag_note(diag_node(error, path), node_place(other), "it is %s here",
              other->type == NODE_ALLOC ? "allocated" : "freed");
    if (is_reversed)
        return;
    g_autofree char *advice =
        ordering_advice(lifetimes->plan, node_at(lifetimes, first), node_at(lifetimes, second), node);
    diag_help(error, "%s", advice);
}

static void require(const Lifetimes *lifetimes, LifetimeRule need, uint32_t step, uint32_t other) {
    const Pair *source = node_at(lifetimes, step)->source;
    if (g_hash_table_contains(lifetimes->reported, source) ||
        (need == NEEDS_LIFE ? timeline_precedes(lifetimes->timeline, step, other)
                            : timeline_precedes(lifetimes->timeline, other, step)))
        return;
    g_hash_table_add(lifetimes->reported, (gpointer)source);
    report_disorder(lifetimes, need, step, other);
}

static void require_freed(const Lifetimes *lifetimes, const AllocationSteps *allocation, const char *occasion) {
    const Node *node = node_at(lifetimes, allocation->alloc);
    const Graph *root = root_graph(lifetimes->plan, node);
    if (allocation->free != NONE || !lifetimes->knows_all_frees || root->flags & FLAG_AUTO_FREE ||
        root->role == GRAPH_SETUP)
        return;
    const char *name = plan_buffer(lifetimes->plan, node->buffer)->name;
    Diagnostic *error = diag_error(lifetimes->diags, DIAG_LIFETIME, node_place(node),
                                   "'%s' is never freed, so CUDA would refuse %s", name, occasion);
    diag_help(diag_node(error, name), "add a free node, or the flag auto_free_on_launch");
}

static void enter_alloc(Lifetimes *lifetimes, uint32_t step) {
    const uint32_t buffer = node_at(lifetimes, step)->buffer;
    AllocationSteps *before = current_allocation(lifetimes, buffer);
    if (before && before->free == NONE && root_graph(lifetimes->plan, node_at(lifetimes, step))->flags & FLAG_AUTO_FREE)
        before->renewal = step;
    if (before)
        require_freed(lifetimes, before, "its graph's next turn in 'launch'");
    if (before && before->free != NONE)
        require(lifetimes, NEEDS_FREE, step, before->free);
    g_array_append_val(lifetimes->allocations, ((AllocationSteps){step, NONE, NONE}));
    lifetimes->current[buffer] = lifetimes->allocations->len;
}

static void enter_free(const Lifetimes *lifetimes, uint32_t step) {
    const Node *node = node_at(lifetimes, step);
    AllocationSteps *allocation = current_allocation(lifetimes, node->buffer);
    if (!allocation)
        return;
    if (allocation->free == NONE) {
        allocation->free = step;
        require(lifetimes, NEEDS_ALLOC, step, allocation->alloc);
        return;
    }
    const Node *first = node_at(lifetimes, allocation->free);
    g_autofree char *path = node_path(lifetimes->plan, node);
    g_autofree char *first_path = node_path(lifetimes->plan, first);
    Diagnostic *error = diag_error(lifetimes->diags, DIAG_LIFETIME, node_place(node), "'%s' frees '%s' a second time",
                                   path, plan_buffer(lifetimes->plan, node->buffer)->name);
    if (first == node)
        diag_help(error, "its graph is launched twice, with no new allocation in between");
    else
        diag_note(error, node_place(first), "'%s' frees it too", first_path);
    diag_node(error, path);
}

// Allocs go first: a use or a free that does not wait for one may have the earlier step.
static void enter_pass(Lifetimes *lifetimes, const Pass *pass) {
    for (uint32_t step = pass->first_step; step < pass->end_step; step++)
        if (node_at(lifetimes, step) && node_at(lifetimes, step)->type == NODE_ALLOC)
            enter_alloc(lifetimes, step);
    g_autoptr(GArray) accesses = g_array_new(false, false, sizeof(Access));
    for (uint32_t step = pass->first_step; step < pass->end_step; step++) {
        if (node_at(lifetimes, step) && node_at(lifetimes, step)->type == NODE_FREE)
            enter_free(lifetimes, step);
        timeline_accesses(lifetimes->timeline, step, accesses);
        if (node_at(lifetimes, step) && node_at(lifetimes, step)->is_disabled)
            node_accesses(lifetimes->plan, node_at(lifetimes, step), accesses);
        for (uint32_t i = 0; i < accesses->len; i++) {
            const uint32_t number = lifetimes->current[g_array_index(accesses, Access, i).view.buffer];
            if (number)
                g_array_append_val(lifetimes->uses, ((Use){step, number - 1}));
        }
    }
}

static void check_uses(const Lifetimes *lifetimes) {
    for (uint32_t i = 0; i < lifetimes->uses->len; i++) {
        const Use use = g_array_index(lifetimes->uses, Use, i);
        const AllocationSteps *allocation = &g_array_index(lifetimes->allocations, AllocationSteps, use.allocation);
        require(lifetimes, NEEDS_ALLOC, use.step, allocation->alloc);
        // A free that is itself out of place would make every use look wrong.
        if (allocation->free != NONE && timeline_precedes(lifetimes->timeline, allocation->alloc, allocation->free))
            require(lifetimes, NEEDS_LIFE, use.step, allocation->free);
        if (allocation->renewal != NONE)
            require(lifetimes, NEEDS_LIFE, use.step, allocation->renewal);
    }
}

static void require_kept(const Lifetimes *lifetimes, uint32_t buffer) {
    const AllocationSteps *allocation = current_allocation(lifetimes, buffer);
    if (!allocation || allocation->free == NONE)
        return;
    Diagnostic *error =
        diag_error(lifetimes->diags, DIAG_LIFETIME, lifetimes->reader,
                   "'%s' is read after the run, when it has been freed", plan_buffer(lifetimes->plan, buffer)->name);
    diag_help(error, "copy it to a buffer before the free, or drop the free");
    diag_note(error, node_place(node_at(lifetimes, allocation->free)), "it is freed here");
}

static void require_load_kept(const ExprLoad *load, void *lifetimes) {
    require_kept(lifetimes, load->array);
}

static void check_formula(Lifetimes *lifetimes, const Expr *formula) {
    if (formula)
        formula_visit_loads(formula, require_load_kept, lifetimes);
}

static void check_results(Lifetimes *lifetimes) {
    const Plan *plan = lifetimes->plan;
    for (uint32_t i = 0; i < plan->expectations->len; i++) {
        const Expectation *expectation = plan_expectation(plan, i);
        const Contents *equals = &expectation->equals;
        lifetimes->reader = expectation->place;
        require_kept(lifetimes, expectation->view.buffer);
        check_formula(lifetimes, expectation->min);
        check_formula(lifetimes, expectation->max);
        check_formula(lifetimes, equals->kind == CONTENTS_FORMULA ? equals->formula : NULL);
        const uint64_t count = expectation_count(expectation, plan_buffer(plan, expectation->view.buffer));
        for (uint64_t k = 0; equals->kind == CONTENTS_LIST && k < count; k++)
            check_formula(lifetimes, equals->list[k]);
    }
    for (uint32_t i = 0; i < plan->saves->len; i++) {
        lifetimes->reader = plan_save(plan, i)->place;
        require_kept(lifetimes, plan_save(plan, i)->view.buffer);
    }
}

void check_lifetimes(Timeline *timeline, bool knows_all_frees, Diagnostics *diags) {
    const Plan *plan = timeline->plan;
    const bool has_graph_memory = plan_declared_buffers(plan) < plan->buffers->len;
    if (!has_graph_memory || timeline->is_cut_short)
        return;
    g_autoptr(GArray) allocations = g_array_new(false, false, sizeof(AllocationSteps));
    g_autoptr(GArray) uses = g_array_new(false, false, sizeof(Use));
    g_autofree uint32_t *current = g_new0(uint32_t, plan->buffers->len);
    g_autoptr(GHashTable) reported = g_hash_table_new(NULL, NULL);
    Lifetimes lifetimes = {timeline, plan, knows_all_frees, allocations, uses, current, reported, .diags = diags};
    for (uint32_t i = 0; i < timeline->passes->len; i++)
        enter_pass(&lifetimes, timeline_pass(timeline, i));
    check_uses(&lifetimes);
    check_results(&lifetimes);
    for (uint32_t buffer = 0; buffer < plan->buffers->len && plan->launches > 1; buffer++)
        if (current[buffer])
            require_freed(&lifetimes, current_allocation(&lifetimes, buffer), "the second of the 'launches'");
}
