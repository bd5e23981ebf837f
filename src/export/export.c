// Loads a graph file, has its program written, and reports that.
#include "exporter.h"

#include "base/embedded.h"
#include "base/terminal.h"
#include "pipeline/outputs.h"
#include "pipeline/pipeline.h"
#include "plan/resolve.h"

#include <string.h>

static void print_export(const Result *result) {
    const char *folder = ((const Exporter *)result->section)->options->folder;
    g_autofree char *quoted =
        g_regex_match_simple("^[\\w./][\\w./+-]*$", folder, G_REGEX_RAW, 0) ? g_strdup(folder) : g_shell_quote(folder);
    printf("\n  wrote a C program for %s. To run it: %scd %s && make && ./graph%s\n",
           printable(((const Exporter *)result->section)->workload->arch), terminal_style(stdout, STYLE_BOLD),
           printable(quoted), terminal_style(stdout, STYLE_PLAIN));
}

static json_t *export_json(const Result *result) {
    const Exporter *exporter = (const Exporter *)result->section;
    return json_pack("{so so}", "output", json_text(exporter->options->folder), "arch",
                     json_text(exporter->workload->arch));
}

static void name_stage_nodes(Exporter *exporter, const Stage *stage, const PlannedUpdate *update) {
    const Plan *old = stage_live_plan(stage);
    name_nodes(exporter, old, update ? stage_live_plan(update->from) : NULL, update ? update->prediction : NULL);
    for (uint32_t i = 0; i < stage->launch_plans->len; i++) {
        name_nodes(exporter, stage_plan(stage, i), old,
                   stage->launch_changes->len ? stage->launch_changes->pdata[i] : NULL);
        old = stage_plan(stage, i);
    }
    name_nodes(exporter, stage->plan, NULL, NULL);
}

static bool write_fixed_files(const Exporter *exporter) {
    const char *const files[][2] = {{"Makefile", EMBEDDED_EXPORT_MAKEFILE},
                                    {"harness/arithmetic.h", EMBEDDED_CONDITION_CUH},
                                    {"harness/formula.h", EMBEDDED_EXPORT_FORMULA_H},
                                    {"harness/harness.h", EMBEDDED_EXPORT_HARNESS_H},
                                    {"harness/addresses.c", EMBEDDED_EXPORT_ADDRESSES_C},
                                    {"harness/check.c", EMBEDDED_EXPORT_CHECK_C},
                                    {"harness/device.c", EMBEDDED_EXPORT_DEVICE_C},
                                    {"harness/memory.c", EMBEDDED_EXPORT_MEMORY_C},
                                    {"harness/run.c", EMBEDDED_EXPORT_RUN_C},
                                    {"harness/semaphores.c", EMBEDDED_EXPORT_SEMAPHORES_C}};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        if (!draft_folder_write(exporter->draft, files[i][0], files[i][1], strlen(files[i][1])))
            return false;
    return true;
}

static void reserve_names(Exporter *exporter) {
    static const char *const IDENTIFIERS[] = {"GRAPH_main",   "GRAPH_COUNT",         "GRAPH_H",
                                              "GRAPH_MEMORY", "GRAPH_PROBLEM_BYTES", "NODE_COUNT"};
    for (size_t i = 0; i < G_N_ELEMENTS(IDENTIFIERS); i++)
        g_hash_table_insert(exporter->identifiers, (gpointer)IDENTIFIERS[i], GUINT_TO_POINTER(1));
    g_hash_table_insert(exporter->fields, "stream", GUINT_TO_POINTER(1));
    const Plan *plan = exporter->workload->first->plan;
    remember(exporter, FORMAT(exporter, "graph %s", plan_graph(plan, MAIN_GRAPH)->name), "GRAPH_main");
    for (uint32_t i = 0; i < plan->partitions->len; i++)
        partition_input(exporter, plan_partition(plan, i));
}

static bool write_program(Exporter *exporter) {
    const Workload *workload = exporter->workload;
    const PlannedUpdate *updates = (const PlannedUpdate *)workload->updates->data;
    reserve_names(exporter);
    name_stage_nodes(exporter, workload->first, NULL);
    for (uint32_t i = 0; i < workload->updates->len; i++)
        name_stage_nodes(exporter, updates[i].to, &updates[i]);
    g_autoptr(GPtrArray) stages = g_ptr_array_new();
    for (uint32_t i = 0; i <= workload->updates->len; i++) {
        const char *stage = i ? write_stage(exporter, updates[i - 1].to, &updates[i - 1],
                                            ((const UpdateOutcome *)workload->result->updates->pdata[i - 1])->name)
                              : write_stage(exporter, workload->first, NULL, NULL);
        g_ptr_array_add(stages, (gpointer)FORMAT(exporter, "&%s", stage));
    }
    // Only now are the modules of C source compiled.
    for (uint32_t i = 0; i < workload->stages->len && !diag_error_count(workload->diags); i++)
        for (uint32_t k = 0; k < stage_plan_count(workload->stages->pdata[i]); k++)
            plan_check_host_functions(stage_plan(workload->stages->pdata[i], k), workload->diags);
    return !diag_error_count(workload->diags) && write_graph_files(exporter) && write_main_file(exporter, stages) &&
           write_fixed_files(exporter);
}

static void free_text(gpointer text) {
    g_string_free(text, true);
}

static void export_workload(Workload *workload, const ExportOptions *options, Printer *printer) {
    g_autoptr(DraftFolder) draft = draft_folder_new(options->folder, options->replaces, workload->diags);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(free_text);
    g_autoptr(GHashTable) identifiers = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) fields = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) plans = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) disabled = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) functions = g_ptr_array_new();
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    g_autoptr(GPtrArray) partitions = g_ptr_array_new();
    g_autofree char *file = g_path_get_basename(workload->options->path);
    file[strcspn(file + 1, ".") + 1] = 0;
    Exporter exporter = {{"export", print_export, export_json},
                         options,
                         workload,
                         workload->diags,
                         draft,
                         workload->first->plan->name ? workload->first->plan->name : file,
                         workload->arena,
                         texts,
                         identifiers,
                         fields,
                         files,
                         known,
                         plans,
                         disabled,
                         .functions = functions,
                         events,
                         partitions};
    GString **parts[] = {&exporter.graph_ids,  &exporter.node_ids, &exporter.declarations, &exporter.graph_code,
                         &exporter.node_names, &exporter.modules,  &exporter.main_code};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        *parts[i] = new_text(&exporter);
    for (InputKind kind = 0; kind < INPUT_KIND_COUNT; kind++)
        exporter.inputs[kind] = new_text(&exporter);
    if (draft && draft_spares_inputs(draft, workload, workload->diags) && write_program(&exporter) &&
        draft_folder_publish(draft))
        workload->result->section = &exporter.section;
    printer_add(printer, workload->result);
}

void export_file(const LoadOptions *load, const ExportOptions *options, Printer *printer) {
    g_autoptr(Workload) workload = workload_new(load);
    g_autoptr(Device) device = device_find(options->device, NULL);
    workload->result->is_static = true;
    pipeline_watch(workload, printer);
    // With --arch, the program may be meant for another GPU than this machine's.
    workload_load(workload, NULL, device && !load->arch ? &device->info : NULL);
    pipeline_watch(NULL, NULL);
    if (workload->is_prepared)
        export_workload(workload, options, printer);
    else
        printer_add(printer, workload->result);
}
