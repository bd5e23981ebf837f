// Encodes tensor maps, and makes texture and surface objects.
#include "device_private.h"

#include <string.h>

struct Descriptors {
    Device *device;
    GHashTable *objects; // by the bytes of its description
};

typedef struct {
    CUDA_RESOURCE_DESC resource;
    CUDA_TEXTURE_DESC texture;
    uint32_t is_surface;
} ObjectDescription;

typedef struct {
    CUtexObject handle;
    bool is_surface;
    CUarray array; // or NULL
} TextureObject;

static void destroy_object(gpointer data) {
    const TextureObject *object = data;
    (object->is_surface ? driver.cuSurfObjectDestroy : driver.cuTexObjectDestroy)(object->handle);
    g_free(data);
}

Descriptors *descriptors_new(Device *device) {
    Descriptors *descriptors = g_new(Descriptors, 1);
    *descriptors = (Descriptors){
        device, g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, destroy_object)};
    return descriptors;
}

void descriptors_free(Descriptors *descriptors) {
    g_hash_table_unref(descriptors->objects);
    g_free(descriptors);
}

static gboolean is_of_array(G_GNUC_UNUSED gpointer key, gpointer object, gpointer array) {
    return ((const TextureObject *)object)->array == array;
}

void descriptors_forget_array(Descriptors *descriptors, CUarray array) {
    g_hash_table_foreach_remove(descriptors->objects, is_of_array, array);
}

// The driver's lists start with the innermost dimension, and have no stride for that one.
static bool encode_tensor_map(const Lowering *lowering, const Descriptor *descriptor, uint8_t *value) {
    Device *device = lowering->descriptors->device;
    const Tensor *tensor = &descriptor->tensor;
    const TensorMapOptions *map = &descriptor->map;
    cuuint64_t extents[MOST_TENSOR_RANK] = {0};
    cuuint64_t strides[MOST_TENSOR_RANK] = {0};
    cuuint32_t box[MOST_TENSOR_RANK] = {0};
    cuuint32_t steps[MOST_TENSOR_RANK] = {0};
    int lower[MOST_SPATIAL_RANK] = {0};
    int upper[MOST_SPATIAL_RANK] = {0};
    for (uint32_t d = 0; d < tensor->rank; d++) {
        const uint32_t own = tensor->rank - 1 - d;
        extents[d] = tensor->extent[own];
        strides[d] = tensor->stride[own] * dtype_size(tensor->dtype);
        box[d] = map->box[own];
        steps[d] = map->element_strides[own];
    }
    for (uint32_t d = 0; d + 2 < tensor->rank; d++) {
        lower[d] = map->lower[tensor->rank - 3 - d];
        upper[d] = map->upper[tensor->rank - 3 - d];
    }
    const CUtensorMapDataType type = tensor_map_type(tensor->dtype, map->conversion);
    void *address = (void *)(uintptr_t)view_address(lowering, tensor->view);
    CUtensorMap encoded = {0};
    const bool ok =
        map->pixels ? CALL(device, cuTensorMapEncodeIm2col, &encoded, type, tensor->rank, address, extents, strides + 1,
                           lower, upper, map->channels, map->pixels, steps, map->interleave, map->swizzle,
                           map->l2_promotion, map->fills_nan)
                    : CALL(device, cuTensorMapEncodeTiled, &encoded, type, tensor->rank, address, extents, strides + 1,
                           box, steps, map->interleave, map->swizzle, map->l2_promotion, map->fills_nan);
    memcpy(value, &encoded, sizeof encoded);
    return ok;
}

static void describe_resource(const Lowering *lowering, const Descriptor *descriptor, CUDA_RESOURCE_DESC *resource) {
    const Tensor *tensor = &descriptor->tensor;
    const uint32_t channels = descriptor->texture.channels;
    if (plan_buffer(lowering->plan, tensor->view.buffer)->memory == MEMORY_ARRAY) {
        resource->resType = CU_RESOURCE_TYPE_ARRAY;
        resource->res.array.hArray = lowering->arrays[tensor->view.buffer];
        return;
    }
    // The two structs start alike.
    resource->res.linear.devPtr = view_address(lowering, tensor->view);
    resource->res.linear.format = (CUarray_format)array_format(tensor->dtype);
    resource->res.linear.numChannels = channels;
    if (tensor->rank - (channels > 1) == 1) {
        resource->resType = CU_RESOURCE_TYPE_LINEAR;
        resource->res.linear.sizeInBytes = tensor_reach(tensor);
        return;
    }
    resource->resType = CU_RESOURCE_TYPE_PITCH2D;
    resource->res.pitch2D.width = tensor->extent[1];
    resource->res.pitch2D.height = tensor->extent[0];
    resource->res.pitch2D.pitchInBytes = tensor->stride[0] * dtype_size(tensor->dtype);
}

static bool find_object(const Lowering *lowering, const Argument *argument, uint8_t *value) {
    Descriptors *descriptors = lowering->descriptors;
    const TextureOptions *options = &argument->descriptor->texture;
    ObjectDescription wanted;
    memset(&wanted, 0, sizeof wanted);
    describe_resource(lowering, argument->descriptor, &wanted.resource);
    memcpy(wanted.texture.addressMode, options->address_modes, sizeof options->address_modes);
    memcpy(wanted.texture.borderColor, options->border, sizeof options->border);
    wanted.texture.filterMode = (CUfilter_mode)options->filter;
    wanted.texture.flags = options->flags;
    wanted.is_surface = argument->kind == ARGUMENT_SURFACE;
    g_autoptr(GBytes) key = g_bytes_new(&wanted, sizeof wanted);
    const TextureObject *known = g_hash_table_lookup(descriptors->objects, key);
    TextureObject object = {known ? known->handle : 0, wanted.is_surface,
                            wanted.resource.resType == CU_RESOURCE_TYPE_ARRAY ? wanted.resource.res.array.hArray
                                                                              : NULL};
    if (!known && !(object.is_surface ? CALL(descriptors->device, cuSurfObjectCreate, &object.handle, &wanted.resource)
                                      : CALL(descriptors->device, cuTexObjectCreate, &object.handle, &wanted.resource,
                                             &wanted.texture, NULL)))
        return false;
    if (!known)
        g_hash_table_insert(descriptors->objects, g_steal_pointer(&key), g_memdup2(&object, sizeof object));
    memcpy(value, &object.handle, sizeof object.handle);
    return true;
}

void descriptors_encode(const Lowering *lowering, const Argument *argument, uint8_t *value) {
    const Descriptor *descriptor = argument->descriptor;
    if (!(argument->kind == ARGUMENT_TENSOR_MAP ? encode_tensor_map(lowering, descriptor, value)
                                                : find_object(lowering, argument, value)))
        device_report(lowering->descriptors->device, argument->place, "buffer",
                      plan_buffer(lowering->plan, descriptor->tensor.view.buffer)->name);
}
