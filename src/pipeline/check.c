#include "pipeline/check.h"

#include "base/watchdog.h"

#include <unistd.h>

typedef struct {
    Workload *workload;
    Printer *printer;
} Watched;

static void report_timeout(const char *activity, void *context) {
    const Watched *watched = context;
    Diagnostic *error = diag_error(watched->workload->diags, DIAG_TIMEOUT, NOWHERE, "%s did not end within %s",
                                   activity, format_time(watched->workload->options->timeout_us).text);
    diag_help(error, "if it only needs longer, raise --timeout; 0 is no limit");
    printer_add(watched->printer, watched->workload->result);
    printer_finish(watched->printer);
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
    if (workload_bind(workload, options->arch))
        workload_prepare(workload);
    pipeline_watch(NULL, NULL);
    printer_add(printer, workload->result);
}
