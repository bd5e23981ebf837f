// Names what the caller of graph.c gives it and gets from it, and writes the modules that the functions come from.
#include "exporter.h"

#include "base/elf_file.h"

#include <string.h>

static const char *declare(Exporter *exporter, InputKind kind, const char *type, const char *name, const char *note) {
    const char *field = unique_name(exporter, exporter->fields, "", name);
    g_string_append_printf(exporter->inputs[kind], "    %s%s;%s%s\n", type, field, note ? " // " : "",
                           note ? comment_text(exporter, note) : "");
    return field;
}

// For a thing that is known by its name. `is_new` may be NULL.
static const char *find_or_declare(Exporter *exporter, InputKind kind, const char *type, const char *name,
                                   const char *note, bool *is_new) {
    g_autofree char *key = g_strconcat(type, name, NULL);
    const char *field = recall(exporter, key);
    if (is_new)
        *is_new = !field;
    return field ? field : remember(exporter, key, declare(exporter, kind, type, name, note));
}

const char *buffer_input(Exporter *exporter, const Buffer *buffer) {
    const char *type = buffer->memory == MEMORY_ARRAY ? "CUarray " : "CUdeviceptr ";
    g_autofree char *key = g_strconcat(type, buffer->name, NULL);
    if (recall(exporter, key))
        return recall(exporter, key);
    g_autoptr(GString) note = g_string_new(dtype_name(buffer->dtype));
    for (uint32_t d = 0; d < buffer->shape.rank; d++)
        g_string_append_printf(note, "[%" PRIu64 "]", buffer->shape.extent[d]);
    if (buffer->memory != MEMORY_DEVICE)
        g_string_append_printf(note, ", %s", MEMORY_WORDS[buffer->memory].name);
    if (buffer->symbol != NONE)
        g_string_append(note, ", a variable of a module");
    if (buffer->address)
        g_string_append_printf(note, ", at 0x%" PRIx64 " if other data points to it", buffer->address);
    return find_or_declare(exporter, INPUT_BUFFER, type, buffer->name, note->str, NULL);
}

// Returns its path, from the program's folder.
static const char *write_module_file(Exporter *exporter, const PlanModule *module, GBytes *code, const char *suffix) {
    g_autofree char *key = g_strdup_printf("file %p", (void *)code);
    if (recall(exporter, key))
        return recall(exporter, key);
    size_t size = 0;
    const char *bytes = g_bytes_get_data(code, &size);
    const bool is_ptx = !elf_has_magic((const uint8_t *)bytes, size);
    const char *path = FORMAT(exporter, "modules/%s.%s", unique_name(exporter, exporter->files, "", module->spec.name),
                              is_ptx ? "ptx" : suffix);
    draft_folder_write(exporter->draft, path, bytes, is_ptx ? strnlen(bytes, size) : size);
    return remember(exporter, key, path);
}

static const char *define_module(Exporter *exporter, const char *key, const PlanModule *module, const char *fields) {
    const char *name = unique_name(exporter, exporter->identifiers, "module_", module->spec.name);
    append_wrapped(exporter->modules, 0, FORMAT(exporter, "static Module %s = {%s};", name, fields));
    return remember(exporter, key, name);
}

static const char *library_module(Exporter *exporter, const PlanModule *module, GBytes *object) {
    const char *key = FORMAT(exporter, "library %p", (void *)object);
    if (recall(exporter, key))
        return recall(exporter, key);
    const char *path = write_module_file(exporter, module, object, "so");
    return define_module(exporter, key, module,
                         FORMAT(exporter, ".library = \"%s\"%s", path,
                                module->spec.kind == MODULE_CUDA ? ", .is_loaded_by_library = true" : ""));
}

const char *image_module(Exporter *exporter, const PlanModule *module, uint32_t image) {
    GBytes *object = module->spec.kind == MODULE_CUDA ? module_host_object(module->module, NULL) : NULL;
    if (object)
        return library_module(exporter, module, object);
    const DeviceImage *own = module_image(module->module, image);
    const char *key = FORMAT(exporter, "image %p", (const void *)own);
    if (recall(exporter, key))
        return recall(exporter, key);
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (uint32_t i = 0; i < own->codes->len; i++)
        g_ptr_array_add(paths, (gpointer)string_literal(
                                   exporter, write_module_file(exporter, module, own->codes->pdata[i], "cubin")));
    return define_module(exporter, key, module,
                         FORMAT(exporter, ".images = %s%s%s", list_of(exporter, "LIST(const char, ", paths),
                                own->needs_linking ? ", .needs_linking = true" : "",
                                own->needs_device_runtime ? ", .needs_device_runtime = true" : ""));
}

// "scale" for ops::scale<float>.
static const char *bare_name(Exporter *exporter, const char *demangled) {
    char *name = arena_strdup(exporter->arena, demangled);
    char *arguments = strchr(name, '<');
    if (arguments)
        *arguments = 0;
    const char *scope = g_strrstr(name, "::");
    return scope ? scope + 2 : name;
}

const char *function_input(Exporter *exporter, const Plan *plan, uint32_t symbol) {
    const Symbol *function = plan_symbol(plan, symbol);
    const PlanModule *module = plan_module(plan, function->module);
    const bool is_kernel = function->kind == SYMBOL_KERNEL;
    const bool is_call = function->kind == SYMBOL_CALL;
    g_autofree char *key = g_strdup_printf("function %d %p %s", function->kind, (void *)module->module, function->name);
    if (recall(exporter, key))
        return recall(exporter, key);
    GBytes *object = is_kernel ? NULL : module_host_object(module->module, is_call ? function->name : NULL);
    if (!is_kernel && !object)
        return remember(exporter, key, "missing");
    const char *home =
        is_kernel ? image_module(exporter, module, function->kernel->image) : library_module(exporter, module, object);
    g_autofree char *entry = is_call ? module_call_symbol(module->module, function->name)
                                     : g_strdup(is_kernel ? function->kernel->symbol : function->name);
    g_autofree char *demangled = demangle(function->name);
    const char *field = declare(exporter, is_kernel ? INPUT_KERNEL : INPUT_FUNCTION,
                                is_kernel ? "CUfunction "
                                : is_call ? "GraphLibraryCall *"
                                          : "GraphHostFunction *",
                                bare_name(exporter, demangled), FORMAT(exporter, "%s, of %s", demangled, home));
    g_ptr_array_add(exporter->functions, (gpointer)FORMAT(exporter, "&(Function){&%s, %s, .%s = &inputs.%s}", home,
                                                          string_literal(exporter, entry),
                                                          is_kernel ? "kernel"
                                                          : is_call ? "call"
                                                                    : "host_function",
                                                          field));
    return remember(exporter, key, field);
}

const char *event_input(Exporter *exporter, const Event *event) {
    bool is_new = false;
    const char *field = find_or_declare(exporter, INPUT_OTHER, "CUevent ", event->name, NULL, &is_new);
    if (is_new)
        g_ptr_array_add(exporter->events, (gpointer)FORMAT(exporter, "&(Event){&inputs.%s, CU_EVENT_%s}", field,
                                                           event->is_timed ? "DEFAULT" : "DISABLE_TIMING"));
    return field;
}

const char *semaphore_input(Exporter *exporter, const Semaphore *semaphore) {
    return find_or_declare(exporter, INPUT_OTHER, "GraphSemaphore ", semaphore->name, NULL, NULL);
}

const char *partition_input(Exporter *exporter, const Partition *partition) {
    bool is_new = false;
    const char *field = find_or_declare(exporter, INPUT_OTHER, "GraphPartition ", partition->name,
                                        FORMAT(exporter, "%u SMs", partition->sms), &is_new);
    if (is_new)
        g_ptr_array_add(exporter->partitions,
                        (gpointer)FORMAT(exporter, "&(Partition){&inputs.%s, %u}", field, partition->sms));
    return field;
}

const char *condition_fault_input(Exporter *exporter) {
    const char *field = recall(exporter, "fault word");
    return field ? field
                 : remember(exporter, "fault word",
                            declare(exporter, INPUT_OTHER, "CUdeviceptr ", "condition_fault",
                                    "8 bytes of zeros, which a condition that cannot be evaluated sets"));
}

const char *quiet_input(Exporter *exporter) {
    const char *field = recall(exporter, "quiet flag");
    return field ? field
                 : remember(exporter, "quiet flag",
                            declare(exporter, INPUT_OTHER, "const volatile bool *", "is_quiet",
                                    "silences the nodes that print while it is true; may be NULL"));
}

const char *graph_id(Exporter *exporter, const Graph *graph) {
    g_autofree char *key = g_strconcat(graph->role == GRAPH_SETUP ? "setup " : "graph ", graph->name, NULL);
    if (recall(exporter, key))
        return recall(exporter, key);
    const char *id = unique_name(exporter, exporter->identifiers, "GRAPH_", graph->name);
    g_string_append_printf(exporter->graph_ids, "    %s,\n", id);
    return remember(exporter, key, id);
}

PlanCode *plan_code(const Exporter *exporter, const Plan *plan) {
    return g_hash_table_lookup(exporter->plans, plan);
}

// An id that a node of this path had in an earlier plan is used again, if this plan has not used it yet.
static const char *node_id(Exporter *exporter, const Plan *plan, const Node *node, GHashTable *used) {
    g_autofree char *path = node_path(plan, node);
    g_autofree char *key = g_strconcat("node ", path, NULL);
    const char *id = recall(exporter, key);
    if (id && !g_hash_table_contains(used, id))
        return id;
    id = unique_name(exporter, exporter->identifiers, "NODE_", path);
    g_string_append_printf(exporter->node_ids, "    %s,\n", id);
    g_string_append_printf(exporter->node_names, "    %s,\n", string_literal(exporter, printable(path)));
    return remember(exporter, key, id);
}

void name_nodes(Exporter *exporter, const Plan *plan, const Plan *old, const Prediction *change) {
    if (plan_code(exporter, plan))
        return;
    PlanCode *code = ARENA_NEW(exporter->arena, PlanCode, 1);
    code->node_ids = ARENA_NEW(exporter->arena, const char *, plan->nodes->len + 1);
    g_hash_table_insert(exporter->plans, (gpointer)plan, code);
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
    const bool has_partners =
        change && change->partners && (change->result == UPDATE_SUCCESS || change->result == UPDATE_UNKNOWN);
    for (uint32_t i = 0; has_partners && i < plan->nodes->len; i++) {
        if (change->partners[i] == NONE)
            continue;
        code->node_ids[i] = plan_code(exporter, old)->node_ids[change->partners[i]];
        g_hash_table_add(used, (gpointer)code->node_ids[i]);
    }
    for (uint32_t i = 0; i < plan->nodes->len; i++) {
        if (!code->node_ids[i])
            code->node_ids[i] = node_id(exporter, plan, plan_node(plan, i), used);
        g_hash_table_add(used, (gpointer)code->node_ids[i]);
        if (plan_node(plan, i)->is_disabled)
            g_hash_table_add(exporter->disabled, (gpointer)code->node_ids[i]);
    }
}
