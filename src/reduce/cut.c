// Makes the plans and the text of a candidate from the original's.
#include "reducer.h"

#include "plan/builder.h"

#include <string.h>

static uint32_t add_slot(GHashTable *slots, char *name) {
    uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(slots, name));
    known = known ? known : g_hash_table_size(slots) + 1;
    g_hash_table_insert(slots, name, GUINT_TO_POINTER(known));
    return known - 1;
}

static void assign_plan(const Reducer *reducer, const Plan *plan) {
    uint32_t *slots = ARENA_NEW(reducer->arena, uint32_t, plan->nodes->len + 1);
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        slots[i] = add_slot(reducer->node_slots, node_path(plan, plan_node(plan, i)));
    for (uint32_t i = 0; i < plan->buffers->len; i++)
        add_slot(reducer->buffer_slots, g_strdup(plan_buffer(plan, i)->name));
    g_hash_table_insert(reducer->plan_slots, (gpointer)plan, slots);
}

void slots_assign(Reducer *reducer) {
    for (uint32_t s = 0; s < reducer->workload->stages->len; s++) {
        const Stage *stage = reducer->workload->stages->pdata[s];
        assign_plan(reducer, stage->plan);
        for (uint32_t i = 0; i < stage->launch_plans->len; i++) {
            assign_plan(reducer, stage->launch_plans->pdata[i]);
            g_hash_table_insert(reducer->plan_stages, stage->launch_plans->pdata[i], (gpointer)stage);
        }
    }
    g_ptr_array_set_size(reducer->originals, (int)g_hash_table_size(reducer->buffer_slots));
    g_ptr_array_set_size(reducer->written, (int)g_hash_table_size(reducer->buffer_slots));
}

const uint32_t *node_slots(const Reducer *reducer, const Plan *plan) {
    return g_hash_table_lookup(reducer->plan_slots, plan);
}

uint32_t buffer_slot(const Reducer *reducer, const Buffer *buffer) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(reducer->buffer_slots, buffer->name)) - 1;
}

Cut cut_new(const Reducer *reducer) {
    const Workload *workload = reducer->workload;
    const Cut cut = {workload->first,
                     .update_count = workload->updates->len,
                     .launch = ALL_LAUNCHES,
                     .is_removed = g_new0(bool, g_hash_table_size(reducer->node_slots) + 1),
                     .lifted = NONE,
                     .is_dropped = g_new0(bool, reducer->originals->len + 1),
                     .dumps = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)};
    g_ptr_array_set_size(cut.dumps, (int)reducer->originals->len);
    return cut;
}

static gpointer share_bytes(gconstpointer bytes, G_GNUC_UNUSED gpointer unused) {
    return bytes ? g_bytes_ref((GBytes *)bytes) : NULL;
}

Cut cut_copy(const Reducer *reducer, const Cut *cut) {
    Cut copy = *cut;
    copy.is_removed = g_memdup2(cut->is_removed, g_hash_table_size(reducer->node_slots) + 1);
    copy.is_dropped = g_memdup2(cut->is_dropped, cut->dumps->len + 1);
    copy.dumps = g_ptr_array_copy(cut->dumps, share_bytes, NULL);
    copy.kept = cut->kept ? g_array_copy(cut->kept) : NULL;
    return copy;
}

void cut_clear(Cut *cut) {
    g_clear_pointer(&cut->is_removed, g_free);
    g_clear_pointer(&cut->is_dropped, g_free);
    g_clear_pointer(&cut->dumps, g_ptr_array_unref);
    g_clear_pointer(&cut->kept, g_array_unref);
}

const Plan *cut_base(const Cut *cut) {
    return stage_plan(cut->stage, cut->launch == ALL_LAUNCHES ? 0 : (uint32_t)cut->launch);
}

void cut_isolate(const Reducer *reducer, Cut *cut, uint32_t node) {
    const Plan *plan = cut_base(cut);
    const uint32_t *slots = node_slots(reducer, plan);
    memset(cut->is_removed, true, g_hash_table_size(reducer->node_slots));
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        for (uint32_t outer = i; outer != NONE; outer = node_holder(plan, plan_node(plan, outer)))
            cut->is_removed[slots[i]] &= outer != node;
    cut->lifted = slots[node];
    cut->update_count = 0;
}

typedef struct {
    const Reducer *reducer;
    const Cut *cut;
    const char *data_folder; // NULL to leave the buffers as they are
    const char *comment;
    bool *has_failed;
} Cutting;

static void narrow_to_element(const Plan *plan, const Symptom *symptom, Expectation *expectation) {
    const uint32_t unit = dtype_size(plan_buffer(plan, expectation->view.buffer)->dtype);
    if (dtype_size(symptom->dtype) < unit)
        return;
    expectation->view = (View){expectation->view.buffer, 0, symptom->offset / unit,
                               (symptom->offset + dtype_size(symptom->dtype)) / unit};
    const Expr *expected = arena_copy(plan->arena, &(Expr){EXPR_NUMBER, .number = symptom->expected}, sizeof(Expr));
    const bool has_value = expectation->equals.kind != CONTENTS_NONE;
    const bool is_above = number_to_real(symptom->value) > number_to_real(symptom->expected);
    if (has_value)
        expectation->equals = (Contents){CONTENTS_FORMULA, expectation->place, .formula = expected};
    expectation->min = has_value || is_above ? NULL : expected;
    expectation->max = has_value || !is_above ? NULL : expected;
}

// The plan of one launch has no expectations of its own, so it gets those of its stage.
static void choose_expectations(const Cutting *cutting, Plan *plan, bool is_whole_run) {
    const Reducer *reducer = cutting->reducer;
    const Cut *cut = cutting->cut;
    const Plan *own = cut->stage->plan;
    if (is_whole_run && cut->launch != ALL_LAUNCHES && cut->stage->launch_plans->len &&
        plan->buffers->len == own->buffers->len)
        g_array_append_vals(plan->expectations, own->expectations->data, own->expectations->len);
    for (uint32_t i = plan->expectations->len; i-- > 0;) {
        const View view = plan_expectation(plan, i)->view;
        const Buffer *buffer = plan_buffer(plan, view.buffer);
        const uint64_t element = reducer->symptom.offset / dtype_size(buffer->dtype);
        const bool is_failing =
            buffer_slot(reducer, buffer) == reducer->symptom.buffer && element >= view.first && element < view.end;
        if (cut->expectations == EXPECT_NONE || (cut->expectations != EXPECT_ALL && !is_failing))
            g_array_remove_index(plan->expectations, i);
        else if (cut->expectations == EXPECT_ELEMENT)
            narrow_to_element(plan, &reducer->symptom, plan_expectation(plan, i));
    }
    memset(plan->work, 0, sizeof plan->work);
    for (uint32_t i = 0; i < reducer->own_expectations->len; i++) {
        Expectation expectation = g_array_index(reducer->own_expectations, Expectation, i);
        const uint32_t slot = expectation.view.buffer;
        for (expectation.view.buffer = 0; buffer_slot(reducer, plan_buffer(plan, expectation.view.buffer)) != slot;)
            expectation.view.buffer++;
        if (expectation.equals.kind == CONTENTS_FILE) {
            DataFile *file = ARENA_COPY(plan->arena, expectation.equals.file);
            file->path =
                arena_printf(plan->arena, "%s/%s", cutting->data_folder ? cutting->data_folder : "", file->path);
            expectation.equals.file = file;
        }
        g_array_append_val(plan->expectations, expectation);
    }
}

// A node stays if one that stays has its handle. A free goes with its alloc. The caller frees the table.
static bool *choose_nodes(const Cutting *cutting, const PlanBuilder *builder, const uint32_t *slots) {
    const Plan *plan = builder->plan;
    bool *is_removed = g_new0(bool, plan->nodes->len + 1);
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        Node *node = plan_node(plan, i);
        if (slots[node->origin] == cutting->cut->lifted) {
            node->graph = MAIN_GRAPH;
            node->edge_count = 0;
        }
        is_removed[i] =
            cutting->cut->is_removed[slots[node->origin]] ||
            (node_holder(plan, plan_node(plan, i)) != NONE && is_removed[node_holder(plan, plan_node(plan, i))]);
    }
    for (bool has_restored = plan->conditionals->len || plan->device_nodes->len; has_restored;) {
        const PlanUses uses = builder_find_uses(builder, is_removed);
        has_restored = false;
        for (uint32_t i = 0; i < plan->nodes->len; i++) {
            const Node *node = plan_node(plan, i);
            const bool is_named = node->type == NODE_CONDITIONAL
                                      ? uses.handles[node->conditional->handle]
                                      : node->type == NODE_KERNEL && node->kernel->device_node &&
                                            uses.device_nodes[node->kernel->device_node - 1];
            for (uint32_t outer = i; is_named && outer != NONE; outer = node_holder(plan, plan_node(plan, outer))) {
                has_restored |= is_removed[outer];
                is_removed[outer] = false;
            }
        }
    }
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        if (plan_node(plan, i)->type == NODE_FREE)
            is_removed[i] |= is_removed[plan_buffer(plan, plan_node(plan, i)->buffer)->node];
    return is_removed;
}

// The graph memory of an alloc node that goes becomes an ordinary buffer.
static void choose_buffers(const Cutting *cutting, const PlanBuilder *builder, const bool *is_removed) {
    static const Expr ZERO = {EXPR_NUMBER};
    const Plan *plan = builder->plan;
    bool *is_used = builder_find_uses(builder, is_removed).buffers;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const uint32_t symbol = is_removed[i] ? NONE : node_symbol(plan_node(plan, i));
        const Accesses variables = symbol == NONE ? (Accesses){0} : plan_symbol(plan, symbol)->variable_accesses;
        for (uint32_t k = 0; k < variables.count; k++)
            is_used[MIN(variables.items[k].view.buffer, plan->buffers->len)] = true;
    }
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        const Buffer *buffer = plan_buffer(plan, i);
        is_used[i] |= buffer->node == NONE && !cutting->cut->is_dropped[buffer_slot(cutting->reducer, buffer)];
        if (is_used[i] && buffer->alias)
            is_used[plan_find_buffer(plan, buffer->alias)] = true;
    }
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        Buffer *buffer = plan_buffer(plan, i);
        if (!is_used[i])
            builder_remove_buffer(builder, i);
        else if (buffer->node != NONE && is_removed[buffer->node])
            *buffer = (Buffer){buffer->name,   buffer->place, buffer->dtype,
                               buffer->shape,  MEMORY_DEVICE, {CONTENTS_FORMULA, .formula = &ZERO},
                               .symbol = NONE, .node = NONE};
    }
}

static void drop_idle_graphs(Plan *plan) {
    for (uint32_t i = plan->launch->len; i-- > 0;)
        if (!plan_graph(plan, plan_launch(plan, i)->graph)->node_count)
            g_array_remove_index(plan->launch, i);
    bool has_semaphores = false;
    bool has_partitions = false;
    for (uint32_t i = 0; i < plan->graphs->len; i++)
        plan_graph(plan, i)->is_launched = false;
    if (!plan->launch->len)
        g_array_append_val(plan->launch, (Launch){MAIN_GRAPH});
    for (uint32_t i = 0; i < plan->launch->len; i++)
        plan_graph(plan, plan_launch(plan, i)->graph)->is_launched = true;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        const Node *node = plan_node(plan, i);
        has_semaphores |= node->type == NODE_SEMAPHORE_SIGNAL || node->type == NODE_SEMAPHORE_WAIT;
        has_partitions |= node->partition != 0;
    }
    g_array_set_size(plan->semaphores, has_semaphores ? plan->semaphores->len : 0);
    g_array_set_size(plan->partitions, has_partitions ? plan->partitions->len : 0);
    if (plan->setup != NONE && !plan_graph(plan, plan->setup)->node_count)
        plan->setup = NONE;
}

// Modules of relocatable device code that are linked with each other have one image in common.
static void add_linked_modules(const Plan *plan, bool *is_used) {
    g_autoptr(GHashTable) images = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < plan->builtin_module; i++)
        for (uint32_t k = 0; is_used[i] && module_image(plan_module(plan, i)->module, k); k++)
            g_hash_table_add(images, (gpointer)module_image(plan_module(plan, i)->module, k));
    for (uint32_t i = 0; i < plan->builtin_module; i++)
        for (uint32_t k = 0; module_image(plan_module(plan, i)->module, k); k++)
            is_used[i] |= g_hash_table_contains(images, module_image(plan_module(plan, i)->module, k));
}

static void drop_unused_modules(const PlanBuilder *builder) {
    const Plan *plan = builder->plan;
    g_autofree bool *is_used = g_new0(bool, plan->modules->len);
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        if (node_symbol(plan_node(plan, i)) != NONE)
            is_used[plan_symbol(plan, node_symbol(plan_node(plan, i)))->module] = true;
    for (uint32_t i = 0; i < plan->buffers->len; i++)
        if (plan_buffer(plan, i)->symbol != NONE)
            is_used[plan_symbol(plan, plan_buffer(plan, i)->symbol)->module] = true;
    add_linked_modules(plan, is_used);
    for (uint32_t i = plan->builtin_module; i-- > 0;)
        if (!is_used[i])
            builder_remove_module(builder, i);
}

static void fill_buffers(const Cutting *cutting, Plan *plan) {
    for (uint32_t i = 0; i < plan_declared_buffers(plan); i++) {
        Buffer *buffer = plan_buffer(plan, i);
        *cutting->has_failed |=
            !buffer_set_init(cutting->reducer, cutting->cut, buffer, cutting->data_folder, plan->arena);
        buffer->name = flat_buffer_name(cutting->reducer, buffer);
    }
}

// A run starts from the `init` of its stage, whatever the params of a launch would make of that.
static void take_stage_init(const Stage *stage, const Plan *plan) {
    for (uint32_t i = 0; stage && i < plan_declared_buffers(plan); i++)
        if (plan_buffer(plan, i)->dtype == plan_buffer(stage->plan, i)->dtype)
            plan_buffer(plan, i)->init = plan_buffer(stage->plan, i)->init;
}

static Plan *apply_cut(const Plan *original, const void *context) {
    const Cutting *cutting = context;
    const Cut *cut = cutting->cut;
    g_auto(PlanBuilder) builder = builder_copy(original);
    Plan *plan = builder.plan;
    plan->comment = cutting->comment;
    take_stage_init(g_hash_table_lookup(cutting->reducer->plan_stages, original), plan);
    g_array_set_size(plan->saves, 0);
    if (cut->launch != ALL_LAUNCHES) {
        plan->launches = 1;
        plan->each_launch = plan->launch_patches = NULL;
    }
    if (cut->lifted != NONE)
        g_array_set_size(plan->launch, 0);
    choose_expectations(cutting, plan, original == cut_base(cut));
    g_autofree bool *is_removed = choose_nodes(cutting, &builder, node_slots(cutting->reducer, original));
    choose_buffers(cutting, &builder, is_removed);
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        if (is_removed[i])
            builder_remove_node(&builder, i);
    builder_finish(&builder);
    drop_idle_graphs(plan);
    if (cut->drops_modules)
        drop_unused_modules(&builder);
    if (cutting->data_folder)
        fill_buffers(cutting, plan);
    return plan;
}

Plan *cut_plan(const Reducer *reducer, const Cut *cut) {
    return apply_cut(cut_base(cut), &(Cutting){reducer, cut});
}

Plan *cut_stage_plan(const Reducer *reducer, const Cut *cut, uint32_t updates) {
    if (!updates)
        return cut_plan(reducer, cut);
    const Stage *stage = g_array_index(reducer->workload->updates, PlannedUpdate, cut->first_update + updates - 1).to;
    return apply_cut(stage->plan, &(Cutting){reducer, cut});
}

GBytes *cut_text(const Reducer *reducer, const Cut *cut, const char *folder, const char *data_folder,
                 const char *comment) {
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    const Stage single = {.plan = (Plan *)cut_base(cut), .launch_plans = none};
    const PlannedUpdate *updates =
        cut->update_count ? &g_array_index(reducer->workload->updates, PlannedUpdate, cut->first_update) : NULL;
    bool is_raw = false;
    for (uint32_t i = 0; i < single.plan->buffers->len; i++)
        is_raw |= plan_buffer(single.plan, i)->address && plan_buffer(single.plan, i)->dtype == DTYPE_U8;
    bool has_failed = false;
    g_autoptr(GBytes) text = stage_to_yaml(cut->launch == ALL_LAUNCHES ? cut->stage : &single, updates,
                                           cut->update_count, &(YamlOptions){folder, is_raw}, apply_cut,
                                           &(Cutting){reducer, cut, data_folder, comment, &has_failed}, reducer->diags);
    return has_failed ? NULL : g_steal_pointer(&text);
}
