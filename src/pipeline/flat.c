#include "flat.h"

Plan *plan_again(const Workload *workload, const Stage *stage, PlanPurpose purpose, uint64_t launch) {
    Plan *plan = plan_resolve(stage->root, purpose, launch, NULL, workload->diags);
    plan_request(plan, workload->compiler);
    plan_bind(plan, workload->diags);
    const Plan *analysed = purpose == PURPOSE_LAUNCH ? stage->launch_plans->pdata[launch] : stage->plan;
    g_array_append_vals(plan->races, analysed->races->data, analysed->races->len);
    return plan;
}

static void add_launches(Expansion *expansion, const Workload *workload, const Stage *stage, const PlanEdit *edit) {
    for (uint32_t launch = 0; launch < stage->launch_plans->len; launch++) {
        g_autoptr(Plan) plan = plan_again(workload, stage, PURPOSE_LAUNCH, launch);
        if (edit)
            edit->apply(plan, edit->context);
        expansion_add_launch(expansion, plan);
    }
}

void expand_later_plans(Expansion *expansion, const Workload *workload, const PlanEdit *edit) {
    add_launches(expansion, workload, workload->first, edit);
    for (uint32_t i = 0; i < workload->updates->len; i++) {
        const PlannedUpdate *update = &g_array_index(workload->updates, PlannedUpdate, i);
        const bool is_dropped = i + 1 < workload->updates->len && update[1].from != update->to;
        g_autoptr(Plan) plan = plan_again(workload, update->to, PURPOSE_UPDATE, 0);
        if (edit)
            edit->apply(plan, edit->context);
        expansion_add_stage(expansion, plan, update->step, is_dropped);
        add_launches(expansion, workload, update->to, edit);
    }
}
