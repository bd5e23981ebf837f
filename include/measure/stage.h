// The file as it is at first, or as an update step leaves it.
#pragma once

#include "analysis/analyse.h"

typedef struct {
    const Value *root;
    Plan *plan;
    GPtrArray *launch_plans;   // Plan: with `each_launch`, one for each launch of a run; else none
    GPtrArray *launch_changes; // Prediction: what leads to each of these from the one before, and from last to first
} Stage;

// The plan that the executable graph has between runs.
static inline const Plan *stage_live_plan(const Stage *stage) {
    return stage->launch_plans->len ? stage->launch_plans->pdata[stage->launch_plans->len - 1] : stage->plan;
}

// The plans that a run launches: one, or one for each launch.
static inline uint32_t stage_plan_count(const Stage *stage) {
    return MAX(stage->launch_plans->len, 1);
}

static inline const Plan *stage_plan(const Stage *stage, uint32_t index) {
    return stage->launch_plans->len ? stage->launch_plans->pdata[index] : stage->plan;
}
