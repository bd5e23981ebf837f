// The calls that change what a launch depends on besides its graph: memory, textures, limits and the like.
#include "driver.h"
#include "hooks.h"
#include "program_state.h"

static void before_texture(const void *parameters) {
    const cuTexObjectCreate_params *call = parameters;
    if (call->pTexDesc)
        objects_skip_small_handles(call->pResDesc, call->pTexDesc, call->pResViewDesc);
}

static void on_texture(const void *parameters) {
    const cuTexObjectCreate_params *call = parameters;
    objects_add_texture((RecordTexture){*call->pTexObject, .has_view = call->pResViewDesc, .resource = *call->pResDesc,
                                        .texture = *call->pTexDesc});
}

static void before_surface(const void *parameters) {
    objects_skip_small_handles(((const cuSurfObjectCreate_params *)parameters)->pResDesc, NULL, NULL);
}

static void on_surface(const void *parameters) {
    const cuSurfObjectCreate_params *call = parameters;
    objects_add_texture((RecordTexture){*call->pSurfObject, true, .resource = *call->pResDesc});
}

static void on_texture_destroyed(const void *parameters) {
    objects_remove_texture(((const cuTexObjectDestroy_params *)parameters)->texObject);
}

// The parameters of the two calls that encode start alike.
static void add_tensor_map(const cuTensorMapEncodeTiled_params *call, const cuuint32_t *element_strides,
                           RecordTensorMap map) {
    memcpy(map.bytes, call->tensorMap, sizeof map.bytes);
    map.address = (uintptr_t)call->globalAddress;
    map.type = call->tensorDataType;
    map.rank = call->tensorRank;
    for (uint32_t d = 0; d < map.rank; d++) {
        map.extents[d] = call->globalDim[d];
        map.element_strides[d] = element_strides[d];
        if (d)
            map.strides[d - 1] = call->globalStrides[d - 1];
    }
    objects_add_tensor_map(&map);
}

static void on_tiled_map(const void *parameters) {
    const cuTensorMapEncodeTiled_params *call = parameters;
    RecordTensorMap map = {.interleave = call->interleave,
                           .swizzle = call->swizzle,
                           .l2_promotion = call->l2Promotion,
                           .fill = call->oobFill};
    memcpy(map.box, call->boxDim, call->tensorRank * sizeof *map.box);
    add_tensor_map(call, call->elementStrides, map);
}

static void on_im2col_map(const void *parameters) {
    const cuTensorMapEncodeIm2col_params *call = parameters;
    RecordTensorMap map = {.channels = call->channelsPerPixel,
                           .pixels = call->pixelsPerColumn,
                           .interleave = call->interleave,
                           .swizzle = call->swizzle,
                           .l2_promotion = call->l2Promotion,
                           .fill = call->oobFill};
    memcpy(map.lower, call->pixelBoxLowerCorner, (call->tensorRank - 2) * sizeof *map.lower);
    memcpy(map.upper, call->pixelBoxUpperCorner, (call->tensorRank - 2) * sizeof *map.upper);
    add_tensor_map(parameters, call->elementStrides, map);
}

static void on_allocate(const void *parameters) {
    objects_add_allocation(*((const cuMemAlloc_v2_params *)parameters)->dptr);
}

static void on_map(const void *parameters) {
    objects_add_allocation(((const cuMemMap_params *)parameters)->ptr);
}

static void before_free(const void *parameters) {
    history_expect_free(((const cuMemFree_v2_params *)parameters)->dptr, 0);
}

static void before_unmap(const void *parameters) {
    const cuMemUnmap_params *call = parameters;
    history_expect_free(call->ptr, call->size);
}

static void on_free(const void *parameters) {
    (void)parameters;
    history_confirm_free();
}

static void on_limit(const void *parameters) {
    objects_note_limit(((const cuCtxSetLimit_params *)parameters)->limit);
}

static void on_function_cache(const void *parameters) {
    const cuFuncSetCacheConfig_params *call = parameters;
    CUfunction function = driver_function(call->hfunc, &(CUmodule){NULL});
    if (function)
        history_note_cache(function, call->config);
}

static void on_context_cache(const void *parameters) {
    history_note_cache(NULL, ((const cuCtxSetCacheConfig_params *)parameters)->config);
}

static void on_stream(const void *parameters) {
    origins_note_stream(*((const cuStreamCreate_params *)parameters)->phStream, true);
}

static void before_stream_destroyed(const void *parameters) {
    origins_note_stream(((const cuStreamDestroy_v2_params *)parameters)->hStream, false);
}

// The nodes that are captured on the stream take over its attributes, and the driver tells all of them but this one.
static void on_stream_attribute(const void *parameters) {
    const cuStreamSetAttribute_ptsz_params *call = parameters;
    if (call->attr == CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING && call->value->pad[0])
        objects_note_unknown_setting();
}

const CallHooks STATE_HOOKS[] = {
    {CALL(cuTexObjectCreate), on_texture, before_texture},
    {CALL(cuSurfObjectCreate), on_surface, before_surface},
    {CALL(cuTexObjectDestroy), on_texture_destroyed},
    {CALL(cuSurfObjectDestroy), on_texture_destroyed},
    {CALL(cuTensorMapEncodeTiled), on_tiled_map},
    {CALL(cuTensorMapEncodeIm2col), on_im2col_map},
    {CALL(cuMemAlloc_v2), on_allocate},
    {CALL(cuMemAllocPitch_v2), on_allocate},
    {CALL(cuMemAllocManaged), on_allocate},
    {CALL(cuMemHostAlloc), on_allocate},
    {CALL(cuMemAllocHost_v2), on_allocate},
    {CALL(cuMemAllocAsync), on_allocate, .only_at_once = true},
    {CALL(cuMemAllocAsync_ptsz), on_allocate, .only_at_once = true},
    {CALL(cuMemAllocFromPoolAsync), on_allocate, .only_at_once = true},
    {CALL(cuMemAllocFromPoolAsync_ptsz), on_allocate, .only_at_once = true},
    {CALL(cuMemMap), on_map},
    {CALL(cuMemHostRegister_v2), on_map},
    {CALL(cuMemFree_v2), on_free, before_free},
    {CALL(cuMemFreeHost), on_free, before_free},
    {CALL(cuMemFreeAsync), on_free, before_free, .only_at_once = true},
    {CALL(cuMemFreeAsync_ptsz), on_free, before_free, .only_at_once = true},
    {CALL(cuMemUnmap), on_free, before_unmap},
    {CALL(cuCtxSetLimit), on_limit},
    {CALL(cuFuncSetCacheConfig), on_function_cache},
    {CALL(cuKernelSetCacheConfig), on_function_cache},
    {CALL(cuCtxSetCacheConfig), on_context_cache},
    {CALL(cuStreamCreate), on_stream},
    {CALL(cuStreamCreateWithPriority), on_stream},
    {CALL(cuGreenCtxStreamCreate), on_stream},
    {CALL(cuStreamDestroy_v2), .before = before_stream_destroyed},
    {CALL(cuStreamSetAttribute), on_stream_attribute},
    {CALL(cuStreamSetAttribute_ptsz), on_stream_attribute},
    {0},
};
