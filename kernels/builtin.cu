// The kernels that need no module, and the gate that the tool uses for timing.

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
