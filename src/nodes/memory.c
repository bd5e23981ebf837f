// The alloc and free nodes.
#include "common.h"

#include <inttypes.h>

enum { DTYPE, SHAPE };

static const Key ALLOC_KEYS[] = {
    [DTYPE] = {"dtype", "The type of the elements. Default u8.", FORM_SCALAR, .words = DTYPE_WORDS},
    [SHAPE] = {"shape", "A count of elements, or a list of up to eight.", FORM_SCALAR | FORM_LIST, true},
    {0},
};

static const Key FREE_KEYS[] = {{"buffer", "An alloc node.", FORM_SCALAR, true}, {0}};

static bool declare_alloc(Reader *reader, Node *node, const Value *const *found) {
    Plan *plan = reader->plan;
    Buffer buffer = {.place = node_place(node),
                     .dtype = DTYPE_U8,
                     .memory = MEMORY_GRAPH,
                     .symbol = NONE,
                     .node = (uint32_t)(node - plan_node(plan, 0))};
    bool ok = read_dtype(reader, found[DTYPE], &buffer.dtype);
    ok &= found[SHAPE] && read_shape(reader, found[SHAPE], buffer.dtype, &buffer.shape);
    if (!ok)
        return false;
    g_autofree char *path = node_path(plan, node);
    buffer.name = arena_strdup(plan->arena, path);
    node->buffer = plan->buffers->len;
    g_array_append_val(plan->buffers, buffer);
    return true;
}

static bool resolve_free(Reader *reader, Node *node, const Value *const *found) {
    View view;
    if (!found[0] || !read_view(reader, found[0], &view))
        return false;
    const Buffer *buffer = plan_buffer(reader->plan, view.buffer);
    node->buffer = view.buffer;
    if (buffer->memory != MEMORY_GRAPH) {
        diag_help(diag_error(reader->diags, DIAG_LIFETIME, found[0]->place,
                             "'%s' is not an alloc node, and a graph can free only graph memory", buffer->name),
                  "the tool frees what is under 'buffers'");
        return false;
    }
    if (view.first == 0 && view.end == shape_count(&buffer->shape))
        return true;
    diag_error(reader->diags, DIAG_BAD_VALUE, found[0]->place, "only the whole of '%s' can be freed", buffer->name);
    return false;
}

static void lower_alloc(const Lowering *lowering, const Node *node, CUgraphNodeParams *params) {
    params->alloc.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    params->alloc.poolProps.location = (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, .id = lowering->device};
    params->alloc.bytesize = buffer_bytes(plan_buffer(lowering->plan, node->buffer));
}

static void lower_free(const Lowering *lowering, const Node *node, CUgraphNodeParams *params) {
    params->free.dptr = lowering->addresses[node->buffer];
}

static bool diff_alloc(const UpdateContext *update, const Node *old, const Node *new, Refusal *refusal) {
    const uint64_t was = buffer_bytes(plan_buffer(update->old_plan, old->buffer));
    const uint64_t is = buffer_bytes(plan_buffer(update->new_plan, new->buffer));
    if (was != is && update->method == METHOD_NODES)
        refuse(refusal, UPDATE_NOT_SUPPORTED, "shape",
               "use 'method: graph', or allocate the largest size from the start",
               "changed its size from %" PRIu64 " to %" PRIu64 " bytes; cuGraphExecNodeSetParams takes no alloc node",
               was, is);
    return was != is;
}

static bool diff_free(const UpdateContext *update, const Node *old, const Node *new, Refusal *refusal) {
    const bool is_changed = update->buffers[new->buffer] != old->buffer;
    if (is_changed && update->method == METHOD_NODES)
        refuse(refusal, UPDATE_NOT_SUPPORTED, "buffer", "use 'method: graph'",
               "changed its buffer from '%s' to '%s'; cuGraphExecNodeSetParams takes no free node",
               plan_buffer(update->old_plan, old->buffer)->name, plan_buffer(update->new_plan, new->buffer)->name);
    return is_changed;
}

void write_dtype_and_shape(const NodeWriter *out, const Buffer *buffer) {
    Writer *writer = out->writer;
    const bool is_in_mebibytes = out->is_raw && buffer->shape.rank == 1 && buffer->shape.extent[0] % (1 << 20) == 0;
    if (!out->is_raw || buffer->dtype != DTYPE_U8)
        writer_pair(writer, "dtype", "%s", dtype_name(buffer->dtype));
    writer_text(writer, "shape");
    if (buffer->shape.rank > 1)
        writer_begin_list(writer, LAYOUT_FLOW);
    for (uint32_t d = 0; d < buffer->shape.rank; d++)
        writer_format(writer, "%" PRIu64 "%s", buffer->shape.extent[d] >> (is_in_mebibytes ? 20 : 0),
                      is_in_mebibytes ? "Mi" : "");
    if (buffer->shape.rank > 1)
        writer_end_list(writer);
}

static void write_alloc(const NodeWriter *out, const Node *node) {
    write_dtype_and_shape(out, plan_buffer(out->plan, node->buffer));
}

static void write_free(const NodeWriter *out, const Node *node) {
    writer_pair(out->writer, "buffer", "%s", out->buffers[node->buffer]);
}

static void renumber(Renumbering *map, Node *node) {
    renumber_buffer(map, &node->buffer);
}

static void describe(const Plan *plan, const Node *node, bool is_brief, GString *out) {
    if (!is_brief)
        g_string_append_printf(out, " %s", format_bytes(buffer_bytes(plan_buffer(plan, node->buffer))).text);
}

const NodeKind ALLOC_KIND = {
    .help = "Allocates graph memory, a buffer with the node's name.",
    .keys = NODE_KEY_TABLE(ALLOC_KEYS),
    .needs = {DEVICE_ATTRIBUTE(MEMORY_POOLS_SUPPORTED)},
    .declare = declare_alloc,
    .lower = lower_alloc,
    .diff = diff_alloc,
    .write = write_alloc,
    .renumber = renumber,
    .describe = describe,
    .look = {"cylinder", "", "#b8e8e0"},
};

const NodeKind FREE_KIND = {
    .help = "Frees graph memory.",
    .keys = NODE_KEY_TABLE(FREE_KEYS),
    .needs = {DEVICE_ATTRIBUTE(MEMORY_POOLS_SUPPORTED)},
    .resolve = resolve_free,
    .lower = lower_free,
    .diff = diff_free,
    .write = write_free,
    .renumber = renumber,
    .look = {"box", "diagonals,", "#b8e8e0"},
};
