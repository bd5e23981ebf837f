// Makes CUDA arrays, and copies between each and its mirror in plain device memory. The code that fills, resets, checks
// or saves a buffer works on the mirror.
#include "memory.h"

// No GPU allows a surface of one dimension, or a texture for tex2Dgather, with a larger extent.
enum { MOST_SPECIAL_EXTENT = 32768 };

static ArrayBox whole_array(const Buffer *buffer) {
    ArrayBox box;
    array_box(buffer, view_whole(0, &buffer->shape), &box);
    return box;
}

CUDA_ARRAY3D_DESCRIPTOR array_description(const Buffer *buffer) {
    const ArrayBox box = whole_array(buffer);
    const bool has_slices = buffer->layout != ARRAY_PLAIN;
    const uint32_t dimensions = buffer->shape.rank - (buffer->channels > 1) - has_slices;
    CUDA_ARRAY3D_DESCRIPTOR description = {.Width = box.extent[0] / buffer->channels / dtype_size(buffer->dtype),
                                           .Height = dimensions > 1 ? box.extent[1] : 0,
                                           .Depth = dimensions > 2 || has_slices ? box.extent[2] : 0,
                                           .Format = (CUarray_format)array_format(buffer->dtype),
                                           .NumChannels = buffer->channels,
                                           .Flags = (buffer->layout & ARRAY_LAYERED ? CUDA_ARRAY3D_LAYERED : 0) |
                                                    (buffer->layout & ARRAY_CUBEMAP ? CUDA_ARRAY3D_CUBEMAP : 0)};
    if (dimensions > 1 || description.Width <= MOST_SPECIAL_EXTENT)
        description.Flags |= CUDA_ARRAY3D_SURFACE_LDST;
    if (dimensions == 2 && !has_slices && MAX(description.Width, description.Height) <= MOST_SPECIAL_EXTENT)
        description.Flags |= CUDA_ARRAY3D_TEXTURE_GATHER;
    return description;
}

CUarray array_new(Device *device, const Buffer *buffer) {
    const CUDA_ARRAY3D_DESCRIPTOR description = array_description(buffer);
    CUarray array;
    if (CALL(device, cuArray3DCreate, &array, &description))
        return array;
    Diagnostic *error = device_report(device, buffer->place, "buffer", buffer->name);
    if (device->failure == CUDA_ERROR_INVALID_VALUE)
        diag_help(error, "an extent is most likely more than this GPU allows such a CUDA array");
    return NULL;
}

bool buffers_copy_array(const Buffers *buffers, uint32_t index, ArrayCopy direction) {
    if (index >= buffers->count || !buffers->arrays[index])
        return true;
    const Buffer *buffer = plan_buffer(buffers->plan, index);
    const ArrayBox box = whole_array(buffer);
    const bool is_to_array = direction == ARRAY_FROM_MIRROR;
    const CUDA_MEMCPY3D copy = {.srcMemoryType = is_to_array ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_ARRAY,
                                .srcDevice = buffers->addresses[index],
                                .srcArray = buffers->arrays[index],
                                .srcPitch = box.extent[0],
                                .srcHeight = box.extent[1],
                                .dstMemoryType = is_to_array ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_DEVICE,
                                .dstDevice = buffers->addresses[index],
                                .dstArray = buffers->arrays[index],
                                .dstPitch = box.extent[0],
                                .dstHeight = box.extent[1],
                                .WidthInBytes = box.extent[0],
                                .Height = box.extent[1],
                                .Depth = box.extent[2]};
    return CALL(buffers->device, cuMemcpy3DAsync, &copy, device_stream(buffers->device, 0)) ||
           device_fail(buffers->device, buffer->place, "buffer", buffer->name);
}
