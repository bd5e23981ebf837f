// Has each stage searched for the first NaN, and reports it.
#include "debug/debug.h"

static void report_nan(const Stage *stage, const Finding *finding, const char *after, Diagnostics *diags) {
    const Plan *plan = stage_plan(stage, finding->moment.id.plan);
    const Buffer *buffer = plan_buffer(plan, finding->buffer);
    const bool is_untyped = finding->dtype != buffer->dtype;
    const ByteRange range = {finding->buffer, (int64_t)finding->offset,
                             (int64_t)(finding->offset + dtype_size(finding->dtype))};
    g_autofree char *moment = moment_text(plan, &finding->moment);
    g_autofree char *element = byte_ranges_text(buffer, &range, 1);
    Diagnostic *error = diag_error(diags, DIAG_NAN, node_place(plan_node(plan, finding->moment.id.node)),
                                   "%s is the first to write a NaN%s: %s of them, from %s%s%s on", moment, after,
                                   format_count(finding->count).text, element, is_untyped ? ":" : "",
                                   is_untyped ? dtype_name(finding->dtype) : "");
    diag_moment(error, plan, &finding->moment);
    if (finding->stale_buffer != NONE)
        diag_help(error, "'%s' holds NaNs before the run, which the node may have read",
                  plan_buffer(stage->plan, finding->stale_buffer)->name);
    else
        diag_help(error, "'cugraphrun reduce FILE --find-nan%s%s -o DIR' cuts it out with its inputs",
                  is_untyped ? "=" : "", is_untyped ? dtype_name(finding->dtype) : "");
}

static NanOutcome count_buffers(const Plan *plan, DType untyped) {
    NanOutcome search = {0};
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        const bool is_searched = nan_dtype(plan_buffer(plan, i), untyped) != DTYPE_COUNT;
        search.buffers += is_searched;
        search.left_out += !is_searched && plan_buffer(plan, i)->dtype == DTYPE_U8;
    }
    return search;
}

bool search_for_nan(TrialRunner *runner, const Stage *stage, DType untyped, const char *after, Finding *finding,
                    Diagnostics *diags) {
    if (!count_buffers(stage->plan, untyped).buffers) {
        diag_help(diag_error(diags, DIAG_BAD_VALUE, NOWHERE,
                             "--find-nan has nothing to search%s: no buffer holds reals", after),
                  "say what the u8 buffers of a capture hold, as in --find-nan=bf16");
        return false;
    }
    g_autoptr(GBytes) flat = stage_alone_to_yaml(stage, diags);
    if (!flat)
        return false;
    const TrialOutcome outcome = trial_trace(runner, flat, &(Symptom){SYMPTOM_NAN, .dtype = untyped});
    *finding = outcome.finding;
    if (finding->kind == FINDING_STUCK) {
        const Plan *plan = stage_plan(stage, finding->moment.id.plan);
        g_autofree char *moment = moment_text(plan, &finding->moment);
        diag_error(diags, DIAG_NOT_ALLOWED, node_place(plan_node(plan, finding->moment.id.node)),
                   "--find-nan runs one node at a time, and got no further than %s%s", moment, after);
    } else if (finding->kind == FINDING_NONE) {
        diag_error(diags, outcome.code, NOWHERE, "the search for NaNs failed%s: %s", after, outcome.reason);
    }
    return finding->kind == FINDING_NODE || finding->kind == FINDING_NO_NODE;
}

static bool search_stage(const Workload *workload, TrialRunner *runner, const Stage *stage, DType untyped,
                         const char *after) {
    Finding finding;
    if (!search_for_nan(runner, stage, untyped, after, &finding, workload->diags))
        return false;
    if (finding.kind == FINDING_NODE) {
        report_nan(stage, &finding, after, workload->diags);
        workload->result->nan_search.has_found = true;
    }
    return true;
}

void find_nan(Workload *workload, const RunOptions *options) {
    NanOutcome *search = &workload->result->nan_search;
    *search = count_buffers(workload->first->plan, options->untyped);
    g_autoptr(TrialRunner) runner = trial_runner_new(trial_options(workload, options->device));
    bool ok = search_stage(workload, runner, workload->first, options->untyped, "");
    uint32_t stages = 1;
    for (uint32_t i = 0; i < workload->updates->len && ok && !search->has_found; i++) {
        const UpdateOutcome *update = workload->result->updates->pdata[i];
        const Stage *stage = workload_stage_after(workload, i);
        if (!stage)
            continue;
        g_autofree char *after = g_strdup_printf(" after '%s'", update->name);
        ok = search_stage(workload, runner, stage, options->untyped, after);
        stages++;
    }
    search->stages = ok ? stages : 0;
}
