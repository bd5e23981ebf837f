// Launch attributes, edge ports and instantiate flags. It needs compute capability 9.0.
#include "common.h"

#include <cooperative_groups.h>

enum { BLOCKS = 16, LARGE_SHARED = 100 << 10 };

__global__ void clustered(float *out) {
    extern __shared__ float shared[];
    shared[LARGE_SHARED / sizeof(float) - 1] = cooperative_groups::this_cluster().num_blocks();
    cudaTriggerProgrammaticLaunchCompletion();
    out[blockIdx.x] = shared[LARGE_SHARED / sizeof(float) - 1];
}

__global__ void dependent(float *out) {
    cudaGridDependencySynchronize();
    out[blockIdx.x] += blockIdx.x;
}

__global__ void together(float *out) {
    const float other = out[BLOCKS - 1 - blockIdx.x];
    cooperative_groups::this_grid().sync();
    out[blockIdx.x] = other;
}

static void start(void (*kernel)(float *), cudaLaunchAttribute attribute, size_t shared, cudaStream_t stream,
                  float *out) {
    const cudaLaunchConfig_t config = {BLOCKS, 1, shared, stream, &attribute, 1};
    CHECK(cudaLaunchKernelEx(&config, kernel, out));
}

int main() {
    float *out = device_floats(BLOCKS);
    CHECK(cudaFuncSetAttribute(clustered, cudaFuncAttributeMaxDynamicSharedMemorySize, LARGE_SHARED));
    CHECK(cudaFuncSetAttribute(clustered, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    cudaLaunchAttribute cooperative = {cudaLaunchAttributeCooperative};
    cudaLaunchAttribute priority = {cudaLaunchAttributePriority};
    cluster.val.clusterDim = {BLOCKS, 1, 1};
    early.val.programmaticStreamSerializationAllowed = 1;
    cooperative.val.cooperative = 1;
    priority.val.priority = -2;

    begin_graph(cudaStreamPerThread);
    start(clustered, cluster, LARGE_SHARED, cudaStreamPerThread, out);
    start(dependent, early, 0, cudaStreamPerThread, out);
    start(together, cooperative, 0, cudaStreamPerThread, out);
    start(dependent, priority, 0, cudaStreamPerThread, out);
    cudaGraphExec_t exec = NULL;
    CHECK(cudaGraphInstantiate(&exec, end_graph(cudaStreamPerThread), cudaGraphInstantiateFlagUseNodePriority));
    launch(exec, 0);
    print_digest(out, BLOCKS * sizeof(float));
}
