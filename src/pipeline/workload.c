// Loads a file and plans its updates, all without a GPU.
#include "pipeline/outputs.h"
#include "stages.h"

#include "base/clock.h"
#include "base/phase.h"
#include "base/watchdog.h"

#include <math.h>
#include <string.h>

static void planned_update_clear(gpointer data) {
    PlannedUpdate *update = data;
    g_clear_pointer(&update->prediction, prediction_free);
}

Workload *workload_new(const LoadOptions *options) {
    Workload *workload = g_new(Workload, 1);
    Diagnostics *diags = diagnostics_new(options->is_strict);
    *workload = (Workload){.options = options,
                           .diags = diags,
                           .result = result_new(options->path, diags),
                           .arena = arena_new(),
                           .compiler = compiler_new(diags),
                           .stages = g_ptr_array_new_with_free_func((GDestroyNotify)stage_free),
                           .symptoms.list = g_array_new(false, false, sizeof(Symptom)),
                           .updates = g_array_new(false, true, sizeof(PlannedUpdate))};
    g_array_set_clear_func(workload->updates, planned_update_clear);
    return workload;
}

void workload_free(Workload *workload) {
    if (!workload)
        return;
    g_array_unref(workload->updates);
    g_array_unref(workload->symptoms.list);
    g_ptr_array_unref(workload->stages);
    compiler_free(workload->compiler);
    arena_free(workload->arena);
    g_bytes_unref(workload->text);
    result_free(workload->result);
    diagnostics_free(workload->diags);
    g_free(workload);
}

static bool is_sound(const Workload *workload) {
    return workload->first && diag_status(workload->diags) != STATUS_BAD_INPUT && !workload->first->plan->is_partial;
}

// The time for loading leaves out that for compiling, so it is read from a clock that stands still meanwhile.
static double begin_loading(const Workload *workload) {
    const double compile_us = workload->result->setup_us[SETUP_COMPILE];
    return monotonic_us() - (isnan(compile_us) ? 0 : compile_us);
}

static void end_loading(const Workload *workload, double start) {
    result_add_setup(workload->result, SETUP_LOAD, start + monotonic_us() - begin_loading(workload));
}

static const Value *parse(Workload *workload, const char *path, GBytes *text) {
    return text ? tree_parse(workload->arena, strcmp(path, "-") == 0 ? "<stdin>" : path, text, workload->diags) : NULL;
}

bool workload_resolve(Workload *workload, GBytes *text) {
    PHASE("load");
    const LoadOptions *options = workload->options;
    const double start = begin_loading(workload);
    workload->text = text ? g_bytes_ref(text) : tree_read_file(options->path, NOWHERE, workload->diags);
    const Value *root = parse(workload, options->path, workload->text);
    if (root) {
        g_autoptr(GArray) peeks = g_array_new(false, false, sizeof(Peek));
        workload->overrides = overrides_read(workload->arena, options, root, peeks, workload->diags);
        root = overrides_apply(workload->arena, workload->overrides, root);
        workload->first = stage_resolve(workload, root, peeks);
        for (const char *const *file = options->update_files; file && *file; file++) {
            const UpdateStep step = {.file = *file, .declared = UPDATE_UNKNOWN};
            g_array_append_val(workload->first->plan->updates, step);
        }
        workload->result->plan = workload->first->plan;
        workload->result->graph = graph_summarize(workload->first->plan);
    }
    end_loading(workload, start);
    return is_sound(workload);
}

bool workload_bind(Workload *workload, const DeviceInfo *gpu) {
    const double start = begin_loading(workload);
    const LoadOptions *options = workload->options;
    const char *own = gpu ? arena_printf(workload->arena, "sm_%d%d", gpu->major, gpu->minor) : NULL;
    workload->gpu = gpu ? arena_copy(workload->arena, gpu, sizeof *gpu) : NULL;
    workload->arch = options->arch ? options->arch : own ? own : DEFAULT_ARCH;
    compiler_set_target(workload->compiler,
                        (Target){own, gpu ? gpu->driver_version : 0, options->arch != NULL, !options->is_for_any_gpu});
    if (workload->first) {
        stage_bind(workload, workload->first);
        check_outputs(workload, NULL, false);
        workload->result->graph.unjudged_nodes = workload->first->plan->unjudged_nodes;
    }
    end_loading(workload, start);
    return is_sound(workload) && !diag_error_count(workload->diags);
}

static bool has_room_for_update(const Workload *workload, const UpdateStep *step) {
    if (workload->update_bytes <= LIMIT_UPDATE_BYTES)
        return true;
    diag_help(diag_error(workload->diags, DIAG_LIMIT, step->place,
                         "the updates before this one already take the limit of %s to plan",
                         format_bytes(LIMIT_UPDATE_BYTES).text),
              "each update is planned ahead as a whole graph; spread the updates over several runs");
    return false;
}

static GBytes *read_update_file(const Workload *workload, const UpdateStep *step) {
    GHashTable *texts = step->place.source ? NULL : workload->options->update_texts;
    GBytes *known = texts ? g_hash_table_lookup(texts, step->file) : NULL;
    if (known)
        return g_bytes_ref(known);
    GBytes *text = tree_read_file(step->file, step->place, workload->diags);
    if (texts && text)
        g_hash_table_insert(texts, g_strdup(step->file), g_bytes_ref(text));
    return text;
}

static const Stage *make_update_stage(Workload *workload, const UpdateStep *step, const Stage *from) {
    if (!has_room_for_update(workload, step))
        return NULL;
    const size_t tree_bytes = arena_bytes(workload->arena);
    const uint64_t errors = diag_error_count(workload->diags);
    g_autoptr(GBytes) text = step->file ? read_update_file(workload, step) : NULL;
    const Value *root =
        step->file ? parse(workload, step->file, text) : plan_patch(workload->arena, from->root, step->patch);
    if (!root)
        return NULL;
    if (step->file)
        root = overrides_apply(workload->arena, workload->overrides, root);
    Stage *stage = stage_resolve(workload, root, NULL);
    if (diag_error_count(workload->diags) == errors && !plan_has_same_context(from->plan, stage->plan))
        diag_help(diag_error(workload->diags, DIAG_NOT_ALLOWED, step->place,
                             "an update cannot change 'limits' or 'partitions'"),
                  "they belong to the context; --sweep gives each point its own");
    stage_bind(workload, stage);
    if (diag_error_count(workload->diags) == errors)
        stage_prepare(workload, stage);
    workload->update_bytes +=
        arena_bytes(workload->arena) - tree_bytes + (text ? g_bytes_get_size(text) : 0) + plan_bytes(stage->plan);
    for (uint32_t i = 0; i < stage->launch_plans->len; i++)
        workload->update_bytes += plan_bytes(stage->launch_plans->pdata[i]);
    return diag_error_count(workload->diags) == errors ? stage : NULL;
}

static const char *keep(const Workload *workload, const char *text) {
    return text ? arena_strdup(workload->result->arena, text) : NULL;
}

static void record_prediction(const Workload *workload, const PlannedUpdate *update, UpdateOutcome *outcome) {
    const Prediction *prediction = update->prediction;
    outcome->predicted = prediction->result;
    outcome->node = keep(workload, prediction->node);
    outcome->from_node = keep(workload, prediction->from_node);
    outcome->reason = keep(workload, prediction->reason);
    outcome->help = keep(workload, prediction->help);
    outcome->file = diag_source_path(workload->diags, prediction->place.source);
    outcome->line = prediction->place.line;
}

static void add_outcome(const Workload *workload, const UpdateStep *step) {
    UpdateOutcome *outcome = result_add_update(workload->result);
    const char *name = step->name ? step->name : step->file;
    outcome->name = name ? name : arena_printf(workload->result->arena, "update %u", workload->result->updates->len);
    outcome->method = step->method;
}

const PlannedUpdate *workload_plan_update(Workload *workload, uint32_t index, const Stage *from,
                                          const Plan *instantiated) {
    PlannedUpdate *update = &g_array_index(workload->updates, PlannedUpdate, index);
    if (update->from == from && update->instantiated == instantiated)
        return update;
    update->step = plan_update(workload->first->plan, index);
    if (index == workload->result->updates->len)
        add_outcome(workload, update->step);
    UpdateOutcome *outcome = workload->result->updates->pdata[index];
    if (update->from != from && !(update->to && update->step->file)) {
        const uint32_t mark = diag_count(workload->diags);
        update->to = make_update_stage(workload, update->step, from);
        g_autofree char *context_note = g_strdup_printf("this is so after '%s'", outcome->name);
        if (!update->step->file)
            explain_diagnostics(workload->diags, mark, update->step->place, context_note);
    }
    update->from = from;
    update->instantiated = instantiated;
    planned_update_clear(update);
    if (update->to) {
        update->prediction = predict_update(instantiated, stage_live_plan(from), stage_live_plan(update->to),
                                            update->step->method, workload->diags);
        record_prediction(workload, update, outcome);
    }
    return update;
}

static void warn_of_other_result(const Workload *workload, const PlannedUpdate *update) {
    const Prediction *prediction = update->prediction;
    const UpdateResult declared = update->step->declared;
    if (declared == UPDATE_UNKNOWN || prediction->result == UPDATE_UNKNOWN || declared == prediction->result)
        return;
    Diagnostic *warning =
        diag_warning(workload->diags, DIAG_UPDATE, update->step->declared_place, "this update will give %s, not %s%s%s",
                     update_result_name(prediction->result), update_result_name(declared),
                     prediction->reason ? ": " : "", prediction->reason ? prediction->reason : "");
    diag_node(warning, prediction->node);
    if (prediction->help)
        diag_help(warning, "%s", prediction->help);
}

static void plan_updates(Workload *workload) {
    const Stage *stage = workload->first;
    const Plan *instantiated = stage_live_plan(stage);
    g_array_set_size(workload->updates, workload->first->plan->updates->len);
    for (uint32_t i = 0; i < workload->updates->len; i++) {
        const PlannedUpdate *update = workload_plan_update(workload, i, stage, instantiated);
        if (!update->to)
            return;
        warn_of_other_result(workload, update);
        const bool is_refused = update_will_be_refused(update);
        if (is_refused && update->step->keeps_on_failure)
            continue;
        stage = update->to;
        if (is_refused || (stage->plan->each_launch && stage->plan->each_launch_method == METHOD_REINSTANTIATE))
            instantiated = stage_live_plan(stage);
    }
}

uint32_t workload_most_unjudged(const Workload *workload, uint32_t first_stage) {
    uint32_t most = 0;
    for (uint32_t i = first_stage; i < workload->stages->len; i++) {
        const Stage *stage = workload->stages->pdata[i];
        for (uint32_t k = 0; k < stage_plan_count(stage); k++)
            most = MAX(most, stage_plan(stage, k)->unjudged_nodes);
    }
    return most;
}

bool workload_prepare(Workload *workload) {
    const double start = begin_loading(workload);
    const uint64_t errors = diag_error_count(workload->diags);
    stage_prepare(workload, workload->first);
    if (diag_error_count(workload->diags) == errors)
        plan_updates(workload);
    // Updates and launches may read more files.
    if (workload->updates->len || workload->first->launch_plans->len)
        check_outputs(workload, NULL, false);
    GraphSummary *graph = &workload->result->graph;
    const uint32_t unjudged = workload_most_unjudged(workload, 0);
    graph->unjudged_nodes = MAX(graph->unjudged_nodes, unjudged);
    end_loading(workload, start);
    workload->is_prepared = !diag_error_count(workload->diags);
    return workload->is_prepared;
}

bool workload_load(Workload *workload, GBytes *text, const DeviceInfo *gpu) {
    workload_resolve(workload, text);
    return workload_bind(workload, gpu) && workload_prepare(workload);
}

const Stage *workload_find_stage(const Workload *workload, const Plan *plan) {
    for (uint32_t i = 0; i < workload->stages->len; i++)
        if (((const Stage *)workload->stages->pdata[i])->plan == plan)
            return workload->stages->pdata[i];
    return workload->first;
}

const Stage *workload_stage_after(const Workload *workload, uint32_t update) {
    const UpdateAction action = ((const UpdateOutcome *)workload->result->updates->pdata[update])->action;
    return action == ACTION_UPDATED || action == ACTION_REINSTANTIATED
               ? g_array_index(workload->updates, PlannedUpdate, update).to
               : NULL;
}

bool workload_open_host_modules(Workload *workload) {
    const uint64_t errors = diag_error_count(workload->diags);
    const double start = monotonic_us();
    watchdog_begin("building host modules");
    compiler_open_host_modules(workload->compiler);
    watchdog_end();
    result_add_setup(workload->result, SETUP_COMPILE, start);
    for (; workload->opened_stages < workload->stages->len; workload->opened_stages++) {
        const Stage *stage = workload->stages->pdata[workload->opened_stages];
        plan_check_host_functions(stage->plan, workload->diags);
        for (uint32_t i = 0; i < stage->launch_plans->len; i++)
            plan_check_host_functions(stage->launch_plans->pdata[i], workload->diags);
    }
    return diag_error_count(workload->diags) == errors;
}
