// A plan from text that has no error. It is resolved and not bound.
#pragma once

#include "plan/resolve.h"
#include "yaml_fixture.h"

typedef struct {
    Parsed parsed;
    Plan *plan;
} Planned;

static inline Planned plan_text(const char *text) {
    Planned planned = {parse(text)};
    planned.plan = plan_resolve(planned.parsed.root, PURPOSE_FILE, NULL, planned.parsed.diags);
    diag_print(planned.parsed.diags, stderr);
    g_assert_cmpuint(diag_error_count(planned.parsed.diags), ==, 0);
    return planned;
}

static inline void planned_clear(Planned *planned) {
    plan_free(planned->plan);
    parsed_clear(&planned->parsed);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Planned, planned_clear)
