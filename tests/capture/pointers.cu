// Every kind of memory, reached through arguments, through a struct, and through other memory.
#include "common.h"

#include <cuda.h>

enum { N = 256, MAPPING = 2 << 20 };

struct Inputs {
    int count;
    const float *pooled, *pinned, *managed, *mapped;
};

struct Link {
    const Link *next;
    const float *values;
};

__constant__ float weights[N];
__device__ float table[N] = {1, 2, 3};
__device__ const float *table_pointer = table;
__device__ int launches;

__global__ void gather(Inputs inputs, const Link *link, float *out) {
    const int i = threadIdx.x;
    float sum = inputs.pooled[i] + inputs.pinned[i] + inputs.managed[i] + inputs.mapped[i] + table_pointer[i];
    for (; link; link = link->next)
        sum += link->values[i];
    out[i] = sum * weights[i] + inputs.count;
    if (i == 0)
        launches++;
}

// Two mappings in a larger reservation. The result lies across their border.
static float *virtual_floats() {
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr base = 0;
    CHECK(cuMemAddressReserve(&base, 64 * MAPPING, 0, 0, 0));
    for (int i = 1; i <= 2; i++) {
        CUmemGenericAllocationHandle handle = 0;
        CHECK(cuMemCreate(&handle, MAPPING, &properties, 0));
        CHECK(cuMemMap(base + i * MAPPING, MAPPING, 0, handle, 0));
        CHECK(cuMemSetAccess(base + i * MAPPING, MAPPING, &access, 1));
    }
    return (float *)(base + 2 * MAPPING) - N / 2;
}

static const Link *prepend(const float *values, const Link *next) {
    const Link link = {next, values};
    Link *copy = NULL;
    CHECK(cudaMalloc(&copy, sizeof link));
    CHECK(cudaMemcpy(copy, &link, sizeof link, cudaMemcpyDefault));
    return copy;
}

int main() {
    cudaStream_t stream = new_stream();
    float *source = device_floats(N), *out = device_floats(N), *mapped = virtual_floats();
    float *pooled = NULL, *pinned = NULL, *linked_pinned = NULL, *managed = NULL;
    CHECK(cudaMallocAsync(&pooled, N * sizeof(float), stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaMallocHost(&pinned, N * sizeof(float)));
    CHECK(cudaMallocHost(&linked_pinned, N * sizeof(float)));
    CHECK(cudaMallocManaged(&managed, N * sizeof(float)));
    float *const copies[] = {pooled, pinned, linked_pinned, managed, mapped};
    for (float *copy : copies)
        CHECK(cudaMemcpy(copy, source, N * sizeof(float), cudaMemcpyDefault));
    CHECK(cudaMemcpyToSymbol(weights, source, N * sizeof(float), 0, cudaMemcpyDefault));
    const Link *list = prepend(device_floats(N + 1), prepend(linked_pinned, prepend(device_floats(N + 2), NULL)));
    CHECK(cudaDeviceSynchronize());

    begin_graph(stream);
    gather<<<1, N, 0, stream>>>({7, pooled, pinned, managed, mapped}, list, out);
    finish_and_launch(stream);
    print_digest(out, N * sizeof(float));
}
