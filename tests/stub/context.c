// Limits, green contexts, occupancy, CUDA arrays and descriptors.
#include "stub.h"

#include <string.h>

static size_t limits[CU_LIMIT_MAX];

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
    ENTER();
    limits[limit] = value;
    stub_notify(__func__, true, (const size_t[]){limit, value});
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit) {
    *value = limits[limit];
    return stub_enter(__func__);
}

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource *resource, CUdevResourceType type) {
    *resource = (CUdevResource){type, .sm.smCount = (unsigned)stub_setting("STUB_SMS", 1)};
    return stub_enter(__func__);
}

// As an H100 does: into groups of 8, or of 2 if they need not run clusters.
CUresult cuDevSmResourceSplitByCount(CUdevResource *groups, unsigned *count, const CUdevResource *all,
                                     CUdevResource *rest, unsigned flags, unsigned least) {
    ENTER();
    const unsigned size = flags ? 2 : 8;
    *count = all->sm.smCount / size;
    for (unsigned i = 0; i < *count; i++)
        groups[i] = (CUdevResource){all->type, .sm.smCount = size};
    *rest = (CUdevResource){all->type, .sm.smCount = all->sm.smCount % size};
    return CUDA_SUCCESS;
}

// A description is its number of SMs, and a green context points to that number.
CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *description, CUdevResource *parts, unsigned count) {
    size_t sms = 0;
    while (count--)
        sms += parts[count].sm.smCount;
    *description = (CUdevResourceDesc)sms;
    return stub_enter(__func__);
}

CUresult cuGreenCtxCreate(CUgreenCtx *green, CUdevResourceDesc description, CUdevice device, unsigned flags) {
    ENTER();
    *green = memcpy(malloc(sizeof(size_t)), &(size_t){(size_t)description}, sizeof(size_t));
    return CUDA_SUCCESS;
}

CUresult cuCtxFromGreenCtx(CUcontext *context, CUgreenCtx green) {
    *context = (CUcontext)green;
    return stub_enter(__func__);
}

CUresult cuCtxGetDevResource(CUcontext context, CUdevResource *resource, CUdevResourceType type) {
    cuDeviceGetDevResource(0, resource, type);
    if (context > (CUcontext)1)
        resource->sm.smCount = (unsigned)*(const size_t *)context;
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads, size_t shared) {
    *blocks = threads > 64 ? 2048 / threads : 32;
    return stub_enter(__func__);
}

CUresult cuOccupancyMaxActiveClusters(int *clusters, CUfunction function, const CUlaunchConfig *config) {
    *clusters = stub_setting("STUB_SMS", 1);
    return stub_enter(__func__);
}

// A tensor map holds its address, and a checksum of its extents.
static CUresult encode(const char *call, CUtensorMap *map, void *address, unsigned rank, const cuuint64_t *extents) {
    *map = (CUtensorMap){{(cuuint64_t)address, 1}};
    while (rank--)
        map->opaque[1] = map->opaque[1] * 31 + extents[rank];
    return stub_enter(call);
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                const cuuint64_t *extents, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    const CUresult result = encode(__func__, map, address, rank, extents);
    const struct {
        void *map;
        unsigned numbers[2];
        const void *pointers[5];
        unsigned modes[4];
    } arguments = {map, {type, rank}, {address, extents, strides, box, steps}, {interleave, swizzle, promotion, fill}};
    stub_notify(__func__, true, &arguments);
    return result;
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                 const cuuint64_t *extents, const cuuint64_t *strides, const int *lower,
                                 const int *upper, cuuint32_t channels, cuuint32_t pixels, const cuuint32_t *steps,
                                 CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                 CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    const CUresult result = encode(__func__, map, address, rank, extents);
    const struct {
        void *map;
        unsigned numbers[2];
        const void *pointers[5];
        unsigned counts[2];
        const void *steps;
        unsigned modes[4];
    } arguments = {map,
                   {type, rank},
                   {address, extents, strides, lower, upper},
                   {channels, pixels},
                   steps,
                   {interleave, swizzle, promotion, fill}};
    return stub_notify_result(__func__, &arguments, result);
}

CUresult cuTexObjectCreate(CUtexObject *object, const CUDA_RESOURCE_DESC *resource, const CUDA_TEXTURE_DESC *texture,
                           const CUDA_RESOURCE_VIEW_DESC *view) {
    ENTER();
    stub_notify(__func__, false, (const void *[]){object, resource, texture, view});
    *object = (CUtexObject)malloc(1);
    stub_notify(__func__, true, (const void *[]){object, resource, texture, view});
    return CUDA_SUCCESS;
}

CUresult cuSurfObjectCreate(CUsurfObject *object, const CUDA_RESOURCE_DESC *resource) {
    ENTER();
    *object = (CUsurfObject)malloc(1);
    return stub_notify_result(__func__, (const void *[]){object, resource}, CUDA_SUCCESS);
}

CUresult cuArray3DCreate(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *description) {
    ENTER();
    *array = memcpy(malloc(sizeof *description), description, sizeof *description);
    return CUDA_SUCCESS;
}

CUresult cuArray3DGetDescriptor(CUDA_ARRAY3D_DESCRIPTOR *description, CUarray array) {
    memcpy(description, array, sizeof *description);
    return stub_enter(__func__);
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache cache) {
    return stub_notify_result(__func__, (const size_t[]){(size_t)function, cache}, stub_enter(__func__));
}

// clang-format off
DESTROYS(cuTexObjectDestroy, CUtexObject)
DESTROYS(cuSurfObjectDestroy, CUsurfObject)
DESTROYS(cuArrayDestroy, CUarray)
DESTROYS(cuGreenCtxDestroy, CUgreenCtx)
CREATES(cuGreenCtxStreamCreate, (CUstream *stream, CUgreenCtx green, unsigned flags, int priority), stream)
SUCCEEDS(cuCtxResetPersistingL2Cache, (void))
// clang-format on
