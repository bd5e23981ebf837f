// Checks a file without a GPU, and reports a timeout for any command.
#include "pipeline/pipeline.h"

#include "base/temporary.h"
#include "base/watchdog.h"

#include <unistd.h>

typedef struct {
    Workload *workload;
    Printer *printer;
} Watched;

// The GPU cannot be asked where it is. The only loop or wait is the likely place, and the only node is the place.
static const Node *find_suspect(const Plan *plan) {
    const Node *suspect = NULL;
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        if (!node_is_loop(plan_node(plan, i)) && !node_waits(plan_node(plan, i)) && plan->nodes->len > 1)
            continue;
        if (suspect)
            return NULL;
        suspect = plan_node(plan, i);
    }
    return suspect;
}

static void report_timeout(const char *activity, void *context) {
    const Watched *watched = context;
    const Workload *workload = watched->workload;
    const Plan *plan = workload->first->plan;
    const Node *suspect = activity == ACTIVITY_RUN && !plan->updates->len ? find_suspect(plan) : NULL;
    g_autofree char *path = suspect ? node_path(plan, suspect) : NULL;
    g_autofree char *where = suspect ? g_strdup_printf("; it is likely in '%s'", path) : g_strdup("");
    Diagnostic *error =
        diag_error(workload->diags, DIAG_TIMEOUT, suspect ? node_place(suspect) : NOWHERE, "%s did not end within %s%s",
                   activity, format_time(workload->options->timeout_us).text, where);
    diag_help(diag_node(error, path), "if it only needs longer, raise --timeout; 0 is no limit");
    printer_add(watched->printer, watched->workload->result);
    printer_finish(watched->printer);
    temporary_remove_all();
    // Exit handlers would wait for the GPU.
    _exit(STATUS_TIMEOUT);
}

void pipeline_watch(Workload *workload, Printer *printer) {
    static Watched watched;
    watched = (Watched){workload, printer};
    watchdog_set(workload ? workload->options->timeout_us : 0, report_timeout, &watched);
}

void pipeline_check(const LoadOptions *options, Printer *printer) {
    g_autoptr(Workload) workload = workload_new(options);
    workload->result->is_static = true;
    pipeline_watch(workload, printer);
    workload_resolve(workload, NULL);
    if (workload_bind(workload, NULL))
        workload_prepare(workload);
    pipeline_watch(NULL, NULL);
    printer_add(printer, workload->result);
}
