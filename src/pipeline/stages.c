// Resolves, binds and analyses the plans of one stage and its launches.
#include "stages.h"

#include "base/clock.h"
#include "base/phase.h"
#include "base/terminal.h"
#include "base/watchdog.h"

// What a plan takes in memory besides its nodes, counted in nodes.
enum { PLAN_WEIGHT = 20 };

Stage *stage_resolve(Workload *workload, const Value *root, const GArray *peeks) {
    Stage *stage = g_new(Stage, 1);
    *stage = (Stage){root,
                     peeks ? plan_resolve_file(root, peeks, workload->diags)
                           : plan_resolve(root, PURPOSE_UPDATE, NULL, workload->diags),
                     g_ptr_array_new_with_free_func((GDestroyNotify)plan_free),
                     g_ptr_array_new_with_free_func((GDestroyNotify)prediction_free)};
    g_ptr_array_add(workload->stages, stage);
    return stage;
}

void stage_free(Stage *stage) {
    g_ptr_array_unref(stage->launch_changes);
    g_ptr_array_unref(stage->launch_plans);
    plan_free(stage->plan);
    g_free(stage);
}

void explain_diagnostics(Diagnostics *diags, uint32_t mark, Place place, const char *context_note) {
    for (; mark < diag_count(diags); mark++)
        if (!diag_at(diags, mark)->note)
            diag_note(diag_at(diags, mark), place, "%s", context_note);
}

static void compile(Workload *workload) {
    PHASE("compile");
    const double start = monotonic_us();
    watchdog_begin("compiling");
    compiler_build(workload->compiler, workload->arch);
    watchdog_end();
    result_add_setup(workload->result, SETUP_COMPILE, start);
}

void stage_bind(Workload *workload, Stage *stage) {
    plan_request(stage->plan, workload->compiler);
    compile(workload);
    plan_bind(stage->plan, workload->diags);
    stage->plan->will_be_observed = workload->options->will_observe && stage == workload->first;
    analyse(stage->plan, NULL, workload->diags);
}

static void explain_launch(const Workload *workload, const Stage *stage, uint32_t mark, uint32_t launch) {
    if (mark == diag_count(workload->diags))
        return;
    g_autofree char *context_note = g_strdup_printf("this is so in launch %u", launch);
    explain_diagnostics(workload->diags, mark, stage->plan->each_launch->place, context_note);
}

static void resolve_launches(Workload *workload, Stage *stage) {
    const Plan *base = stage->plan;
    const uint64_t errors = diag_error_count(workload->diags);
    uint64_t steps = 0;
    uint64_t weight = 0;
    for (uint32_t launch = 0; launch < base->launches && diag_error_count(workload->diags) == errors; launch++) {
        const uint32_t mark = diag_count(workload->diags);
        const Value *root = base->launch_patches
                                ? plan_patch(workload->arena, stage->root, &base->launch_patches[launch])
                                : stage->root;
        Plan *plan = plan_resolve_launch(stage->root, root, launch, &steps, workload->diags);
        g_ptr_array_add(stage->launch_plans, plan);
        plan_request(plan, workload->compiler);
        explain_launch(workload, stage, mark, launch);
        weight += MAX(plan->nodes->len, PLAN_WEIGHT);
        if (MAX(weight, base->launches * PLAN_WEIGHT) > LIMIT_NODES)
            diag_help(diag_error(workload->diags, DIAG_LIMIT, base->each_launch->place,
                                 "%s launches come to more than the limit of %s nodes",
                                 format_count(base->launches).text, format_count(LIMIT_NODES).text),
                      "each launch is planned ahead, and counts as at least %d nodes; use fewer launches", PLAN_WEIGHT);
        progress_show("planning each launch", (double)launch / (double)base->launches);
    }
}

// What a run sets up once must suit all of its launches.
static void require_same_resources(const Plan *base, const Plan *plan, Diagnostics *diags) {
    const uint32_t count = plan_declared_buffers(base);
    if (count != plan_declared_buffers(plan) || base->semaphores->len != plan->semaphores->len ||
        base->streams->len != plan->streams->len) {
        diag_help(diag_error(diags, DIAG_NOT_ALLOWED, base->each_launch->place,
                             "a launch cannot add or remove a buffer, a semaphore or a stream"),
                  "they carry on from launch to launch; declare them all in the file itself");
        return;
    }
    if (!plan_has_same_context(plan, base))
        diag_error(diags, DIAG_NOT_ALLOWED, base->each_launch->place,
                   "a launch cannot change 'limits' or 'partitions'");
    for (uint32_t i = 0; i < count; i++)
        if (!buffer_keeps_address(base, plan_buffer(base, i), plan, plan_buffer(plan, i)))
            diag_help(diag_error(diags, DIAG_NOT_ALLOWED, plan_buffer(base, i)->place,
                                 "'each_launch' changes the size or the place of '%s'", plan_buffer(base, i)->name),
                      "buffers carry on from launch to launch; make it as large as it gets, and pass a view of it");
}

static void bind_launches(Workload *workload, Stage *stage) {
    const uint64_t errors = diag_error_count(workload->diags);
    compile(workload);
    for (uint32_t launch = 0; launch < stage->launch_plans->len; launch++) {
        Plan *plan = stage->launch_plans->pdata[launch];
        const uint32_t mark = diag_count(workload->diags);
        plan_bind(plan, workload->diags);
        plan->will_be_observed = stage->plan->will_be_observed;
        analyse(plan, launch ? stage->launch_plans->pdata[launch - 1] : NULL, workload->diags);
        if (diag_error_count(workload->diags) == errors)
            require_same_resources(stage->plan, plan, workload->diags);
        explain_launch(workload, stage, mark, launch);
        if (diag_error_count(workload->diags) != errors)
            return;
        plan_add_condition_kernels(plan);
    }
}

static void predict_launches(Workload *workload, Stage *stage) {
    const UpdateMethod method = stage->plan->each_launch_method;
    const Plan *old = stage_live_plan(stage);
    for (uint32_t launch = 0; launch < stage->launch_plans->len && method != METHOD_REINSTANTIATE; launch++) {
        const Plan *new = stage->launch_plans->pdata[launch];
        Prediction *change = predict_update(stage_live_plan(stage), old, new, method, workload->diags);
        g_ptr_array_add(stage->launch_changes, change);
        old = new;
        if (change->result == UPDATE_SUCCESS || change->result == UPDATE_UNKNOWN)
            continue;
        Diagnostic *error = diag_error(workload->diags, DIAG_NOT_ALLOWED, change->place,
                                       "the method '%s' cannot make the change for launch %u: %s",
                                       METHOD_WORDS[method].name, launch, change->reason);
        diag_help(diag_node(error, change->node), "'method: reinstantiate' can make any change");
        return;
    }
}

void stage_prepare(Workload *workload, Stage *stage) {
    static void (*const STEPS[])(Workload *, Stage *) = {resolve_launches, bind_launches, predict_launches};
    plan_add_condition_kernels(stage->plan);
    const uint64_t errors = diag_error_count(workload->diags);
    for (size_t i = 0; i < G_N_ELEMENTS(STEPS) && stage->plan->each_launch; i++)
        if (diag_error_count(workload->diags) == errors)
            STEPS[i](workload, stage);
}
