__global__ void add(float *x) {
    x[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}
