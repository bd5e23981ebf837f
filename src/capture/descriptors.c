// Finds the tensor maps, textures, surfaces and node handles that recorded bytes stand for.
#include "conversion.h"

#include <string.h>

static bool find_element_type(CUtensorMapDataType type, Descriptor *descriptor) {
    static const DType DTYPES[] = {DTYPE_U8,  DTYPE_U16, DTYPE_U32,  DTYPE_I32, DTYPE_U64,
                                   DTYPE_I64, DTYPE_F16, DTYPE_BF16, DTYPE_F32, DTYPE_F64};
    for (TensorConversion conversion = TENSOR_PLAIN; conversion <= TENSOR_TF32_FTZ; conversion++) {
        for (size_t i = 0; i < G_N_ELEMENTS(DTYPES); i++) {
            descriptor->tensor.dtype = DTYPES[i];
            descriptor->map.conversion = conversion;
            if (tensor_map_type(DTYPES[i], conversion) == type)
                return true;
        }
    }
    return false;
}

static bool place_tensor(const Conversion *conversion, uint64_t address, Tensor *tensor) {
    tensor->has_own_shape = true;
    tensor->stride[tensor->rank - 1] = 1;
    tensor->view = areas_use_at_least(conversion, address, tensor_reach(tensor));
    return tensor->view.end;
}

static bool describe_tensor_map(const Conversion *conversion, const RecordTensorMap *map, Descriptor *descriptor) {
    Tensor *tensor = &descriptor->tensor;
    TensorMapOptions *options = &descriptor->map;
    if (!find_element_type(map->type, descriptor) || map->swizzle > CU_TENSOR_MAP_SWIZZLE_128B)
        return false;
    const uint32_t rank = tensor->rank = map->rank;
    for (uint32_t d = 0; d < rank; d++) {
        const uint32_t theirs = rank - 1 - d;
        tensor->extent[d] = map->extents[theirs];
        tensor->stride[d] = theirs ? map->strides[theirs - 1] / dtype_size(tensor->dtype) : 1;
        options->box[d] = map->pixels ? 0 : map->box[theirs];
        options->element_strides[d] = map->element_strides[theirs];
    }
    for (uint32_t d = 0; map->pixels && d + 2 < rank; d++) {
        options->lower[d] = map->lower[rank - 3 - d];
        options->upper[d] = map->upper[rank - 3 - d];
    }
    options->channels = map->channels;
    options->pixels = map->pixels;
    options->interleave = map->interleave;
    options->swizzle = map->swizzle;
    options->l2_promotion = map->l2_promotion;
    options->fills_nan = map->fill;
    return place_tensor(conversion, map->address, tensor);
}

// A tensor map that a file cannot describe stays bytes with an address in them, and replays all the same.
bool find_tensor_map(const Conversion *conversion, const uint8_t *bytes, Argument *argument) {
    RECORDED_EACH(conversion->recording, tensor_maps, RecordTensorMap, map) {
        if (memcmp(map->bytes, bytes, sizeof map->bytes) != 0)
            continue;
        Descriptor *descriptor = ARENA_NEW(conversion->arena, Descriptor, 1);
        if (!describe_tensor_map(conversion, map, descriptor))
            return false;
        g_autofree char *problem = tensor_map_problem(conversion->builder.plan, descriptor, &(const char *){NULL});
        if (!problem)
            *argument = (Argument){.kind = ARGUMENT_TENSOR_MAP, .descriptor = descriptor};
        return !problem;
    }
    return false;
}

static bool describe_array(const Conversion *conversion, CUarray array, Descriptor *descriptor) {
    const Area *area = areas_find_array(conversion, array);
    if (!area)
        return false;
    const Buffer *buffer = plan_buffer(conversion->builder.plan, area->buffer);
    descriptor->tensor = (Tensor){area->whole, .dtype = buffer->dtype, .rank = buffer->shape.rank};
    descriptor->texture.channels = buffer->channels;
    return true;
}

static bool describe_memory(const Conversion *conversion, const CUDA_RESOURCE_DESC *resource, Descriptor *descriptor) {
    const bool is_linear = resource->resType == CU_RESOURCE_TYPE_LINEAR;
    const uint32_t channels = is_linear ? resource->res.linear.numChannels : resource->res.pitch2D.numChannels;
    Tensor *tensor = &descriptor->tensor;
    tensor->dtype = format_dtype(is_linear ? resource->res.linear.format : resource->res.pitch2D.format);
    if (tensor->dtype == DTYPE_COUNT)
        return false;
    const uint32_t each = dtype_size(tensor->dtype);
    if (!is_linear) {
        tensor->extent[0] = resource->res.pitch2D.height;
        tensor->stride[tensor->rank++] = resource->res.pitch2D.pitchInBytes / each;
    }
    tensor->extent[tensor->rank] =
        is_linear ? resource->res.linear.sizeInBytes / each / channels : resource->res.pitch2D.width;
    tensor->stride[tensor->rank++] = channels;
    if (channels > 1)
        tensor->extent[tensor->rank++] = channels;
    descriptor->texture.channels = channels;
    return place_tensor(conversion, is_linear ? resource->res.linear.devPtr : resource->res.pitch2D.devPtr, tensor);
}

// The driver passes over settings that do not apply, and a file refuses them.
static void describe_sampling(const Conversion *conversion, const RecordTexture *record, Descriptor *descriptor) {
    const CUDA_TEXTURE_DESC *given = &record->texture;
    TextureOptions *options = &descriptor->texture;
    const DType dtype = descriptor->tensor.dtype;
    const bool is_fetched = record->resource.resType == CU_RESOURCE_TYPE_LINEAR;
    const bool is_cubemap =
        plan_buffer(conversion->builder.plan, descriptor->tensor.view.buffer)->layout & ARRAY_CUBEMAP;
    options->flags =
        given->flags & (CU_TRSF_READ_AS_INTEGER | CU_TRSF_SRGB | (is_fetched ? 0 : CU_TRSF_NORMALIZED_COORDINATES) |
                        (is_cubemap ? CU_TRSF_SEAMLESS_CUBEMAP : 0));
    options->flags |= dtype_is_real(dtype) || dtype_size(dtype) > 2 ? CU_TRSF_READ_AS_INTEGER : 0;
    options->filter = is_fetched ? CU_TR_FILTER_MODE_POINT : given->filterMode;
    for (uint32_t axis = 0; axis < 3; axis++) {
        const bool applies = options->flags & CU_TRSF_NORMALIZED_COORDINATES ||
                             (!is_fetched && given->addressMode[axis] == CU_TR_ADDRESS_MODE_BORDER);
        options->address_modes[axis] = applies ? given->addressMode[axis] : CU_TR_ADDRESS_MODE_CLAMP;
    }
    memcpy(options->border, given->borderColor, sizeof options->border);
}

// Returns why a file cannot describe the texture or surface, or NULL.
static const char *describe_texture(const Conversion *conversion, const RecordTexture *record, Descriptor *descriptor) {
    const CUresourcetype type = record->resource.resType;
    if (type == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY || record->has_view)
        return "it has mipmaps or a resource view";
    if (!(type == CU_RESOURCE_TYPE_ARRAY ? describe_array(conversion, record->resource.res.array.hArray, descriptor)
                                         : describe_memory(conversion, &record->resource, descriptor)))
        return "its format is packed or compressed, or its memory is gone";
    if (record->is_surface)
        return NULL;
    describe_sampling(conversion, record, descriptor);
    char *problem = texture_problem(conversion->builder.plan, descriptor, &(const char *){NULL});
    if (problem)
        arena_adopt(conversion->arena, problem);
    return problem;
}

static bool find_device_node(const Conversion *conversion, uint64_t word, Argument *argument) {
    for (uint32_t i = 0; conversion->builder.plan->device_nodes->len && i < conversion->nodes->len; i++) {
        const CapturedNode *node = &g_array_index(conversion->nodes, CapturedNode, i);
        if (node->device_node &&
            (uintptr_t)node->record->kernel.attributes[ATTRIBUTE_DEVICE_UPDATABLE].updatable.handle == word) {
            *argument = (Argument){.kind = ARGUMENT_DEVICE_NODE, .handle = node->device_node - 1};
            return true;
        }
    }
    return false;
}

bool find_object(Conversion *conversion, const char *subject, uint64_t word, Argument *argument) {
    RECORDED_EACH(conversion->recording, textures, RecordTexture, record) {
        if (record->handle != word || !record->is_reached)
            continue;
        Descriptor *descriptor = ARENA_NEW(conversion->arena, Descriptor, 1);
        const char *problem = describe_texture(conversion, record, descriptor);
        if (problem)
            note_loss(conversion, subject,
                      arena_printf(conversion->arena, "a texture or a surface is not kept: %s", problem));
        else
            *argument =
                (Argument){.kind = record->is_surface ? ARGUMENT_SURFACE : ARGUMENT_TEXTURE, .descriptor = descriptor};
        return !problem;
    }
    return word && find_device_node(conversion, word, argument);
}
