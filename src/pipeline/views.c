// Loads a file and writes it as DOT or as flat YAML.

#include "pipeline/outputs.h"

#include "base/output.h"
#include "emit/emit.h"
#include "pipeline/pipeline.h"

// Given a workload that is bound and sound. Returns NULL after an error.
typedef GBytes *Render(Workload *workload, const ViewOptions *options);

// A picture needs no update, but its file must not replace what one reads. Those are planned apart, and their errors
// are discarded.
static bool spares_inputs(const Workload *workload, const ViewOptions *options) {
    g_auto(Outputs) outputs = outputs_new();
    outputs_add(&outputs, options->output, NOWHERE, &(Place){0});
    if (options->report && !outputs_add(&outputs, options->report, NOWHERE, &(Place){0})) {
        diag_error(workload->diags, DIAG_BAD_VALUE, NOWHERE, "writing to '%s' would overwrite an input, the report",
                   options->output);
        return false;
    }
    const Stage *first = workload->first;
    const bool has_unplanned = (first->plan->updates->len && !workload->updates->len) ||
                               (first->plan->each_launch && !first->launch_plans->len);
    g_autoptr(Workload) whole = has_unplanned && outputs.has_existing ? workload_new(workload->options) : NULL;
    if (whole)
        workload_load(whole, workload->text, workload->gpu);
    return outputs_spare_inputs(&outputs, whole ? whole : workload, true, workload->diags);
}

static void deliver(const Workload *workload, GBytes *text, const ViewOptions *options) {
    size_t size = 0;
    const char *bytes = g_bytes_get_data(text, &size);
    if (!options->output)
        fwrite(bytes, 1, size, stdout);
    else
        output_write(options->output, bytes, size, NOWHERE, workload->diags);
}

static ExitStatus show(const LoadOptions *load, ViewOptions options, Render *render) {
    if (g_strcmp0(options.output, "-") == 0)
        options.output = NULL;
    Printer *printer = printer_new((ReportOptions){REPORT_NONE}, NULL);
    LoadOptions own = *load;
    own.is_for_any_gpu = true;
    g_autoptr(Workload) workload = workload_new(&own);
    pipeline_watch(workload, printer);
    workload_resolve(workload, NULL);
    g_autoptr(GBytes) text = workload_bind(workload, NULL) ? render(workload, &options) : NULL;
    pipeline_watch(NULL, NULL);
    if (text)
        deliver(workload, text, &options);
    printer_add(printer, workload->result);
    return printer_finish(printer);
}

// The first of its reports, since a sweep writes several.
static json_t *read_report(const char *path, Diagnostics *diags) {
    g_autoptr(GBytes) bytes = report_file_read(path, diags);
    if (!bytes)
        return NULL;
    json_error_t error;
    const size_t size = g_bytes_get_size(bytes);
    json_t *report = json_loadb(size ? g_bytes_get_data(bytes, NULL) : "", size,
                                JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, &error);
    if (json_is_array(json_object_get(json_object_get(report, "profile"), "nodes")) ||
        json_is_array(json_object_get(json_object_get(report, "observed"), "nodes")))
        return report;
    Diagnostic *problem =
        report ? diag_error(diags, DIAG_FILE, NOWHERE, "%s has no profile and no observation", path)
               : diag_error(diags, DIAG_FILE, NOWHERE, "%s is not JSON: on line %d, %s", path, error.line, error.text);
    diag_help(problem, "write the report with 'cugraphrun run FILE --profile --json', or with --observe");
    json_decref(report);
    return NULL;
}

static GBytes *render_dot(Workload *workload, const ViewOptions *options) {
    json_auto_t *report = options->report ? read_report(options->report, workload->diags) : NULL;
    if ((options->report && !report) || (options->output && !spares_inputs(workload, options)))
        return NULL;
    const DotOptions dot = {options->is_unfolded, json_object_get(report, "profile"),
                            json_object_get(report, "observed")};
    GString *text = dot_source(workload->first->plan, &dot);
    if (!text)
        diag_error(workload->diags, DIAG_FILE, NOWHERE, "%s %s none of this file's nodes", options->report,
                   dot.profile ? "times" : "has");
    return text ? g_string_free_to_bytes(text) : NULL;
}

static GBytes *render_flat(Workload *workload, const ViewOptions *options) {
    g_autofree char *folder = options->output ? g_path_get_dirname(options->output) : NULL;
    g_autoptr(GBytes) text =
        workload_prepare(workload) ? workload_to_yaml(workload, folder, NULL, NULL, workload->diags) : NULL;
    const bool is_sound = text && (!options->output || spares_inputs(workload, options)) &&
                          workload_can_read_back(workload, text, options->output ? options->output : "flat.yaml");
    return is_sound ? g_steal_pointer(&text) : NULL;
}

ExitStatus pipeline_dot(const LoadOptions *load, const ViewOptions *options) {
    return show(load, *options, render_dot);
}

ExitStatus pipeline_expand(const LoadOptions *load, const ViewOptions *options) {
    return show(load, *options, render_flat);
}
