// Reports a profile from invented times, so that all but CUPTI is tested without a GPU.
// Usage: invented_profile FILE text|json TRACE [PATH START_US END_US]...
#include "pipeline/workload.h"
#include "report/report.h"

#include <stdlib.h>
#include <string.h>

static const Node *node_named(const Plan *plan, const char *name) {
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        g_autofree char *path = node_path(plan, plan_node(plan, i));
        if (strcmp(path, name) == 0)
            return plan_node(plan, i);
    }
    g_error("there is no node '%s'", name);
}

static uint64_t nanoseconds(const char *microseconds) {
    return 1000 * strtoull(microseconds, NULL, 10);
}

int main(int argc, char **argv) {
    g_assert(argc % 3 == 1 && argc > 1);
    const LoadOptions options = {argv[1]};
    g_autoptr(Workload) workload = workload_new(&options);
    Result *result = workload->result;
    if (workload_resolve(workload, NULL) && workload_bind(workload, NULL) && workload_prepare(workload)) {
        g_autoptr(GArray) executions = g_array_new(false, false, sizeof(NodeExecution));
        for (char **word = argv + 4; *word; word += 3)
            g_array_append_val(executions, ((NodeExecution){result->plan, node_named(result->plan, word[0]),
                                                            nanoseconds(word[1]), nanoseconds(word[2])}));
        result->passes.profile = profile_new(result->plan, executions);
        profile_sum_up(result->passes.profile);
        g_autoptr(Trace) trace = trace_new(argv[3], (const char *const[]){NULL});
        trace_add(trace, result, NULL);
    }
    Printer *printer = printer_new((ReportOptions){strcmp(argv[2], "json") == 0 ? REPORT_JSON : REPORT_TEXT}, NULL);
    printer_add(printer, result);
    return (int)printer_finish(printer);
}
