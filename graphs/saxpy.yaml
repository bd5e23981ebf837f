# The smallest useful graph: y += a * x on the GPU, then a copy to the host, checked element by element.
params: {n: 1Mi, a: 2}
modules:
  blas: |
    __global__ void saxpy(int n, float a, const float *x, float *y) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) y[i] += a * x[i];
    }
buffers:
  x: {dtype: f32, shape: n, init: i % 7}
  y: {dtype: f32, shape: n, init: 1}
  out: {dtype: f32, shape: n, memory: pinned}
nodes:
  scale: {type: kernel, function: saxpy, threads: n, args: [n, a, x, y]}
  fetch: {type: memcpy, from: y, to: out, after: scale}
expect:
  out: a * x(i) + 1
