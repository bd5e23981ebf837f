// The outline of a transformer layer, in integers so that the result can be checked exactly. A thread has one channel.

__global__ void embed(int *x, int position) {
    x[threadIdx.x] = position + threadIdx.x;
}

__global__ void project(const int *x, int *key) {
    key[threadIdx.x] = 2 * x[threadIdx.x];
}

__global__ void store(const int *key, int *slot) {
    slot[threadIdx.x] = key[threadIdx.x];
}

__global__ void attend(const int *cache, int length, int *context) {
    int sum = 0;
    for (int t = 0; t < length; t++)
        sum += cache[t * blockDim.x + threadIdx.x];
    context[threadIdx.x] = sum;
}

__global__ void mix(const int *context, int *x, int *total) {
    x[threadIdx.x] += 1;
    total[threadIdx.x] += context[threadIdx.x];
}
