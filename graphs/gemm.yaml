# A cuBLAS call as a node, a kernel after it, and a check that multiplies the matrices again on the CPU.
name: relu(a * b)
params: {n: 256}
modules:
  blas:
    libraries: [cublas]
    source: |
      #include <cublas_v2.h>

      // The handle is made at the first use, which is outside the capture.
      cublasStatus_t product(cudaStream_t stream, const float *a, const float *b, float *c, int n) {
        static cublasHandle_t handle;
        if (!handle) cublasCreate(&handle);
        cublasSetStream(handle, stream);
        const float one = 1, zero = 0;
        return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, b, n, a, n, &zero, c, n);
      }

      __global__ void relu(float *x, int count) {
        for (int k = blockIdx.x * blockDim.x + threadIdx.x; k < count; k += gridDim.x * blockDim.x)
          x[k] = fmaxf(x[k], 0);
      }
buffers:
  a: {dtype: f32, shape: [n, n], init: {random: normal}}
  b: {dtype: f32, shape: [n, n], init: {random: normal}}
  c: {dtype: f32, shape: [n, n]}
nodes:
  gemm: {type: graph, call: product, args: [a, b, c, n]}
  clamp: {type: kernel, function: relu, grid: sm_count, block: 256, args: [c, n * n], after: gemm}
expect:
  c:
    equals: max(sum(a(i // n)(j) * b(j)(i % n) for j in range(n)), 0)
    atol: n * 1e-5
