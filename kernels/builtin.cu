// The kernels that need no module, and the tool's own: the gate for timing, and the checksum that finds changed memory.

static __device__ unsigned long long now_ns() {
    unsigned long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

__global__ void nop() {}

__global__ void spin(unsigned long long nanoseconds) {
    const unsigned long long start = now_ns();
    while (now_ns() - start < nanoseconds) {
    }
}

// Holds its stream until the host sets `open`. It gives up, because a launch call can itself wait for the stream.
__global__ void cugraphrun_gate(const volatile unsigned *open, volatile unsigned *gave_up, unsigned long long limit_ns) {
    const unsigned long long start = now_ns();
    while (!*open) {
        if (now_ns() - start > limit_ns) {
            *gave_up = 1;
            return;
        }
    }
}

// Every bit of the input changes half of the output's, and no two inputs give the same output.
static __device__ unsigned long long scramble(unsigned long long value, unsigned long long position) {
    value += (position + 1) * 0x9e3779b97f4a7c15;
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
    return value ^ value >> 32;
}

// Each block adds up one chunk of memory. A chunk is three words: its address, its size, and its checksum, which
// starts as 0.
__global__ void cugraphrun_checksum(unsigned long long *chunks) {
    unsigned long long *chunk = chunks + 3ull * blockIdx.x;
    const unsigned char *bytes = (const unsigned char *)chunk[0];
    const unsigned long long size = chunk[1];
    const unsigned long long words = chunk[0] % 8 ? 0 : size / 8;
    unsigned long long sum = 0;
    for (unsigned long long k = threadIdx.x; k < words; k += blockDim.x)
        sum += scramble(((const unsigned long long *)bytes)[k], k);
    for (unsigned long long k = 8 * words + threadIdx.x; k < size; k += blockDim.x)
        sum += scramble(bytes[k], k);
    for (int lanes = 16; lanes; lanes /= 2)
        sum += __shfl_down_sync(~0u, sum, lanes);
    if (threadIdx.x % 32 == 0)
        atomicAdd(&chunk[2], sum);
}
