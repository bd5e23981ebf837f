// What a kernel can be given in place of an address: a tensor map, a texture or a surface.
#pragma once

#include "base/dtype.h"
#include "model/view.h"

enum { MOST_TENSOR_RANK = 5, MOST_SPATIAL_RANK = MOST_TENSOR_RANK - 2 };

// Memory as an array of up to five dimensions, the outermost first. All lists here are in that order.
typedef struct {
    View view;
    bool has_own_shape; // the file gave the extents and strides, and the view only holds them
    DType dtype;
    uint32_t rank;
    uint64_t extent[MOST_TENSOR_RANK];
    uint64_t stride[MOST_TENSOR_RANK]; // in elements
} Tensor;

// How the hardware reads f32 elements.
typedef enum { TENSOR_PLAIN, TENSOR_FTZ, TENSOR_TF32, TENSOR_TF32_FTZ } TensorConversion;

// The three modes have the values of CUtensorMapSwizzle, CUtensorMapInterleave and CUtensorMapL2promotion.
typedef struct {
    uint32_t box[MOST_TENSOR_RANK]; // zeros for im2col
    uint32_t element_strides[MOST_TENSOR_RANK];
    uint32_t swizzle;
    uint32_t interleave;
    uint32_t l2_promotion;
    uint32_t fills_nan;
    TensorConversion conversion;
    int32_t lower[MOST_SPATIAL_RANK]; // this and the rest for im2col
    int32_t upper[MOST_SPATIAL_RANK];
    uint32_t channels;
    uint32_t pixels;
} TensorMapOptions;

// With the values of CUDA_TEXTURE_DESC. The address modes go from x to z, as they do there.
typedef struct {
    uint32_t channels; // above 1, they are the tensor's last dimension
    uint32_t filter;
    uint32_t address_modes[3];
    uint32_t flags;
    float border[4];
} TextureOptions;

// The options have no padding, so two that are zeroed first can be compared as bytes.
typedef struct {
    Tensor tensor;
    union {
        TensorMapOptions map;
        TextureOptions texture;
    };
} Descriptor;

// From its first byte to its last.
static inline uint64_t tensor_reach(const Tensor *tensor) {
    uint64_t last = 0;
    for (uint32_t d = 0; d < tensor->rank; d++)
        last += (tensor->extent[d] - 1) * tensor->stride[d];
    return (last + 1) * dtype_size(tensor->dtype);
}
