// The options of a tensor map, and the rules that cuda.h gives for them.
#include "arguments.h"

#include <inttypes.h>

#define MODE(prefix, size)                                                                                             \
    { #size "B", #size " " prefix #size "B" }

const Word SWIZZLE_WORDS[] = {{"none", "0 CU_TENSOR_MAP_SWIZZLE_NONE"},
                              MODE("CU_TENSOR_MAP_SWIZZLE_", 32),
                              MODE("CU_TENSOR_MAP_SWIZZLE_", 64),
                              MODE("CU_TENSOR_MAP_SWIZZLE_", 128),
                              {0}};
const Word INTERLEAVE_WORDS[] = {{"none", "0 CU_TENSOR_MAP_INTERLEAVE_NONE"},
                                 MODE("CU_TENSOR_MAP_INTERLEAVE_", 16),
                                 MODE("CU_TENSOR_MAP_INTERLEAVE_", 32),
                                 {0}};
const Word PROMOTION_WORDS[] = {{"none", "0 CU_TENSOR_MAP_L2_PROMOTION_NONE"},
                                MODE("CU_TENSOR_MAP_L2_PROMOTION_L2_", 64),
                                MODE("CU_TENSOR_MAP_L2_PROMOTION_L2_", 128),
                                MODE("CU_TENSOR_MAP_L2_PROMOTION_L2_", 256),
                                {0}};
const Word FILL_WORDS[] = {{"zero", "0 none CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE"},
                           {"nan", "CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA"},
                           {0}};
const Word CONVERSION_WORDS[] = {{"none"}, {"ftz"}, {"tf32"}, {"tf32_ftz"}, {0}};

enum { LOWER, UPPER, CHANNELS, PIXELS, IM2COL_KEY_COUNT };

const Key IM2COL_KEYS[] = {
    [LOWER] = {"lower", "Where the bounding box starts, from the start of each spatial dimension. Default 0.",
               FORM_SCALAR | FORM_LIST},
    [UPPER] = {"upper", "Where it ends, from the end of each. Default 0.", FORM_SCALAR | FORM_LIST},
    [CHANNELS] = {"channels", "The elements that are copied of each pixel.", FORM_SCALAR, true},
    [PIXELS] = {"pixels", "The pixels in one copy.", FORM_SCALAR, true},
    {0},
};

enum { MOST_BOX = 256, MOST_PIXELS = 1024, MOST_ELEMENT_STRIDE = 8, ROW_ALIGNMENT = 16, MOST_BOX_BYTES = 228 << 10 };

CUtensorMapDataType tensor_map_type(DType dtype, TensorConversion conversion) {
    static const CUtensorMapDataType CONVERTED[] = {
        CU_TENSOR_MAP_DATA_TYPE_FLOAT32, CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
        CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ};
    // Those of one byte are all CU_TENSOR_MAP_DATA_TYPE_UINT8, which is 0.
    static const CUtensorMapDataType TYPES[DTYPE_COUNT] = {
        [DTYPE_I16] = CU_TENSOR_MAP_DATA_TYPE_UINT16,  [DTYPE_U16] = CU_TENSOR_MAP_DATA_TYPE_UINT16,
        [DTYPE_I32] = CU_TENSOR_MAP_DATA_TYPE_INT32,   [DTYPE_U32] = CU_TENSOR_MAP_DATA_TYPE_UINT32,
        [DTYPE_I64] = CU_TENSOR_MAP_DATA_TYPE_INT64,   [DTYPE_U64] = CU_TENSOR_MAP_DATA_TYPE_UINT64,
        [DTYPE_F16] = CU_TENSOR_MAP_DATA_TYPE_FLOAT16, [DTYPE_BF16] = CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
        [DTYPE_F64] = CU_TENSOR_MAP_DATA_TYPE_FLOAT64};
    return dtype == DTYPE_F32 ? CONVERTED[conversion] : TYPES[dtype];
}

static bool read_im2col(Reader *reader, const Value *value, uint32_t rank, TensorMapOptions *map) {
    static const int64_t CORNER_LIMITS[] = {[3] = 32768, [4] = 128, [5] = 16};
    const Value *found[IM2COL_KEY_COUNT];
    if (!keys_read(value, &(KeyQuery){"'im2col'", value->place, IM2COL_KEYS, found}, reader->diags))
        return false;
    if (rank < 3) {
        diag_error(reader->diags, DIAG_BAD_VALUE, value->place,
                   "im2col needs 3 to 5 dimensions, [images, ..., channels], and this tensor has %u", rank);
        return false;
    }
    int64_t corners[2][MOST_SPATIAL_RANK] = {{0}};
    int64_t channels = 0;
    int64_t pixels = 0;
    bool ok = true;
    for (uint32_t key = LOWER; key <= UPPER; key++)
        ok &= read_integers(reader, found[key], IM2COL_KEYS[key].name, rank - 2, -CORNER_LIMITS[rank],
                            CORNER_LIMITS[rank] - 1, corners[key]);
    ok &= read_integer(reader, found[CHANNELS], "channels", 1, MOST_BOX, &channels);
    ok &= read_integer(reader, found[PIXELS], "pixels", 1, MOST_PIXELS, &pixels);
    for (uint32_t d = 0; d < MOST_SPATIAL_RANK; d++) {
        map->lower[d] = (int32_t)corners[LOWER][d];
        map->upper[d] = (int32_t)corners[UPPER][d];
    }
    map->channels = (uint32_t)channels;
    map->pixels = (uint32_t)pixels;
    return ok;
}

static bool read_mode(Reader *reader, const Value *const *found, CompoundKey key, uint32_t *mode) {
    return read_word(reader, found[key], COMPOUND_KEYS[key].words, COMPOUND_KEYS[key].name, (int *)mode);
}

bool read_map_options(Reader *reader, const Value *map, const Value *const *found, Descriptor *descriptor) {
    TensorMapOptions *options = &descriptor->map;
    const uint32_t rank = descriptor->tensor.rank;
    int64_t box[MOST_TENSOR_RANK] = {0};
    int64_t strides[MOST_TENSOR_RANK] = {1, 1, 1, 1, 1};
    bool ok = true;
    if (read_choice(reader, COMPOUND_KEYS, found, MAP_BOX, MAP_ELEMENT_STRIDES, &ok) == MAP_ELEMENT_STRIDES) {
        diag_error(reader->diags, DIAG_MISSING_KEY, map->place, "a tensor map needs 'box' or 'im2col'");
        return false;
    }
    ok &= read_integers(reader, found[MAP_BOX], "box", rank, 1, MOST_BOX, box);
    ok &= !found[MAP_IM2COL] || read_im2col(reader, found[MAP_IM2COL], rank, options);
    ok &= read_integers(reader, found[MAP_ELEMENT_STRIDES], "element_strides", rank, 1, MOST_ELEMENT_STRIDE, strides);
    ok &= read_mode(reader, found, MAP_SWIZZLE, &options->swizzle);
    ok &= read_mode(reader, found, MAP_INTERLEAVE, &options->interleave);
    ok &= read_mode(reader, found, MAP_L2_PROMOTION, &options->l2_promotion);
    ok &= read_mode(reader, found, MAP_FILL, &options->fills_nan);
    ok &= read_mode(reader, found, MAP_CONVERT, &options->conversion);
    for (uint32_t d = 0; d < rank; d++) {
        options->box[d] = (uint32_t)box[d];
        options->element_strides[d] = (uint32_t)strides[d];
    }
    return ok;
}

static char *memory_problem(const Plan *plan, const Descriptor *descriptor) {
    const Tensor *tensor = &descriptor->tensor;
    const uint64_t alignment = descriptor->map.interleave == CU_TENSOR_MAP_INTERLEAVE_32B ? 32 : ROW_ALIGNMENT;
    if (view_address_for_alignment(plan, tensor->view) % alignment)
        return g_strdup_printf("a tensor map's address must be a multiple of %" PRIu64
                               " bytes, and this one is %" PRIu64 " past one",
                               alignment, view_address_for_alignment(plan, tensor->view) % alignment);
    for (uint32_t d = 0; d < tensor->rank; d++) {
        const uint64_t stride = tensor->stride[d] * dtype_size(tensor->dtype);
        if (tensor->extent[d] > 1ULL << 32)
            return g_strdup_printf("a tensor map's extents must be at most 2^32, and one is %" PRIu64,
                                   tensor->extent[d]);
        if (d + 1 < tensor->rank && (stride % alignment || stride >= 1ULL << 40))
            return g_strdup_printf("a tensor map's strides must be multiples of %" PRIu64
                                   " bytes and below 2^40, and one is %" PRIu64 " bytes",
                                   alignment, stride);
    }
    return NULL;
}

static char *box_problem(const Descriptor *descriptor) {
    const TensorMapOptions *map = &descriptor->map;
    const Tensor *tensor = &descriptor->tensor;
    const uint32_t row = (map->pixels ? map->channels : map->box[tensor->rank - 1]) * dtype_size(tensor->dtype);
    const char *what = map->pixels ? "the channels of a pixel" : "a row of the box";
    // cuda.h exempts interleaved tensors from this, and the driver does not.
    if (row % ROW_ALIGNMENT)
        return g_strdup_printf("%s must take a multiple of %d bytes, not %u", what, ROW_ALIGNMENT, row);
    if (!map->interleave && map->swizzle && row > 16U << map->swizzle)
        return g_strdup_printf("with a swizzle of %s, %s must take at most %u bytes, not %u",
                               SWIZZLE_WORDS[map->swizzle].name, what, 16U << map->swizzle, row);
    uint64_t bytes = (uint64_t)row * MAX(map->pixels, 1);
    for (uint32_t d = 0; !map->pixels && d + 1 < tensor->rank; d++)
        bytes *= (map->box[d] + map->element_strides[d] - 1) / map->element_strides[d];
    if (bytes > MOST_BOX_BYTES)
        return g_strdup_printf("one copy of this takes %s, which no SM's shared memory can hold",
                               format_bytes(bytes).text);
    for (uint32_t d = 0; map->pixels && d + 2 < tensor->rank; d++)
        if ((int64_t)tensor->extent[d + 1] + map->upper[d] <= map->lower[d])
            return g_strdup("the bounding box between 'lower' and 'upper' must not be empty");
    return NULL;
}

char *tensor_map_problem(const Plan *plan, const Descriptor *descriptor, const char **key) {
    const TensorMapOptions *map = &descriptor->map;
    const Tensor *tensor = &descriptor->tensor;
    *key = "interleave";
    if (map->interleave && tensor->rank < 3)
        return g_strdup_printf("an interleaved tensor needs at least 3 dimensions, and this one has %u", tensor->rank);
    if (map->interleave == CU_TENSOR_MAP_INTERLEAVE_32B && map->swizzle != CU_TENSOR_MAP_SWIZZLE_32B)
        return g_strdup("an interleave of 32B needs a swizzle of 32B");
    *key = "fill";
    if (map->fills_nan && (!dtype_is_real(tensor->dtype) || dtype_size(tensor->dtype) == 1))
        return g_strdup_printf("only f16, bf16, f32 and f64 can be filled with NaN, and this tensor holds %s",
                               dtype_name(tensor->dtype));
    *key = "convert";
    if (map->conversion && tensor->dtype != DTYPE_F32)
        return g_strdup_printf("only f32 can be converted, and this tensor holds %s", dtype_name(tensor->dtype));
    *key = "strides";
    char *problem = memory_problem(plan, descriptor);
    if (problem)
        return problem;
    *key = map->pixels ? "im2col" : "box";
    return box_problem(descriptor);
}

static void write_mode(Writer *writer, CompoundKey key, uint32_t mode) {
    if (mode)
        writer_pair(writer, COMPOUND_KEYS[key].name, "%s", COMPOUND_KEYS[key].words[mode].name);
}

static void write_counts(Writer *writer, const char *key, const int32_t *counts, uint32_t length) {
    int64_t integers[MOST_TENSOR_RANK] = {0};
    for (uint32_t d = 0; d < length; d++)
        integers[d] = counts[d];
    write_integers(writer, key, integers, length);
}

void write_map_options(Writer *writer, const Descriptor *descriptor) {
    const TensorMapOptions *map = &descriptor->map;
    const uint32_t rank = descriptor->tensor.rank;
    if (map->pixels) {
        writer_text(writer, "im2col");
        writer_begin_map(writer, LAYOUT_FLOW);
        write_counts(writer, "lower", map->lower, rank - 2);
        write_counts(writer, "upper", map->upper, rank - 2);
        writer_pair(writer, "channels", "%u", map->channels);
        writer_pair(writer, "pixels", "%u", map->pixels);
        writer_end_map(writer);
    } else {
        write_counts(writer, "box", (const int32_t *)map->box, rank);
    }
    bool is_strided = false;
    for (uint32_t d = 0; d < rank; d++)
        is_strided |= map->element_strides[d] != 1;
    if (is_strided)
        write_counts(writer, "element_strides", (const int32_t *)map->element_strides, rank);
    write_mode(writer, MAP_SWIZZLE, map->swizzle);
    write_mode(writer, MAP_INTERLEAVE, map->interleave);
    write_mode(writer, MAP_L2_PROMOTION, map->l2_promotion);
    write_mode(writer, MAP_FILL, map->fills_nan);
    write_mode(writer, MAP_CONVERT, map->conversion);
}
