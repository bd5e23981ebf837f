// Each node as a call of its helper in program/builder_nodes.c.
#include "exporter.h"

#include <string.h>

enum { STATEMENTS_IN_A_PART = 100, NODES_FOR_TABLES = 2000, PORTABLE_CLUSTER_BLOCKS = 8 };

static void write_function(const Body *body, const char *name, const char *statements) {
    g_string_append_printf(
        body->exporter->graph_code, "static void %s(Builder *b, const GraphInputs *in) {\n%s%s%s}\n\n", name,
        *statements ? "" : "    (void)b;\n",
        g_regex_match_simple("^(?! *//).*(\\bin->\\w+|\\(b, in\\))", statements, G_REGEX_MULTILINE | G_REGEX_RAW, 0)
            ? ""
            : "    (void)in;\n",
        statements);
}

Body body_begin(Exporter *exporter, const Plan *plan, const char *name) {
    return (Body){exporter, plan, name, g_string_new(NULL), .parts = g_ptr_array_new()};
}

static void end_part(Body *body) {
    Exporter *exporter = body->exporter;
    const char *name = unique_name(exporter, exporter->identifiers,
                                   FORMAT(exporter, "%s_part_%u", body->name, body->parts->len + 1), "");
    write_function(body, name, body->statements->str);
    g_ptr_array_add(body->parts, (gpointer)name);
    g_string_truncate(body->statements, 0);
    body->count = 0;
}

void body_add(Body *body, const char *format, ...) {
    g_autofree char *statement = FORMAT_ARGUMENTS(format);
    if (body->count++ == STATEMENTS_IN_A_PART)
        end_part(body);
    append_wrapped(body->statements, 4, statement);
}

const char *body_end(Body *body) {
    if (body->parts->len)
        end_part(body);
    for (uint32_t i = 0; i < body->parts->len; i++)
        g_string_append_printf(body->statements, "    %s(b, in);\n", (const char *)body->parts->pdata[i]);
    g_ptr_array_unref(body->parts);
    g_ptr_array_add(body->exporter->texts, body->statements);
    return body->statements->str;
}

static const char *id_of(const Body *body, uint32_t node) {
    return plan_code(body->exporter, body->plan)->node_ids[node];
}

static const char *edges_text(const Body *body, const Node *node) {
    static const char *const MACROS[] = {[EDGE_PROGRAMMATIC] = "PROGRAMMATIC",
                                         [EDGE_PROGRAMMATIC_AT_LAUNCH] = "PROGRAMMATIC_AT_LAUNCH",
                                         [EDGE_LAUNCH_ORDER] = "LAUNCH_ORDER"};
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    for (uint32_t i = 0; i < node->edge_count; i++) {
        const Edge edge = *plan_edge(body->plan, node->first_edge + i);
        const char *from = id_of(body, edge.from);
        g_ptr_array_add(
            items,
            (gpointer)(edge.kind == EDGE_FULL ? from : FORMAT(body->exporter, "%s(%s)", MACROS[edge.kind], from)));
    }
    return list_of(body->exporter, "AFTER", items);
}

static const char *attribute_value(const Body *body, const KernelNode *kernel, Attribute attribute) {
    Exporter *exporter = body->exporter;
    const AttributeKind *kind = &ATTRIBUTE_KINDS[attribute];
    const uint32_t *words = kernel_attribute(kernel, attribute);
    if (kind->form == ATTRIBUTE_WORD)
        return driver_constant(exporter, &kind->words[words[0]]);
    if (kind->form == ATTRIBUTE_DIMENSIONS)
        return FORMAT(exporter, "{%u, %u, %u}", words[0], words[1], words[2]);
    if (kind->form == ATTRIBUTE_DOMAINS)
        return FORMAT(exporter, "{%u, %u}", words[0] & 0xff, words[0] >> 8);
    if (kind->form != ATTRIBUTE_WINDOW)
        return FORMAT(exporter, "%d", (int32_t)words[0]);
    const View window = kernel->attributes->window;
    const Word *properties = kind->keys[1].words;
    return FORMAT(exporter, "{(void *)(%s), %" PRIu64 ", %sf, %s, %s}", address_text(exporter, body->plan, window),
                  (window.end - window.first) * dtype_size(plan_buffer(body->plan, window.buffer)->dtype),
                  dtype_format(DTYPE_F32, dtype_load(DTYPE_F32, words)).text,
                  driver_constant(exporter, &properties[words[1]]), driver_constant(exporter, &properties[words[2]]));
}

#define ATTRIBUTE_CONSTANT(name, driver_name, ...) "CU_LAUNCH_ATTRIBUTE_" #driver_name,

// The cache configuration belongs to the function, so once one node has set it, each must.
static void prepare_kernel(Body *body, const KernelNode *kernel, const char *function) {
    static const char *const CONSTANTS[] = {LAUNCH_ATTRIBUTES(ATTRIBUTE_CONSTANT)};
    Exporter *exporter = body->exporter;
    g_autofree char *key = g_strconcat("cache ", function, NULL);
    if (kernel->cache != CACHE_DEFAULT || recall(exporter, key))
        body_add(body, "TRY(b, cuFuncSetCacheConfig(in->%s, %s));", remember(exporter, key, function),
                 driver_constant(exporter, &CACHE_WORDS[kernel->cache]));
    if (MAX(volume(plan_symbol(body->plan, kernel->function)->kernel->required_cluster),
            volume(kernel_attribute(kernel, ATTRIBUTE_CLUSTER))) > PORTABLE_CLUSTER_BLOCKS)
        body_add(body, "TRY(b, cuFuncSetAttribute(in->%s, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));",
                 function);
    for (Attribute i = 0; i < ATTRIBUTE_COUNT; i++)
        if (kernel_has_attribute(kernel, i))
            body_add(body, "with_attribute(b, %s, (CUlaunchAttributeValue){.%s = %s});", CONSTANTS[i],
                     ATTRIBUTE_KINDS[i].member, attribute_value(body, kernel, i));
}

static const char *kernel_call(Body *body, const KernelNode *kernel) {
    const char *function = function_input(body->exporter, body->plan, kernel->function);
    prepare_kernel(body, kernel, function);
    return FORMAT(body->exporter, "in->%s, SHAPE(GRID(%u, %u, %u), BLOCK(%u, %u, %u), %u), %s", function,
                  kernel->grid[0], kernel->grid[1], kernel->grid[2], kernel->block[0], kernel->block[1],
                  kernel->block[2], kernel->shared, arguments_text(body->exporter, body->plan, &kernel->arguments));
}

static const char *copy_side(const Body *body, const MemcpyNode *copy, const CopySide *side, const char *end) {
    Exporter *exporter = body->exporter;
    const Buffer *buffer = plan_buffer(body->plan, side->view.buffer);
    if (buffer->memory == MEMORY_ARRAY)
        return FORMAT(exporter,
                      ".%sMemoryType = CU_MEMORYTYPE_ARRAY, .%sArray = in->%s, .%sXInBytes = %" PRIu64
                      ", .%sY = %" PRIu64 ", .%sZ = %" PRIu64,
                      end, end, buffer_input(exporter, buffer), end, side->origin[0], end, side->origin[1], end,
                      side->origin[2]);
    const char *address = address_text(exporter, body->plan, side->view);
    const char *layout =
        copy->height * copy->depth == 1
            ? ""
            : FORMAT(exporter, ", .%sPitch = %" PRIu64 ", .%sHeight = %" PRIu64, end, side->pitch, end, side->rows);
    if (buffer->memory == MEMORY_PINNED || buffer->memory == MEMORY_PAGEABLE)
        return FORMAT(exporter, ".%sMemoryType = CU_MEMORYTYPE_HOST, .%sHost = (void *)(%s)%s", end, end, address,
                      layout);
    return FORMAT(exporter, ".%sMemoryType = CU_MEMORYTYPE_%s, .%sDevice = %s%s", end,
                  buffer->memory == MEMORY_MANAGED ? "UNIFIED" : "DEVICE", end, address, layout);
}

static const char *memcpy_call(const Body *body, const MemcpyNode *copy) {
    const char *from = copy_side(body, copy, &copy->from, "src");
    return FORMAT(body->exporter,
                  "&(CUDA_MEMCPY3D){%s, %s, .WidthInBytes = %" PRIu64 ", .Height = %" PRIu64 ", .Depth = %" PRIu64 "}",
                  from, copy_side(body, copy, &copy->to, "dst"), copy->width, copy->height, copy->depth);
}

typedef struct {
    const Plan *plan;
    GPtrArray *arguments;
} Printing;

static const char *printed_array(Exporter *exporter, const ExprLoad *load, void *context) {
    const Printing *printing = context;
    const char *address = address_text(exporter, printing->plan, (View){load->array});
    g_ptr_array_add(printing->arguments, (gpointer)FORMAT(exporter, "pointer(b, %s)", address));
    return FORMAT(exporter, "*(void **)s->arguments[%u]", printing->arguments->len - 1);
}

// The node gets a function of its own, whose arguments are the flag for silence and the buffers that it reads.
static const char *print_call(const Body *body, const Node *node) {
    Exporter *exporter = body->exporter;
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    g_ptr_array_add(arguments, (gpointer)FORMAT(exporter, "pointer(b, (uintptr_t)in->%s)", quiet_input(exporter)));
    FormulaWriter writer = {exporter, exporter->graph_code, printed_array, &(Printing){body->plan, arguments}};
    g_autoptr(GString) lines = g_string_new(NULL);
    for (uint32_t i = 0; i < node->host->piece_count; i++) {
        const PrintPiece *piece = &node->host->pieces[i];
        const bool needs_end = !piece->formula && !g_str_has_suffix(piece->text, "\n");
        const char *text = FORMAT(exporter, "%s%s", printable_except(piece->text, "\t\n"), needs_end ? "\n" : "");
        if (*text)
            append_wrapped(lines, 4, FORMAT(exporter, "fputs(%s, stderr);", string_literal(exporter, text)));
        if (!piece->formula)
            continue;
        const DType dtype = piece->formula->kind == EXPR_LOAD ? piece->formula->load.dtype : DTYPE_F64;
        append_wrapped(lines, 4,
                       FORMAT(exporter, "print_value(s, %s, %s);", formula_expression(&writer, piece->formula),
                              dtype_constant(exporter, dtype)));
        exporter->graph_has_formulas = true;
    }
    const char *name = unique_name(exporter, exporter->identifiers, "print_for_", node->name);
    g_string_append_printf(
        exporter->graph_code,
        "static void %s(void **arguments) {\n"
        "    const volatile bool *is_quiet = *(const volatile bool **)arguments[0];\n"
        "    if (is_quiet && *is_quiet)\n"
        "        return;\n"
        "%s%s}\n\n",
        name, node->host->piece_count > 1 ? "    Scope *s = &(Scope){.arguments = arguments};\n" : "", lines->str);
    return FORMAT(exporter, "%s, %s", name, list_of(exporter, "ARGS", arguments));
}

static const char *function_call(const Body *body, const Node *node) {
    const char *function = function_input(body->exporter, body->plan, node_symbol(node));
    return FORMAT(body->exporter, "in->%s, %s", function,
                  arguments_text(body->exporter, body->plan, node_arguments(node)));
}

static const char *host_call(const Body *body, const Node *node) {
    Exporter *exporter = body->exporter;
    if (node->host->action == HOST_SLEEP)
        return FORMAT(exporter, "sleep_microseconds, ARGS(f64(b, %s))", real_literal(exporter, node->host->sleep_us));
    return node->host->action == HOST_PRINT      ? print_call(body, node)
           : node->host->action == HOST_FUNCTION ? function_call(body, node)
                                                 : "do_nothing, NULL";
}

static const char *semaphores_call(const Body *body, const SemaphoreNode *semaphores) {
    g_autoptr(GString) values = g_string_new(NULL);
    for (uint32_t i = 0; i < semaphores->count; i++)
        g_string_append_printf(
            values, "%s{&in->%s, %" PRIu64 "U}", i ? ", " : "",
            semaphore_input(body->exporter, plan_semaphore(body->plan, semaphores->values[i].semaphore)),
            semaphores->values[i].value);
    return FORMAT(body->exporter, "%u, (SemaphoreValue[]){%s}", semaphores->count, values->str);
}

static const char *operation_text(const Body *body, const MemOp *op) {
    static const char *const COMPARISONS[] = {"GEQ", "EQ", "AND", "NOR"};
    Exporter *exporter = body->exporter;
    if (op->kind == MEM_OP_FLUSH)
        return ".flushRemoteWrites = {.operation = CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES}";
    if (op->kind == MEM_OP_BARRIER)
        return FORMAT(exporter, ".memoryBarrier = {CU_STREAM_MEM_OP_BARRIER, CU_STREAM_MEMORY_BARRIER_TYPE_%s}",
                      op->is_system_wide ? "SYS" : "GPU");
    const char *value = FORMAT(exporter, "VALUE_%u, .address = %s, .value64 = %" PRIu64 "U", 8 * dtype_size(op->dtype),
                               address_text(exporter, body->plan, op->view), op->bits);
    if (op->kind == MEM_OP_WRITE)
        return FORMAT(exporter, ".writeValue = {.operation = CU_STREAM_MEM_OP_WRITE_%s}", value);
    return FORMAT(exporter, ".waitValue = {.operation = CU_STREAM_MEM_OP_WAIT_%s, .flags = CU_STREAM_WAIT_VALUE_%s%s}",
                  value, COMPARISONS[op->comparison], op->flushes ? " | CU_STREAM_WAIT_VALUE_FLUSH" : "");
}

static const char *batch_call(const Body *body, const BatchNode *batch) {
    g_autoptr(GString) operations = g_string_new(NULL);
    for (uint32_t i = 0; i < batch->count; i++)
        g_string_append_printf(operations, "%s{%s}", i ? ", " : "", operation_text(body, &batch->ops[i]));
    return FORMAT(body->exporter, "%u, (CUstreamBatchMemOpParams[]){%s}", batch->count, operations->str);
}

static const char *conditional_call(const Body *body, const Node *node) {
    g_autoptr(GPtrArray) bodies = g_ptr_array_new();
    for (uint32_t i = 0; i < node->nested_count; i++)
        g_ptr_array_add(bodies, (gpointer)write_nodes_function(body->exporter, body->plan, node->first_nested + i));
    return FORMAT(body->exporter, "CU_GRAPH_COND_TYPE_%s, %s",
                  node_is_loop(node)                          ? "WHILE"
                  : node->conditional->form == CONDITIONAL_IF ? "IF"
                                                              : "SWITCH",
                  list_of(body->exporter, "BODIES", bodies));
}

// What the node's helper is given after the edges, or NULL.
static const char *own_arguments(Body *body, const Node *node) {
    Exporter *exporter = body->exporter;
    const Plan *plan = body->plan;
    switch (node->type) {
    case NODE_KERNEL:
        return kernel_call(body, node->kernel);
    case NODE_MEMCPY:
        return memcpy_call(body, node->copy);
    case NODE_MEMSET:
        return FORMAT(exporter, "%s, 0x%x, %u, %" PRIu64 ", %" PRIu64 ", %" PRIu64,
                      address_text(exporter, plan, node->fill->to), node->fill->pattern, node->fill->element_size,
                      node->fill->width, node->fill->height, node->fill->pitch);
    case NODE_HOST:
        return host_call(body, node);
    case NODE_GRAPH:
        return node->is_call ? function_call(body, node) : write_nodes_function(exporter, plan, node->first_nested);
    case NODE_EVENT_WAIT:
    case NODE_EVENT_RECORD:
        return FORMAT(exporter, "in->%s", event_input(exporter, plan_event(plan, node->event)));
    case NODE_SEMAPHORE_SIGNAL:
    case NODE_SEMAPHORE_WAIT:
        return semaphores_call(body, node->semaphores);
    case NODE_ALLOC:
        return FORMAT(exporter, "%" PRIu64, buffer_bytes(plan_buffer(plan, node->buffer)));
    case NODE_FREE:
        return id_of(body, plan_buffer(plan, node->buffer)->node);
    case NODE_BATCH_MEM_OP:
        return batch_call(body, node->batch);
    case NODE_CONDITIONAL:
        return conditional_call(body, node);
    case NODE_EMPTY:
    case NODE_TYPE_COUNT:
        break;
    }
    return NULL;
}

static void add_partition(Body *body, const Node *node) {
    if (node->partition && !node_is_child(node))
        body_add(body, "in_partition(b, &in->%s);",
                 partition_input(body->exporter, plan_partition(body->plan, node->partition - 1U)));
}

void body_add_node(Body *body, uint32_t index, bool has_edges) {
    const Node *node = plan_node(body->plan, index);
    if (node->label && g_strcmp0(node->label, body->label) != 0)
        g_string_append_printf(body->statements, "    // %s\n", comment_text(body->exporter, node->label));
    body->label = node->label;
    const char *helper = node->type != NODE_GRAPH            ? NODE_TYPE_WORDS[node->type].name
                         : node->is_call                     ? "call"
                         : node->ownership == OWNERSHIP_MOVE ? "moved_child"
                                                             : "child";
    const char *own = own_arguments(body, node);
    add_partition(body, node);
    body_add(body, "%s_node(b, %s, %s%s%s);", helper, id_of(body, index), has_edges ? edges_text(body, node) : "NULL",
             own ? ", " : "", own ? own : "");
    if (has_edges && node->type == NODE_KERNEL && node->kernel->device_node)
        body_add(body, "read_device_node(b, %s);", id_of(body, index));
}

// False if the node is more than a KernelRow can say.
static bool append_row(const Body *body, uint32_t index, GString *rows) {
    Exporter *exporter = body->exporter;
    const Node *node = plan_node(body->plan, index);
    const KernelNode *kernel = node->type == NODE_KERNEL ? node->kernel : NULL;
    if (!kernel || kernel->attributes || kernel->cache != CACHE_DEFAULT || node->partition ||
        plan_symbol(body->plan, kernel->function)->kernel->required_cluster[0])
        return false;
    const char *function = function_input(exporter, body->plan, kernel->function);
    const char *arguments = constants_text(exporter, body->plan, &kernel->arguments);
    if (!arguments || recall(exporter, FORMAT(exporter, "cache %s", function)))
        return false;
    append_wrapped(rows, 4,
                   FORMAT(exporter, "{%s, %s, INPUT(%s), {GRID(%u, %u, %u), BLOCK(%u, %u, %u), %u}, %s},",
                          id_of(body, index), edges_text(body, node), function, kernel->grid[0], kernel->grid[1],
                          kernel->grid[2], kernel->block[0], kernel->block[1], kernel->block[2], kernel->shared,
                          arguments));
    return true;
}

// Adds the nodes from `first` on as far as they fit a table, and returns how many did.
static uint32_t add_table(Body *body, uint32_t first, uint32_t end) {
    g_autoptr(GString) rows = g_string_new(NULL);
    uint32_t count = 0;
    while (first + count < end && append_row(body, first + count, rows))
        count++;
    if (!count)
        return 0;
    const char *name = unique_name(body->exporter, body->exporter->identifiers, "kernels_from_", id_of(body, first));
    g_string_append_printf(body->exporter->graph_code, "static const KernelRow %s[] = {\n%s};\n\n", name, rows->str);
    body_add(body, "kernel_nodes(b, %s, %u);", name, count);
    return count;
}

const char *write_nodes_function(Exporter *exporter, const Plan *plan, uint32_t graph) {
    const Graph *own = plan_graph(plan, graph);
    g_autofree char *holder = own->parent == NONE ? g_strdup("") : node_path(plan, plan_node(plan, own->parent));
    const char *name = unique_name(exporter, exporter->identifiers, "nodes_of_",
                                   FORMAT(exporter, "%s %s", holder, own->name ? own->name : ""));
    Body body = body_begin(exporter, plan, name);
    for (uint32_t i = own->first_node; i < own->first_node + own->node_count; i++) {
        const Node *node = plan_node(plan, i);
        if (node->type != NODE_CONDITIONAL)
            continue;
        add_partition(&body, node);
        body_add(&body, "create_condition(b, %s, %u);", id_of(&body, i), node->conditional->initial);
    }
    for (uint32_t i = own->first_node, end = i + own->node_count; i < end; i++) {
        i += plan->nodes->len >= NODES_FOR_TABLES ? add_table(&body, i, end) : 0;
        if (i < end)
            body_add_node(&body, i, true);
    }
    write_function(&body, name, body_end(&body));
    return name;
}
