// Writes the best cut as a folder that has all that it needs.
#include "reducer.h"

#include "base/path.h"
#include "pipeline/outputs.h"

#include <string.h>

#define GRAPH_FILE "graph.yaml"

// Files that share more than the root with the graph file are copied, and keep their places relative to each other,
// since sources include their headers so. Others, such as the toolkit's, stay where they are. Gives the folder that has
// all the former.
static char *find_common_folder(const Reducer *reducer, const GPtrArray *inputs) {
    g_autofree char *own = g_path_get_dirname(reducer->workload->options->path);
    char *common = path_from(NULL, own);
    for (uint32_t i = 0; i < inputs->len; i++) {
        g_autofree char *route = path_from(common, inputs->pdata[i]);
        for (const char *rest = route; g_str_has_prefix(rest, "../"); rest += strlen("../"))
            *strrchr(common, '/') = 0;
    }
    return common;
}

// Returns the original's files that the best cut reads, and adds those that `reduce` has written for it to `made`.
static GPtrArray *list_files(const Reducer *reducer, GPtrArray *made) {
    const char *folder = temporary_path(reducer->folder);
    g_autoptr(GBytes) text = cut_text(reducer, &reducer->best, NULL, folder, NULL);
    LoadOptions load;
    g_autoptr(Workload) workload = text ? load_candidate(reducer, &load, text, reducer->workload->options->path) : NULL;
    GPtrArray *inputs = workload ? workload_list_inputs(workload, true) : NULL;
    if (!inputs)
        return NULL;
    g_autofree char *real = path_from(NULL, folder);
    g_ptr_array_remove_index(inputs, 0);
    for (uint32_t i = inputs->len; i-- > 0;)
        if (path_is_within(inputs->pdata[i], real))
            g_ptr_array_add(made, g_ptr_array_steal_index(inputs, i));
    return inputs;
}

static bool copy_files(const DraftFolder *draft, const GPtrArray *inputs, const char *common, const GPtrArray *made,
                       const char *data_folder) {
    g_autoptr(GHashTable) copied = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = 0; i < inputs->len + made->len; i++) {
        const char *from = i < inputs->len ? inputs->pdata[i] : made->pdata[i - inputs->len];
        g_autofree char *base = g_path_get_basename(from);
        g_autofree char *place = i < inputs->len ? g_strdup(from) : g_build_filename(data_folder, base, NULL);
        char *name = path_from(common, place);
        if (g_hash_table_add(copied, name) && !g_path_is_absolute(name) && g_file_test(from, G_FILE_TEST_IS_REGULAR) &&
            !draft_folder_copy(draft, name, from))
            return false;
    }
    return true;
}

bool publish_best(Reducer *reducer, const DraftFolder *draft) {
    g_autoptr(GPtrArray) made = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) inputs = list_files(reducer, made);
    if (!inputs)
        return false;
    g_autofree char *common = find_common_folder(reducer, inputs);
    // From the root all paths would be absolute.
    const char *folder = strcmp(common, "/") == 0 ? temporary_path(reducer->folder) : common;
    g_autoptr(GString) data_folder = g_string_append(g_string_new(folder), "/data");
    while (g_file_test(data_folder->str, G_FILE_TEST_EXISTS))
        g_string_append_c(data_folder, '_');
    g_autofree char *name = g_path_get_basename(reducer->workload->options->path);
    g_autofree char *comment =
        g_strdup_printf(reducer->options->node ? "From %s: the node %s, with the data that it finds and leaves."
                                               : "Reduced from %s. It still fails: %s",
                        printable(name), printable(reducer->description));
    g_autoptr(GBytes) text = cut_text(reducer, &reducer->best, folder, data_folder->str, comment);
    if (!text || !copy_files(draft, inputs, folder, made, data_folder->str) ||
        !draft_folder_write(draft, GRAPH_FILE, g_bytes_get_data(text, NULL), g_bytes_get_size(text)))
        return false;
    g_autofree char *path = draft_folder_path(draft, GRAPH_FILE);
    if (reducer->options->node) {
        g_autoptr(TrialRunner) trials = fresh_trials(reducer);
        trial_set_path(trials, path);
        const TrialOutcome outcome = trial_run(trials, TRIAL_REFERENCE, text);
        if (outcome.end != TRIAL_PASSED)
            diag_error(reducer->diags, outcome.code, NOWHERE, "the node's own file does not pass: %s", outcome.reason);
    } else if (!is_interrupted() && !text_fails(reducer, &reducer->best, text, path) && !is_interrupted()) {
        diag_help(
            diag_warning(reducer->diags, DIAG_IGNORED, NOWHERE, "the reduced graph did not fail in its last trial"),
            "the failure may come only in some runs; a --test that tries several times keeps it");
    }
    return !diag_error_count(reducer->diags) && draft_folder_publish(draft);
}
