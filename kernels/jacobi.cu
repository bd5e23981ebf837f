// One Jacobi sweep for Laplace's equation on an n by n grid whose border is fixed.
__global__ void sweep(int n, const float *from, float *to, float *change) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1)
        return;
    const int at = y * n + x;
    to[at] = 0.25f * (from[at - 1] + from[at + 1] + from[at - n] + from[at + n]);
    // Floats that are not negative have the order of their bits.
    if (change)
        atomicMax((int *)change, __float_as_int(fabsf(to[at] - from[at])));
}

__global__ void count(int *steps) {
    ++*steps;
}
