// A workload as flat YAML.
#pragma once

#include "pipeline/workload.h"
#include "plan/resolve.h"
#include "report/expand.h"

// Changes each plan before it is written.
typedef struct {
    void (*apply)(Plan *plan, const void *context);
    const void *context;
} PlanEdit;

// A stage's plan as it is before it gets its condition kernels. The caller frees it.
Plan *plan_again(const Workload *workload, const Stage *stage, PlanPurpose purpose, uint64_t launch);
// Adds all but the first plan of a workload that is prepared: those of its launches and updates. `edit` may be NULL.
void expand_later_plans(Expansion *expansion, const Workload *workload, const PlanEdit *edit);
