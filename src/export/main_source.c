// Writes main.c, which describes the buffers, checks and launches of each stage to the harness, and the data files.
#include "exporter.h"

#include "data/data.h"
#include "gpu/buffers.h"
#include "measure/runner.h"

#include <string.h>

// A longer list of constants goes into a file.
enum { LONGEST_LIST = 64 };

static const char *const METHODS[] = {"BY_GRAPH", "BY_NODES", "BY_INSTANTIATING"};

// Writes `static TYPE NAME = {FIELDS};`, and returns the name.
static const char *define(Exporter *exporter, const char *type, const char *prefix, const char *name,
                          const char *fields) {
    const char *variable = unique_name(exporter, exporter->identifiers, prefix, name);
    append_wrapped(exporter->main_code, 0, FORMAT(exporter, "static %s %s = {%s};", type, variable, fields));
    g_string_append_c(exporter->main_code, '\n');
    return variable;
}

static void add_address(Exporter *exporter, GPtrArray *list, const char *variable) {
    g_ptr_array_add(list, (gpointer)FORMAT(exporter, "&%s", variable));
}

static const char *buffer_key(Exporter *exporter, const Plan *plan, uint32_t buffer) {
    return FORMAT(exporter, "buffer %p %u", (const void *)plan, buffer);
}

static const char *checked_array(Exporter *exporter, const ExprLoad *load, void *plan) {
    return FORMAT(exporter, "%s.%s", recall(exporter, buffer_key(exporter, plan, load->array)),
                  load->is_initial ? "initial" : "current");
}

static const char *data_path(Exporter *exporter, const char *name) {
    return FORMAT(exporter, "data/%s.bin", unique_name(exporter, exporter->files, "", name));
}

static const char *copy_raw_file(Exporter *exporter, const DataFile *file, const char *name) {
    const char *key = FORMAT(exporter, "raw %s", file->path);
    if (!recall(exporter, key))
        draft_folder_copy(exporter->draft, remember(exporter, key, data_path(exporter, name)), file->path);
    GString *text = new_text(exporter);
    g_string_printf(text, ".file = \"%s\"", recall(exporter, key));
    for (uint32_t i = 0; file->ranges && i < file->range_count; i++)
        g_string_append_printf(text, "%s{%" PRIu64 ", %" PRIu64 "}, ", i ? "" : ", .ranges = (const Range[]){",
                               file->ranges[i].first, file->ranges[i].end);
    if (file->ranges)
        g_string_append(text, file->range_count ? "{0, 0}}" : ", .ranges = (const Range[]){{0, 0}}");
    return text->str;
}

// Later stages mostly have the same data again, which is written once.
static const char *write_data_file(Exporter *exporter, const Buffer *buffer, const char *name) {
    g_autofree uint8_t *bytes = buffer_room(buffer, 0, buffer_bytes(buffer), exporter->diags);
    if (!bytes || !data_fill(buffer, bytes, exporter->diags))
        return "0";
    g_autofree char *key = exporter->workload->updates->len
                               ? g_compute_checksum_for_data(G_CHECKSUM_SHA256, bytes, buffer_bytes(buffer))
                               : g_strdup_printf("data %u", g_hash_table_size(exporter->files));
    if (!recall(exporter, key))
        draft_folder_write(exporter->draft, remember(exporter, key, data_path(exporter, name)), bytes,
                           buffer_bytes(buffer));
    return FORMAT(exporter, ".file = \"%s\"", recall(exporter, key));
}

static bool is_written_as_code(const Contents *contents, uint64_t count) {
    bool reads_arrays = false;
    for (uint64_t i = 0; contents->kind == CONTENTS_LIST && i < count; i++)
        reads_arrays |= formula_summarize(contents->list[i]).reads_arrays;
    return contents->kind == CONTENTS_FORMULA ||
           (contents->kind == CONTENTS_LIST && (count <= LONGEST_LIST || reads_arrays));
}

// The fields of a Contents that stands for the buffer's `init`.
static const char *contents_text(Exporter *exporter, const Plan *plan, const Buffer *buffer, const char *prefix) {
    const Contents *contents = &buffer->init;
    const uint64_t count = shape_count(&buffer->shape);
    FormulaWriter writer = {exporter, exporter->main_code, checked_array, (Plan *)plan};
    if (is_written_as_code(contents, count))
        return FORMAT(exporter, ".formula = %s",
                      contents->kind == CONTENTS_LIST
                          ? list_function(&writer, prefix, buffer->name, contents->list, count)
                          : formula_function(&writer, prefix, buffer->name, contents->formula));
    const char *name = FORMAT(exporter, "%s%s", prefix, buffer->name);
    return contents->kind == CONTENTS_FILE && !contents->file->is_npy ? copy_raw_file(exporter, contents->file, name)
                                                                      : write_data_file(exporter, buffer, name);
}

static void append_location(Exporter *exporter, GString *out, const Plan *plan, uint32_t index) {
    const Buffer *buffer = plan_buffer(plan, index);
    g_string_append_printf(out, ", .%s = &inputs.%s", buffer->memory == MEMORY_ARRAY ? "array_input" : "input",
                           buffer_input(exporter, buffer));
    if (buffer->memory == MEMORY_ARRAY) {
        const CUDA_ARRAY3D_DESCRIPTOR shape = array_description(buffer);
        g_string_append_printf(out, ", .shape = {%zu, %zu, %zu, %s, %u, 0x%x}", shape.Width, shape.Height, shape.Depth,
                               array_format_constant(buffer->dtype), shape.NumChannels, shape.Flags);
    } else if (buffer->symbol != NONE) {
        const Symbol *symbol = plan_symbol(plan, buffer->symbol);
        g_string_append_printf(out, ", .module = &%s, .symbol = %s",
                               image_module(exporter, plan_module(plan, symbol->module), symbol->variable->image),
                               string_literal(exporter, symbol->variable->symbol));
    } else if (buffer->address) {
        g_string_append_printf(out, ", .fixed_address = 0x%" PRIx64, buffer->address);
    } else {
        g_string_append_printf(out, ", .guard_pattern = 0x%x", guard_pattern(buffer, index));
    }
    if (buffer->alias)
        g_string_append_printf(out, ", .alias_of = 0x%" PRIx64,
                               plan_buffer(plan, plan_find_buffer(plan, buffer->alias))->address);
}

// With `each_launch`, the memory that a run leaves is that of the last launch's plan.
static const char *alloc_node_of(const Exporter *exporter, const Stage *stage, const Buffer *buffer) {
    const Plan *live = stage_live_plan(stage);
    for (uint32_t i = plan_declared_buffers(live); i < live->buffers->len; i++)
        if (strcmp(plan_buffer(live, i)->name, buffer->name) == 0 &&
            buffer_bytes(plan_buffer(live, i)) >= buffer_bytes(buffer))
            return plan_code(exporter, live)->node_ids[plan_buffer(live, i)->node];
    return "NO_NODE";
}

static bool starts_with_zeros(const Buffer *buffer) {
    uint8_t element[8] = {0};
    return buffer->symbol == NONE && data_constant(buffer, element) && memcmp(element, (uint8_t[8]){0}, 8) == 0;
}

static const char *write_buffer(Exporter *exporter, const Stage *stage, const Stage *from, uint32_t index,
                                bool is_reset) {
    static const char *const KINDS[] = {"DEVICE", "PINNED", "PAGEABLE", "MANAGED", "ARRAY", "GRAPH_MEMORY"};
    const Plan *plan = stage->plan;
    const Buffer *buffer = plan_buffer(plan, index);
    g_autoptr(GString) out = g_string_new(NULL);
    g_string_printf(out, ".name = %s, .memory = %s, .dtype = %s, .bytes = %" PRIu64,
                    string_literal(exporter, printable(buffer->name)), KINDS[buffer->memory],
                    dtype_constant(exporter, buffer->dtype), buffer_bytes(buffer));
    if (buffer->init.kind != CONTENTS_NONE && !buffer->alias && !starts_with_zeros(buffer))
        g_string_append_printf(out, ", .init = {%s}", contents_text(exporter, plan, buffer, "initial_"));
    if (buffer->memory == MEMORY_GRAPH)
        g_string_append_printf(out, ", .alloc_node = %s", alloc_node_of(exporter, stage, buffer));
    else
        append_location(exporter, out, plan, index);
    const uint32_t earlier = from && !buffer->address && buffer->symbol == NONE && buffer->memory != MEMORY_GRAPH
                                 ? plan_find_buffer(from->plan, buffer->name)
                                 : NONE;
    if (earlier != NONE && buffer_keeps_address(from->plan, plan_buffer(from->plan, earlier), plan, buffer))
        g_string_append_printf(out, ", .earlier = &%s", recall(exporter, buffer_key(exporter, from->plan, earlier)));
    if (is_reset)
        g_string_append(out, ", .is_reset = true");
    return remember(exporter, buffer_key(exporter, plan, index),
                    define(exporter, "Buffer", "buffer_", buffer->name, out->str));
}

// All stages share one Buffer for each variable, which keeps what the variable held when its module was loaded.
static void add_variables(Exporter *exporter, const Plan *plan, GPtrArray *buffers, GHashTable *seen) {
    for (uint32_t i = 0; i < plan->symbols->len; i++) {
        const Symbol *symbol = plan_symbol(plan, i);
        const DeviceImage *image = symbol_image(plan, symbol);
        if (!image || !g_hash_table_add(seen, (gpointer)image))
            continue;
        for (uint32_t k = 0; k < image->variables->len; k++) {
            const VariableInfo *variable = image->variables->pdata[k];
            const char *module = image_module(exporter, plan_module(plan, symbol->module),
                                              symbol->kernel ? symbol->kernel->image : symbol->variable->image);
            const char *name = string_literal(exporter, variable->symbol);
            const char *fields =
                FORMAT(exporter, ".name = %s, .memory = VARIABLE, .dtype = U8, .module = &%s, .symbol = %s", name,
                       module, name);
            if (!recall(exporter, fields))
                remember(exporter, fields, define(exporter, "Buffer", "variable_", variable->symbol, fields));
            add_address(exporter, buffers, recall(exporter, fields));
        }
    }
}

static const char *write_buffers(Exporter *exporter, const Stage *stage, const Stage *from) {
    g_autoptr(GPtrArray) buffers = g_ptr_array_new();
    g_autoptr(GHashTable) images = g_hash_table_new(NULL, NULL);
    add_variables(exporter, stage->plan, buffers, images);
    for (uint32_t i = 0; i < stage->launch_plans->len; i++)
        add_variables(exporter, stage->launch_plans->pdata[i], buffers, images);
    g_autofree bool *is_written = stage_find_written(stage);
    for (uint32_t i = 0; i < stage->plan->buffers->len; i++)
        add_address(exporter, buffers,
                    write_buffer(exporter, stage, from, i, i < plan_declared_buffers(stage->plan) && is_written[i]));
    return list_of(exporter, "LIST(Buffer, ", buffers);
}

static void append_expected(Exporter *exporter, GString *out, const Plan *plan, const Expectation *expectation,
                            DType dtype) {
    const Buffer *buffer = plan_buffer(plan, expectation->view.buffer);
    const uint64_t count = expectation_count(expectation, buffer);
    const bool has_tolerance = expectation->rtol > 0 || expectation->atol > 0 || expectation->ulp;
    const bool has_doubles = has_tolerance && dtype_is_real(dtype) && expectation->equals.kind == CONTENTS_LIST &&
                             !is_written_as_code(&expectation->equals, count);
    const Buffer expected = {
        buffer->name, expectation->place, has_doubles ? DTYPE_F64 : dtype, {1, {count}}, .init = expectation->equals};
    if (expectation->equals.kind != CONTENTS_NONE)
        g_string_append_printf(out, ", .equals = {%s%s}", contents_text(exporter, plan, &expected, "expected_"),
                               has_doubles ? ", .has_doubles = true" : "");
    if (has_tolerance)
        g_string_append_printf(out, ", .rtol = %s, .atol = %s, .ulp = %" PRIu64 "U",
                               real_literal(exporter, expectation->rtol), real_literal(exporter, expectation->atol),
                               expectation->ulp);
    const Expr *const bounds[] = {expectation->min, expectation->max};
    for (size_t i = 0; i < G_N_ELEMENTS(bounds); i++) {
        FormulaWriter writer = {exporter, exporter->main_code, checked_array, (Plan *)plan};
        if (bounds[i])
            g_string_append_printf(out, ", .%s = %s", i ? "max" : "min",
                                   formula_function(&writer, i ? "most_" : "least_", buffer->name, bounds[i]));
    }
}

static void append_dimensions(GString *out, const char *field, const uint64_t *numbers, uint32_t rank) {
    g_string_append_printf(out, ", .%s = {", field);
    for (uint32_t k = 0; k < rank; k++)
        g_string_append_printf(out, "%s%" PRIu64, k ? ", " : "", numbers[k]);
    g_string_append(out, rank ? "}" : "0}");
}

static const char *write_checks(Exporter *exporter, const Plan *plan) {
    g_autoptr(GPtrArray) checks = g_ptr_array_new();
    for (uint32_t i = 0; i < plan->expectations->len; i++) {
        const Expectation *expectation = plan_expectation(plan, i);
        const Buffer *buffer = plan_buffer(plan, expectation->view.buffer);
        const DType dtype = expectation->has_dtype ? expectation->dtype : buffer->dtype;
        const Box box = view_box_as(buffer, expectation->view, dtype);
        g_autoptr(GString) out = g_string_new(NULL);
        g_string_printf(out, ".text = %s, .buffer = &%s, .dtype = %s, .first = %" PRIu64 ", .rank = %u",
                        string_literal(exporter, printable(expectation->text)),
                        recall(exporter, buffer_key(exporter, plan, expectation->view.buffer)),
                        dtype_constant(exporter, dtype), box.first, box.rank);
        append_dimensions(out, "extents", box.extent, box.rank);
        append_dimensions(out, "strides", box.stride, box.rank);
        append_expected(exporter, out, plan, expectation, dtype);
        add_address(exporter, checks, define(exporter, "const Check", "check_of_", buffer->name, out->str));
    }
    return list_of(exporter, "LIST(const Check, ", checks);
}

static void append_unfreed(const Exporter *exporter, GString *out, const Plan *plan, const GArray *order) {
    g_autofree bool *is_built = g_new0(bool, plan->graphs->len);
    g_autofree bool *is_left = g_new0(bool, plan->buffers->len + 1);
    for (uint32_t i = 0; i < order->len; i++)
        is_built[g_array_index(order, uint32_t, i)] = true;
    for (NodeType type = NODE_ALLOC; type <= NODE_FREE; type++)
        for (uint32_t i = 0; i < plan->nodes->len; i++)
            if (plan_node(plan, i)->type == type && is_built[plan_graph(plan, plan_node(plan, i)->graph)->root])
                is_left[plan_node(plan, i)->buffer] = type == NODE_ALLOC;
    const char *start = ", .unfreed = (const NodeId[]){";
    for (uint32_t i = 0; i < plan->buffers->len; i++) {
        if (!is_left[i])
            continue;
        g_string_append_printf(out, "%s%s, ", start, plan_code(exporter, plan)->node_ids[plan_buffer(plan, i)->node]);
        start = "";
    }
    g_string_append(out, *start ? "" : "NO_NODE}");
}

static const char *semaphore_row(Exporter *exporter, const Semaphore *semaphore) {
    return FORMAT(exporter,
                  "&(Semaphore){.input = &inputs.%s, .fd = %d, .is_timeline = %d, .has_signal = %d, .has_wait = %d, "
                  ".signal = %" PRIu64 "U, .wait = %" PRIu64 "U, .largest = %" PRIu64 "U}",
                  semaphore_input(exporter, semaphore), semaphore->fd, semaphore->is_timeline, semaphore->has_signal,
                  semaphore->has_wait, semaphore->signal, semaphore->wait, semaphore->largest);
}

static const char *write_version(Exporter *exporter, const Plan *plan, const char *name) {
    const PlanCode *code = plan_code(exporter, plan);
    const char *const functions[][2] = {{"build", code->build},
                                        {"set", code->set},
                                        {"warm_up", code->warm_up},
                                        {"restore", code->restore},
                                        {"raise", code->raise}};
    g_autoptr(GString) out = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        if (functions[i][1])
            g_string_append_printf(out, ".%s = %s, ", functions[i][0], functions[i][1]);
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    for (uint32_t i = 0; i < plan->launch->len; i++)
        g_ptr_array_add(rows, (gpointer)FORMAT(exporter, "&(Launch){%s, %u}",
                                               graph_id(exporter, plan_graph(plan, plan_launch(plan, i)->graph)),
                                               plan_launch(plan, i)->stream));
    g_string_append_printf(out, ".launches = %s", list_of(exporter, "LIST(const Launch, ", rows));
    append_unfreed(exporter, out, plan, plan->build_order);
    g_ptr_array_set_size(rows, 0);
    for (uint32_t i = 0; i < plan->semaphores->len; i++)
        g_ptr_array_add(rows, (gpointer)semaphore_row(exporter, plan_semaphore(plan, i)));
    if (rows->len)
        g_string_append_printf(out, ", .semaphores = %s", list_of(exporter, "LIST(const Semaphore, ", rows));
    return define(exporter, "const Version", "version_", name, out->str);
}

static void append_setup(Exporter *exporter, GString *out, const Plan *plan, const char *name) {
    const char *function = write_setup_function(exporter, plan, name);
    if (!function)
        return;
    g_string_append_printf(out, ", .setup = &(Version){.build = %s, .launches = LIST(const Launch, &(Launch){%s, 0})",
                           function, graph_id(exporter, plan_graph(plan, plan->setup)));
    append_unfreed(exporter, out, plan, plan->setup_order);
    g_string_append_c(out, '}');
}

static void append_update(Exporter *exporter, GString *out, const PlannedUpdate *update, const char *function) {
    g_string_append_printf(out, ", .from = &%s, .update = %s",
                           recall(exporter, FORMAT(exporter, "stage %p", (const void *)update->from)),
                           function ? function : "NULL");
    g_autofree char *result = g_ascii_strup(update_result_name(update->step->declared), -1);
    if (update->step->declared != UPDATE_UNKNOWN)
        g_string_append_printf(out, ", .has_declared_result = true, .declared_result = CU_GRAPH_EXEC_UPDATE_%s%s",
                               update->step->declared > UPDATE_ERROR ? "ERROR_" : "", result);
    if (update->step->keeps_on_failure)
        g_string_append(out, ", .keeps_on_failure = true");
}

const char *write_stage(Exporter *exporter, const Stage *stage, const PlannedUpdate *update, const char *name) {
    const Plan *plan = stage->plan;
    const char *title = name ? name : exporter->title;
    g_string_append_printf(exporter->main_code, "// %s '%s'.\n\n", name ? "After the update" : "The graph",
                           comment_text(exporter, title));
    const char *buffers = write_buffers(exporter, stage, update ? update->from : NULL);
    const char *checks = write_checks(exporter, plan);
    const char *function = write_stage_functions(exporter, stage, update, name);
    g_autoptr(GPtrArray) versions = g_ptr_array_new();
    for (uint32_t i = 0; i < stage_plan_count(stage); i++)
        add_address(exporter, versions,
                    write_version(exporter, stage_plan(stage, i),
                                  plan->each_launch ? FORMAT(exporter, "%s launch %u", title, i) : title));
    g_autoptr(GString) out = g_string_new(NULL);
    g_string_printf(out,
                    ".name = %s, .buffers = %s, .checks = %s, .launches = %" PRIu64 ", .streams = %u, .versions = %s",
                    string_literal(exporter, printable(title)), buffers, checks, plan->launches, plan->streams->len,
                    list_of(exporter, "LIST(const Version, ", versions));
    if (plan->each_launch)
        g_string_append_printf(out, ", .changes_each_launch = true, .each_launch = %s",
                               METHODS[plan->each_launch_method]);
    append_setup(exporter, out, plan, name);
    if (update)
        append_update(exporter, out, update, function);
    return remember(exporter, FORMAT(exporter, "stage %p", (const void *)stage),
                    define(exporter, "const Stage", "stage_", title, out->str));
}

static void append_rows(Exporter *exporter, GString *out, const char *field, const char *type, const GPtrArray *rows) {
    if (!rows->len)
        return;
    g_string_append_printf(out, "    .%s = LIST(const %s,\n", field, type);
    for (uint32_t i = 0; i < rows->len; i++)
        append_wrapped(out, 8, FORMAT(exporter, "%s%s", (const char *)rows->pdata[i], i + 1 < rows->len ? "," : "),"));
}

#define LIMIT_CONSTANT(name, ...) "CU_LIMIT_" #name,

bool write_main_file(Exporter *exporter, const GPtrArray *stages) {
    static const char *const LIMITS[] = {CONTEXT_LIMITS(LIMIT_CONSTANT)};
    const Plan *plan = exporter->workload->first->plan;
    g_autoptr(GPtrArray) limits = g_ptr_array_new();
    for (ContextLimit limit = 0; limit < CONTEXT_LIMIT_COUNT; limit++)
        if (plan->limits.are_set >> limit & 1)
            g_ptr_array_add(limits, (gpointer)FORMAT(exporter, "&(Limit){%s, %" PRIu64 "}", LIMITS[limit],
                                                     plan->limits.values[limit]));
    GString *out = new_text(exporter);
    g_string_printf(out,
                    "// The data, checks and launches of the graph '%s', for the harness to run.\n"
                    "#include \"harness/harness.h\"\n\nstatic GraphInputs inputs;\n\n%s\n%s"
                    "static const char *const node_names[NODE_COUNT] = {\n    NULL,\n%s};\n\n"
                    "static const Program program = {\n    .inputs = &inputs,\n    .node_names = node_names,\n",
                    comment_text(exporter, exporter->title), exporter->modules->str, exporter->main_code->str,
                    exporter->node_names->str);
    if (recall(exporter, "fault word"))
        g_string_append_printf(out, "    .condition_fault = &inputs.%s,\n", condition_fault_input(exporter));
    if (recall(exporter, "quiet flag"))
        g_string_append_printf(out, "    .is_quiet = &inputs.%s,\n", quiet_input(exporter));
    append_rows(exporter, out, "limits", "Limit", limits);
    append_rows(exporter, out, "partitions", "Partition", exporter->partitions);
    append_rows(exporter, out, "events", "Event", exporter->events);
    append_rows(exporter, out, "functions", "Function", exporter->functions);
    append_rows(exporter, out, "stages", "Stage", stages);
    g_string_append(out, "};\n\nint main(int argc, char **argv) {\n    return run_program(&program, argc, argv);\n}\n");
    return draft_folder_write(exporter->draft, "main.c", out->str, out->len);
}
