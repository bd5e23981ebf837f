// Resolves and analyses any bytes as a graph file. A sound one is drawn, and its flat form must expand to itself.
#include "../unit/invented_kernels.h"

#include "analysis/analyse.h"
#include "base/limits.h"
#include "emit/emit.h"

// A few bytes can ask for millions of nodes, which would only be slow.
enum { MOST_STEPS = 2000 };

// NULL if the text has no tree.
static Plan *load(Arena *arena, GBytes *text, uint64_t budget, Diagnostics *diags) {
    const Value *root = tree_parse(arena, "input", text, diags);
    if (!root)
        return NULL;
    uint64_t steps = LIMIT_VALUES - budget;
    Plan *plan = plan_resolve(root, PURPOSE_FILE, &steps, diags);
    bind_by_names(plan, diags);
    analyse(plan, NULL, diags);
    return plan;
}

static void check_flat_form(Arena *arena, const Plan *plan) {
    g_autoptr(GString) flat = plan_to_yaml(plan, &(YamlOptions){0}, NULL);
    g_autoptr(GBytes) text = g_bytes_new(flat->str, flat->len);
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    g_autoptr(Plan) again = load(arena, text, LIMIT_VALUES, diags);
    // Written out in place, graphs and names can nest deeper than a file may.
    if (diag_error_count(diags) && diag_at(diags, 0)->code == DIAG_LIMIT)
        return;
    if (diag_error_count(diags)) {
        diag_print(diags, stderr);
        g_error("the flat form is wrong:\n%s", flat->str);
    }
    g_assert_cmpuint(again->edges->len, ==, plan->edges->len);
    g_autoptr(GString) second = plan_to_yaml(again, &(YamlOptions){0}, NULL);
    g_assert_cmpstr(second->str, ==, flat->str);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(Diagnostics) diags = diagnostics_new(false);
    g_autoptr(GBytes) text = g_bytes_new(data, size);
    g_autoptr(Plan) plan = load(arena, text, MOST_STEPS, diags);
    FILE *nowhere = fopen("/dev/null", "we");
    diag_print(diags, nowhere);
    fclose(nowhere);
    if (diag_error_count(diags))
        return 0;
    g_assert_false(plan->is_partial);
    g_string_free(dot_source(plan, &(DotOptions){size % 2}), true);
    check_flat_form(arena, plan);
    plan_add_condition_kernels(plan);
    return 0;
}
