// Writes all the plans of a workload as one flat file, and makes sure that the file can be read.
#include "pipeline/workload.h"

#include "emit/emit.h"
#include "plan/builder.h"

static Plan *copy_unchanged(const Plan *plan, G_GNUC_UNUSED const void *context) {
    g_auto(PlanBuilder) builder = builder_copy(plan);
    return builder.plan;
}

static FlatStage flat_stage(const Stage *stage, PlanRewrite *rewrite, const void *context) {
    const FlatStage flat = {rewrite(stage->plan, context), g_ptr_array_new_with_free_func((GDestroyNotify)plan_free)};
    for (uint32_t i = 0; i < stage->launch_plans->len; i++)
        g_ptr_array_add(flat.launches, rewrite(stage->launch_plans->pdata[i], context));
    return flat;
}

GBytes *workload_to_yaml(const Workload *workload, const char *folder, PlanRewrite *rewrite, const void *context,
                         Diagnostics *diags) {
    return stage_to_yaml(workload->first, (const PlannedUpdate *)workload->updates->data, workload->updates->len,
                         &(YamlOptions){folder}, rewrite, context, diags);
}

GBytes *stage_to_yaml(const Stage *stage, const PlannedUpdate *updates, uint32_t update_count,
                      const YamlOptions *options, PlanRewrite *rewrite, const void *context, Diagnostics *diags) {
    const uint32_t count = update_count + 1;
    g_autofree FlatStage *stages = g_new(FlatStage, count);
    rewrite = rewrite ? rewrite : copy_unchanged;
    stages[0] = flat_stage(stage, rewrite, context);
    for (uint32_t i = 1; i < count; i++) {
        const PlannedUpdate *update = &updates[i - 1];
        stages[i] = flat_stage(update->to, rewrite, context);
        stages[i].step = update->step;
        stages[i].is_dropped = i + 1 < count && update[1].from != update->to;
    }
    GString *text = stages_to_yaml(stages, count, options, diags);
    for (uint32_t i = 0; i < count; i++) {
        plan_free(stages[i].plan);
        g_ptr_array_unref(stages[i].launches);
    }
    return text ? g_string_free_to_bytes(text) : NULL;
}

GBytes *stage_alone_to_yaml(const Stage *stage, Diagnostics *diags) {
    return stage_to_yaml(stage, NULL, 0, &(YamlOptions){0}, NULL, NULL, diags);
}

bool workload_can_read_back(const Workload *workload, GBytes *flat, const char *path) {
    const LoadOptions options = {.path = path, .arch = workload->options->arch, .is_for_any_gpu = true};
    g_autoptr(Workload) again = workload_new(&options);
    if (workload_load(again, flat, workload->gpu))
        return true;
    const Diagnostic *cause = diag_first_error(again->diags);
    diag_error(workload->diags, cause->code, NOWHERE, "the flat file could not be read back: %s", cause->message);
    return false;
}
