// A meeting point for edges. The driver joins and forks at a kernel faster than at an empty node.
__global__ void joint() {}

// A memset.
template <class T> __global__ void fill(void *to, T value, unsigned count) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        static_cast<T *>(to)[i] = value;
}
