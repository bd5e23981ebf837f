// Refuses an output that is also an input, or another output.
#include "pipeline/outputs.h"

#include "base/output.h"
#include "base/path.h"
#include "nodes/nodes.h"

#include <string.h>

typedef struct {
    Place place;
    char path[];
} Output;

Outputs outputs_new(void) {
    return (Outputs){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
}

void outputs_clear(Outputs *outputs) {
    g_hash_table_unref(outputs->by_identity);
}

bool outputs_add(Outputs *outputs, const char *path, Place place, Place *earlier) {
    g_autofree char *identity = file_identity(path);
    const Output *known = g_hash_table_lookup(outputs->by_identity, identity);
    if (known) {
        *earlier = known->place;
        return false;
    }
    Output *output = g_malloc(sizeof *output + strlen(path) + 1);
    output->place = place;
    g_stpcpy(output->path, path);
    g_hash_table_insert(outputs->by_identity, g_steal_pointer(&identity), output);
    outputs->has_existing |= g_file_test(path, G_FILE_TEST_IS_REGULAR);
    return true;
}

static void add_contents(GPtrArray *paths, const Contents *contents) {
    if (contents->kind == CONTENTS_FILE)
        g_ptr_array_add(paths, g_strdup(contents->file->path));
}

static void add_argument_files(GPtrArray *paths, const Node *node) {
    const Arguments *arguments = node->has_failed || node_symbol(node) == NONE ? NULL : node_arguments(node);
    for (uint32_t i = 0; arguments && i < arguments->count; i++) {
        const char *file = argument_file(&arguments->items[i]);
        if (file && strcmp(file, paths->pdata[paths->len - 1]) != 0)
            g_ptr_array_add(paths, g_strdup(file));
    }
}

static void add_module_files(GPtrArray *paths, const ModuleSpec *spec) {
    if (spec->path)
        g_ptr_array_add(paths, g_strdup(spec->path));
    for (const char *const *library = spec->libraries; library && *library; library++)
        if (library_is_path(*library))
            g_ptr_array_add(paths, path_join(spec->directory, *library));
}

static char *input_path(const char *path) {
    return g_strdup(strcmp(path, "-") == 0 ? "/dev/stdin" : path);
}

static void add_plan_files(GPtrArray *paths, const Plan *plan) {
    for (uint32_t i = 0; i < plan->modules->len; i++)
        add_module_files(paths, &plan_module(plan, i)->spec);
    for (uint32_t i = 0; i < plan->buffers->len; i++)
        add_contents(paths, &plan_buffer(plan, i)->init);
    for (uint32_t i = 0; i < plan->nodes->len; i++)
        add_argument_files(paths, plan_node(plan, i));
    for (uint32_t i = 0; i < plan->expectations->len; i++)
        add_contents(paths, &plan_expectation(plan, i)->equals);
    for (uint32_t i = 0; i < plan->updates->len; i++)
        if (plan_update(plan, i)->file)
            g_ptr_array_add(paths, input_path(plan_update(plan, i)->file));
}

GPtrArray *workload_list_inputs(const Workload *workload, bool will_write) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, input_path(workload->options->path));
    compiler_list_headers(workload->compiler, will_write, paths);
    for (uint32_t s = 0; s < workload->stages->len; s++) {
        const Stage *stage = workload->stages->pdata[s];
        add_plan_files(paths, stage->plan);
        for (uint32_t i = 0; i < stage->launch_plans->len; i++)
            add_plan_files(paths, stage->launch_plans->pdata[i]);
    }
    return paths;
}

bool outputs_spare_inputs(const Outputs *outputs, const Workload *workload, bool will_write, Diagnostics *diags) {
    g_autoptr(GPtrArray) inputs =
        outputs->has_existing ? workload_list_inputs(workload, will_write) : g_ptr_array_new();
    bool ok = true;
    for (uint32_t i = 0; i < inputs->len; i++) {
        g_autofree char *identity = file_identity(inputs->pdata[i]);
        const Output *output = g_hash_table_lookup(outputs->by_identity, identity);
        if (!output || !g_file_test(output->path, G_FILE_TEST_IS_REGULAR))
            continue;
        diag_help(
            diag_error(diags, DIAG_BAD_VALUE, output->place, "writing to '%s' would overwrite an input", output->path),
            "this command reads that file as '%s'; choose another path", (const char *)inputs->pdata[i]);
        ok = false;
    }
    return ok;
}

bool draft_spares_inputs(const DraftFolder *draft, const Workload *workload, Diagnostics *diags) {
    g_autoptr(GPtrArray) inputs = workload_list_inputs(workload, true);
    for (uint32_t i = 0; i < inputs->len; i++) {
        if (draft_folder_covers(draft, inputs->pdata[i])) {
            diag_help(diag_error(diags, DIAG_BAD_VALUE, NOWHERE, "replacing the folder would remove an input, '%s'",
                                 (const char *)inputs->pdata[i]),
                      "choose another folder");
            return false;
        }
    }
    return true;
}

bool check_outputs(const Workload *workload, const char *output, bool will_write) {
    const Plan *plan = workload->first->plan;
    g_auto(Outputs) outputs = outputs_new();
    bool ok = true;
    Place earlier;
    for (uint32_t i = 0; i < plan_output_count(plan); i++) {
        const Save *save = plan_output(plan, i);
        if (!save->path || outputs_add(&outputs, save->path, save->place, &earlier))
            continue;
        diag_note(diag_error(workload->diags, DIAG_BAD_VALUE, save->place, "'%s' is saved to twice", save->path),
                  earlier, "it is also named here");
        ok = false;
    }
    if (output && !outputs_add(&outputs, output, NOWHERE, &earlier)) {
        diag_error(workload->diags, DIAG_BAD_VALUE, earlier, "writing to '%s' would overwrite what is saved there",
                   output);
        ok = false;
    }
    return outputs_spare_inputs(&outputs, workload, will_write, workload->diags) && ok;
}
