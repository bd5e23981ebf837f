// Checks a file without a GPU, and reports a timeout for any command.
#include "pipeline/pipeline.h"

#include "base/temporary.h"
#include "base/watchdog.h"

#include <unistd.h>

typedef struct {
    Workload *workload;
    Printer *printer;
    const RunOptions *options; // or NULL
} Watched;

static void report_timeout(const char *activity, void *context) {
    const Watched *watched = context;
    Workload *workload = watched->workload;
    Diagnostic *error = diag_error(workload->diags, DIAG_TIMEOUT, NOWHERE, "%s did not end within %s", activity,
                                   format_time(workload->options->timeout_us).text);
    diag_help(error, "if it only needs longer, raise --timeout; 0 is no limit");
    if (watched->options && watched->options->blame && activity_runs_nodes(activity)) {
        symptoms_add(&workload->symptoms, (Symptom){SYMPTOM_HANG, .diagnostic = error});
        watched->options->blame(workload, watched->options);
    }
    printer_add(watched->printer, watched->workload->result);
    printer_finish(watched->printer);
    temporary_remove_all();
    // Exit handlers would wait for the GPU.
    _exit(STATUS_TIMEOUT);
}

void pipeline_watch(Workload *workload, Printer *printer) {
    pipeline_watch_run(workload, NULL, printer);
}

void pipeline_watch_run(Workload *workload, const RunOptions *options, Printer *printer) {
    static Watched watched;
    watched = (Watched){workload, printer, options};
    watchdog_set(workload ? workload->options->timeout_us : 0, report_timeout, &watched);
}

void pipeline_check(const LoadOptions *options, Printer *printer) {
    g_autoptr(Workload) workload = workload_new(options);
    workload->result->is_static = true;
    pipeline_watch(workload, printer);
    workload_load(workload, NULL, NULL);
    pipeline_watch(NULL, NULL);
    printer_add(printer, workload->result);
}
