// CUDA arrays: their formats, and their coordinates.
#include "model/buffer.h"

#include <cuda.h>

#define FORMAT(name) CU_AD_FORMAT_##name, "CU_AD_FORMAT_" #name

static const struct {
    CUarray_format format;
    const char *constant;
} FORMATS[DTYPE_COUNT] = {[DTYPE_I8] = {FORMAT(SIGNED_INT8)},     [DTYPE_I16] = {FORMAT(SIGNED_INT16)},
                          [DTYPE_I32] = {FORMAT(SIGNED_INT32)},   [DTYPE_U8] = {FORMAT(UNSIGNED_INT8)},
                          [DTYPE_U16] = {FORMAT(UNSIGNED_INT16)}, [DTYPE_U32] = {FORMAT(UNSIGNED_INT32)},
                          [DTYPE_F16] = {FORMAT(HALF)},           [DTYPE_F32] = {FORMAT(FLOAT)}};

uint32_t array_format(DType dtype) {
    return FORMATS[dtype].format;
}

const char *array_format_constant(DType dtype) {
    return FORMATS[dtype].constant;
}

bool array_box(const Buffer *array, View view, ArrayBox *box) {
    const Box own = view_box(view, &array->shape);
    const uint32_t rank = own.rank - (array->channels > 1);
    *box = (ArrayBox){.extent = {1, 1, 1}};
    for (uint32_t d = 0; d < rank; d++) {
        // Layers count in z, also where each has only one dimension.
        const uint32_t axis = d == 0 && array->layout != ARRAY_PLAIN ? 2 : rank - 1 - d;
        const uint64_t unit = axis ? 1 : array->channels * dtype_size(array->dtype);
        box->origin[axis] = own.low[d] * unit;
        box->extent[axis] = own.extent[d] * unit;
    }
    return array->channels == 1 || own.extent[rank] == array->channels;
}
