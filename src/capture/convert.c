#include "convert.h"

#include "draft.h"

#include <glib/gstdio.h>

static void free_area(void *area) {
    g_array_unref(((Area *)area)->anchors);
}

static void free_note(void *note) {
    g_ptr_array_unref(((Note *)note)->subjects);
}

static void draft_clear(Draft *draft) {
    g_ptr_array_unref(draft->steps);
    g_ptr_array_unref(draft->areas);
    g_ptr_array_unref(draft->notes);
    g_ptr_array_unref(draft->expected);
    g_array_unref(draft->links);
    g_array_unref(draft->changes);
    g_string_free(draft->nodes, true);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

// Signatures come from the code that `run` will use, so each argument is written in a form that it takes.
static void read_modules(Draft *draft) {
    static const char *const NO_OPTIONS[] = {NULL};
    const Record *record = draft->recording->record;
    draft->modules = ARENA_NEW(draft->arena, Module *, record->module_count);
    for (uint32_t i = 0; i < record->module_count; i++) {
        const char *path = arena_printf(draft->arena, "%s/" RECORD_MODULE, draft->recording->directory, i);
        draft->modules[i] = compiler_module(
            draft->compiler, &(ModuleSpec){.name = path, .kind = MODULE_CUBIN, .path = path, .options = NO_OPTIONS});
    }
    for (uint32_t i = 0; i < draft->steps->len; i++) {
        const RecordNode *node = ((const Step *)draft->steps->pdata[i])->node;
        if (node->type == CU_GRAPH_NODE_TYPE_KERNEL && !node->is_unread &&
            !(node->kernel.doubts & 1U << DOUBT_NO_IMAGE))
            module_want_kernel(draft->modules[node->kernel.module],
                               RECORDED(draft->recording, node->kernel.symbol, char));
    }
    compiler_build(draft->compiler, arena_printf(draft->arena, "sm_%u", record->compute_capability));
}

// After a warm-up on the same input, a launch writes what is there already. A replay must then do the same.
static void expect_no_change(Draft *draft) {
    changes_assume_rewritten(draft);
    if (draft->changes->len)
        draft_remark(draft, NULL,
                     "the launch left memory as it was, so that is what 'expect' holds: it catches a wrong result, "
                     "but not a node that is taken out");
    else
        draft_warn(draft, NULL,
                   "the launch left memory as it was, so there is no 'expect' and a replay proves nothing");
}

static void settle_coverage(Draft *draft) {
    if (!draft->recording->record->has_results)
        draft_warn(draft, NULL, "the launch failed or did not end in time, so there is no 'expect'");
    else if (!draft->changes->len)
        expect_no_change(draft);
    if (draft->links->len)
        draft_remark(draft, NULL, "'setup' stores the addresses of buffers that a replay puts elsewhere");
    if (draft->address_bytes)
        draft_remark(draft, NULL,
                     arena_printf(draft->arena,
                                  "'expect' leaves out %s where the launch stored addresses that a replay cannot keep",
                                  format_bytes(draft->address_bytes).text));
}

static const char *heading(Draft *draft, const CaptureOptions *options, const char *outcome) {
    const Record *record = draft->recording->record;
    g_autofree char *program = g_path_get_basename(options->command[0]);
    return arena_printf(draft->arena,
                        "Launch %u of a graph of %s, captured on %s. Its cubins need compute capability %u.%u.\n"
                        "When it was captured: %s.",
                        record->launch, program, RECORDED(draft->recording, record->device, char),
                        record->compute_capability / 10, record->compute_capability % 10, outcome);
}

static uint64_t folder_bytes(const char *directory) {
    uint64_t bytes = 0;
    g_autoptr(GDir) folder = g_dir_open(directory, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        GStatBuf status;
        bytes += g_stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
    }
    return bytes;
}

static void report_warnings(const Draft *draft, const char *name, Diagnostics *diags) {
    const Place file = {.source = diag_add_source(diags, name, NULL)};
    for (uint32_t i = 0; i < draft->notes->len; i++) {
        const Note *note = draft->notes->pdata[i];
        g_autofree char *text = note_text(draft, note);
        if (note_is_warning(draft, note))
            diag_warning(diags, DIAG_CAPTURE, file, "%s", text);
    }
}

char *convert(const char *recorded, const char *directory, const char *name, const CaptureOptions *options,
              Diagnostics *diags, GError **error) {
    g_autoptr(Recording) recording = recording_open(recorded, error);
    if (!recording)
        return NULL;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(Diagnostics) module_diags = diagnostics_new(false);
    g_autoptr(Compiler) compiler = compiler_new(module_diags);
    g_auto(Draft) draft = {
        .arena = arena,
        .recording = recording,
        .directory = directory,
        .compiler = compiler,
        .steps = g_ptr_array_new(),
        .areas = g_ptr_array_new_with_free_func(free_area),
        .links = g_array_new(false, false, sizeof(Link)),
        .changes = g_array_new(false, false, sizeof(Change)),
        .notes = g_ptr_array_new_with_free_func(free_note),
        .expected = g_ptr_array_new(),
    };
    steps_build(&draft);
    read_modules(&draft);
    areas_build(&draft);
    nodes_write(&draft);
    links_find(&draft);
    changes_find(&draft);
    if (!document_write_data(&draft, error))
        return NULL;
    settle_coverage(&draft);
    const char *outcome = options->verifies && recording->record->has_results
                              ? draft_verify(&draft, options->tool, options->request.timeout_us)
                              : "not replayed";
    if (!document_write(&draft, heading(&draft, options, outcome), error))
        return NULL;
    report_warnings(&draft, name, diags);
    return g_strdup_printf("%s node%s, %s written; %s", format_count(draft.steps->len).text, plural(draft.steps->len),
                           format_bytes(folder_bytes(directory)).text, outcome);
}
