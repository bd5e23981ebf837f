// Usage: state SCENE. Each scene launches a graph whose result or time depends on state outside its nodes' parameters.
#include "common.h"

#include <cuda.h>
#include <string.h>

#include "../data/descriptors.cu"

static cudaStream_t stream;
static float *out;

static void tensor_maps() {
    Operands operands = {128, {}, (unsigned char *)(out + 64)};
    const cuuint64_t extents[] = {24, 16}, strides[] = {256};
    const cuuint32_t box[] = {8, 4}, steps[] = {1, 1};
    CHECK(cuTensorMapEncodeTiled(&operands.map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, device_floats(1024), extents,
                                 strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_32B,
                                 CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    CUtensorMap pixels;
    const cuuint64_t image[] = {4, 5, 3, 1}, pitches[] = {16, 80, 240};
    const cuuint32_t ones[] = {1, 1, 1, 1};
    const int lower[] = {-1, 0}, upper[] = {-2, 0};
    CHECK(cuTensorMapEncodeIm2col(&pixels, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 4, device_floats(60), image, pitches, lower,
                                  upper, 4, 8, ones, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                                  CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    begin_graph(stream);
    load<<<1, 1, 0, stream>>>(operands.map, out, 128, 20, 1);
    load_from_struct<<<1, 1, 0, stream>>>(operands);
    load_pixels<<<1, 1, 0, stream>>>(pixels, out + 128, 128, -1, 0);
}

__global__ void sample_listed(const cudaTextureObject_t *textures, float *result) {
    *result = tex2D<float>(textures[1], 0.4f, 1.3f);
}

static void textures() {
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaResourceDesc array = {cudaResourceTypeArray}, rows = {cudaResourceTypePitch2D}, line = {cudaResourceTypeLinear};
    CHECK(cudaMallocArray(&array.res.array.array, &format, 8, 4, cudaArraySurfaceLoadStore));
    CHECK(cudaMemcpy2DToArray(array.res.array.array, 0, 0, device_floats(32), 32, 32, 4, cudaMemcpyDefault));
    rows.res.pitch2D = {device_floats(64), format, 10, 4, 64};
    line.res.linear = {device_floats(16), cudaCreateChannelDesc<float4>(), 64};
    cudaTextureDesc plain = {}, smooth = {{cudaAddressModeWrap, cudaAddressModeMirror}, cudaFilterModeLinear};
    smooth.normalizedCoords = 1;
    cudaTextureObject_t made[3], *listed;
    cudaSurfaceObject_t surface;
    CHECK(cudaCreateTextureObject(&made[0], &rows, &plain, NULL));
    CHECK(cudaCreateTextureObject(&made[1], &array, &smooth, NULL));
    CHECK(cudaCreateTextureObject(&made[2], &line, &plain, NULL));
    CHECK(cudaCreateSurfaceObject(&surface, &array));
    CHECK(cudaMalloc(&listed, sizeof made));
    CHECK(cudaMemcpy(listed, made, sizeof made, cudaMemcpyDefault));
    CHECK(cudaDeviceSynchronize());
    begin_graph(stream);
    CHECK(cudaMemcpy2DToArrayAsync(array.res.array.array, 8, 1, out + 128, 12, 12, 2, cudaMemcpyDefault, stream));
    increase_surface<<<1, dim3(8, 4), 0, stream>>>(surface);
    sample<<<1, 1, 0, stream>>>(made[0], out, 20, 2);
    sample_listed<<<1, 1, 0, stream>>>(listed, out + 1);
    fetch<<<1, 4, 0, stream>>>(made[2], (float4 *)(out + 4));
    CHECK(cudaMemcpy2DFromArrayAsync(out + 64, 32, array.res.array.array, 0, 0, 32, 4, cudaMemcpyDefault, stream));
}

__global__ void put(float *p, float value) {
    *p = value;
}

__global__ void retarget(cudaGraphDeviceNode_t node, const cudaGraphDeviceNode_t *stored) {
    cudaGraphKernelNodeSetParam(node, 8, 7.0f);
    cudaGraphKernelNodeSetParam(*stored, 8, 8.0f);
}

static void device_nodes() {
    cudaGraph_t graph;
    cudaGraphNode_t nodes[3];
    cudaGraphDeviceNode_t handles[2] = {}, *stored;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaMalloc(&stored, sizeof *stored));
    for (int i = 0; i < 2; i++) {
        float *p = out + i, value = 1;
        void *arguments[] = {&p, &value};
        const cudaKernelNodeParams params = {(void *)put, 1, 1, 0, arguments};
        cudaKernelNodeAttrValue attribute = {};
        attribute.deviceUpdatableKernelNode.deviceUpdatable = 1;
        CHECK(cudaGraphAddKernelNode(&nodes[i], graph, NULL, 0, &params));
        CHECK(cudaGraphKernelNodeSetAttribute(nodes[i], cudaLaunchAttributeDeviceUpdatableKernelNode, &attribute));
        CHECK(cudaGraphKernelNodeGetAttribute(nodes[i], cudaLaunchAttributeDeviceUpdatableKernelNode, &attribute));
        handles[i] = attribute.deviceUpdatableKernelNode.devNode;
    }
    CHECK(cudaMemcpy(stored, &handles[1], sizeof *stored, cudaMemcpyDefault));
    void *arguments[] = {&handles[0], &stored};
    const cudaKernelNodeParams params = {(void *)retarget, 1, 1, 0, arguments};
    CHECK(cudaGraphAddKernelNode(&nodes[2], graph, NULL, 0, &params));
    const cudaGraphNode_t from[] = {nodes[2], nodes[2]};
    CHECK(cuGraphAddDependencies_v2(graph, from, nodes, NULL, 2));
    cudaGraphExec_t exec = instantiate(graph);
    CHECK(cudaGraphUpload(exec, stream));
    launch(exec, stream);
    print_digest(out, 8);
    exit(0);
}

static void hints() {
    cudaLaunchAttribute all[6] = {{cudaLaunchAttributeAccessPolicyWindow}, {cudaLaunchAttributeMemSyncDomain},
                                  {cudaLaunchAttributeMemSyncDomainMap},   {cudaLaunchAttributeClusterDimension},
                                  {cudaLaunchAttributeClusterSchedulingPolicyPreference},
                                  {cudaLaunchAttributePreferredSharedMemoryCarveout}};
    all[0].val.accessPolicyWindow = {out, 512, 0.25f, cudaAccessPropertyPersisting, cudaAccessPropertyNormal};
    all[1].val.memSyncDomain = cudaLaunchMemSyncDomainRemote;
    all[2].val.memSyncDomainMap = {2, 3};
    all[3].val.clusterDim = {2, 1, 1};
    all[4].val.clusterSchedulingPolicyPreference = cudaClusterSchedulingPolicyLoadBalancing;
    all[5].val.sharedMemCarveout = 0;
    CHECK(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, 16 << 20));
    CHECK(cudaFuncSetCacheConfig(put, cudaFuncCachePreferL1));
    const cudaLaunchConfig_t config = {2, 1, 0, stream, all, 6};
    begin_graph(stream);
    CHECK(cudaLaunchKernelEx(&config, put, out, 3.0f));
}

__device__ __noinline__ int sum_to(int n) {
    volatile int own[16];
    own[n % 16] = n;
    return n ? sum_to(n - 1) + own[n % 16] : 0;
}

__global__ void demanding(float *result, int depth) {
    void *room = malloc(48 << 20);
    *result = sum_to(depth) + (room != nullptr);
    free(room);
}

static void limits() {
    CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 16 << 10));
    CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 128 << 20));
    begin_graph(stream);
    demanding<<<1, 1, 0, stream>>>(out, 120);
}

// Counts the SMs that it meets, and forgets which they were.
__global__ void count_sms(int *count) {
    static __device__ int seen[512], ended;
    unsigned sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    for (long long from = clock64(); clock64() - from < 20000;) {
    }
    if (threadIdx.x)
        return;
    atomicExch(&seen[sm], 1);
    __threadfence();
    if (atomicAdd(&ended, 1) < gridDim.x - 1)
        return;
    *count = ended = 0;
    for (int k = 0; k < 512; k++)
        *count += atomicExch(&seen[k], 0);
}

static void partition() {
    CUdevResource whole, part;
    CUdevResourceDesc description;
    CUgreenCtx green;
    unsigned groups = 1;
    CHECK(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
    CHECK(cuDevSmResourceSplitByCount(&part, &groups, &whole, NULL, 0, 24));
    CHECK(cuDevResourceGenerateDesc(&description, &part, 1));
    CHECK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    CHECK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    begin_graph(stream);
    count_sms<<<1024, 1024, 0, stream>>>((int *)out);
}

__global__ void add_hidden(uintptr_t pinned, uintptr_t managed, const float *mirror, float *result) {
    *result = *(float *)~pinned + *(float *)~managed + *mirror;
}

static void memory() {
    const size_t size = 2 << 20;
    CUmemAllocationProp kind = {CU_MEM_ALLOCATION_TYPE_PINNED};
    kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    const CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr ring;
    CHECK(cuMemCreate(&handle, size, &kind, 0));
    CHECK(cuMemAddressReserve(&ring, 2 * size, 0, 0, 0));
    CHECK(cuMemMap(ring, size, 0, handle, 0));
    CHECK(cuMemMap(ring + size, size, 0, handle, 0));
    CHECK(cuMemSetAccess(ring, 2 * size, &access, 1));
    CHECK(cuMemsetD8(ring, 0, size));
    float *pinned, *managed;
    CHECK(cudaMallocHost(&pinned, 64));
    CHECK(cudaMallocManaged(&managed, 64));
    CHECK(cudaDeviceSynchronize());
    *pinned = 10, *managed = 20;
    begin_graph(stream);
    put<<<1, 1, 0, stream>>>((float *)ring, 3);
    add_hidden<<<1, 1, 0, stream>>>(~(uintptr_t)pinned, ~(uintptr_t)managed, (float *)(ring + size), out);
}

int main(int, char **argv) {
    const struct {
        const char *name;
        void (*record)();
    } scenes[] = {{"tensor_maps", tensor_maps}, {"textures", textures},   {"device_nodes", device_nodes}, {"hints", hints}, 
                  {"limits", limits},           {"partition", partition}, {"memory", memory}};
    out = device_floats(256);
    stream = new_stream();
    for (const auto &scene : scenes)
        if (strcmp(scene.name, argv[1]) == 0)
            scene.record();
    finish_and_launch(stream);
    print_digest(out, 256 * sizeof *out);
}
