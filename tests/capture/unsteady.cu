// One result that is exact, one that depends on the order of additions, and one that is never the same.
#include "common.h"

enum { N = 1 << 20, SUMS = 64 };

__global__ void work(const float *in, float *exact, float *sums, unsigned long long *times) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    exact[i] = 2 * in[i];
    atomicAdd(&sums[i % SUMS], in[i]);
    if (i < SUMS)
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(times[i]));
}

int main() {
    float *in = device_floats(N), *exact = device_floats(N + 1), *sums = device_floats(SUMS);
    float *times = device_floats(2 * SUMS);
    cudaStream_t stream = new_stream();
    begin_graph(stream);
    work<<<N / 256, 256, 0, stream>>>(in, exact, sums, (unsigned long long *)times);
    finish_and_launch(stream);
    print_digest(exact, N * sizeof(float));
}
