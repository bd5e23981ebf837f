// What tensor maps, textures and surfaces share: the view that they describe, as a tensor.
#include "arguments.h"

#include <inttypes.h>

bool read_integers(Reader *reader, const Value *value, const char *what, uint32_t count, int64_t least, int64_t most,
                   int64_t *integers) {
    if (value && tree_item_count(value) != count) {
        diag_error(reader->diags, DIAG_BAD_VALUE, value->place,
                   "'%s' needs %u number%s, one for each dimension, and has %u", what, count, plural(count),
                   tree_item_count(value));
        return false;
    }
    bool ok = true;
    for (uint32_t i = 0; i < tree_item_count(value); i++)
        ok &= read_integer(reader, tree_item(value, i), what, least, most, &integers[i]);
    return ok;
}

void write_integers(Writer *writer, const char *key, const int64_t *integers, uint32_t count) {
    writer_text(writer, key);
    writer_begin_list(writer, LAYOUT_FLOW);
    for (uint32_t i = 0; i < count; i++)
        writer_format(writer, "%" PRId64, integers[i]);
    writer_end_list(writer);
}

static bool refuse_view(Reader *reader, const Value *scalar, const char *why) {
    diag_error(reader->diags, DIAG_BAD_VALUE, scalar->place, "'%s' %s", scalar->text, why);
    return false;
}

// The dimensions of the view that are ranges, with the last counted in the tensor's own dtype.
static bool take_shape_of_view(Reader *reader, const Value *scalar, Tensor *tensor) {
    const Buffer *buffer = plan_buffer(reader->plan, tensor->view.buffer);
    Box box = view_box(tensor->view, &buffer->shape);
    if (tensor->view.fixed >> (box.rank - 1) & 1)
        return refuse_view(reader, scalar, "has one index for its last dimension, which must be a range");
    if (box.rank - (uint32_t)__builtin_popcount(tensor->view.fixed) > MOST_TENSOR_RANK)
        return refuse_view(reader, scalar, "has more than five dimensions");
    if (!box_recast(&box, dtype_size(buffer->dtype), dtype_size(tensor->dtype)))
        return refuse_view(reader, scalar, "has rows that do not start and end at whole elements of this 'dtype'");
    for (uint32_t d = 0; d < box.rank; d++) {
        if (tensor->view.fixed >> d & 1)
            continue;
        tensor->extent[tensor->rank] = box.extent[d];
        tensor->stride[tensor->rank++] = box.stride[d];
    }
    return true;
}

static bool read_own_shape(Reader *reader, const Value *scalar, const Value *const *found, Tensor *tensor) {
    const Buffer *buffer = plan_buffer(reader->plan, tensor->view.buffer);
    const uint64_t bytes = view_byte_span(reader->plan, tensor->view);
    int64_t extents[MOST_TENSOR_RANK] = {0};
    int64_t strides[MOST_TENSOR_RANK] = {0};
    tensor->has_own_shape = true;
    tensor->rank = CLAMP(tree_item_count(found[TENSOR_SHAPE]), 1, MOST_TENSOR_RANK);
    if (!read_integers(reader, found[TENSOR_SHAPE], "shape", tensor->rank, 1, 1LL << 32, extents) ||
        !read_integers(reader, found[TENSOR_STRIDES], "strides", tensor->rank, 0, 1LL << 40, strides))
        return false;
    // The index of the last element. It is a real, since the product of five extents may overflow any integer.
    double last = 0;
    for (uint32_t d = tensor->rank; d-- > 0;) {
        tensor->extent[d] = (uint64_t)extents[d];
        tensor->stride[d] = found[TENSOR_STRIDES] ? (uint64_t)strides[d] : (uint64_t)MIN(last + 1, 0x1p62);
        last += (double)(extents[d] - 1) * (double)tensor->stride[d];
    }
    if (found[TENSOR_STRIDES] && tensor->stride[tensor->rank - 1] != 1) {
        diag_error(reader->diags, DIAG_BAD_VALUE, found[TENSOR_STRIDES]->place, "the last of the 'strides' must be 1");
        return false;
    }
    if (!view_is_contiguous(tensor->view, &buffer->shape))
        return refuse_view(reader, scalar, "must be contiguous to take a 'shape'");
    if ((last + 1) * dtype_size(tensor->dtype) <= (double)bytes)
        return true;
    diag_error(reader->diags, DIAG_BOUNDS, found[TENSOR_SHAPE]->place,
               "this shape reaches over %.0f bytes, and '%s' has %" PRIu64, (last + 1) * dtype_size(tensor->dtype),
               scalar->text, bytes);
    return false;
}

static bool read_tensor(Reader *reader, const Value *const *found, CompoundKey kind, Tensor *tensor) {
    const Value *scalar = found[kind];
    if (!read_filled_view(reader, scalar, &tensor->view))
        return false;
    const Buffer *buffer = plan_buffer(reader->plan, tensor->view.buffer);
    tensor->dtype = buffer->dtype;
    if (kind == COMPOUND_SURFACE && buffer->memory != MEMORY_ARRAY)
        return refuse_view(reader, scalar, "is no CUDA array, which a surface needs; give its buffer 'memory: array'");
    if (kind != COMPOUND_TENSOR_MAP && buffer->memory == MEMORY_ARRAY) {
        if (found[TENSOR_DTYPE] || found[TENSOR_SHAPE] || found[TENSOR_STRIDES] || found[TEXTURE_CHANNELS])
            return refuse_view(reader, scalar, "is a CUDA array, which has its own dtype, shape and channels");
        if (tensor->view.fixed || view_count(tensor->view, &buffer->shape) != shape_count(&buffer->shape))
            return refuse_view(reader, scalar, "is a part of a CUDA array, and only the whole can be used here");
    } else if (!require_gpu_visible(reader->plan, tensor->view.buffer, DIAG_ARGUMENTS, scalar->place,
                                    kind == COMPOUND_TEXTURE ? "a texture" : "a tensor map", reader->diags)) {
        return false;
    }
    if (found[TENSOR_STRIDES] && !found[TENSOR_SHAPE]) {
        diag_error(reader->diags, DIAG_MISSING_KEY, found[TENSOR_STRIDES]->place, "'strides' needs a 'shape'");
        return false;
    }
    return read_dtype(reader, found[TENSOR_DTYPE], &tensor->dtype) &&
           (found[TENSOR_SHAPE] ? read_own_shape(reader, scalar, found, tensor)
                                : take_shape_of_view(reader, scalar, tensor));
}

bool read_descriptor(Reader *reader, const Value *map, const Value *const *found, CompoundKey kind,
                     Argument *argument) {
    Descriptor *descriptor = ARENA_NEW(reader->plan->arena, Descriptor, 1);
    if (!read_tensor(reader, found, kind, &descriptor->tensor) ||
        (kind == COMPOUND_TENSOR_MAP && !read_map_options(reader, map, found, descriptor)) ||
        (kind == COMPOUND_TEXTURE && !read_texture_options(reader, found, descriptor)))
        return false;
    argument->kind = (ArgumentKind)(ARGUMENT_TENSOR_MAP + kind - COMPOUND_TENSOR_MAP);
    argument->descriptor = descriptor;
    const char *key = NULL;
    g_autofree char *problem = kind == COMPOUND_TENSOR_MAP ? tensor_map_problem(reader->plan, descriptor, &key)
                               : kind == COMPOUND_TEXTURE  ? texture_problem(reader->plan, descriptor, &key)
                                                           : NULL;
    if (problem)
        diag_error(reader->diags, DIAG_BAD_VALUE, (tree_get(map, key) ? tree_get(map, key) : found[kind])->place, "%s",
                   problem);
    return !problem;
}

void write_descriptor(const NodeWriter *out, const Argument *argument) {
    const Tensor *tensor = &argument->descriptor->tensor;
    write_view(out, COMPOUND_KEYS[COMPOUND_TENSOR_MAP + argument->kind - ARGUMENT_TENSOR_MAP].name, tensor->view);
    write_view_dtype(out, tensor->view, tensor->dtype);
    if (tensor->has_own_shape) {
        write_integers(out->writer, "shape", (const int64_t *)tensor->extent, tensor->rank);
        write_integers(out->writer, "strides", (const int64_t *)tensor->stride, tensor->rank);
    }
    if (argument->kind == ARGUMENT_TENSOR_MAP)
        write_map_options(out->writer, argument->descriptor);
    else if (argument->kind == ARGUMENT_TEXTURE)
        write_texture_options(out, argument->descriptor);
}
