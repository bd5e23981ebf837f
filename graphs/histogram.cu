// An ordinary program, which histogram.yaml takes its kernels from as it is.
#include <algorithm>
#include <iostream>
#include <vector>

struct Bins {
    unsigned *counts;
    int number;
    struct {
        float low, high;
    } range;
};

template <class T> __global__ void count(const T *values, size_t n, Bins bins) {
    const float scale = bins.number / (bins.range.high - bins.range.low);
    for (size_t k = blockIdx.x * blockDim.x + threadIdx.x; k < n; k += gridDim.x * blockDim.x)
        atomicAdd(&bins.counts[min(int((values[k] - bins.range.low) * scale), bins.number - 1)], 1);
}

static __global__ void accumulate(const unsigned *counts, unsigned *totals) {
    totals[threadIdx.x] = 0;
    for (unsigned k = 0; k <= threadIdx.x; k++)
        totals[threadIdx.x] += counts[k];
}

int main() {
    const std::vector<double> host = {0.1, 0.4, 0.5, 0.9};
    double *values;
    unsigned *counts;
    cudaMallocManaged(&values, host.size() * sizeof *values);
    cudaMallocManaged(&counts, 4 * sizeof *counts);
    std::copy(host.begin(), host.end(), values);
    std::fill_n(counts, 4, 0);
    count<<<1, 32>>>(values, host.size(), Bins{counts, 2, {0, 1}});
    accumulate<<<1, 2>>>(counts, counts + 2);
    cudaDeviceSynchronize();
    std::cout << counts[2] << " of " << counts[3] << " values are below 0.5\n";
}
