// The memset node.
#include "common.h"

#include "expr/formula.h"

#include <inttypes.h>

enum { TO, VALUE, DTYPE, ENABLED };

static const Key KEYS[] = {
    [TO] = {"to", "A contiguous view or a rectangle.", FORM_SCALAR, true},
    [VALUE] = {"value", "In the buffer's dtype. Default 0.", FORM_SCALAR},
    [DTYPE] = VIEW_DTYPE_KEY,
    [ENABLED] = ENABLED_KEY,
    {0},
};

bool memset_find_geometry(const Plan *plan, MemsetNode *fill) {
    const Buffer *buffer = plan_buffer(plan, fill->to.buffer);
    const uint32_t size = dtype_size(fill->dtype);
    uint32_t halves[2] = {0, 0};
    Box box = box_merged(view_box(fill->to, &buffer->shape));
    const bool fits =
        dtype_store(fill->dtype, fill->value, halves) && box_recast(&box, dtype_size(buffer->dtype), size);
    fill->pattern = halves[0];
    fill->element_size = MIN(size, sizeof halves[0]);
    fill->width = box.extent[box.rank - 1] * size / fill->element_size;
    fill->height = box.rank == 2 ? box.extent[0] : 1;
    fill->pitch = box.rank == 2 ? box.stride[0] * size : 0;
    return fits && box.rank <= 2;
}

static bool check_value(Reader *reader, const Value *value, DType dtype, const MemsetNode *fill) {
    uint32_t halves[2] = {0, 0};
    if (!dtype_store(dtype, fill->value, halves)) {
        dtype_report_misfit(dtype, fill->value, DIAG_BAD_VALUE, value->place, reader->diags);
        return false;
    }
    if (dtype_size(dtype) == sizeof halves && halves[0] != halves[1]) {
        diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, value->place,
                             "a memset repeats at most 4 bytes, and the halves of %s as %s differ",
                             number_format(fill->value).text, dtype_name(dtype)),
                  "fill the buffer with a kernel, a memcpy or 'init'");
        return false;
    }
    return true;
}

static bool resolve(Reader *reader, Node *node, const Value *const *found) {
    MemsetNode *fill = node->fill = ARENA_NEW(reader->plan->arena, MemsetNode, 1);
    bool ok = read_enabled(reader, node, found[ENABLED]);
    ok &= read_number(reader, found[VALUE], &fill->value);
    ok &= read_filled_view(reader, found[TO], &fill->to) &&
          require_gpu_visible(reader->plan, fill->to.buffer, DIAG_NOT_ALLOWED, found[TO]->place, "a memset",
                              reader->diags);
    if (!ok)
        return false;
    Box box;
    if (!read_view_dtype(reader, found[DTYPE], fill->to, &fill->dtype, &box) ||
        !check_value(reader, found[VALUE], fill->dtype, fill))
        return false;
    if (memset_find_geometry(reader->plan, fill))
        return true;
    diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, found[TO]->place, "'%s' is neither contiguous nor a rectangle",
                         found[TO]->text),
              "repeat the node with 'for' over the outer dimensions");
    return false;
}

static void accesses(G_GNUC_UNUSED const Plan *plan, const Node *node, GArray *out) {
    add_access(out, node->fill->to, ACCESS_WRITE);
}

static void lower(const Lowering *lowering, const Node *node, CUgraphNodeParams *params) {
    const MemsetNode *fill = node->fill;
    params->memset = (CUDA_MEMSET_NODE_PARAMS_v2){
        .dst = view_address(lowering, fill->to),
        .pitch = fill->pitch,
        .value = fill->pattern,
        .elementSize = fill->element_size,
        .width = fill->width,
        .height = fill->height,
        .ctx = node_context(lowering, node),
    };
}

static bool diff(const UpdateContext *update, const Node *old_node, const Node *new_node, Refusal *refusal) {
    const MemsetNode *old = old_node->fill;
    const MemsetNode *new = new_node->fill;
    const Extent extents[] = {{"height", old->height, new->height},
                              {"element size", old->element_size, new->element_size},
                              {"width", old->width, new->width},
                              {"pitch", old->pitch, new->pitch}};
    diff_partition(update, old_node, new_node, UPDATE_NOT_SUPPORTED, refusal);
    const Extent *changed = first_changed(extents, G_N_ELEMENTS(extents));
    if (changed && (old->height > 1 || new->height > 1))
        refuse(refusal, UPDATE_PARAMETERS_CHANGED, "to", "fill with a kernel, or with a 1D memset for each row",
               "is a %s memset and its %s changed from %" PRIu64 " to %" PRIu64 "; %s", old->height > 1 ? "2D" : "1D",
               changed->name, changed->old, changed->new,
               old->height > 1 ? "only its address and value may change" : "it cannot become 2D");
    else if (changed && new_node->partition)
        refuse(refusal, UPDATE_UNKNOWN, "to", "fill with a kernel, or outside the partition",
               "is a memset in a partition and its %s changed from %" PRIu64 " to %" PRIu64
               "; the driver takes only some such changes",
               changed->name, changed->old, changed->new);
    const AllocationState state = update->allocations[new->to.buffer];
    if (update->method == METHOD_GRAPH && state != ALLOCATION_LIVE)
        refuse(
            refusal, state == ALLOCATION_FREED ? UPDATE_ERROR : UPDATE_UNKNOWN, "to",
            "fill it with a kernel, or use 'method: nodes'",
            "is a memset on '%s', which the graph frees; changed or not, the driver then fails to find that memory%s",
            plan_buffer(update->new_plan, new->to.buffer)->name,
            state == ALLOCATION_FREED ? "" : ", unless a later alloc node happens to get its address");
    const bool is_changed = changed || old->pattern != new->pattern || old_node->partition != new_node->partition ||
                            !same_address(update, old->to, new->to);
    if (is_changed)
        doubt_freed_memory(update, "to", new->to, refusal);
    return is_changed;
}

static void write_keys(const NodeWriter *out, const Node *node) {
    write_view(out, "to", node->fill->to);
    write_view_dtype(out, node->fill->to, node->fill->dtype);
    // Only in these types is the pattern the value itself.
    const DType dtype = node->fill->dtype;
    if (out->is_raw && (dtype == DTYPE_U8 || dtype == DTYPE_U16 || dtype == DTYPE_U32))
        writer_pair(out->writer, "value", "%#x", node->fill->pattern);
    else
        writer_pair(out->writer, "value", "%s", number_literal(node->fill->value).text);
}

static void renumber(Renumbering *map, Node *node) {
    node->fill = ARENA_COPY(map->plan->arena, node->fill);
    renumber_buffer(map, &node->fill->to.buffer);
}

const NodeKind MEMSET_KIND = {
    .help = "Fills a view with one value.",
    .keys = NODE_KEY_TABLE(KEYS),
    .traits = TRAIT_IN_BODY | TRAIT_IN_DEVICE_GRAPH | TRAIT_CAN_BE_DISABLED,
    .resolve = resolve,
    .accesses = accesses,
    .lower = lower,
    .diff = diff,
    .write = write_keys,
    .renumber = renumber,
    .look = {"box", "", "#bcd9f5"},
};
