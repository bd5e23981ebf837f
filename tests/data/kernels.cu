// Small kernels that many tests share.
__global__ void store(int *to, int value) {
    *to = value;
}

__global__ void increase(int *to, int by) {
    *to += by;
}

__global__ void multiply(int *to, int by) {
    *to *= by;
}

__global__ void move(const int *from, int *to) {
    *to = *from;
}

__global__ void decide(cudaGraphConditionalHandle handle, unsigned value) {
    cudaGraphSetConditional(handle, value);
}

__global__ void repeat_below(cudaGraphConditionalHandle handle, const int *counter, int limit) {
    cudaGraphSetConditional(handle, *counter < limit);
}
