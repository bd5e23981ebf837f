// Kernels that show what a tensor map, a texture or a surface gives them.
#include <cuda.h>

struct Operands {
    int bytes;
    CUtensorMap map;
    unsigned char *out;
};

// Runs `start`, which begins a copy of that many bytes into shared memory, and writes them out as they lie there.
template <class Start> __device__ void unload(unsigned char *out, int bytes, Start start) {
    __shared__ alignas(1024) unsigned char tile[8192];
    __shared__ unsigned long long arrival;
    const unsigned barrier = __cvta_generic_to_shared(&arrival);
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier) : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
    start((unsigned)__cvta_generic_to_shared(tile), barrier);
    for (unsigned done = 0, tries = 0; !done && tries < 100000; tries++)
        asm volatile("{.reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.b32 %0, 1, 0, p;}"
                     : "=r"(done)
                     : "r"(barrier)
                     : "memory");
    for (int k = 0; k < bytes; k++)
        out[k] = tile[k];
}

#define LOAD(shape) "cp.async.bulk.tensor." shape ".mbarrier::complete_tx::bytes [%0], "

__device__ void load_tile(const CUtensorMap *map, void *out, int bytes, int x, int y) {
    unload((unsigned char *)out, bytes, [=](unsigned tile, unsigned barrier) {
        asm volatile(LOAD("2d.shared::cluster.global") "[%1, {%3, %4}], [%2];" ::"r"(tile), "l"(map), "r"(barrier),
                     "r"(x), "r"(y)
                     : "memory");
    });
}

__global__ void load(const __grid_constant__ CUtensorMap map, void *out, int bytes, int x, int y) {
    load_tile(&map, out, bytes, x, y);
}

__global__ void load_from_struct(const __grid_constant__ Operands operands) {
    load_tile(&operands.map, operands.out, operands.bytes, 0, 0);
}

__global__ void load_3d(const __grid_constant__ CUtensorMap map, void *out, int bytes) {
    unload((unsigned char *)out, bytes, [map = &map](unsigned tile, unsigned barrier) {
        asm volatile(LOAD("3d.shared::cluster.global") "[%1, {0, 0, 0}], [%2];" ::"r"(tile), "l"(map), "r"(barrier)
                     : "memory");
    });
}

__global__ void load_pixels(const __grid_constant__ CUtensorMap map, void *out, int bytes, int w, int h) {
    unload((unsigned char *)out, bytes, [=, map = &map](unsigned tile, unsigned barrier) {
        asm volatile(LOAD("4d.shared::cluster.global.im2col") "[%1, {0, %3, %4, 0}], [%2], {0, 0};" ::"r"(tile),
                     "l"(map), "r"(barrier), "r"(w), "r"(h)
                     : "memory");
    });
}

__global__ void fetch(cudaTextureObject_t texture, float4 *out) {
    out[threadIdx.x] = tex1Dfetch<float4>(texture, threadIdx.x);
}

__global__ void sample(cudaTextureObject_t texture, float *out, float x, float y) {
    *out = tex2D<float>(texture, x, y);
}

__global__ void sample_3d(cudaTextureObject_t texture, float *out, float x, float y, float z) {
    *out = tex3D<float>(texture, x, y, z);
}

__global__ void sample_layer(cudaTextureObject_t texture, float *out, float x, int layer) {
    *out = tex1DLayered<float>(texture, x, layer);
}

__global__ void sample_cube(cudaTextureObject_t texture, float *out, float x, float y, float z) {
    *out = texCubemap<float>(texture, x, y, z);
}

__global__ void increase_surface(cudaSurfaceObject_t surface) {
    const int x = threadIdx.x * sizeof(float);
    surf2Dwrite(surf2Dread<float>(surface, x, threadIdx.y) + 100, surface, x, threadIdx.y);
}
