#include "pipeline/sweep.h"

#include "base/terminal.h"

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

static bool add_saves(GHashTable *paths, const Plan *plan, Diagnostics *diags) {
    for (uint32_t i = 0; i < plan->saves->len; i++) {
        const Save *save = plan_save(plan, i);
        if (!g_hash_table_add(paths, g_canonicalize_filename(save->path, NULL))) {
            diag_help(diag_error(diags, DIAG_BAD_VALUE, save->place, "several points of the sweep would save to '%s'",
                                 save->path),
                      "put each param that is swept into the path, as in out-${n}.npy");
            return false;
        }
    }
    return true;
}

// Before anything runs. The report goes to the first point.
static bool saves_differ(const Sweep *sweep, const LoadOptions *load, const Workload *first) {
    if (sweep->points == 1 || !first->first || !first->first->plan->saves->len)
        return true;
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t index = 0; index < sweep->points; index++) {
        g_auto(Point) point;
        point_resolve(&point, sweep, index, load, first->text);
        if (!add_saves(paths, point.workload->first->plan, first->diags))
            return false;
    }
    return true;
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
        const bool can_go_on = index || saves_differ(sweep, load, point.workload);
        pipeline_run(point.workload, options, index + 1 == sweep->points, printer);
        if (!can_go_on || ends_sweep(point.workload))
            break;
        if (!text)
            text = g_bytes_ref(point.workload->text);
    }
    progress_enter(0, 0);
}
