// Loads the original, has it reduced or one node cut out, and reports the outcome.
#include "reducer.h"

#include "base/clock.h"
#include "base/terminal.h"
#include "pipeline/outputs.h"

#include <errno.h>

static const char *const END_NAMES[] = {[ENDED_BY_BUDGET] = "budget", [ENDED_BY_SIGNAL] = "interrupt"};

static void print_reduction(const Result *result) {
    const Reducer *reducer = (const Reducer *)result->section;
    const GraphSize *before = &reducer->before;
    const GraphSize *after = &reducer->after;
    printf("\n  %s: %s\n", reducer->options->node ? "node" : "failure", printable(reducer->description));
    printf("  %s%s/graph.yaml%s has %s of %s node%s, %u of %u buffer%s, and %s of data files, from %s\n",
           terminal_style(stdout, STYLE_BOLD), printable(reducer->options->folder), terminal_style(stdout, STYLE_PLAIN),
           format_count(after->nodes).text, format_count(before->nodes).text, plural(before->nodes), after->buffers,
           before->buffers, plural(before->buffers), format_bytes(after->data_bytes).text,
           format_bytes(before->data_bytes).text);
    if (reducer->options->node)
        printf("  it passes its %u check%s\n", reducer->own_expectations->len, plural(reducer->own_expectations->len));
    else
        printf("  %u trial%s in %s%s\n", reducer->trial_count, plural(reducer->trial_count),
               format_time(reducer->time_us).text,
               reducer->end == ENDED_BY_BUDGET
                   ? "; --budget ended the search, and reducing the result goes on from here"
               : reducer->end == ENDED_BY_SIGNAL ? "; it was interrupted, and this is the best so far"
                                                 : "");
}

static json_t *size_json(const GraphSize *size) {
    return json_pack("{si si sI}", "nodes", (int)size->nodes, "buffers", (int)size->buffers, "data_bytes",
                     (json_int_t)size->data_bytes);
}

static json_t *reduction_json(const Result *result) {
    const Reducer *reducer = (const Reducer *)result->section;
    return json_pack("{so so so so si so ss?}", "output", json_text(reducer->options->folder), "failure",
                     json_text(reducer->options->node ? NULL : reducer->description), "before",
                     size_json(&reducer->before), "after", size_json(&reducer->after), "trials",
                     (int)reducer->trial_count, "time_us", json_time(reducer->time_us), "ended_by",
                     END_NAMES[reducer->end]);
}

// A graph that breaks one of CUDA's rules is whole, and can be reduced for that. Any other error is the file's.
static bool can_be_reduced(const Workload *workload, bool is_bound) {
    if (workload->is_prepared || is_bound || !workload->first || workload->first->plan->is_partial)
        return workload->is_prepared;
    const Plan *plan = workload->first->plan;
    bool is_whole = true;
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        is_whole &= !plan_node(plan, i)->has_failed;
    for (uint32_t i = 0; i < diag_count(workload->diags); i++) {
        const Diagnostic *diagnostic = diag_at(workload->diags, i);
        is_whole &= !diagnostic->is_error || diagnostic->code == DIAG_NOT_ALLOWED || diagnostic->code == DIAG_LIFETIME;
    }
    return is_whole;
}

static bool shrink(Reducer *reducer) {
    catch_interrupts();
    if (!find_failure(reducer))
        return false;
    shrink_nodes(reducer);
    shrink_data(reducer);
    return true;
}

static bool reduce(Reducer *reducer) {
    const ReduceOptions *options = reducer->options;
    g_autoptr(DraftFolder) draft = draft_folder_new(options->folder, options->replaces, reducer->diags);
    if (!draft || !draft_spares_inputs(draft, reducer->workload, reducer->diags))
        return false;
    g_autoptr(Temporary) folder = reducer->folder = temporary_folder();
    if (!folder) {
        diag_error(reducer->diags, DIAG_OUTPUT, NOWHERE, "cannot write in %s: %s", g_get_tmp_dir(), g_strerror(errno));
        return false;
    }
    slots_assign(reducer);
    reducer->best = cut_new(reducer);
    reducer->before = reducer->after = cut_size(reducer, &reducer->best);
    if (!(options->node ? extract_node : options->finds_nan ? extract_nan : shrink)(reducer))
        return false;
    reducer->after = cut_size(reducer, &reducer->best);
    return !diag_error_count(reducer->diags) && publish_best(reducer, draft);
}

void reduce_file(const LoadOptions *load, const ReduceOptions *options, Printer *printer) {
    const double start = monotonic_us();
    g_autoptr(Workload) workload = workload_new(load);
    g_autoptr(Device) device = device_find(options->device, NULL);
    Result *result = workload->result;
    result->is_static = true;
    workload_resolve(workload, NULL);
    const bool is_bound = workload_bind(workload, device ? &device->info : NULL);
    if (is_bound)
        workload_prepare(workload);
    if (options->node || options->finds_nan ? !workload->is_prepared : !can_be_reduced(workload, is_bound)) {
        printer_add(printer, result);
        return;
    }
    // What is wrong with the original is what it is reduced for, and no error of this command's.
    g_autoptr(Diagnostics) diags = result->diags = diagnostics_new(false);
    g_autoptr(GHashTable) node_slots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) plan_slots = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) plan_stages = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) buffer_slots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) originals = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(GPtrArray) written = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(GArray) expectations = g_array_new(false, false, sizeof(Expectation));
    Reducer reducer = {{"reduce", print_reduction, reduction_json},
                       options,
                       workload,
                       diags,
                       workload->arena,
                       workload->gpu,
                       .node_slots = node_slots,
                       plan_slots,
                       plan_stages,
                       buffer_slots,
                       originals,
                       written,
                       expectations,
                       .culprit = NO_MOMENT,
                       .pinned = {NONE, NONE},
                       .start_us = start};
    const bool is_written = reduce(&reducer);
    g_clear_pointer(&reducer.trials, trial_runner_free);
    cut_clear(&reducer.best);
    reducer.time_us = monotonic_us() - start;
    result->section = is_written ? &reducer.section : NULL;
    if (!is_written && !diag_error_count(diags))
        result->diags = workload->diags;
    progress_clear();
    printer_add(printer, result);
}
