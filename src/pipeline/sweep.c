#include "pipeline/sweep.h"

#include "pipeline/outputs.h"

#include "base/terminal.h"
#include "pipeline/check.h"

typedef struct {
    LoadOptions load;
    GPtrArray *defines;
    Workload *workload;
} Point;

// `text` NULL reads the file.
static void point_resolve(Point *point, const Sweep *sweep, uint32_t index, const LoadOptions *load, GBytes *text) {
    point->defines = g_ptr_array_new_with_free_func(g_free);
    for (const char *const *define = load->defines; define && *define; define++)
        g_ptr_array_add(point->defines, g_strdup(*define));
    for (uint32_t i = 0, stride = sweep->points; i < sweep->values->len; i++) {
        const GPtrArray *values = sweep->values->pdata[i];
        stride /= values->len;
        g_ptr_array_add(point->defines,
                        g_strconcat(sweep->names->pdata[i], "=", values->pdata[index / stride % values->len], NULL));
    }
    g_ptr_array_add(point->defines, NULL);
    point->load = *load;
    point->load.defines = (const char *const *)point->defines->pdata;
    point->workload = workload_new(&point->load);
    workload_resolve(point->workload, text);
}

static void point_clear(Point *point) {
    workload_free(point->workload);
    g_ptr_array_unref(point->defines);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Point, point_clear)

static bool add_saves(Outputs *outputs, const Plan *plan, Diagnostics *diags) {
    for (uint32_t i = 0; i < plan->saves->len; i++) {
        const Save *save = plan_save(plan, i);
        Place earlier;
        if (outputs_add(outputs, save->path, save->place, &earlier))
            continue;
        if (earlier.source)
            diag_help(diag_error(diags, DIAG_BAD_VALUE, save->place, "several points of the sweep would save to '%s'",
                                 save->path),
                      "put each param that is swept into the path, as in out-${n}.npy");
        else
            diag_error(diags, DIAG_BAD_VALUE, save->place, "--trace would overwrite '%s', which is saved", save->path);
        return false;
    }
    return true;
}

// A point's output could replace the input of any other, so all are loaded before the first runs. The report goes to
// the first point.
static bool check_all_outputs(const Sweep *sweep, const LoadOptions *load, const RunOptions *options,
                              const Workload *first, Printer *printer) {
    if (sweep->points == 1 || !first->first || (!first->first->plan->saves->len && !options->trace))
        return true;
    g_auto(Outputs) outputs = outputs_new();
    if (options->trace)
        outputs_add(&outputs, options->trace->path, NOWHERE, &(Place){0});
    bool ok = true;
    for (uint32_t index = 0; index < sweep->points && ok; index++) {
        g_auto(Point) point;
        point_resolve(&point, sweep, index, load, first->text);
        ok = add_saves(&outputs, point.workload->first->plan, first->diags);
    }
    g_autoptr(Device) device = outputs.has_existing ? device_find(options->device, NULL) : NULL;
    g_autofree char *arch = device ? device_arch(device) : g_strdup(load->arch);
    for (uint32_t index = 0; index < sweep->points && ok && outputs.has_existing; index++) {
        g_auto(Point) point;
        point_resolve(&point, sweep, index, load, first->text);
        pipeline_watch(point.workload, printer);
        if (workload_bind(point.workload, arch))
            workload_prepare(point.workload);
        pipeline_watch(NULL, NULL);
        ok = outputs_spare_inputs(&outputs, point.workload, true, first->diags);
    }
    return ok;
}

// A wrong value or a missing GPU leaves the other points worth a look. A fault spoils every later call.
static bool ends_sweep(const Workload *workload) {
    for (uint32_t i = 0; workload->first && i < diag_count(workload->diags); i++) {
        const Diagnostic *diagnostic = diag_at(workload->diags, i);
        if (diagnostic->is_error && diagnostic->code <= DIAG_MISSING_KEY)
            return true;
        if (diagnostic->code == DIAG_UNKNOWN_NAME && diagnostic->place.source == workload->overrides->place.source)
            return true;
    }
    return !workload->first || diag_status(workload->diags) == STATUS_FAILED || ferror(stdout);
}

void sweep_run(const Sweep *sweep, const LoadOptions *load, const RunOptions *options, Printer *printer) {
    // Read once: it may be a pipe, or be edited meanwhile.
    g_autoptr(GBytes) text = NULL;
    for (uint32_t index = 0; index < sweep->points; index++) {
        if (sweep->points > 1)
            progress_enter(index, sweep->points);
        g_auto(Point) point;
        point_resolve(&point, sweep, index, load, text);
        const bool can_go_on = index || check_all_outputs(sweep, load, options, point.workload, printer);
        pipeline_run(point.workload, options, index + 1 == sweep->points, printer);
        if (!can_go_on || ends_sweep(point.workload))
            break;
        if (!text)
            text = g_bytes_ref(point.workload->text);
    }
    progress_enter(0, 0);
}
