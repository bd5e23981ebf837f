// Applies each update on the GPU, and holds the answer against the prediction.
#include "pipeline/pipeline.h"

#include "base/phase.h"
#include "gpu/build.h"

static bool ask_driver(const Runner *runner, const PlannedUpdate *update, const Buffers *buffers,
                       UpdateAnswer *answer) {
    const Plan *plan = stage_live_plan(update->to);
    if (update->prediction->is_withheld) {
        *answer = (UpdateAnswer){UPDATE_NOT_SUPPORTED};
        return true;
    }
    if (update->step->method == METHOD_GRAPH)
        return exec_update_graphs(runner->exec, buffers, plan, update->prediction, answer);
    g_autoptr(NodeChanges) changes = node_changes_new(runner->exec, NULL, buffers, plan, update->prediction);
    return changes && exec_update_nodes(runner->exec, changes, answer);
}

static const char *path_of(const Plan *plan, const Node *node, Arena *arena) {
    char *path = node_path(plan, node);
    arena_adopt(arena, path);
    return path;
}

// The explanation comes from the prediction, so it stands only as far as the driver bears that out.
static void record_answer(const Result *result, const PlannedUpdate *update, const UpdateAnswer *answer,
                          UpdateOutcome *outcome) {
    const Plan *plan = stage_live_plan(update->to);
    outcome->result = answer->result;
    outcome->cuda_error = answer->error == CUDA_SUCCESS ? NULL : driver_error_name(answer->error);
    outcome->build_us = answer->build_us;
    outcome->update_us = answer->update_us;
    const bool is_open = outcome->predicted == UPDATE_UNKNOWN && answer->result != UPDATE_SUCCESS;
    if (answer->result != outcome->predicted && !(is_open && outcome->reason)) {
        const Place place = answer->node ? node_place(answer->node) : update->step->place;
        const bool is_refused = answer->result != UPDATE_SUCCESS;
        outcome->node = outcome->from_node = outcome->help = NULL;
        outcome->file = is_refused ? diag_source_path(result->diags, place.source) : NULL;
        outcome->line = is_refused ? place.line : 0;
        outcome->reason = is_refused
                              ? arena_printf(result->arena, "%s gave %s, and comparing the graphs does not show why",
                                             answer->call, driver_error_name(answer->error))
                              : NULL;
    }
    if (answer->node)
        outcome->node = path_of(plan, answer->node, result->arena);
    if (answer->from_node)
        outcome->from_node = path_of(plan, answer->from_node, result->arena);
}

static void require_declared(const UpdateStep *step, const UpdateOutcome *outcome, Diagnostics *diags) {
    if (step->declared == UPDATE_UNKNOWN || step->declared == outcome->result)
        return;
    Diagnostic *error = diag_error(diags, DIAG_UPDATE, step->declared_place, "'%s' gave %s, not %s%s%s", outcome->name,
                                   update_result_name(outcome->result), update_result_name(step->declared),
                                   outcome->reason ? ": " : "", outcome->reason ? outcome->reason : "");
    diag_node(error, outcome->node);
    if (outcome->help)
        diag_help(error, "%s", outcome->help);
}

static bool price_instantiation(const Buffers *buffers, const Stage *stage, UpdateOutcome *outcome) {
    g_autoptr(Exec) exec = exec_new(buffers, stage_live_plan(stage), EXEC_TO_IDLE);
    if (exec)
        outcome->instantiate_us = exec->times.instantiate_us;
    return exec;
}

static bool apply(Workload *workload, Runner *runner, const PlannedUpdate *update, UpdateOutcome *outcome) {
    PHASE("update");
    Device *device = runner->device;
    const Plan *plan = update->to->plan;
    if (!features_require(device, plan) || !buffers_fit(device, plan) || !runner_reset(runner, false))
        return false;
    g_autoptr(Buffers) buffers = buffers_new(device, plan, runner->buffers);
    UpdateAnswer answer;
    if (device->symptoms)
        device->symptoms->plan = plan;
    if (!buffers || !warm_up_calls(buffers, update->to) || !ask_driver(runner, update, buffers, &answer))
        return false;
    record_answer(workload->result, update, &answer, outcome);
    require_declared(update->step, outcome, workload->diags);
    const UpdateAction action = answer.result == UPDATE_SUCCESS  ? ACTION_UPDATED
                                : update->step->keeps_on_failure ? ACTION_KEPT
                                                                 : ACTION_REINSTANTIATED;
    bool ok = action == ACTION_REINSTANTIATED || price_instantiation(buffers, update->to, outcome);
    if (action == ACTION_KEPT) {
        // The calls that went through cannot all be undone, so the old graph is made again.
        ok = ok && runner_load(runner, runner->stage, runner->buffers) &&
             (!answer.is_partial || runner_instantiate(runner));
    } else {
        ok = ok && runner_load(runner, update->to, g_steal_pointer(&buffers)) &&
             (action == ACTION_UPDATED || runner_instantiate(runner));
    }
    if (ok && action == ACTION_REINSTANTIATED)
        outcome->instantiate_us = runner->exec->times.instantiate_us;
    outcome->action = ok ? action : ACTION_NONE;
    return ok;
}

bool run_updates(Workload *workload, Runner *runner, const RunOptions *options) {
    for (uint32_t i = 0; i < workload->updates->len; i++) {
        const PlannedUpdate *update = workload_plan_update(workload, i, runner->stage, runner->exec->instantiated);
        UpdateOutcome *outcome = workload->result->updates->pdata[i];
        g_autofree char *after = g_strdup_printf(" after '%s'", outcome->name);
        runner->will_be_updated = i + 1 < workload->updates->len;
        if (!update->to || !workload_open_host_modules(workload) || !apply(workload, runner, update, outcome) ||
            !outcome_check(runner, after, &outcome->outcome, &(double){0}) ||
            !outcome_time(runner, options, after, workload->result->arena, &outcome->outcome))
            return false;
    }
    return true;
}
