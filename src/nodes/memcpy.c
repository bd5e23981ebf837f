// The memcpy node, whose two views give a copy of up to three dimensions.
#include "common.h"

#include <inttypes.h>
#include <string.h>

enum { FROM, TO, ENABLED };

static const Key KEYS[] = {
    [FROM] = {"from", "The view to read.", FORM_SCALAR, true},
    [TO] = {"to", "The view to write, of as many bytes.", FORM_SCALAR, true},
    [ENABLED] = ENABLED_KEY,
    {0},
};

// The merged box of a view, counted in bytes.
static Box byte_box(const Plan *plan, View view) {
    const Buffer *buffer = plan_buffer(plan, view.buffer);
    Box box = box_merged(view_box(view, &buffer->shape));
    box.extent[box.rank - 1] *= dtype_size(buffer->dtype);
    for (uint32_t d = 0; d + 1 < box.rank; d++)
        box.stride[d] *= dtype_size(buffer->dtype);
    return box;
}

// The extents above 1, as "2 x 3".
static char *extents_text(const Plan *plan, View view) {
    const Shape shape = view_shape(view, &plan_buffer(plan, view.buffer)->shape);
    GString *text = g_string_new(NULL);
    for (uint32_t d = 0; d < shape.rank; d++)
        if (shape.extent[d] > 1)
            g_string_append_printf(text, "%s%" PRIu64, text->len ? " x " : "", shape.extent[d]);
    return g_string_free(text, false);
}

static bool check_sizes(Reader *reader, const Value *const *found, const MemcpyNode *copy) {
    const Box sides[2] = {byte_box(reader->plan, copy->from.view), byte_box(reader->plan, copy->to.view)};
    const uint64_t bytes[2] = {box_count(&sides[0]), box_count(&sides[1])};
    if (bytes[0] != bytes[1]) {
        diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, found[TO]->place,
                             "'%s' has %" PRIu64 " bytes and '%s' has %" PRIu64, found[FROM]->text, bytes[0],
                             found[TO]->text, bytes[1]),
                  "a copy converts nothing; take a part of the larger one, as in x(0..n)");
        return false;
    }
    if (sides[0].rank == 1 || sides[1].rank == 1 ||
        (sides[0].rank == sides[1].rank &&
         memcmp(sides[0].extent, sides[1].extent, sides[0].rank * sizeof(uint64_t)) == 0))
        return true;
    g_autofree char *from = extents_text(reader->plan, copy->from.view);
    g_autofree char *to = extents_text(reader->plan, copy->to.view);
    if (strcmp(from, to) == 0)
        return true;
    diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, found[TO]->place, "'%s' is %s and '%s' is %s",
                         found[FROM]->text, from, found[TO]->text, to),
              "the extents must be equal unless one view is contiguous");
    return false;
}

static bool is_array(const Plan *plan, View view) {
    return plan_buffer(plan, view.buffer)->memory == MEMORY_ARRAY;
}

// Takes `extent` items off the innermost dimension of a box, and sets their stride. False if it has no such part.
static bool cut_dimension(Box *box, uint64_t extent, uint64_t *stride) {
    if (!box->rank || box->extent[box->rank - 1] % extent)
        return false;
    *stride = box->stride[box->rank - 1];
    box->stride[box->rank - 1] *= extent;
    box->extent[box->rank - 1] /= extent;
    box->rank -= box->extent[box->rank - 1] == 1;
    return true;
}

// The dimensions of a CUDA array cannot be merged or split, so they are those of the copy.
static bool find_array_geometry(const Plan *plan, MemcpyNode *copy) {
    CopySide *array = is_array(plan, copy->from.view) ? &copy->from : &copy->to;
    CopySide *other = array == &copy->from ? &copy->to : &copy->from;
    ArrayBox own;
    ArrayBox second;
    if (!array_box(plan_buffer(plan, array->view.buffer), array->view, &own))
        return false;
    memcpy(array->origin, own.origin, sizeof own.origin);
    copy->width = own.extent[0];
    copy->height = own.extent[1];
    copy->depth = own.extent[2];
    if (is_array(plan, other->view)) {
        const bool fits = array_box(plan_buffer(plan, other->view.buffer), other->view, &second);
        memcpy(other->origin, second.origin, sizeof second.origin);
        return fits && memcmp(own.extent, second.extent, sizeof own.extent) == 0;
    }
    Box box = byte_box(plan, other->view);
    uint64_t stride[3] = {0};
    for (uint32_t d = 0; d < 3; d++)
        if ((d == 0 || own.extent[d] > 1) && !cut_dimension(&box, own.extent[d], &stride[d]))
            return false;
    other->pitch = stride[1] ? stride[1] : stride[2] ? stride[2] : copy->width;
    other->rows = stride[2] ? stride[2] / MAX(other->pitch, 1) : copy->height;
    return !box.rank;
}

// Cuts the same dimensions off both sides, innermost first. Three must use them up.
bool memcpy_find_geometry(const Plan *plan, MemcpyNode *copy) {
    if (is_array(plan, copy->from.view) || is_array(plan, copy->to.view))
        return find_array_geometry(plan, copy);
    Box sides[2] = {byte_box(plan, copy->from.view), byte_box(plan, copy->to.view)};
    uint64_t extent[3] = {1, 1, 1};
    uint64_t stride[2][3] = {{0}};
    for (uint32_t d = 0; d < 3 && sides[0].rank && sides[1].rank; d++) {
        extent[d] = MIN(sides[0].extent[sides[0].rank - 1], sides[1].extent[sides[1].rank - 1]);
        if (!cut_dimension(&sides[0], extent[d], &stride[0][d]) || !cut_dimension(&sides[1], extent[d], &stride[1][d]))
            return false;
    }
    copy->width = extent[0];
    copy->height = extent[1];
    copy->depth = extent[2];
    for (uint32_t side = 0; side < 2; side++) {
        CopySide *end = side ? &copy->to : &copy->from;
        end->pitch = stride[side][1] ? stride[side][1] : copy->width;
        end->rows = stride[side][2] ? stride[side][2] / end->pitch : copy->height;
    }
    return !sides[0].rank && !sides[1].rank;
}

static bool resolve(Reader *reader, Node *node, const Value *const *found) {
    MemcpyNode *copy = node->copy = ARENA_NEW(reader->plan->arena, MemcpyNode, 1);
    bool ok = read_enabled(reader, node, found[ENABLED]);
    ok &= read_filled_view(reader, found[FROM], &copy->from.view);
    ok &= read_filled_view(reader, found[TO], &copy->to.view);
    if (!ok || !check_sizes(reader, found, copy))
        return false;
    const bool fits = memcpy_find_geometry(reader->plan, copy);
    if (!fits && (is_array(reader->plan, copy->from.view) || is_array(reader->plan, copy->to.view))) {
        diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, found[TO]->place, "CUDA cannot copy between '%s' and '%s'",
                             found[FROM]->text, found[TO]->text),
                  "a view of a CUDA array takes all of its channels, and the other view has the same rows and slices, "
                  "or is contiguous memory that is no array");
        return false;
    }
    if (!fits) {
        diag_help(diag_error(reader->diags, DIAG_BAD_VALUE, found[FROM]->place,
                             "this copy has more than the three dimensions that CUDA can copy"),
                  "repeat the node with 'for' over the outer ones");
        return false;
    }
    if (copy->height > 1 && MAX(copy->from.pitch, copy->to.pitch) > INT32_MAX) {
        diag_error(reader->diags, DIAG_BAD_VALUE, found[FROM]->place,
                   "the rows of this copy lie 2 GiB or more apart, which CUDA refuses");
        return false;
    }
    return true;
}

static void accesses(G_GNUC_UNUSED const Plan *plan, const Node *node, GArray *out) {
    add_access(out, node->copy->from.view, ACCESS_READ);
    add_access(out, node->copy->to.view, ACCESS_WRITE);
}

static CUmemorytype memory_type(const Plan *plan, View view) {
    const MemoryKind memory = plan_buffer(plan, view.buffer)->memory;
    if (memory == MEMORY_PINNED || memory == MEMORY_PAGEABLE)
        return CU_MEMORYTYPE_HOST;
    if (memory == MEMORY_ARRAY)
        return CU_MEMORYTYPE_ARRAY;
    return memory == MEMORY_MANAGED ? CU_MEMORYTYPE_UNIFIED : CU_MEMORYTYPE_DEVICE;
}

static void lower(const Lowering *lowering, const Node *node, CUgraphNodeParams *params) {
    const MemcpyNode *copy = node->copy;
    const CUdeviceptr from = view_address(lowering, copy->from.view);
    const CUdeviceptr to = view_address(lowering, copy->to.view);
    params->memcpy.copyCtx = node_context(lowering, node);
    // Of the two addresses and the array, the driver reads the one that the memory type calls for.
    params->memcpy.copyParams = (CUDA_MEMCPY3D){
        .srcMemoryType = memory_type(lowering->plan, copy->from.view),
        .srcHost = (const void *)(uintptr_t)from,
        .srcDevice = from,
        .srcArray = is_array(lowering->plan, copy->from.view) ? lowering->arrays[copy->from.view.buffer] : NULL,
        .srcXInBytes = copy->from.origin[0],
        .srcY = copy->from.origin[1],
        .srcZ = copy->from.origin[2],
        .srcPitch = copy->from.pitch,
        .srcHeight = copy->from.rows,
        .dstMemoryType = memory_type(lowering->plan, copy->to.view),
        .dstHost = (void *)(uintptr_t)to,
        .dstDevice = to,
        .dstArray = is_array(lowering->plan, copy->to.view) ? lowering->arrays[copy->to.view.buffer] : NULL,
        .dstXInBytes = copy->to.origin[0],
        .dstY = copy->to.origin[1],
        .dstZ = copy->to.origin[2],
        .dstPitch = copy->to.pitch,
        .dstHeight = copy->to.rows,
        .WidthInBytes = copy->width,
        .Height = copy->height,
        .Depth = copy->depth,
    };
}

static const char BOX_RULE[] = "only a memcpy that is 1D before and after may change";
static const char BOX_HELP[] = "copy contiguous views, a row at a time if need be, or copy with a kernel";

static const char *side_memory(const Plan *plan, View view) {
    const Buffer *buffer = plan_buffer(plan, view.buffer);
    return buffer->address ? "placed" : memory_name(buffer->memory);
}

static bool same_kind_of_memory(const UpdateContext *update, View old, View new) {
    const CUmemorytype type = memory_type(update->new_plan, new);
    return memory_type(update->old_plan, old) == type &&
           (type == CU_MEMORYTYPE_HOST ||
            strcmp(side_memory(update->old_plan, old), side_memory(update->new_plan, new)) == 0);
}

// Returns whether the side changed. `fixed_rank` is "2D" or "3D" for such a copy, which may not change; else NULL.
static bool diff_side(const UpdateContext *update, const char *key, const CopySide *old, const CopySide *new,
                      const char *fixed_rank, Refusal *refusal) {
    const bool is_moved = !same_address(update, old->view, new->view);
    if (!is_moved && old->pitch == new->pitch && old->rows == new->rows)
        return false;
    const bool is_of_other_kind = !same_kind_of_memory(update, old->view, new->view);
    if (!is_of_other_kind && !fixed_rank)
        return true;
    g_autofree char *was = view_text(update->old_plan, old->view, NULL);
    g_autofree char *is = view_text(update->new_plan, new->view, NULL);
    if (is_of_other_kind)
        refuse(refusal, UPDATE_PARAMETERS_CHANGED, key, "hold a memcpy for each kind, and switch them with 'enabled'",
               "changed its '%s' from %s in %s memory to %s in %s memory; each side of a memcpy must stay in its kind "
               "of memory: device, host, managed, graph, array, or placed by 'address'",
               key, was, side_memory(update->old_plan, old->view), is, side_memory(update->new_plan, new->view));
    else if (strcmp(was, is) != 0)
        refuse(refusal, UPDATE_PARAMETERS_CHANGED, key, BOX_HELP,
               "is a %s memcpy and its '%s' changed from %s to %s; %s", fixed_rank, key, was, is, BOX_RULE);
    else
        refuse(refusal, UPDATE_PARAMETERS_CHANGED, key, BOX_HELP, "is a %s memcpy and its '%s', %s, %s; %s", fixed_rank,
               key, is,
               plan_buffer(update->new_plan, new->view.buffer)->memory == MEMORY_GRAPH
                   ? "is graph memory, which moves with each new graph"
               : is_moved ? "moved to another address, as its buffer changed"
                          : "has another pitch, as its buffer changed shape",
               BOX_RULE);
    return true;
}

static bool diff(const UpdateContext *update, const Node *old_node, const Node *new_node, Refusal *refusal) {
    const MemcpyNode *old = old_node->copy;
    const MemcpyNode *new = new_node->copy;
    const char *fixed_rank = old->depth > 1 ? "3D" : old->height > 1 ? "2D" : NULL;
    const Extent extents[] = {{"depth", old->depth, new->depth},
                              {"height", old->height, new->height},
                              {"width in bytes", old->width, new->width}};
    diff_partition(update, old_node, new_node, UPDATE_NOT_SUPPORTED, refusal);
    const Extent *changed = first_changed(extents, G_N_ELEMENTS(extents));
    if (changed && (fixed_rank || new->height > 1))
        refuse(refusal, UPDATE_PARAMETERS_CHANGED, "to", BOX_HELP,
               "is a %s memcpy and its %s changed from %" PRIu64 " to %" PRIu64 "; %s", fixed_rank ? fixed_rank : "1D",
               changed->name, changed->old, changed->new, BOX_RULE);
    const bool has_other_source = diff_side(update, "from", &old->from, &new->from, fixed_rank, refusal);
    const bool has_other_target = diff_side(update, "to", &old->to, &new->to, fixed_rank, refusal);
    const bool is_changed =
        changed || has_other_source || has_other_target || old_node->partition != new_node->partition;
    if (is_changed) {
        doubt_freed_memory(update, "from", new->from.view, refusal);
        doubt_freed_memory(update, "to", new->to.view, refusal);
    }
    return is_changed;
}

static void write_keys(const NodeWriter *out, const Node *node) {
    write_view(out, "from", node->copy->from.view);
    write_view(out, "to", node->copy->to.view);
}

static void renumber(Renumbering *map, Node *node) {
    node->copy = ARENA_COPY(map->plan->arena, node->copy);
    renumber_buffer(map, &node->copy->from.view.buffer);
    renumber_buffer(map, &node->copy->to.view.buffer);
}

const NodeKind MEMCPY_KIND = {
    .help = "Copies one view to another, in one, two or three dimensions.",
    .keys = NODE_KEY_TABLE(KEYS),
    .traits = TRAIT_IN_BODY | TRAIT_IN_DEVICE_GRAPH | TRAIT_CAN_BE_DISABLED,
    .resolve = resolve,
    .accesses = accesses,
    .lower = lower,
    .diff = diff,
    .write = write_keys,
    .renumber = renumber,
    .look = {"box3d", "", "#bcd9f5"},
};
