// Takes one record through every step to a graph folder.
#include "conversion.h"

#include "plan/resolve.h"

#include <inttypes.h>
#include <string.h>

static void free_area(void *area) {
    g_array_unref(((Area *)area)->anchors);
}

static void free_note(void *note) {
    g_ptr_array_unref(((Note *)note)->subjects);
}

static void clear_change(void *change) {
    spread_free(((ChangedRange *)change)->spread);
    g_array_unref(((ChangedRange *)change)->checks);
}

static Conversion conversion_new(const Recording *recording, const char *directory, Arena *arena, Compiler *compiler) {
    const Conversion conversion = {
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
        .argument_bytes = g_byte_array_new(),
        .argument_offsets = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
        .expected = g_ptr_array_new(),
        .races = g_ptr_array_new_with_free_func(g_free),
    };
    g_array_set_clear_func(conversion.changes, clear_change);
    return conversion;
}

static void conversion_clear(Conversion *conversion) {
    g_array_unref(conversion->nodes);
    g_ptr_array_unref(conversion->areas);
    g_ptr_array_unref(conversion->notes);
    g_byte_array_unref(conversion->argument_bytes);
    g_hash_table_unref(conversion->argument_offsets);
    g_ptr_array_unref(conversion->expected);
    g_ptr_array_unref(conversion->races);
    g_array_unref(conversion->pointers);
    g_array_unref(conversion->changes);
    builder_clear(&conversion->builder);
    plan_free(conversion->builder.plan);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Conversion, conversion_clear)

// A kernel of an update is the same function only if it comes from the same file.
static const char *module_path(const Conversion *conversion, const char *recorded, uint32_t module) {
    const Conversion *base = conversion->base;
    for (uint32_t i = 0; base && i < base->recording->record->module_count; i++)
        if (have_same_contents(recorded, plan_module(base->builder.plan, i)->spec.path))
            return plan_module(base->builder.plan, i)->spec.path;
    return arena_printf(conversion->arena, "%s/%s" RECORD_MODULE, conversion->directory, name_prefix(conversion),
                        module);
}

static void want_kernels(const Conversion *conversion, Slice nodes) {
    const Recording *recording = conversion->recording;
    for (uint32_t i = 0; i < RECORDED_COUNT(nodes, RecordNode); i++) {
        const RecordNode *node = &RECORDED(recording, nodes, RecordNode)[i];
        if (node->type == CU_GRAPH_NODE_TYPE_KERNEL && !node->is_unread &&
            !(node->kernel.doubts & 1U << DOUBT_NO_IMAGE))
            module_want_kernel(conversion->modules[node->kernel.module], RECORDED(recording, node->kernel.symbol, char),
                               false);
        for (uint32_t k = 0; !node->is_unread && k < RECORDED_COUNT(node->bodies, Slice); k++)
            want_kernels(conversion, RECORDED(recording, node->bodies, Slice)[k]);
    }
}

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
        builder_add_module(&conversion->builder, (ModuleSpec){arena_printf(conversion->arena, "module_%u", i),
                                                              MODULE_BINARY, module_path(conversion, path, i)});
    }
    want_kernels(conversion, record->nodes);
    compiler_build(conversion->compiler, arena_printf(conversion->arena, "sm_%u", record->compute_capability));
}

static void convert_context(Conversion *conversion) {
    Plan *plan = conversion->builder.plan;
    plan->limits = (conversion->base ? conversion->base : conversion)->recording->record->limits;
    RECORDED_EACH(conversion->recording, partitions, RecordPartition, partition) {
        const Partition own = {arena_printf(conversion->arena, "partition_%u", plan->partitions->len),
                               .sms = partition->sms};
        g_array_append_val(plan->partitions, own);
        if (partition->overlaps)
            note_loss(conversion, own.name, "this shares SMs with another partition, and in a replay it has its own");
    }
    if (conversion->recording->record->has_unknown_setting)
        note_loss(conversion, NULL, "the program has set a limit or a stream attribute that a graph file lacks");
}

static void convert_graph(Conversion *conversion) {
    read_modules(conversion);
    nodes_add(conversion);
    convert_context(conversion);
    areas_build(conversion);
    nodes_convert(conversion);
}

static void note_escaped_work(Conversion *conversion) {
    const Slice escaped = conversion->recording->record->escaped;
    const char *names = RECORDED(conversion->recording, escaped, char);
    for (const char *name = names; name < names + escaped.size; name += strlen(name) + 1)
        if (*name)
            note_warning(conversion, function_short_name(conversion->arena, name),
                         "this went to another stream during the stream capture, so it ran at once and is missing from "
                         "the graph");
    if (!conversion->nodes->len)
        note_warning(conversion, NULL,
                     "the graph is empty; was the work queued on the stream that was being captured?");
}

// Why there are no results, or NULL if there are.
static const char *describe_failure(const Conversion *conversion) {
    const Record *record = conversion->recording->record;
    switch (record->outcome) {
    case OUTCOME_ENDED:
        break;
    case OUTCOME_FAULTED:
        return arena_printf(conversion->arena, "launch %" PRIu64 " faulted with %s", record->launch,
                            record->error.text);
    case OUTCOME_CALL_FAILED:
        return arena_printf(conversion->arena, "the driver refused launch %" PRIu64 " with %s", record->launch,
                            record->error.text);
    case OUTCOME_TIMED_OUT:
        return arena_printf(conversion->arena, "launch %" PRIu64 " did not end within the time that --timeout gives",
                            record->launch);
    case OUTCOME_CUT_OFF:
        return arena_printf(conversion->arena, "the program ended or crashed during launch %" PRIu64, record->launch);
    case OUTCOME_NOT_INSTANTIATED:
        return arena_printf(
            conversion->arena,
            "the driver refused to instantiate this graph with %s, which 'cugraphrun check' may explain",
            record->error.text);
    case OUTCOME_NOT_LAUNCHED:
        return "the graph is saved as it was when its update was refused, and not at a launch";
    }
    return NULL;
}

// After a warm-up on the same input, a launch writes what is there already. A replay must then do the same.
static void expect_no_change(Conversion *conversion) {
    changes_assume_rewritten(conversion);
    conversion->is_unchanged = true;
    if (conversion->changes->len)
        note_remark(conversion, NULL,
                    "the launch left memory as it was, so that is what 'expect' holds: it catches a wrong result, "
                    "but not a node that is taken out");
    else
        note_warning(conversion, NULL,
                     "the launch left memory as it was, so there is no 'expect' and a replay proves nothing");
}

// Tells the reader where `expect` is missing or covers less than usual.
static void settle_coverage(Conversion *conversion) {
    const char *failure = describe_failure(conversion);
    if (failure)
        note_warning(conversion, NULL, arena_printf(conversion->arena, "%s; there is no 'expect'", failure));
    else if (!conversion->changes->len)
        expect_no_change(conversion);
    if (conversion->address_bytes)
        note_remark(conversion, NULL,
                    arena_printf(conversion->arena,
                                 "'expect' leaves out %s where the launch stored addresses that a replay cannot keep",
                                 format_bytes(conversion->address_bytes).text));
}

// Writes the graph of a refused update. Its notes go into its own file, and its warnings to the base too. False with
// `error` set.
static bool convert_update(Conversion *base, Conversion *update, GError **error) {
    const Record *record = update->recording->record;
    update->base = base;
    convert_graph(update);
    const char *refusal = arena_printf(base->arena, "the driver refused an update of this graph with %s",
                                       update_result_name((UpdateResult)record->refusal));
    if (!plan_has_same_context(base->builder.plan, update->builder.plan)) {
        note_warning(base, NULL, arena_printf(base->arena, "%s; it has other partitions, and is not saved", refusal));
        return true;
    }
    base->update = update;
    note_warning(
        base, NULL,
        arena_printf(base->arena, "%s; it is saved under 'updates', and 'cugraphrun check' explains it", refusal));
    for (uint32_t i = 0; i < update->notes->len; i++) {
        g_autofree char *text = note_text(update, update->notes->pdata[i]);
        if (note_is_warning(update, update->notes->pdata[i]))
            note_warning(base, NULL, text);
    }
    return folder_write_data(update, error) &&
           folder_write_graph(
               update, "The graph that the driver refused to update " GRAPH_FILE " to. Its own buffers have no data.",
               error);
}

static void note_lost_update(Conversion *conversion, const char *update_folder) {
    g_autofree char *failure = recording_failure(update_folder);
    if (failure)
        note_warning(conversion, NULL,
                     arena_printf(conversion->arena,
                                  "the driver refused an update of this graph, which could not be saved: %s", failure));
}

static const char *heading(const Conversion *conversion, const CaptureOptions *options, const char *verdict) {
    const Record *record = conversion->recording->record;
    g_autofree char *program = g_path_get_basename(options->command[0]);
    const char *what = record->outcome >= OUTCOME_NOT_INSTANTIATED
                           ? "A graph"
                           : arena_printf(conversion->arena, "Launch %" PRIu64 " of a graph", record->launch);
    return arena_printf(conversion->arena,
                        "%s of %s, captured on %s. Its cubins need compute capability %u.%u.\n"
                        "When it was captured: %s.",
                        what, program, RECORDED(conversion->recording, record->device, char),
                        record->compute_capability / 10, record->compute_capability % 10, verdict);
}

static void report_warnings(const Conversion *conversion, const char *name, Diagnostics *diags) {
    const Place file = {.source = diag_add_source(diags, name, NULL)};
    for (uint32_t i = 0; i < conversion->notes->len; i++) {
        const Note *note = conversion->notes->pdata[i];
        g_autofree char *text = note_text(conversion, note);
        if (note_is_warning(conversion, note))
            diag_warning(diags, DIAG_CAPTURE, file, "%s", text);
    }
    for (uint32_t i = 0; i < conversion->races->len; i++)
        diag_warning(diags, DIAG_RACE, file, "%s", (const char *)conversion->races->pdata[i]);
}

Converted convert(const char *recorded, const char *directory, const char *name, const CaptureOptions *options,
                  Diagnostics *diags, GError **error) {
    g_autoptr(Recording) recording = recording_open(recorded, error);
    if (!recording)
        return (Converted){0};
    g_autofree char *update_folder = g_build_filename(recorded, RECORD_UPDATE, NULL);
    g_autoptr(Recording) refused = recording_open(update_folder, NULL);
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(Diagnostics) module_diags = diagnostics_new(false);
    g_autoptr(Compiler) compiler = compiler_new(module_diags);
    g_auto(Conversion) conversion = conversion_new(recording, directory, arena, compiler);
    g_auto(Conversion) update = conversion_new(refused, directory, arena, compiler);
    convert_graph(&conversion);
    note_escaped_work(&conversion);
    pointers_find(&conversion);
    changes_find(&conversion);
    if (!folder_write_data(&conversion, error) || (refused && !convert_update(&conversion, &update, error)))
        return (Converted){0};
    if (!refused)
        note_lost_update(&conversion, update_folder);
    settle_coverage(&conversion);
    const char *verdict = options->verifies ? verify_replay(&conversion, options->request.timeout_us) : NOT_REPLAYED;
    if (!folder_write_graph(&conversion, heading(&conversion, options, verdict), error))
        return (Converted){0};
    report_warnings(&conversion, name, diags);
    return (Converted){conversion.nodes->len, recording->record->launch, g_strdup(verdict)};
}
