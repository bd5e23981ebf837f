// Takes one record through every step to a graph folder.

#include "conversion.h"

#include <glib/gstdio.h>

static void free_area(void *area) {
    g_array_unref(((Area *)area)->anchors);
}

static void free_note(void *note) {
    g_ptr_array_unref(((Note *)note)->subjects);
}

static void conversion_clear(Conversion *conversion) {
    g_array_unref(conversion->nodes);
    g_ptr_array_unref(conversion->areas);
    g_ptr_array_unref(conversion->notes);
    g_ptr_array_unref(conversion->expected);
    g_array_unref(conversion->pointers);
    g_array_unref(conversion->changes);
    builder_clear(&conversion->builder);
    plan_free(conversion->builder.plan);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Conversion, conversion_clear)

// Signatures come from the code that `run` will use, so each argument is written in a form that it takes.
static void read_modules(Conversion *conversion) {
    static const char *const NO_OPTIONS[] = {NULL};
    const Record *record = conversion->recording->record;
    conversion->modules = ARENA_NEW(conversion->arena, Module *, record->module_count);
    for (uint32_t i = 0; i < record->module_count; i++) {
        const char *path = arena_printf(conversion->arena, "%s/" RECORD_MODULE, conversion->recording->directory, i);
        conversion->modules[i] =
            compiler_module(conversion->compiler,
                            &(ModuleSpec){.name = path, .kind = MODULE_BINARY, .path = path, .options = NO_OPTIONS});
        builder_add_module(
            &conversion->builder,
            (ModuleSpec){arena_printf(conversion->arena, "module_%u", i), MODULE_BINARY,
                         arena_printf(conversion->arena, "%s/" RECORD_MODULE, conversion->directory, i)});
    }
    for (uint32_t i = 0; i < conversion->nodes->len; i++) {
        const RecordNode *node = g_array_index(conversion->nodes, CapturedNode, i).record;
        if (node->type == CU_GRAPH_NODE_TYPE_KERNEL && !node->is_unread &&
            !(node->kernel.doubts & 1U << DOUBT_NO_IMAGE))
            module_want_kernel(conversion->modules[node->kernel.module],
                               RECORDED(conversion->recording, node->kernel.symbol, char), false);
    }
    compiler_build(conversion->compiler, arena_printf(conversion->arena, "sm_%u", record->compute_capability));
}

// After a warm-up on the same input, a launch writes what is there already. A replay must then do the same.
static void expect_no_change(Conversion *conversion) {
    changes_assume_rewritten(conversion);
    if (conversion->changes->len)
        note_remark(conversion, NULL,
                    "the launch left memory as it was, so that is what 'expect' holds: it catches a wrong result, "
                    "but not a node that is taken out");
    else
        note_warning(conversion, NULL,
                     "the launch left memory as it was, so there is no 'expect' and a replay proves nothing");
}

static void settle_coverage(Conversion *conversion) {
    if (!conversion->recording->record->has_results)
        note_warning(conversion, NULL, "the launch failed or did not end in time, so there is no 'expect'");
    else if (!conversion->changes->len)
        expect_no_change(conversion);
    if (conversion->pointers->len)
        note_remark(conversion, NULL, "'setup' stores the addresses of buffers that a replay puts elsewhere");
    if (conversion->address_bytes)
        note_remark(conversion, NULL,
                    arena_printf(conversion->arena,
                                 "'expect' leaves out %s where the launch stored addresses that a replay cannot keep",
                                 format_bytes(conversion->address_bytes).text));
}

static const char *heading(Conversion *conversion, const CaptureOptions *options, const char *outcome) {
    const Record *record = conversion->recording->record;
    g_autofree char *program = g_path_get_basename(options->command[0]);
    return arena_printf(conversion->arena,
                        "Launch %u of a graph of %s, captured on %s. Its cubins need compute capability %u.%u.\n"
                        "When it was captured: %s.",
                        record->launch, program, RECORDED(conversion->recording, record->device, char),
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

static void report_warnings(const Conversion *conversion, const char *name, Diagnostics *diags) {
    const Place file = {.source = diag_add_source(diags, name, NULL)};
    for (uint32_t i = 0; i < conversion->notes->len; i++) {
        const Note *note = conversion->notes->pdata[i];
        g_autofree char *text = note_text(conversion, note);
        if (note_is_warning(conversion, note))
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
    g_auto(Conversion) conversion = {
        .arena = arena,
        .recording = recording,
        .directory = directory,
        .compiler = compiler,
        .builder = builder_new(),
        .nodes = g_array_new(false, false, sizeof(CapturedNode)),
        .areas = g_ptr_array_new_with_free_func(free_area),
        .pointers = g_array_new(false, false, sizeof(StoredPointer)),
        .changes = g_array_new(false, false, sizeof(ChangedRange)),
        .notes = g_ptr_array_new_with_free_func(free_note),
        .expected = g_ptr_array_new(),
    };
    nodes_add(&conversion);
    read_modules(&conversion);
    areas_build(&conversion);
    nodes_convert(&conversion);
    pointers_find(&conversion);
    changes_find(&conversion);
    if (!folder_write_data(&conversion, error))
        return NULL;
    settle_coverage(&conversion);
    const char *outcome = options->verifies && recording->record->has_results
                              ? verify_replay(&conversion, options->tool, options->request.timeout_us)
                              : "not replayed";
    if (!folder_write_graph(&conversion, heading(&conversion, options, outcome), error))
        return NULL;
    report_warnings(&conversion, name, diags);
    return g_strdup_printf("%s node%s, %s written; %s", format_count(conversion.nodes->len).text,
                           plural(conversion.nodes->len), format_bytes(folder_bytes(directory)).text, outcome);
}
