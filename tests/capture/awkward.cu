// A graph that computes its address, and one that waits for what the program does after launching it.
#include "common.h"

#include <cuda.h>

enum { N = 32 };

__global__ void increment(uintptr_t complement) {
    ((float *)~complement)[threadIdx.x] += 1;
}

int main() {
    float *data = device_floats(N);
    cudaStream_t stream = new_stream();
    begin_graph(stream);
    increment<<<1, N, 0, stream>>>(~(uintptr_t)data);
    finish_and_launch(stream);

    volatile uint32_t *flag = NULL;
    CHECK(cudaMallocHost((void **)&flag, sizeof *flag));
    *flag = 0;
    begin_graph(stream);
    CHECK(cuStreamWaitValue32(stream, (CUdeviceptr)flag, 1, CU_STREAM_WAIT_VALUE_EQ));
    CHECK(cudaMemsetAsync(data, 0, sizeof *data, stream));
    CHECK(cudaGraphLaunch(instantiate(end_graph(stream)), stream));
    *flag = 1;
    CHECK(cudaStreamSynchronize(stream));
    print_digest(data, N * sizeof(float));
}
